"""The operations of a backend.

A backend is a module with some of these as functions: all of :class:`Required`, and any of those
in the five optional groups. There is one rule: **where it lacks an optional operation, the default
that is written here serves.** So the core calls every operation alike, and a new one breaks no
backend. An operation that returns nothing writes its results into the arrays that it is given.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from taxokit import features, pattern
from taxokit.arrays import Array, Sparse, fingerprints, map_arrays, pieces
from taxokit.batches import make_batch, make_work
from taxokit.contract import (
    Batch,
    Data,
    Found,
    Layout,
    Network,
    Objective,
    Pattern,
    Rule,
    Scorer,
    Steps,
    Weights,
    Work,
    empty_found,
)
from taxokit.features import ColumnStats, Features, Splines
from taxokit.weights import LARGEST


@dataclass(frozen=True)
class BackendInfo:
    """What a plugin says of its backend, before anything heavy is imported.

    Attributes
    ----------
    name
        What users pass as ``backend=``.
    module
        The module that holds the operations. It is imported on first use. If it has a function
        ``check()``, that is called then. Any exception from either means that it cannot run here.
    rank
        ``backend="auto"`` takes the highest rank that can run and suits the size of the job.
    install
        What to tell a user when it cannot run.
    contract
        The version of the contract that it was written for.
    reference
        Whether this is the backend that the others are checked against and borrow from.
    least_values, least_rows
        "auto" passes it over for training on fewer stored values, or predicting fewer rows.
    compiles
        Whether its first call takes seconds, for which "auto" passes it over on a toy job.
    devices
        DLPack's numbers for the kinds of memory that it reads. "auto" gives it all input that lies
        there, and it downloads such input for other backends.
    """

    name: str
    module: str
    rank: int = 0
    install: str = ""
    contract: int = 1
    reference: bool = False
    least_values: int = 0
    least_rows: int = 0
    compiles: bool = False
    devices: tuple[int, ...] = ()


class Required:
    """The network's own arithmetic, which every backend has."""

    def root_layer(self, net: Network, batch: Batch, work: Work) -> None:
        """At each root visit, set ``h`` and ``tanh`` to ``tanh(x @ root)``."""

    def node_layers(self, net: Network, batch: Batch, work: Work) -> None:
        """Set ``h`` and ``tanh`` at the other visits with a layer, and every ``z = V h + bias``."""

    def recursion(self, net: Network, batch: Batch, work: Work) -> None:
        """Set ``T`` at each visit with a layer from ``dz``, the deepest first."""

    def update(
        self, net: Network, accumulators: Weights, batch: Batch, work: Work, rule: Rule, rate: float
    ) -> None:
        """Move the root layer, node layers, outputs and biases that the batch touched."""


class Device:
    """The backend's own memory. By default that is the host's."""

    _reference: Any  # the reference backend's module

    def check(self) -> None:
        """Raise if the backend cannot run here."""

    def use_device(self, number: int) -> AbstractContextManager[Any]:
        """What to run each operation in for ``backend="name:number"``. Raises if there is none."""
        raise ValueError(f"it has no device '{number}' to choose")

    def upload(self, array: Array) -> Array:
        """Put a NumPy array where the operations want it.

        With ``read`` or ``free_bytes``, it must pass on an array that is uploaded already.
        """
        return array

    def download(self, array: Array) -> Array:
        """Bring an uploaded array, or a user's device matrix, to the host. Pass all else on."""
        return array

    def free_bytes(self) -> float:
        """The memory left for uploads. The core refuses a larger model, and streams rows."""
        return inf

    def feed(
        self, pieces: Iterable[tuple[Data, Steps]], train: Callable[[Data, Steps], None]
    ) -> None:
        """Call ``train`` on an upload of each piece in turn, holding at most two at a time."""
        for data, steps in pieces:
            train(map_arrays(self.upload, data), map_arrays(self.upload, steps))

    def _borrow(self, name: str, *arguments: Any) -> None:
        """Run one of the reference's operations on host copies, and write them back."""
        copies = []

        def fetch(array: Array) -> Array:
            copies.append((array, self.download(array)))
            return copies[-1][1]

        getattr(self._reference, name)(*(map_arrays(fetch, each) for each in arguments))
        for array, copy in copies:
            if copy is not array:
                array[...] = self.upload(copy)


