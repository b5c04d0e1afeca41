"""Chooses how far an encoder counts beside the network, on rows that neither has seen."""

from dataclasses import replace

import numpy as np

from taxokit.arrays import Array
from taxokit.data.dataset import Examples
from taxokit.encoders import Encoder
from taxokit.model.beam import BEAM
from taxokit.model.head import Candidates, Head, has_words
from taxokit.model.predictor import Predictor
from taxokit.model.readout import CEILING, Readout, sigmoid
from taxokit.training import calibration
from taxokit.training.calibration import Prior
from taxokit.weights import LARGEST

FACTORS = Prior(*np.array([[14, 0.35, 0], [5, 0.25, 1e-3], [0, 0, -np.inf]]))
FACTORS_AND_BASE = Prior(*np.array([[5, 0.7, 0, 0], [5, 0.3, 3, 3], [0, 0, -np.inf, -np.inf]]))

UNTRAINED = np.array([28, 0.2, 0]), (0.7, -0.3, 0, 0, 0, 0)
"""The factors and confidence with no rows to go by. They were fitted to classes with only names."""

FEWEST_ROWS = 20
LEAST_SURE, LEAST_UNTESTED, LOSS = 0.9, 0.97, 0.001
"""The encoder is skipped on the surest rows, as long as that loses this share of all at most. Too
few rows to show so small a share must leave it the higher bar."""


def uncalibrated(encoder: Encoder, vectors: Array, multilabel: bool) -> Head:
    """It is never sure."""
    if multilabel:
        return Head(encoder, vectors, FACTORS_AND_BASE.mean[:3], Readout(0.0, least_fit=LARGEST), 1)
    factors, confidence = UNTRAINED
    return Head(encoder, vectors, factors, Readout(None, (1.0, 1.0), confidence, 0, LARGEST), 1)


def calibrated(head: Head, network: Predictor, texts: Array, unseen: Examples) -> Head:
    """``network`` is a model with the head's classes, and no head of its own."""
    query, multilabel = network.read(texts), network.multilabel
    usable = has_words(texts) & (unseen.weight > 0)
    if query.key is not None:
        usable &= network.state.parameters.seen.find(query.key) < 0
    if np.count_nonzero(usable) < FEWEST_ROWS or network.classes < 2:
        return head
    classes, p = network.top(query, BEAM, BEAM)
    found = replace(head, readout=Readout(head.readout.base)).candidates(
        texts, classes, p, np.zeros(0, int), network.threads
    )

    def are_true(some: Candidates) -> Array:
        return unseen.are_labels(network.state.classes.node[some.classes] + 1) & some.usable

    true, weight = are_true(found), usable.astype(float)
    if multilabel:
        terms = np.dstack([found.terms, np.ones(true.shape)])
        each = (weight[:, None] * found.usable).ravel()
        fitted = calibration.logistic(
            terms.reshape(true.size, -1), true.ravel(), each, FACTORS_AND_BASE
        )
        sure = weight * (sigmoid((terms @ fitted).max(axis=1)) > CEILING)
        least_fit = calibration.least_sure_fit(found.evidence(), sure)
        return replace(head, factors=fitted[:3], readout=Readout(fitted[3], least_fit=least_fit))

    terms = np.where(found.usable[..., None], found.terms, [-10, -100, 0])
    factors = calibration.most_likely(terms, true, weight, FACTORS)
    best, _ = found.best(factors, classes.shape[1])
    sure = _sure(p[usable, 0], (are_true(best)[:, 0] & ~true[:, 0])[usable])
    factors, readout, *_ = calibration.calibrate_readout(
        best.terms,
        are_true(best),
        weight * (p[:, 0] <= sure),
        factors,
        best.classes,
        best.evidence(),
        classes.shape[1] == network.classes,
    )
    return replace(head, factors=factors, readout=readout, sure=sure)


def _sure(p: Array, mended: Array) -> float:
    """From the network's probabilities, and the rows that only the encoder gets right."""
    allowed = int(LOSS * len(p) + 0.5)
    least = LEAST_SURE if allowed else LEAST_UNTESTED
    sure = np.sort(np.append(p[mended], least).clip(least))[::-1].take(allowed, mode="clip")
    return float(sure) if np.count_nonzero(p <= sure) >= FEWEST_ROWS else 1.0  # to calibrate on
