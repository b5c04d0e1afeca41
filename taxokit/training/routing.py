"""Sends examples to the leaves of their classes."""

from typing import Any

import numpy as np

from taxokit.arrays import Array, Sparse, map_arrays, offsets, owners
from taxokit.backend import Operations
from taxokit.contract import Data
from taxokit.graphs.trees import subtree_sums
from taxokit.training.batches import make_routes, reached_nodes
from taxokit.training.layout import Plan
from taxokit.training.task import Examples


class Router:
    """A class has a leaf for each of its paths, and its rows train all of them."""

    def __init__(self, plan: Plan, places: int) -> None:
        self.plan, self.layout, leaves = plan, plan.layout, plan.leaves
        place = plan.origin[leaves]
        self.copies = np.bincount(place, minlength=places)
        by_place = leaves[np.argsort(place, kind="stable")].astype(np.int32)
        self.leaves = Sparse(offsets(self.copies), by_place, np.ones(len(leaves), np.float32))

    def data(self, examples: Examples) -> Data:
        """Rows with one label share their class's route. Otherwise each has its own."""
        rows, labels, weight = examples
        if (np.diff(labels.start) == 1).all():
            present = np.bincount(labels.index) > 0
            route = offsets(present)[labels.index]
            ends = self.leaves.take(np.flatnonzero(present))
        else:
            route, ends = np.arange(rows.n_rows), self._ends(labels)
        bare = np.flatnonzero(np.diff(ends.start) == 0)  # with no label, a row visits the root
        pairs = np.append(owners(ends.start), bare), np.append(ends.index, 0 * bare)
        routes = make_routes(self.layout, reached_nodes(self.layout, *pairs))
        return Data(rows, route.astype(np.int32), weight, routes)

    def by_leaf(self, examples: Examples, features: int, ops: Operations) -> Sparse:
        """Features by leaves: the weighted rows at each."""
        rows, labels, weight = examples
        ends = self._ends(labels)
        if (np.diff(ends.start) == 1).all():
            return ops.by_leaf(rows, features, ends.index, weight)
        ends = ends._replace(value=weight.repeat(np.diff(ends.start)))
        columns = counted(map_arrays(ops.download, rows), features).T.tocsr()
        return uncounted(columns @ ends.to_scipy(len(self.layout.parent)))

    def totals(self, of_places: Array) -> Array:
        """For each node, the sum of its leaves' values."""
        is_leaf = np.diff(self.layout.first) == 0
        return subtree_sums(self.layout.parent, of_places[self.plan.origin] * is_leaf)

    def traits(self, class_weight: Array) -> Array:
        """For each node, the logs of the mean size of its classes and, at a leaf, of its copies."""
        size = self.totals(class_weight) / self.totals(np.ones(len(class_weight)))
        copies = self.copies[self.plan.origin] * (np.diff(self.layout.first) == 0)
        return np.log(np.maximum(np.column_stack([size, copies]), 1))

    def _ends(self, labels: Sparse) -> Sparse:
        """Rows by leaves."""
        leaves = self.leaves.take(labels.index)
        return leaves._replace(start=leaves.start[labels.start])


def counted(matrix: Sparse, columns: int) -> Any:
    """SciPy drops sums of zero. A count in the imaginary part keeps those that merely cancel."""
    return matrix._replace(value=matrix.value + np.complex64(1j)).to_scipy(columns)


def uncounted(matrix: Any) -> Sparse:
    index = matrix.indices.astype(np.int32, copy=False)
    return Sparse(matrix.indptr.astype(np.int64), index, matrix.data.real.copy())
