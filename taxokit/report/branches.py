"""Each branch's test labels, errors and training rows."""

from typing import Any, NamedTuple

import numpy as np
import scipy
import scipy.sparse as sp

from taxokit.ancestry import Ancestry
from taxokit.graphs.sets import ROOT, first_equal
from taxokit.report.outcomes import Outcomes
from taxokit.report.wording import caption

WEAKEST = 10
QUOTES = 5000  # example texts, which would otherwise make a large page
CONFIDENCE = 0.99  # strict, because among thousands of small branches some fail by chance


class Branch(NamedTuple):
    node: int
    right: int
    labels: int


class Branches:
    """A node's counts are of the labels at or below it, each once however many paths lead there."""

    def __init__(self, outcomes: Outcomes) -> None:
        self.outcomes = outcomes
        own = np.column_stack(
            [outcomes.true.sum(axis=0), outcomes.missed.sum(axis=0), outcomes.training]
        )
        ancestry = Ancestry(outcomes.taxonomy, np.flatnonzero(own.any(axis=1)))
        entries = np.ones(len(ancestry.node), np.int8), (ancestry.node, ancestry.ancestor)
        self.above = sp.csr_array(entries, shape=(len(own), len(own)))
        self.labels, self.errors, self.training = (self.above.T @ own).T

    def weakest(self) -> list[Branch]:
        """Branches that do worse than the whole, none inside another, the surest to be weak first.

        They rank by an upper confidence bound on their accuracy, so 9 of 40 precedes 0 of 1.
        """
        right = self.labels - self.errors
        weak = right * self.labels[ROOT] < right[ROOT] * self.labels
        bound = np.full(len(right), np.inf)
        bound[weak] = scipy.special.betaincinv(right[weak] + 1, self.errors[weak], CONFIDENCE)
        found: list[Branch] = []
        while len(found) < WEAKEST and np.isfinite(bound.min()):
            node = int(np.flatnonzero(bound == bound.min())[-1])  # of equals, the deepest
            found.append(Branch(node, right[node], self.labels[node]))
            bound[self.above[[node]].indices] = bound[self.above[:, [node]].nonzero()[0]] = np.inf
        return found

    def columns(self) -> dict[str, Any]:
        """What the page's script reads: lists with an entry for the root and then each node."""
        outcomes, taxonomy = self.outcomes, self.outcomes.taxonomy
        names, ids = zip(("", ""), *(caption(taxonomy, n) for n in taxonomy.nodes), strict=True)
        links = taxonomy.links + 1
        mistakes = outcomes.mistakes[:, :3].tolist()
        # Each label's commonest mistake has an example before any has two.
        label = outcomes.mistakes[:, 0] - outcomes.mistakes[:, 1] * (outcomes.mistakes[:, 0] == 0)
        is_later = first_equal(label) < np.arange(len(label))
        for at in np.argsort(is_later, kind="stable")[:QUOTES].tolist():
            mistakes[at] += outcomes.examples(at, 1)[0]
        return {
            "name": names,
            "id": ids,
            "parent": taxonomy.tree.tolist(),
            "labels": self.labels.tolist(),
            "errors": self.errors.tolist(),
            "training": self.training.tolist(),
            # Not by node: (parent, child) for the other parents, and (true, answer, rows, example).
            "links": links[taxonomy.tree[links[:, 1]] != links[:, 0]].tolist(),
            "mistakes": mistakes,
        }
