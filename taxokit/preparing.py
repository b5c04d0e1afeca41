"""Makes a task of what a user gives to ``fit``."""

from typing import Any, NamedTuple

import numpy as np

from taxokit.arrays import Sparse, map_arrays
from taxokit.inputs import Given, is_paths, read_given, read_validation
from taxokit.learning import Learnt
from taxokit.parts import Parts, assemble
from taxokit.reader import Reader, learn_reader
from taxokit.task import Census, Examples, Run, Task


class Extras(NamedTuple):
    """Those of ``fit``'s options that bring data."""

    sample_weight: Any = None
    validation: Any = None
    classes: Any = None
    descriptions: Any = None


class Prepared(NamedTuple):
    task: Task
    reader: Reader
    kind: Any  # the labels' dtype
    tree: str  # where the taxonomy came from, as in ``Recipe``

    @property
    def traits(self) -> tuple[bool, bool, bool]:
        """Whether the rows are dense, have several labels, and were texts."""
        return len(self.reader.features.mean) > 0, self.task.several, self.reader.text is not None

    def parts(self, learnt: Learnt) -> Parts:
        taxonomy, _, census, *_ = self.task
        learnt = learnt._replace(recipe=learnt.recipe._replace(tree=self.tree))
        return assemble(
            taxonomy, self.reader, self.kind, census.class_weight, census.weight, learnt
        )


def prepare(X: Any, y: Any, tree: Any, extras: Extras, scaled: bool, run: Run) -> Prepared:
    ops, (sample_weight, validation, classes, descriptions) = run.ops, extras
    learns = tree is None or hasattr(tree, "learn")
    given = read_given(X, y, None if learns else tree, sample_weight, classes, descriptions, ops)
    reader, rows = learn_reader(given.X, given.names, scaled, ops, run.threads)
    if learns:
        given = _with_learnt_tree(given, rows, reader.features.size, tree, run)
    examples = Examples(rows, given.labels, given.weight)
    census = Census.of(examples, len(given.taxonomy.tree))
    if validation is not None:
        validation = read_validation(validation, given, tree, classes, reader, ops, run.threads)
    task = Task(given.taxonomy, [examples], census, reader.features.size, given.several, validation)
    source = "learnt" if learns else "paths" if is_paths(tree) else "given"
    return Prepared(task, reader, given.kind, source)


def _with_learnt_tree(given: Given, rows: Sparse, features: int, learner: Any, run: Run) -> Given:
    from taxokit.structure import KMeans

    labels, flat = given.labels, given.taxonomy
    weighted = labels._replace(value=given.weight.repeat(np.diff(labels.start)))
    used = np.flatnonzero(np.bincount(labels.index))
    taxonomy = (learner or KMeans()).learn(
        map_arrays(run.ops.download, rows).to_scipy(features),
        weighted.to_scipy(len(flat.tree))[:, used],
        [flat.nodes[place - 1] for place in used.tolist()],
        seed=run.seed,
        backend=run.backend,
        threads=run.threads,
    )
    place = np.array([0, *(taxonomy.index.get(node, -1) + 1 for node in flat.nodes)], np.int32)
    moved = labels._replace(index=place[labels.index]).to_scipy(len(taxonomy.tree))
    return given._replace(labels=Sparse.of(moved.sorted_indices()), taxonomy=taxonomy)