class Input(Device):
    """From a user's matrix to scaled rows. By default the core does this on the host."""

    def read(self, features: Features, X: Any) -> Sparse | None:
        """What ``features.read(X)`` gives, with ``index`` and ``value`` uploaded.

        None leaves X to the core, which also reports what is wrong with it. X may be a ``Sparse``.
        """
        return None

    def read_table(self, features: Features, splines: Splines, X: Any) -> Sparse | None:
        """As ``read``, for a table that is scaled by splines. Zeros are left out of the result.

        A value is clipped to its knots. Its place is the number of the last knot below it, or 0,
        plus the share of the way to the next.
        """
        return None

    def stage(self, X: Any) -> Any:
        """A user's training matrix, moved to the backend's memory if it is best kept there."""
        return X

    def survey(self, X: Any) -> ColumnStats | None:
        """Describe a user's matrix that is in the backend's memory. None leaves it to the core.

        ``fit`` then keeps what ``read`` gives uploaded, so ``take`` and ``by_leaf`` must accept it.
        """
        return None

    def take(self, rows: Sparse, chosen: Array) -> Sparse:
        """The chosen rows, in that order. ``rows`` may come from ``read``."""
        return map_arrays(self.download, rows).take(chosen)

    def fingerprints(self, rows: Sparse) -> Array:
        """As :func:`taxokit.arrays.fingerprints`, on the host. ``rows`` may come from ``read``."""
        return fingerprints(map_arrays(self.download, rows))

    def trim(self, rows: Sparse, floor: float) -> Sparse:
        """As :func:`taxokit.features.trim`. ``rows`` may come from ``read``, and be overwritten."""
        return features.trim(map_arrays(self.download, rows), floor)


class SetUp(Device):
    """Passes over the shortcut before and after training.

    They take and return host arrays, except that a backend with ``grow_uploaded`` has all those
    after it too, and they must then also take what that returns.
    """

    def by_leaf(self, rows: Sparse, features: int, leaf: Array, weight: Array) -> Sparse:
        """The weighted rows as features by leaves: uploaded, if ``grow_pattern`` takes that."""
        columns = map_arrays(self.download, rows).to_scipy(features).tocsc()
        row = columns.indices
        leaves = leaf.astype(np.int32).take(row)
        return Sparse(columns.indptr.astype(np.int64), leaves, columns.data * weight.take(row))

    def grow_pattern(self, layout: Layout, by_leaf: Sparse, threads: int) -> tuple[Pattern, Array]:
        """Find the pattern, and for each entry the sum of the values under its node.

        ``by_leaf`` has indices in any order and repeated. A feature has an entry at each of its
        leaves and their ancestors, even where its values sum to 0.
        """
        return self._reference.grow_pattern(layout, by_leaf, threads)

    def grow_uploaded(self, layout: Layout, by_leaf: Sparse, threads: int) -> tuple[Pattern, Array]:
        """As ``grow_pattern``, but the results may stay uploaded."""
        return self.grow_pattern(layout, by_leaf, threads)

    def locate(self, entries: Pattern, feature: Array, node: Array) -> Array:
        """The entries of some (feature, node) pairs, all of which the pattern has."""
        return pattern.locate(entries, feature, node)

    def gather(self, values: Array, at: Array) -> Array:
        """``values[at]``, on the host."""
        return self.download(values)[at]

    def scatter(self, values: Array, at: Array, new: Array) -> Array:
        """The values after ``values[at] = new``, where no place comes twice.

        It must work in place on host arrays and on those of ``grow_uploaded`` and ``filled``.
        """
        (on_host := self.download(values))[at] = new
        return values if on_host is values else self.upload(on_host)

    def filled(self, like: Array, value: float) -> Array:
        """A float32 array as long as ``like`` and where that is, with this value throughout."""
        return np.full(len(like), value, np.float32) if value else np.zeros(len(like), np.float32)

    def lengths(self, entries: Pattern, sums: Array, nodes: int) -> Array:
        """The length of each node's sums."""
        squares = np.zeros(nodes)
        for at in pieces(len(sums)):
            squares += np.bincount(entries.node[at], np.square(sums[at], dtype=np.float64), nodes)
        return np.sqrt(squares).astype(np.float32)

    def rescale(self, entries: Pattern, values: Array, factor: Array) -> Array:
        """Multiply each node's values by its factor, in place."""
        for at in pieces(len(values)):
            values[at] *= factor.take(entries.node[at])
        return values

    def quantise(self, values: Array, bits: int, step: float) -> bool:
        """Round in place, with ties to even and no -0. False if a result is too large for float16.

        A value keeps at most ``bits`` bits after its leading one, and becomes a multiple of
        ``step``, which is a power of two. ``weights.HALF`` rounds as float16 does.
        """
        flat = values.reshape(-1)
        for at in pieces(len(flat), 2**16):
            unit = np.maximum(np.ldexp(np.float32(1), np.frexp(flat[at])[1] - 1 - bits), step)
            with np.errstate(over="ignore"):
                flat[at] = np.rint(flat[at] / unit) * unit + 0
        return bool(-LARGEST <= flat.min(initial=0) <= flat.max(initial=0) <= LARGEST)


