"""Steps for kernels that Numba would not turn into vector instructions by itself.

They check no bounds. An index counts the elements of a C-contiguous array of any shape.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


def _address(context: Any, builder: Any, kind: Any, place: Any, to: Any) -> Any:
    array, index = place
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)` starts to load that entry. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments, cgutils.int8_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return numba.void(array, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(typing: Any, bits: Any) -> Any:
    """How many of an integer's 64 bits are set."""
    return numba.int64(numba.int64), lambda _, builder, __, arguments: builder.ctpop(*arguments)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def add_scaled(
    typing: Any, to: Any, at: Any, values: Any, start: Any, scale: Any, size: Any
) -> Any:
    """`to[at : at + size] += scale * values[start : start + size]`.

    `size` is a constant: 4, or a multiple of 8.
    """
    if not isinstance(size, numba.types.IntegerLiteral):
        return None
    vector = ir.VectorType(ir.FloatType(), min(size.literal_value, 8))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _address(context, builder, to, arguments[:2], vector)
        source = _address(context, builder, values, arguments[2:4], vector)
        one = builder.insert_element(vector(None), arguments[4], cgutils.int32_t(0))
        scale = builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, vector.count)(None))
        for part in map(cgutils.int32_t, range(size.literal_value // vector.count)):
            place, value = builder.gep(target, [part]), builder.gep(source, [part])
            scaled = builder.fmul(builder.load(value, align=4), scale)
            builder.store(builder.fadd(builder.load(place, align=4), scaled), place, align=4)

    return numba.void(to, numba.int64, values, numba.int64, numba.float32, size), generate


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def dot(typing: Any, left: Any, at: Any, right: Any, start: Any, size: Any) -> Any:
    """`left[at : at + size] @ right[start : start + size]`, for a constant multiple of 8."""
    if not isinstance(size, numba.types.IntegerLiteral):
        return None
    vector, lanes = ir.VectorType(ir.FloatType(), 8), ir.VectorType(cgutils.int32_t, 8)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sides = (left, arguments[:2]), (right, arguments[2:4])
        addresses = [_address(context, builder, *side, vector) for side in sides]
        total = vector(None)
        for part in map(cgutils.int32_t, range(size.literal_value // 8)):
            factors = (builder.load(builder.gep(each, [part]), align=4) for each in addresses)
            total = builder.fadd(total, builder.fmul(*factors))
        for half in 4, 2, 1:
            swapped = builder.shuffle_vector(total, total, lanes([at ^ half for at in range(8)]))
            total = builder.fadd(total, swapped)
        return builder.extract_element(total, cgutils.int32_t(0))

    return numba.float32(left, numba.int64, right, numba.int64, size), generate
