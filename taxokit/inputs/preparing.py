"""Makes a task of what a user gives to ``fit``."""

from typing import Any, NamedTuple

import numpy as np

from taxokit.arrays import Array, Sparse, map_arrays
from taxokit.inputs.descriptions import favoured, real_sizes
from taxokit.inputs.given import is_paths, read_given, read_validation
from taxokit.inputs.reader import Reader, learn_reader
from taxokit.inputs.spilling import Spill
from taxokit.inputs.streaming import Stream
from taxokit.parts import Parts, assemble
from taxokit.taxonomy import Node, Taxonomy
from taxokit.training.learning import Learnt
from taxokit.training.problem import added
from taxokit.training.task import Examples, Run, Task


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
    described: dict[Node, int]  # how many of a node's rows are descriptions
    tree: str = "given"  # where the taxonomy came from, as in ``Recipe``

    @property
    def traits(self) -> tuple[bool, bool, bool]:
        """Whether the rows are dense, have several labels, and were texts."""
        return len(self.reader.features.mean) > 0, self.task.several, self.reader.text is not None

    def parts(self, learnt: Learnt) -> Parts:
        taxonomy, _, census, *_ = self.task
        learnt = learnt._replace(recipe=learnt.recipe._replace(tree=self.tree))
        sizes = real_sizes(census.class_weight, self.described, taxonomy)
        learnt = favoured(learnt, sizes)
        return assemble(taxonomy, self.reader, self.kind, sizes, census.weight, learnt)


def prepare(X: Any, y: Any, tree: Any, extras: Extras, scaled: bool, run: Run) -> Prepared:
    learns = source_of(tree) == "learnt"
    read = _from_chunks if y is None else _from_memory
    task, reader, kind, described, _ = read(X, y, None if learns else tree, extras, scaled, run)
    if learns:
        task = _on_learnt_tree(task, tree, run)
    if extras.validation is not None:
        unseen = read_validation(
            extras.validation, task, source_of(tree), extras.classes, reader, run
        )
        task = task._replace(validation=unseen)
    return Prepared(task, reader, kind, described, source_of(tree))


def source_of(tree: Any) -> str:
    """Where the taxonomy comes from, as in ``Recipe``."""
    learns = tree is None or hasattr(tree, "learn")
    return "learnt" if learns else "paths" if is_paths(tree) else "given"


def _from_memory(X: Any, y: Any, tree: Any, extras: Extras, scaled: bool, run: Run) -> Prepared:
    sample_weight, _, classes, descriptions = extras
    given = read_given(X, y, tree, sample_weight, classes, descriptions, run.ops)
    reader, rows = learn_reader(given.X, given.names, scaled, run.ops, run.threads)
    shards = [Examples(rows, given.labels, given.weight)]
    task = Task.of(given.taxonomy, shards, reader.features.size, given.several)
    return Prepared(task, reader, given.kind, given.described)


def _from_chunks(X: Any, y: None, tree: Any, extras: Extras, scaled: bool, run: Run) -> Prepared:
    if extras.sample_weight is not None or extras.descriptions is not None:
        raise ValueError(
            "With chunks, weights are each one's third item, and descriptions are one more chunk."
        )
    stream = Stream(X, tree, extras.classes, run)
    taxonomy, reader, shards = stream.read(scaled)
    task = Task.of(taxonomy, shards, reader.features.size, stream.several)
    return Prepared(task, reader, stream.kind, {})


def _on_learnt_tree(task: Task, learner: Any, run: Run) -> Task:
    """Replace a flat taxonomy by one that is learnt from the rows."""
    learner = as_learner(learner, in_memory=len(task.shards) == 1)
    if len(task.shards) == 1:
        how = {"seed": run.seed, "backend": run.backend, "threads": run.threads}
        taxonomy = learner.learn(*_matrices(task.shards[0], task, run), _classes(task), **how)
    else:
        sums = (class_sums(shard, task, run) for shard in task.shards)
        taxonomy = tree_from_sums(added(sums, task.features, run.ops), task, learner, run)

    place = places_in(taxonomy, task.taxonomy)
    shards: Any = Spill() if isinstance(task.shards, Spill) else []
    for shard in task.shards:
        shards.append(shard.relabelled(place))
    return Task.of(taxonomy, shards, task.features, task.several)


def as_learner(learner: Any, in_memory: bool) -> Any:
    from taxokit.structure import KMeans

    if not (learner is None or in_memory or hasattr(learner, "from_sums")):
        raise ValueError(f"{type(learner).__name__} needs the rows in memory. Use tree=None.")
    return learner or KMeans()


def class_sums(shard: Examples, task: Task, run: Run) -> Sparse:
    """Classes by features: the weighted sum of each one's rows."""
    X, Y = _matrices(shard, task, run)
    return Sparse.of(Y.T.tocsr() @ X)


def tree_from_sums(sums: Sparse, task: Task, learner: Any, run: Run) -> Taxonomy:
    return learner.from_sums(sums.to_scipy(task.features), _classes(task), seed=run.seed)


def places_in(taxonomy: Taxonomy, flat: Taxonomy) -> Array:
    """Where each place of the flat taxonomy went."""
    return np.array([0, *(taxonomy.index.get(node, -1) + 1 for node in flat.nodes)], np.int32)


def _classes(task: Task) -> list[Node]:
    used = np.flatnonzero(task.census.class_rows)
    return [task.taxonomy.nodes[place - 1] for place in used.tolist()]


def _matrices(shard: Examples, task: Task, run: Run) -> tuple[Any, Any]:
    """The rows, and their weights by class."""
    rows, labels, weight = map_arrays(run.ops.download, shard)
    weighted, counts = labels._replace(value=weight.repeat(np.diff(labels.start))), task.census
    table = weighted.to_scipy(len(counts.class_rows))
    return rows.to_scipy(task.features), table[:, np.flatnonzero(counts.class_rows)]