class Training(Required, Device):
    """The rest of a step, and many steps at once. By default the reference does the rest."""

    interruptible: bool = False
    """Whether Ctrl-C can stop ``train`` between steps. If so, it is given whole epochs."""

    def would_compile(self) -> bool:
        """Whether ``train`` has yet to be compiled, into a cache that processes share.

        If so, ``fit`` has a second process do that while it reads the input.
        """
        return False

    def shortcut(self, net: Network, batch: Batch, work: Work) -> None:
        """Add ``w_c . x`` to each logit."""
        self._borrow("shortcut", net, batch, work)

    def loss(self, objective: Objective, batch: Batch, work: Work) -> None:
        """Set ``loss``, ``right`` and ``dz`` from ``z``."""
        self._borrow("loss", objective, batch, work)

    def update_shortcut(
        self, net: Network, accumulators: Weights, batch: Batch, work: Work, rule: Rule, rate: float
    ) -> None:
        """Move the shortcut weights of the batch's features at its visits' children."""
        self._borrow("update_shortcut", net, accumulators, batch, work, rule, rate)

    def train(
        self,
        net: Network,
        accumulators: Weights,
        data: Data,
        steps: Steps,
        objective: Objective,
        rule: Rule,
        threads: int,
        totals: Array,
    ) -> None:
        """Take many steps, so that a backend can stay in compiled code or on its device.

        Adds to ``totals`` (float64) the weighted loss, and the weight of the rows that were
        right at every visit.
        """
        found = train_stepwise(self, net, accumulators, data, steps, objective, rule)
        totals[...] = self.upload(self.download(totals) + found)


class Search(Device):
    """Prediction. By default the reference searches."""

    halves: bool = False
    """Whether ``search`` can read a loaded model where it lies. If so, its weights and centroids
    may all be float16, viewed as uint16, and any array of the network or scorer read-only."""

    searches_at_once: int = 1
    """How many threads gain from calling ``find`` together, each with a piece of the rows."""

    def find(self, net: Network, scorer: Scorer, rows: Sparse, beam: int, threads: int) -> Found:
        """``search``, with the results on the host. The rows may be there or come from ``read``."""
        out = Found(*map(self.upload, empty_found(rows.n_rows, beam)))
        if rows.n_rows:
            self.search(net, scorer, Sparse(*map(self.upload, rows)), threads, out)
        return Found(*map(self.download, out))

    def search(self, net: Network, scorer: Scorer, rows: Sparse, threads: int, out: Found) -> None:
        """Fill ``out`` by beam search. The beam is as wide as ``out``, and at most the leaves.

        The beam starts as the root. Each round replaces its inner nodes by their children and
        keeps the best scores, the lower node first on a tie, until it holds only leaves.
        An inner node is dropped instead if those ahead of it include ``scorer.opened * beam``
        inner nodes or more, and leave a whole beam of leaves and children to choose from.
        None is dropped for a row whose trust is below 1.
        """
        self._borrow("search", net, scorer, rows, threads, out)


def _members(group: type) -> tuple[str, ...]:
    return tuple(name for name in vars(group) if not name.startswith("_"))


REQUIRED = _members(Required)
GROUPS = {group.__name__: _members(group) for group in (Device, Input, SetUp, Training, Search)}
OPTIONAL = tuple(name for names in GROUPS.values() for name in names)


class Operations(Input, SetUp, Training, Search):
    """A backend as the core calls it: its own operations, and the defaults for the rest."""

    def __init__(self, module: Any, reference: Any) -> None:
        self._reference = reference
        self.own = tuple(name for name in OPTIONAL if hasattr(module, name))
        vars(self).update({name: getattr(module, name) for name in (*REQUIRED, *self.own)})


def train_stepwise(
    ops: Training,
    net: Network,
    accumulators: Weights,
    data: Data,
    steps: Steps,
    loss: Objective | Callable[[Batch, Work], None],
    rule: Rule,
) -> Array:
    """Take steps by the single operations, and return the totals that ``train`` adds.

    A ``loss`` that is a function does the work of that operation on the host.
    """
    layout, data, steps = (map_arrays(ops.download, each) for each in (net.layout, data, steps))
    emphasis, totals = ops.download(rule.emphasis), np.zeros(2)
    for step, rate in enumerate(steps.rate.tolist()):
        chosen = steps.order[step * steps.size : (step + 1) * steps.size]
        visits = make_batch(layout, data, chosen, emphasis)
        room = make_work(len(visits.node), len(visits.targets), net.weights.root.shape[1])
        batch, work = map_arrays(ops.upload, visits), map_arrays(ops.upload, room)

        ops.root_layer(net, batch, work)
        ops.node_layers(net, batch, work)
        ops.shortcut(net, batch, work)
        if isinstance(loss, Objective):
            ops.loss(loss, batch, work)
            room = room._replace(loss=ops.download(work.loss), right=ops.download(work.right))
        else:
            loss(visits, room._replace(z=ops.download(work.z)))
            work = work._replace(dz=ops.upload(room.dz))
        ops.recursion(net, batch, work)
        ops.update(net, accumulators, batch, work, rule, rate)
        ops.update_shortcut(net, accumulators, batch, work, rule, rate)

        right = np.minimum.reduceat(room.right, visits.start[:-1])
        totals += room.loss.sum(dtype=float), data.weight[chosen] @ right
    return totals
