"""A value of 16 floats with the usual operators. LLVM maps it to the CPU's vector registers.

Rows here are a few vectors long, too short for automatic vectorising to pay.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from taxokit.arrays import LANES
from taxokit_numba.halves import is_half, load_halves, load_some_halves
from taxokit_numba.intrinsics import I32, I64, call, intrinsic, typed

type Lanes = Any
FLOATS, INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(I32, LANES)
MASK = ir.VectorType(ir.IntType(1), LANES)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


lanes = LanesType()
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def spread(b: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    vector = ir.VectorType(value.type, LANES)(None)
    return b.shuffle_vector(b.insert_element(vector, value, I32(0)), vector, INTS(None))


def _wide(kind: Any) -> Any:
    return lanes if kind == lanes else types.float32


def to_bits(b: Any, mask: Any) -> Any:
    return b.zext(b.bitcast(mask, ir.IntType(LANES)), I64)


def first_lanes(b: Any, count: Any) -> Any:
    return b.icmp_signed("<", INTS(list(range(LANES))), spread(b, b.trunc(count, I32)))


def address(b: Any, pointer: Any, index: Any, vector: Any = FLOATS) -> Any:
    return b.bitcast(b.gep(pointer, [index]), vector.as_pointer())


def _define(symbol: Any, result: Any, build: Callable[..., Any]) -> None:
    """Define an operator on two Lanes, or on Lanes and a number."""

    def typer(left: Any, right: Any) -> Any:
        return result if lanes in (left, right) else None

    def lower(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return build(b, *(spread(b, context.cast(b, x, kind, _wide(kind))) for x, kind in pairs))

    type_callable(symbol)(lambda context: typer)
    for kinds in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(symbol, *kinds)(lower)


_define(operator.add, lanes, lambda b, x, y: b.fadd(x, y, flags=["contract"]))
_define(operator.sub, lanes, lambda b, x, y: b.fsub(x, y, flags=["contract"]))
_define(operator.mul, lanes, lambda b, x, y: b.fmul(x, y, flags=["contract"]))
_define(operator.truediv, lanes, lambda b, x, y: b.fdiv(x, y))
# A comparison gives an integer with a bit for each lane. NaN sets it.
_define(operator.ge, types.int64, lambda b, x, y: to_bits(b, b.fcmp_unordered(">=", x, y)))
_define(operator.ne, types.int64, lambda b, x, y: to_bits(b, b.fcmp_unordered("!=", x, y)))


@intrinsic
def full(_: Any, value: Any) -> Any:
    return typed(lanes(types.float32), spread)


@intrinsic
def load(_: Any, pointer: Any, index: Any) -> Any:
    """Like all that reads floats, it takes a pointer to uint16 as one to float16."""

    def build(b: Any, p: Any, i: Any) -> Any:
        if is_half(p):
            return load_halves(b, b.gep(p, [i]), LANES)
        return b.load(address(b, p, i), align=4)

    return typed(lanes(pointer, types.int64), build)


@intrinsic
def store(_: Any, pointer: Any, index: Any, value: Any) -> Any:
    def build(b: Any, p: Any, i: Any, x: Any) -> None:
        b.store(x, address(b, p, i), align=4)

    return typed(types.void(pointer, types.int64, lanes), build)


@intrinsic
def load_until(_: Any, pointer: Any, index: Any, end: Any, fill: Any) -> Any:
    """Load, with ``fill`` in place of everything from ``end`` on."""

    def build(b: Any, p: Any, i: Any, end: Any, fill: Any) -> Any:
        wanted = first_lanes(b, b.sub(end, i))
        if is_half(p):
            return b.select(wanted, load_some_halves(b, b.gep(p, [i]), wanted), spread(b, fill))
        arguments = address(b, p, i), I32(4), wanted, spread(b, fill)
        return call(b, f"llvm.masked.load.v{LANES}f32.p0", FLOATS, *arguments)

    return typed(lanes(pointer, types.int64, types.int64, types.float32), build)


@intrinsic
def store_until(_: Any, pointer: Any, index: Any, end: Any, value: Any) -> Any:
    def build(b: Any, p: Any, i: Any, end: Any, x: Any) -> None:
        arguments = x, address(b, p, i), I32(4), first_lanes(b, b.sub(end, i))
        call(b, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *arguments)

    return typed(types.void(pointer, types.int64, types.int64, lanes), build)


@intrinsic
def keep(_: Any, value: Any, count: Any) -> Any:
    """Zero all but the first lanes."""
    return typed(
        lanes(lanes, types.int64), lambda b, x, n: b.select(first_lanes(b, n), x, FLOATS(None))
    )


def _pick(comparison: str) -> Callable[..., Any]:
    return lambda b, x, y: b.select(b.fcmp_ordered(comparison, spread(b, y), x), spread(b, y), x)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return typed(lanes(lanes, _wide(right)), _pick(">"))


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    return typed(lanes(lanes, _wide(right)), _pick("<"))


def _reduce(b: Any, x: Any, combine: Callable[..., Any]) -> Any:
    for distance in (8, 4, 2, 1):
        x = combine(b, x, b.shuffle_vector(x, x, INTS([i ^ distance for i in range(LANES)])))
    return b.extract_element(x, I32(0))


@intrinsic
def total(_: Any, value: Any) -> Any:
    return typed(types.float32(lanes), lambda b, x: _reduce(b, x, ir.IRBuilder.fadd))


@intrinsic
def largest(_: Any, value: Any) -> Any:
    return typed(types.float32(lanes), lambda b, x: _reduce(b, x, _pick(">")))


def _fold(b: Any, x: Any, y: Any, gap: int) -> Any:
    """Sums of lanes a gap apart: of x where a lane's number lacks that bit, and elsewhere of y."""
    sides = ([i ^ flip | LANES * bool(i & gap) for i in range(LANES)] for flip in (0, gap))
    return b.fadd(*(b.shuffle_vector(x, y, INTS(side)) for side in sides))


@intrinsic
def fold_four(_: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """Leaves each one's total spread over four lanes. The widest gaps need the fewest shuffles."""

    def build(b: Any, w: Any, x: Any, y: Any, z: Any) -> Any:
        return _fold(b, _fold(b, w, y, 8), _fold(b, x, z, 8), 4)

    return typed(lanes(lanes, lanes, lanes, lanes), build)


@intrinsic
def totals(_: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """The 16 totals, in order, from four results of ``fold_four``."""

    def build(b: Any, w: Any, x: Any, y: Any, z: Any) -> Any:
        sums = _fold(b, _fold(b, w, y, 2), _fold(b, x, z, 2), 1)
        return b.shuffle_vector(sums, sums, INTS([i % 4 * 4 + i // 4 for i in range(LANES)]))

    return typed(lanes(lanes, lanes, lanes, lanes), build)


@intrinsic
def shifted_to_exponent(_: Any, value: Any) -> Any:
    """The floats whose exponent fields are these floats' lowest bits."""

    def build(b: Any, x: Any) -> Any:
        return b.bitcast(b.shl(b.bitcast(x, INTS), INTS([23] * LANES)), FLOATS)

    return typed(lanes(lanes), build)


@intrinsic
def root(_: Any, value: Any) -> Any:
    return typed(lanes(lanes), lambda b, x: call(b, f"llvm.sqrt.v{LANES}f32", FLOATS, x))
