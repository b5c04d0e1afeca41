"""Tries a network, during training, on rows that it has not seen."""

import numpy as np

from taxokit.arrays import Array, owners
from taxokit.contract import Network, trust
from taxokit.graphs.sets import keys_of, locate
from taxokit.methods import Method
from taxokit.prediction.searching import BEAM, search
from taxokit.training import calibration
from taxokit.training.calibration import Calibration
from taxokit.training.conducting import diverged
from taxokit.training.problem import Problem
from taxokit.training.task import Run, Task


def validate(
    task: Task, problem: Problem, method: Method, run: Run, net: Network, known: Calibration
) -> tuple[Calibration, float]:
    """Calibrate on the held-out or else the validation rows, and find the accuracy on them.

    The network must be uploaded, and the problem ``centred``.
    """
    held, router, centroids = problem.held, problem.router, run.ops.upload(problem.sums)
    unseen, traits = (held.examples, held.traits) if held else (task.validation, problem.traits)
    assert unseen is not None
    rows, labels, weight = unseen
    width, wanted = min(BEAM, len(router.leaves.index)), keys_of(owners(labels.start), labels.index)

    def candidates(factors: Array) -> tuple[Array, Array, Array]:
        """For the leaves that the search finds: their terms, which are true, and their places."""
        scorer = calibration.make_scorer(factors, traits, problem.sums, task, method.loss.softmax)
        scorer = scorer._replace(offset=run.ops.upload(scorer.offset), centroids=centroids)
        found = search(run.ops, net, scorer, rows, width, run.threads)
        terms = calibration.candidate_terms(found, trust(scorer, rows), traits)
        if not np.isfinite(terms).all():
            raise diverged(method)
        place = router.plan.origin[found.node]
        answers = keys_of(np.arange(len(terms))[:, None], place)
        return terms, locate(answers, np.sort(wanted))[0], place

    terms, true, classes = candidates(known.factors)
    if method.calibrated and task.several:
        known = calibration.calibrate_several(terms, true, weight)
    elif method.calibrated:
        known = calibration.calibrate_ranking(terms, true, weight, method)
        if width < len(router.leaves.index):
            terms, true, classes = candidates(known.factors)
            known = calibration.calibrate_outside(terms, true, weight, known.factors, classes)
    answers = (terms @ known.factors).argmax(axis=1)
    return known, float(true[np.arange(len(true)), answers].mean())
