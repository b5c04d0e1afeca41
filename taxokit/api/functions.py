"""``fit`` and ``load``."""

from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from taxokit import registry
from taxokit.api import auto, tools
from taxokit.api.precompile import compiling_ahead
from taxokit.api.trained_model import Model
from taxokit.data.dataset import Dataset
from taxokit.data.folds import make_folds
from taxokit.data.in_memory import read_dataset, with_validation
from taxokit.data.labelling import Labelling
from taxokit.data.learnt_tree import on_learnt_tree
from taxokit.data.names import with_names
from taxokit.data.preprocessor import Preprocessor
from taxokit.data.prototypes import find_prototypes
from taxokit.data.streaming import Stream
from taxokit.data.term_weights import with_term_weights
from taxokit.frames import is_lazy, row_count
from taxokit.losses import Loss
from taxokit.methods import (
    FEW,
    SHORT,
    TEXT,
    THESIS,
    THIN,
    THIN_TEXT,
    Method,
    Width,
    default,
    has_shortcut,
)
from taxokit.model.held_out import HeldOutAnswers
from taxokit.model.predictor import Predictor
from taxokit.model.state import ModelState, Parameters
from taxokit.model.storage import model_file
from taxokit.optimisers import Optimiser
from taxokit.progress import Progress
from taxokit.run import Run, count_threads
from taxokit.schedules import Schedule
from taxokit.taxonomy import Taxonomy
from taxokit.text import FineTuned, WordVectors, is_text
from taxokit.text.pretrained import as_pretrained
from taxokit.training.assembly import assemble
from taxokit.training.assessment import assessed, calibrated_as
from taxokit.training.encoder.heads import with_head
from taxokit.training.memory import NotEnoughMemory
from taxokit.training.partial_labels import completed
from taxokit.training.rate_search import RateSearch
from taxokit.training.refit import Refit
from taxokit.training.scaling_search import best_scaling
from taxokit.training.trainer import Reduction, train


