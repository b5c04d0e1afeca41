"""Chooses the probability from which answers reach a precision on new rows.

The evidence is some labelled rows that the model has not seen, as counted by :func:`sweep`.
"""

import numpy as np
import scipy  # which loads its slow module ``special`` on first use

from taxokit.arrays import Array
from taxokit.graphs.sets import firsts

STARTS, RISK = 5, 0.03
"""Each start is wrong with at most this chance. They share most of their rows, so the chance that
any is wrong is about one in ten at worst. Where precision falls with the probability, they all stop
together, and the rest is a margin for the new rows' own luck."""


def sweep(p: Array, right: Array) -> tuple[Array, Array, Array]:
    """Each distinct probability from the highest, how many rows reach it, and how many rightly."""
    ordered = np.sort(p)
    first = np.flatnonzero(firsts(ordered))[::-1]
    threshold = ordered[first]
    hits = np.count_nonzero(right) - np.searchsorted(np.sort(p[right]), threshold)
    return threshold, len(p) - first, hits


def interval(hits: int, rows: int) -> tuple[float, float]:
    """The 95% Clopper-Pearson interval of a share.

    >>> np.round(interval(80, 100), 3)
    array([0.708, 0.873])
    """
    low = scipy.special.betaincinv(hits, rows - hits + 1, 0.025) if hits else 0
    return float(low), float(
        scipy.special.betaincinv(hits + 1, rows - hits, 0.975) if hits < rows else 1
    )


def safe_count(rows: Array, hits: Array, precision: float) -> int:
    """How many of a sweep's thresholds can be passed. Use the last of those, if there are any.

    >>> rows = np.arange(1, 1001)
    >>> safe_count(rows, np.minimum(rows, 500), precision=0.9)
    540
    """
    # New rows may repeat as these do, or may all be new texts.
    return min(_passed(rows, hits, precision), _passed(*_without_copies(rows, hits), precision))


def rows_needed(rows: Array, hits: Array, precision: float) -> int | None:
    """About how many rows like those of a sweep it takes for some threshold to be safe.

    It is None if no threshold beats the precision even on these rows.

    >>> rows_needed(np.array([10]), np.array([10]), precision=0.95)
    80
    """
    if not (hits > precision * rows).any():
        return None
    distinct = _without_copies(rows, hits)
    for times in 2 ** np.arange(0, 20, 0.25):
        if all(_passed(times * n, times * h, precision) for n, h in [(rows, hits), distinct]):
            return round(times * rows[-1])
    return None


def _passed(rows: Array, hits: Array, precision: float) -> int:
    """Fixed-sequence testing from several starts (Angelopoulos et al., "Learn then Test", 2021).

    A sequence lowers the threshold until the Clopper-Pearson bound first falls short, so it never
    picks a lucky one. Later starts get past a few early mistakes.
    """
    if not (len(rows) and 0 < precision < 1):
        return len(rows) * (precision <= 0)
    fewest = min(np.log(RISK) / np.log(precision), rows[-1])  # that can pass, if all are right
    starts = np.searchsorted(rows[:-1], np.geomspace(fewest, rows[-1], STARTS + 2)[1:-1])
    # The bound reaches the precision just when its tail there is within the risk.
    passes = (hits > 0) & (scipy.special.betainc(hits, rows - hits + 1, precision) <= RISK)
    fails = np.flatnonzero(np.append(~passes, True))
    return int(fails[np.searchsorted(fails, starts[passes[starts]])].max(initial=0))


def _without_copies(rows: Array, hits: Array) -> tuple[Array, Array]:
    """The same counts, with the copies of a row as one.

    Copies tie, but so do rounded probabilities. The mistakes tell: copies are wrong together.
    """
    size, right = np.diff(rows, prepend=0), np.diff(hits, prepend=0)
    all_wrong, some_wrong = size[(size > 1) & (right == 0)], size[(size > 1) & (right < size)]
    if 2 * len(all_wrong) <= len(some_wrong):
        return rows, hits
    # A larger tie than any wrong one may be many rows of which the model is equally sure.
    copies = np.minimum(size, all_wrong.max())
    return np.cumsum(size / copies), np.cumsum(right / copies)
