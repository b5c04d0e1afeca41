"""Moves values between lanes and packed memory, given an integer with a bit for each lane.

The shortcut stores only some of a node's children. These spread them out to line up with all.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from taxokit.arrays import LANES, Array
from taxokit_numba.halves import has, is_half, load_some_halves
from taxokit_numba.intrinsics import I32, I64, call, intrinsic, typed
from taxokit_numba.lanes import FLOATS, INTS, MASK, address, first_lanes, lanes, spread, to_bits

HALF = LANES // 2
HALF_FLOATS, HALF_INTS = ir.VectorType(ir.FloatType(), HALF), ir.VectorType(I32, HALF)
# For each byte of bits: the chosen lanes and then the rest, and the inverse of that order.
PACKING = np.argsort(~np.arange(256)[:, None] >> np.arange(HALF) & 1, kind="stable").astype("u1")
UNPACKING = np.argsort(PACKING).astype("u1")


def _mask(b: Any, bits: Any) -> Any:
    return b.bitcast(b.trunc(bits, ir.IntType(LANES)), MASK)


def _load_ints(b: Any, pointer: Any, index: Any, end: Any) -> Any:
    wanted = first_lanes(b, b.sub(end, index))
    arguments = address(b, pointer, index, INTS), I32(4), wanted, INTS([-1] * LANES)
    return call(b, f"llvm.masked.load.v{LANES}i32.p0", INTS, *arguments)


@intrinsic
def matches(_: Any, nodes: Any, index: Any, end: Any, wanted: Any) -> Any:
    """A bit for each of the 16 nodes from ``index``, and before ``end``, that is ``wanted``."""

    def build(b: Any, p: Any, i: Any, end: Any, wanted: Any) -> Any:
        return to_bits(b, b.icmp_signed("==", _load_ints(b, p, i, end), spread(b, wanted)))

    return typed(types.int64(nodes, types.int64, types.int64, types.int32), build)


@intrinsic
def present(_: Any, nodes: Any, index: Any, end: Any, first: Any) -> Any:
    """A bit for each of ``first`` to ``first + 15`` that is in ``nodes[index:end]``, ascending."""

    def build(b: Any, p: Any, i: Any, end: Any, first: Any) -> Any:
        lane = b.sub(_load_ints(b, p, i, end), spread(b, first))
        near = b.icmp_unsigned("<", lane, INTS([LANES] * LANES))
        bits = b.select(near, b.shl(INTS([1] * LANES), lane), INTS(None))
        return b.zext(call(b, f"llvm.vector.reduce.or.v{LANES}i32", I32, bits), I64)

    return typed(types.int64(nodes, types.int64, types.int64, types.int32), build)


def has_instructions() -> bool:
    """Whether the CPU can pack and unpack. Without that, LLVM would branch on every lane."""
    return has("avx512f")


def _eights(b: Any, pointer: Any, bits: Any, orders: Array) -> Iterator[tuple[Any, Any, Any]]:
    """For each 8 lanes: where their packed floats lie, which of 8 those fill, and an order."""
    table = ir.ArrayType(ir.IntType(8), orders.size)(bytearray(orders))
    table = cgutils.global_constant(b.module, b.module.get_unique_name("orders"), table)
    for shift in (0, HALF):
        byte = b.and_(b.lshr(bits, I64(shift)), I64(255))
        count, row = b.ctpop(byte), b.gep(table, [I64(0), b.mul(byte, I64(HALF))])
        order = b.load(b.bitcast(row, ir.VectorType(ir.IntType(8), HALF).as_pointer()), align=1)
        filled = _part(b, first_lanes(b, count), 0)
        yield pointer, filled, b.zext(order, HALF_INTS)
        pointer = b.gep(pointer, [count])


def _load_some(b: Any, pointer: Any, filled: Any) -> Any:
    if is_half(pointer):
        return load_some_halves(b, pointer, filled)
    arguments = address(b, pointer, I64(0), HALF_FLOATS), I32(4), filled, HALF_FLOATS(None)
    return call(b, f"llvm.masked.load.v{HALF}f32.p0", HALF_FLOATS, *arguments)


def _part(b: Any, vector: Any, first: int) -> Any:
    return b.shuffle_vector(vector, vector, HALF_INTS(list(range(first, first + HALF))))


def _permute(b: Any, vector: Any, order: Any) -> Any:
    """LLVM recognises this as one instruction."""
    result = HALF_FLOATS(None)
    for lane in map(I32, range(HALF)):
        value = b.extract_element(vector, b.extract_element(order, lane))
        result = b.insert_element(result, value, lane)
    return result


@intrinsic
def unpack(_: Any, pointer: Any, index: Any, bits: Any) -> Any:
    """Consecutive floats into the chosen lanes, and zeros into the others."""

    def build(b: Any, p: Any, i: Any, bits: Any) -> Any:
        if has_instructions() and is_half(p):
            packed = load_some_halves(b, b.gep(p, [i]), first_lanes(b, b.ctpop(bits)))
            name = f"llvm.x86.avx512.mask.expand.v{LANES}f32"
            return call(b, name, FLOATS, packed, FLOATS(None), _mask(b, bits))
        if has_instructions():
            arguments = b.gep(p, [i]), _mask(b, bits), FLOATS(None)
            return call(b, f"llvm.masked.expandload.v{LANES}f32", FLOATS, *arguments)
        eights = _eights(b, b.gep(p, [i]), bits, UNPACKING)
        both = [_permute(b, _load_some(b, at, filled), order) for at, filled, order in eights]
        return b.shuffle_vector(*both, INTS(list(range(LANES))))

    return typed(lanes(pointer, types.int64, types.int64), build)


@intrinsic
def pack(_: Any, pointer: Any, index: Any, bits: Any, value: Any) -> Any:
    """The chosen lanes into consecutive floats."""

    def build(b: Any, p: Any, i: Any, bits: Any, x: Any) -> None:
        if has_instructions():
            arguments = x, b.gep(p, [i]), _mask(b, bits)
            call(b, f"llvm.masked.compressstore.v{LANES}f32", ir.VoidType(), *arguments)
            return
        for half, (place, filled, order) in enumerate(_eights(b, b.gep(p, [i]), bits, PACKING)):
            packed = _permute(b, _part(b, x, half * HALF), order)
            stored = packed, address(b, place, I64(0), HALF_FLOATS), I32(4), filled
            call(b, f"llvm.masked.store.v{HALF}f32.p0", ir.VoidType(), *stored)

    return typed(types.void(pointer, types.int64, types.int64, lanes), build)


@intrinsic
def choose(_: Any, bits: Any, value: Any) -> Any:
    """Zero all but the chosen lanes."""
    return typed(lanes(types.int64, lanes), lambda b, m, x: b.select(_mask(b, m), x, FLOATS(None)))