def fit(
    X: Any,
    y: Any = None,
    tree: Any = None,
    *,
    backend: str = "auto",
    method: str | Method | Reduction = "default",
    seed: int = 0,
    threads: int | None = None,
    sample_weight: Any = None,
    validation: tuple[Any, Any] | None = None,
    classes: Any = None,
    descriptions: Any = None,
    encoder: Any = None,
    inner_labels: str = "exact",
    uncodable: Any = None,
    folds: int | None = None,
    epochs: int | None = None,
    width: Width | None = None,
    loss: Loss | None = None,
    schedule: Schedule | None = None,
    optimiser: Optimiser | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    memory: float | None = None,
    verbose: bool | None = None,
) -> Model:
    """Train a classifier whose classes are nodes of a taxonomy.

    Parameters
    ----------
    X : texts, or a sparse matrix or array of shape (rows, features)
        The cupy backend also takes CuPy's, PyTorch's and other DLPack arrays on a GPU.
        With no ``y``: a file, or chunks ``(X, y)``, which need not all fit in memory.
        Dask collections go to :func:`taxokit.dask.fit`.
    y : sequence or indicator matrix
        Each row's node, which may be an inner one, or a list of its nodes.
    tree : Taxonomy, its file, (parent, child) pairs, {parent: children} or networkx.DiGraph
        Or "paths" if the labels are paths. None, or a :class:`taxokit.structure.Learner`, learns
        one from the data.
    backend
        A name from :func:`taxokit.backends`, or "auto" for the fastest at this size that has room.
        "cupy:1" picks a device.
    method
        "default", "thesis", a :class:`Method`, or a name or a value from :mod:`taxokit.family`.
    seed
        The same seed gives the same model at any number of threads.
    threads
        For training and for the model's predictions. None uses every core that the process may.
    sample_weight : array of shape (rows,)
        Relative weights. A row of weight 0 is ignored.
    validation : (X, y)
        Rows on which to calibrate, stop early and choose the epoch to keep.
    classes
        The label of each column, if ``y`` is an indicator matrix. By default, a data frame's
        column names or the taxonomy's nodes.
    descriptions : "names", {node: text}, (X, y) or False
        Lets nodes with no rows be predicted. "names" describes each leaf by its name. The classes
        that have texts always learn from their names too, unless this is False.
    encoder
        A sentence-transformers model's name on the Hugging Face hub, or its folder, to fine-tune on
        the texts. Or :class:`taxokit.text.WordVectors` or :class:`taxokit.text.FineTuned`. With no
        rows, it classifies by the nodes' names.
    inner_labels
        "exact" takes a label at an inner node as a class. "partial" takes it as "somewhere below".
    uncodable : a label, or several
        It is learnt like any other, and need not be in the taxonomy. At a ``precision``, the rows
        that get it always go to review.
    folds
        Also train this many models, which hold out each row in turn. That gives ``held_out`` more
        evidence, and so more rows an answer at a ``precision``.
    width
        One width, a list of widths by depth, or a mapping by node. See :class:`Method`.
    epochs, loss, schedule, optimiser, learning_rate, batch_size
        Each replaces the method's own.
    checkpoint
        A file to which the run is saved as it goes. The same call again resumes from it.
    memory
        The most bytes to use. By default, all that are available. If the estimate is higher, a
        MemoryError says so before training starts.
    verbose
        Whether to show a progress bar. None shows one on a terminal.

    Examples
    --------
    >>> X = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]] * 5
    >>> y = ["cat", "dog", "fern", "plant"] * 5
    >>> model = fit(X, y, {"animal": ["cat", "dog"], "plant": ["fern"]}, backend="numpy")
    >>> model.predict_path([[0, 1, 0, 0]])
    [['animal', 'dog']]
    """
    arguments = dict(locals())
    if is_lazy(X):
        return tools.dask().fit(**arguments)
    changes: dict[str, Any] = {"epochs": epochs, "width": width, "loss": loss, "schedule": schedule}
    changes |= {"optimiser": optimiser, "learning_rate": learning_rate, "batch_size": batch_size}
    labelling = Labelling.of(inner_labels, uncodable)
    tree = labelling.widened(tree)
    settings = None if encoder is None else _encoder_for(encoder, X, y)
    if settings and descriptions is None and not row_count(X):
        descriptions = "names"
    with Progress(verbose) as progress:
        how = count_threads(threads), seed, progress, checkpoint, memory, backend == "auto"
        run = auto.sized(Run(registry.resolve(backend, values=0), *how), X)
        split = partial(make_folds, X, y, tree, classes, sample_weight, stratified=False)
        parts = None if folds is None else split(folds, run)
        chosen = choose_method(method, changes)
        scaled = chosen.scaled
        given = {"sample_weight": sample_weight, "classes": classes}
        given["descriptions"] = None if descriptions is False else descriptions
        with compiling_ahead(run):
            read = partial(read_input, X, y, tree, scaled=scaled, **given)
            dataset, run = auto.with_room(run, read)
        dataset = dataset._replace(labelling=labelling)
        dataset = with_term_weights(dataset, run) if has_shortcut(chosen) else dataset
        dataset = with_names(dataset, run) if uses_names(chosen, descriptions) else dataset
        chosen = choose_method(method, changes, dataset)
        if validation is not None:
            dataset = with_validation(validation, dataset, classes, run)
        run = auto.sized(run, X, dataset.stats.nonzeros)
        (dataset, parameters), run = auto.with_room(run, partial(_trained, dataset, chosen))
        prototypes = find_prototypes(dataset, run) if parameters.method else None
        state = assemble(dataset, parameters)._replace(prototypes=prototypes)
        if settings:
            state = with_head(state, dataset, chosen, settings, validation, run)
    if parts is not None:
        state = state.with_held_out(_cross_validated(state, parts, arguments | {"tree": tree}, run))
    elif validation is not None:
        predictor = Predictor(state, run.ops, run.threads)
        state = state.with_held_out(assessed(predictor, *validation, classes))
    model = Model(state, backend, threads)
    model.backend = run.backend
    return model


def _encoder_for(encoder: Any, X: Any, y: Any) -> WordVectors | FineTuned:
    if y is None or (row_count(X) and not is_text(X)):
        raise ValueError("An encoder needs X to be texts in memory, with their labels in y.")
    return as_pretrained(encoder)


