"""The operations of a backend. Each writes its results into the arrays that it is given."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from taxokit.arrays import Array, Sparse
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
)
from taxokit.features import Features, Survey

REQUIRED = ("root_layer", "node_layers", "recursion", "update")
BORROWED = ("shortcut", "loss", "update_shortcut", "search", "grow_pattern")
"""Optional operations. The reference's version serves where one is missing."""
SET_UP = ("trim", "by_leaf", "without", "lengths", "rescale", "centroids", "narrow")
"""Optional operations on host arrays. The core's function of that name serves for a missing one."""
EXTRAS = ("train", "feed", "read", "survey", "take", "free_bytes", "interruptible", "halves")
"""What the core uses only if it is there."""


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
        ``backend="auto"`` takes the highest rank that can run.
    install
        What to tell a user when it cannot run.
    contract
        The version of the contract that it was written for.
    reference
        Whether this is the backend that the others are checked against and borrow from.
    """

    name: str
    module: str
    rank: int = 0
    install: str = ""
    contract: int = 1
    reference: bool = False


class Operations(Protocol):
    """A backend's module has these as functions: those in ``REQUIRED``, and any of the rest."""

    interruptible: bool
    """Whether Ctrl-C can stop ``train`` between steps. If so, it is given whole epochs."""

    halves: bool
    """Whether ``search`` can read a loaded model where it lies. If so, its weights and centroids
    may all be float16, viewed as uint16, and any array of the network or scorer read-only."""

    def use_device(self, number: int) -> AbstractContextManager[Any]:
        """What to run each operation in for ``backend="name:number"``. Raises if there is none."""

    def free_bytes(self) -> int:
        """The memory left for uploads. The core refuses a larger model, and streams rows."""

    def read(self, features: Features, X: Any) -> Sparse | None:
        """What ``features.read(X)`` gives, with ``index`` and ``value`` uploaded.

        None leaves X to the core, which also reports what is wrong with it. X may be a ``Sparse``.
        """

    def survey(self, X: Any) -> Survey | None:
        """Describe a user's matrix that is in the backend's memory. None leaves it to the core.

        ``fit`` then keeps what ``read`` gives uploaded, so ``take`` and ``by_leaf`` must accept it.
        """

    def take(self, rows: Sparse, chosen: Array) -> Sparse:
        """``rows.take(chosen)``, also for rows from ``read``."""

    def feed(
        self, pieces: Iterable[tuple[Data, Steps]], train: Callable[[Data, Steps], None]
    ) -> None:
        """Call ``train`` on an upload of each piece in turn, holding at most two at a time."""

    def trim(self, rows: Sparse, floor: float) -> Sparse:
        """As in :mod:`taxokit.features`, also for rows from ``read``, which it may overwrite."""

    def by_leaf(self, rows: Sparse, features: int, leaf: Array, weight: Array) -> Sparse:
        """As in :mod:`taxokit.pattern`. It may be uploaded, if ``grow_pattern`` takes that."""

    def without(
        self, layout: Layout, whole: tuple[Pattern, Array], part: tuple[Pattern, Array]
    ) -> Array:
        """As in :mod:`taxokit.pattern`."""

    def lengths(self, pattern: Pattern, sums: Array, nodes: int) -> Array:
        """As in :mod:`taxokit.pattern`."""

    def rescale(self, pattern: Pattern, values: Array, factor: Array) -> Array:
        """As in :mod:`taxokit.pattern`."""

    def centroids(self, pattern: Pattern, sums: Array) -> Array:
        """As in :mod:`taxokit.pattern`."""

    def narrow(self, values: Array) -> bool:
        """As in :mod:`taxokit.weights`."""

    def upload(self, array: Array) -> Array:
        """Put a NumPy array where the operations want it. Without this, they get it as it is.

        With ``read`` or ``free_bytes``, it must pass on an array that is uploaded already.
        """

    def download(self, array: Array) -> Array:
        """Bring an uploaded array, or a user's device matrix, to the host. Pass all else on."""

    def root_layer(self, net: Network, batch: Batch, work: Work) -> None:
        """At each root visit, set ``h`` and ``tanh`` to ``tanh(x @ root)``."""

    def node_layers(self, net: Network, batch: Batch, work: Work) -> None:
        """Set ``h`` and ``tanh`` at the other visits with a layer, and every ``z = V h + bias``."""

    def shortcut(self, net: Network, batch: Batch, work: Work) -> None:
        """Add ``w_c . x`` to each logit."""

    def loss(self, objective: Objective, batch: Batch, work: Work) -> None:
        """Set ``loss``, ``right`` and ``dz`` from ``z``."""

    def recursion(self, net: Network, batch: Batch, work: Work) -> None:
        """Set ``T`` at each visit with a layer from ``dz``, the deepest first."""

    def update(
        self, net: Network, sums: Weights, batch: Batch, work: Work, rule: Rule, rate: float
    ) -> None:
        """Move the root layer, node layers, outputs and biases that the batch touched."""

    def update_shortcut(
        self, net: Network, sums: Weights, batch: Batch, work: Work, rule: Rule, rate: float
    ) -> None:
        """Move the shortcut weights of the batch's features at its visits' children."""

    def train(
        self,
        net: Network,
        sums: Weights,
        data: Data,
        steps: Steps,
        objective: Objective,
        rule: Rule,
        threads: int,
        totals: Array,
    ) -> None:
        """Take many steps. Without this, the core calls the operations above for each.

        Adds to ``totals`` (float64) the weighted loss, and the weight of the rows that were
        right at every visit.
        """

    def grow_pattern(self, layout: Layout, by_leaf: Sparse, threads: int) -> tuple[Pattern, Array]:
        """Find the pattern, and for each entry the sum of the values under its node.

        ``by_leaf`` is features by leaves, with indices in any order and repeated. A feature has
        an entry at each of its leaves and their ancestors, even where its values sum to 0.
        Like those in ``SET_UP``, this operation takes and returns arrays on the host.
        """

    def search(self, net: Network, scorer: Scorer, rows: Sparse, threads: int, out: Found) -> None:
        """Fill ``out`` by beam search. The beam is as wide as ``out``, and at most the leaves.

        The beam starts as the root. Each round replaces its inner nodes by their children and
        keeps the best scores, the lower node first on a tie, until it holds only leaves.
        """
