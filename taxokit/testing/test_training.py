"""Whole steps as ``fit`` takes them: through a backend's ``train``, if it has one."""

import contextlib
import signal
import time
from dataclasses import replace

import numpy as np
import pytest

from taxokit.arrays import map_arrays
from taxokit.contract import Steps, Weights
from taxokit.registry import operations, reference
from taxokit.testing.cases import LogCosh, Recipe, build, live_weights
from taxokit.testing.compare import assert_close, assert_identical
from taxokit.testing.equations import trains
from taxokit.testing.runs import assert_trained_alike, before_step, copied, gradients, train
from taxokit.testing.strategies import CORNERS, CROWDED, for_recipes


def assert_trains_like_the_reference(backend, case, calls=(), threads=1):
    actual = train(operations(backend), case, calls, threads)
    expected = train(operations(reference()), case, calls)
    assert_trained_alike(case, actual, expected)
    return actual


@for_recipes(8)
def test_every_gradient(other_backend, recipe):
    case = build(recipe)
    actual, expected = (gradients(operations(name), case) for name in (other_backend, reference()))
    for field, got, want in zip(Weights._fields, actual, expected, strict=True):
        assert_close(got, want, f"gradient.{field}", slack=3)


@for_recipes(16)
def test_weights_and_totals_after_several_steps(other_backend, recipe):
    assert_trains_like_the_reference(other_backend, build(recipe))


@for_recipes(2)
def test_a_loss_of_the_users_own(other_backend, recipe):
    assert_trains_like_the_reference(other_backend, build(replace(recipe, loss=LogCosh())))


def test_each_call_has_its_own_steps_and_rule(other_backend):
    """A backend that keeps buffers or a graph between calls must not keep their contents."""
    case = build(CORNERS[1])
    other = build(replace(CORNERS[1], frozen=True, batch_size=7, seed=5))
    again = case.steps._replace(order=case.steps.order[::-1], rate=case.steps.rate[::-1])
    nothing = Steps(np.zeros(0, np.int32), 4, np.zeros(0, np.float32))
    calls = [(case.steps, case.rule), (again, other.rule), (nothing, case.rule)]
    assert_trains_like_the_reference(other_backend, case, [*calls, (other.steps, case.rule)])


@for_recipes(4)
def test_frozen_weights_and_padding_stay_exactly(backend, recipe):
    case = build(replace(recipe, frozen=True))
    after = train(operations(backend), case)
    for group, field in enumerate(Weights._fields):
        still = ~trains(case, case.rule)[group] | np.isinf(case.accumulators[group])
        for old, new in (case.net.weights, after.weights), (case.accumulators, after.accumulators):
            assert np.array_equal(new[group][still], old[group][still]), f"frozen {field} changed"
    live = live_weights(case.net.layout, recipe.features)
    for field, new, mask in zip(Weights._fields, after.weights, live, strict=False):
        assert not new[~mask].any(), f"the padding of {field} is no longer zero"


@pytest.mark.parametrize(
    "recipe",
    [CORNERS[0], CORNERS[1], CORNERS[5], CROWDED],
    ids=["one-row", "ragged", "frozen", "crowded"],
)
def test_threads_change_no_bit(other_backend, recipe):
    case, ops = build(recipe), operations(other_backend)
    alone = assert_trains_like_the_reference(other_backend, case)
    for threads in (2, 3):
        assert_identical(train(ops, case, threads=threads), alone, f"at {threads} threads")


def test_nothing_is_left_to_compile_after_training(backend):
    train(operations(backend), build(Recipe(rows=1)))
    assert not operations(backend).would_compile()


def test_a_signal_stops_an_interruptible_train(backend):
    ops, case, count = operations(backend), build(Recipe(rows=1)), 20_000
    if not ops.interruptible:
        pytest.skip(f"{backend} is given a few steps at a time")
    net, data, rule = (map_arrays(ops.upload, copied(v)) for v in (case.net, case.data, case.rule))
    objective, totals = before_step(case).objective, ops.upload(np.zeros(2))

    def growth(count, seconds=0):
        """At a rate of 0 every step adds the same to the accumulators, which so count them."""
        accumulators = map_arrays(ops.upload, copied(case.accumulators))
        steps = Steps(ops.upload(np.zeros(count, np.int32)), 1, ops.upload(np.zeros(count, "f")))
        with interrupted_after(seconds):
            ops.train(net, accumulators, data, steps, objective, rule, 1, totals)
        return (ops.download(accumulators.bias) - case.accumulators.bias).sum()

    one_step, began = growth(1), time.perf_counter()
    assert one_step > 0
    # Wait longer each time, until the signal comes after the set-up.
    while not (grown := growth(count, 0.001 + time.perf_counter() - began)):
        assert time.perf_counter() - began < 600, "no step was taken"
    assert grown / one_step < 0.9 * count


@contextlib.contextmanager
def interrupted_after(seconds):
    """Raise KeyboardInterrupt from a signal handler, as Ctrl-C does, and catch it. 0 is never."""
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
            time.sleep(seconds)  # so that it comes here at the latest
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
