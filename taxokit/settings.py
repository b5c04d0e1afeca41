"""A method as JSON, for ``partial_fit`` on a loaded model."""

from dataclasses import asdict
from typing import Any

from taxokit.losses import BUILT_IN
from taxokit.methods import Method, Rates
from taxokit.optimisers import SGD, Adagrad
from taxokit.schedules import DepthCycle, LinearDecay, Schedule

KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (*BUILT_IN, Schedule, LinearDecay, DepthCycle, SGD, Adagrad)
}
VALUES = ("loss", "schedule", "optimiser")


def method_to_json(method: Method | None) -> dict[str, Any] | None:
    """None if it has a user's own loss or schedule, since a file holds no code."""
    if method is None:
        return None
    fields = dict(vars(method))
    del fields["widths"]  # the layout has them
    for name in VALUES:
        if type(value := fields[name]) not in KINDS.values():
            return None
        fields[name] = [type(value).__name__, asdict(value)]
    return fields


def method_from_json(fields: dict[str, Any] | None) -> Method | None:
    if fields is None:
        return None
    fields = {**fields, "rates": Rates(*map(float, fields["rates"]))}
    for name in VALUES:
        kind, options = fields[name]
        options = {key: tuple(v) if isinstance(v, list) else v for key, v in dict(options).items()}
        fields[name] = KINDS[kind](**options)
    return Method(**fields)
