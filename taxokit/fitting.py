"""The main entry point."""

from numbers import Real
from os import PathLike
from typing import Any

from taxokit import registry
from taxokit.inputs.laziness import is_lazy
from taxokit.inputs.preparing import Extras, prepare
from taxokit.losses import Loss
from taxokit.methods import DENSE_SEVERAL, THESIS, Method, Width, check_count, default
from taxokit.model import Model, count_threads
from taxokit.optimisers import Optimiser
from taxokit.progress import Progress
from taxokit.schedules import Schedule
from taxokit.training.learning import Reduction, learn
from taxokit.training.memory import NotEnoughMemory
from taxokit.training.probing import Probed
from taxokit.training.task import Run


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
        A name from :func:`taxokit.backends`, or "auto" for the fastest that can run.
        "cupy:1" picks a device.
    method
        "default", "thesis", a :class:`Method`, or a name or a value from :mod:`taxokit.family`.
    seed
        The same seed gives the same model at any number of threads.
    threads
        For training and for the model's predictions. None uses every core.
    sample_weight : array of shape (rows,)
        Relative weights. A row of weight 0 is ignored.
    validation : (X, y)
        Rows on which to calibrate, stop early and choose the epoch to keep.
    classes
        The label of each column, if ``y`` is an indicator matrix. By default, a data frame's
        column names or the taxonomy's nodes.
    descriptions : "names", {node: text} or (X, y)
        Lets nodes with no rows be predicted. "names" describes each leaf and class by its name.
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
    if is_lazy(X):
        arguments = dict(locals())
        from taxokit.dask import fit as on_cluster

        return on_cluster(**arguments)
    name, seed = registry.resolve(backend), check_count("seed", seed, 0, 2**128)
    check_memory(memory)
    changes = {"epochs": epochs, "loss": loss, "schedule": schedule, "optimiser": optimiser}

    def settings(*traits: bool) -> Method | Reduction:
        chosen = choose_method(method, *traits)
        return chosen.changed(width, learning_rate, batch_size=batch_size, **changes)

    with Progress(verbose) as progress:
        run = Run(name, count_threads(threads), seed, progress, checkpoint, memory)
        extras = Extras(sample_weight, validation, classes, descriptions)
        prepared = prepare(X, y, tree, extras, settings().scaled, run)
        learnt = learn(prepared.task, settings(*prepared.traits), run)
    return Model(prepared.parts(learnt), backend, threads)


def estimate_memory(X: Any, y: Any = None, tree: Any = None, **options: Any) -> int:
    """The most bytes that :func:`fit` would add to the process with these arguments."""
    try:
        fit(X, y, tree, **options, memory=0)
    except NotEnoughMemory as refusal:
        return refusal.needed
    raise ValueError("This method gives no estimate.")


def check_memory(memory: Any) -> None:
    if not (memory is None or (isinstance(memory, Real) and float(memory) >= 0)):
        raise ValueError(f"memory must be a number of bytes, not {memory!r}.")


def choose_method(method: Any, *traits: bool) -> Method | Reduction:
    if isinstance(method, Method | Reduction):
        return method
    if method in ("default", "thesis"):
        chosen = default(*traits) if method == "default" else THESIS
        return Probed(chosen) if chosen is DENSE_SEVERAL else chosen
    from taxokit.family import NAMED

    if method not in list(NAMED):
        names = ", ".join(map(repr, ["default", "thesis", *NAMED]))
        raise ValueError(f"method must be {names} or a Method: {method!r}.")
    return NAMED[method]
