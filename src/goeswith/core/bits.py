"""The processor's own instructions, for use in kernels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORDS_AT_ONCE = 4


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word."""
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def trailing_zeros(typing_context: Any, word: Any) -> Any:
    """The position of the lowest set bit in a 64-bit word, or 64 if there is none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.uint64), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """Start to bring in the cache line at ``position`` in a contiguous array. A position past its end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        for_reading, keep_close, as_data = map(ir.IntType(32), (0, 3, 1))
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), [address, for_reading, keep_close, as_data])

    return types.void(array, types.int64), generate


@intrinsic
def weighted_and(typing_context: Any, bits: Any, left: Any, right: Any, target: Any, shifts: Any, words: Any) -> Any:
    """For each ``w`` below ``words``, a multiple of `WORDS_AT_ONCE`, in arrays of 64-bit words::

        bits[target + w] = bits[left + w] & bits[right + w]
        count += popcount(bits[target + w]) << shifts[w]

    The compiler would vectorise that loop only behind checks, which take longer than a short run of it.
    """
    vector = ir.VectorType(ir.IntType(64), WORDS_AT_ONCE)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(array: int, *steps: Any) -> Any:
            pointer = context.make_array(signature.args[array])(context, builder, arguments[array]).data
            for step in steps:
                pointer = builder.gep(pointer, [step])
            return builder.bitcast(pointer, vector.as_pointer())

        sums, word_type = cgutils.alloca_once_value(builder, vector(None)), vector.element
        with cgutils.for_range_slice(builder, word_type(0), arguments[5], word_type(WORDS_AT_ONCE)) as (word, _):
            shared = builder.and_(*(builder.load(address(0, start, word), align=8) for start in arguments[1:3]))
            builder.store(shared, address(0, arguments[3], word), align=8)
            counts = call_llvm(builder, f"llvm.ctpop.v{WORDS_AT_ONCE}i64", vector, [shared])
            worth = builder.shl(counts, builder.load(address(4, word), align=8))
            builder.store(builder.add(builder.load(sums), worth), sums)
        return call_llvm(builder, f"llvm.vector.reduce.add.v{WORDS_AT_ONCE}i64", word_type, [builder.load(sums)])

    return types.int64(bits, types.int64, types.int64, types.int64, shifts, types.int64), generate


def call_llvm(builder: Any, name: str, result: Any, arguments: list[Any], **options: Any) -> Any:
    """Emit a call of one of LLVM's own functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **options)