def _trained(dataset: Dataset, method: Method | Reduction, run: Run) -> tuple[Dataset, Parameters]:
    dataset = auto.reachable(dataset, run)
    dataset = completed(dataset, method, run) if dataset.labelling.partial else dataset
    return dataset, train(dataset, method, run)


def _cross_validated(
    final: ModelState, folds: Any, arguments: dict[str, Any], run: Run
) -> HeldOutAnswers:
    """The answers to every row, each by a model that ``fit`` trains on the other folds."""
    X, y, classes = map(arguments.get, ("X", "y", "classes"))
    options: Any = arguments | {"folds": None, "checkpoint": None}
    parts = []
    for rows, weight in folds:
        model = fit(**options | {"sample_weight": weight})
        judge = Predictor(calibrated_as(final, model.state), run.ops, run.threads)
        parts.append(assessed(judge, X, y, classes, rows))
    return HeldOutAnswers.stack(parts)


def load(
    path: str | PathLike[str],
    *,
    backend: str = "auto",
    threads: int | None = None,
    mmap: bool = False,
) -> Model:
    """Open a saved model. Raises :class:`ModelFileError` if it is cut off, corrupt or too new.

    With ``mmap``, the weights stay in the file's pages, which processes share. It must have been
    saved with ``compress=False``, and nothing may overwrite it in place while the model is in use.
    """
    return Model(model_file.read(path, mmap), backend, threads)


def estimate_memory(X: Any, y: Any = None, tree: Any = None, **options: Any) -> int:
    """The most bytes that :func:`fit` would add to the process with these arguments."""
    try:
        fit(X, y, tree, **options, memory=0)
    except NotEnoughMemory as refusal:
        return refusal.needed
    raise ValueError("This method gives no estimate.")


def read_input(
    X: Any, y: Any, tree: Any, run: Run, scaled: bool = True, classes: Any = None, **more: Any
) -> Dataset:
    """The training rows, from memory or from chunks, on their taxonomy."""
    choose = best_scaling if scaled else None
    if y is not None:
        learn = partial(Preprocessor.learn, choose=choose)
        dataset = read_dataset(X, y, tree, run, learn, classes=classes, **more)
    elif any(value is not None for value in more.values()):
        raise ValueError(
            "With chunks, weights are each one's third item, and descriptions are one more chunk."
        )
    else:
        known = tree if isinstance(tree, Taxonomy) else None
        chunks = tools.data_file(X, known) if isinstance(X, str | PathLike) else X
        dataset = Stream(chunks, tree, classes, run).read(choose)
    if dataset.source == "learnt":
        return on_learnt_tree(dataset, tree or tools.default_learner(), run)
    return dataset


def choose_method(
    method: Any, changes: dict[str, Any], dataset: Dataset | None = None
) -> Method | Reduction:
    """The method, with those changes that are not None. The default depends on the dataset."""
    if isinstance(method, Method | Reduction):
        chosen = method
    elif method == "thesis":
        chosen = THESIS
    elif method == "default":
        chosen = default() if dataset is None else _default_for(dataset)
    elif method in list(named := tools.named_methods()):
        chosen = named[method]
    else:
        names = ", ".join(map(repr, ["default", "thesis", *named]))
        raise ValueError(f"method must be {names} or a Method: {method!r}.")
    return chosen.changed(**changes)


def uses_names(method: Method | Reduction, descriptions: Any) -> bool:
    """Only a shortcut learns much from one more row."""
    return has_shortcut(method) and descriptions is not False


def _default_for(dataset: Dataset) -> Method | Reduction:
    text, features = dataset.preprocessor.text, dataset.preprocessor.features
    usual = default(len(features.mean) > 0, dataset.multilabel, text is not None)
    rows, values = dataset.stats.rows, dataset.stats.nonzeros
    is_thin = rows < THIN * np.count_nonzero(dataset.stats.class_rows)
    if text and is_thin and not dataset.multilabel:
        if dataset.names is None:
            return THIN_TEXT
        if rows > FEW:  # so many names make an epoch much longer
            return replace(TEXT, most_epochs=TEXT.most_epochs - 1)
    if usual.shortcut:
        return replace(usual, merge=TEXT.merge) if rows > FEW and values > SHORT * rows else usual
    return RateSearch(usual) if dataset.multilabel else Refit(usual)
