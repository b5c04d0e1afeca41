"""Reads float16 weights, which numba knows only as uint16, into vectors of float32."""

from typing import Any

from llvmlite import binding, ir
from numba.core.registry import cpu_target

from taxokit_numba.intrinsics import I32, I64, call

I16 = ir.IntType(16)
PAGE = 4096


def has(feature: str) -> bool:
    """Whether the CPU that the code is for has this feature, by LLVM's name."""
    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def is_half(pointer: Any) -> bool:
    return pointer.type == I16.as_pointer()


def load_halves(b: Any, pointer: Any, count: int) -> Any:
    return _widened(b, b.load(_vectors(b, pointer, count), align=2))


def load_some_halves(b: Any, pointer: Any, wanted: Any) -> Any:
    """Zeros where the mask is off. The pointer is in an array, or at its end."""
    count = wanted.type.count
    place, shorts = _vectors(b, pointer, count), ir.VectorType(I16, count)

    def masked() -> Any:
        name = f"llvm.masked.load.v{count}i16.p0"
        return call(b, name, shorts, place, I32(2), wanted, shorts(None))

    if has("avx512bw"):
        return _widened(b, masked())
    # Here LLVM would branch on every lane. A whole load cannot fault if it stays inside a page
    # and does not start one, as some of the array is then on that page.
    before = b.and_(b.sub(b.ptrtoint(pointer, I64), I64(1)), I64(PAGE - 1))
    with b.if_else(b.icmp_unsigned("<", before, I64(PAGE - 2 * count)), likely=True) as cases:
        with cases[0]:
            whole = b.select(wanted, b.load(place, align=2), shorts(None)), b.block
        with cases[1]:
            careful = masked(), b.block
    bits = b.phi(shorts)
    bits.add_incoming(*whole)
    bits.add_incoming(*careful)
    return _widened(b, bits)


def _vectors(b: Any, pointer: Any, count: int) -> Any:
    return b.bitcast(pointer, ir.VectorType(I16, count).as_pointer())


def _widened(b: Any, bits: Any) -> Any:
    """Exact for every finite value."""
    count = bits.type.count
    floats, ints = ir.VectorType(ir.FloatType(), count), ir.VectorType(I32, count)
    if has("f16c") or binding.get_process_triple().startswith(("aarch64", "arm64")):
        return b.fpext(b.bitcast(bits, ir.VectorType(ir.HalfType(), count)), floats)
    # Here LLVM would call a library that numba does not link.
    bits = b.zext(bits, ints)
    size = b.and_(bits, ints([0x7FFF] * count))
    normal = b.add(b.shl(size, ints([13] * count)), ints([(127 - 15) << 23] * count))
    tiny = b.bitcast(b.fmul(b.sitofp(size, floats), floats([2.0**-24] * count)), ints)
    value = b.select(b.icmp_signed("<", size, ints([0x400] * count)), tiny, normal)
    return b.bitcast(b.or_(value, b.shl(b.xor(bits, size), ints([16] * count))), floats)
