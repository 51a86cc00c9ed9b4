"""Products with genotype calls while they are still packed four to a byte.

A byte has 256 values, so for each place in a record a table gives its four samples' whole contribution.
One look-up then does the work of decoding four calls and multiplying each by eight vectors.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tacitfit._compiling import lean_kernel

_LANES = 8  # vectors that are summed at once: one cache line
_TILE_BYTES = 16  # of each record at a time; their tables take 256 kB, to stay in the second-level cache
_LOOK_AHEAD = 16  # records: they lie too far apart for the processor to fetch them unasked
_LOW_BITS = np.uint64(0x5555555555555555)
# The copies of the first allele in each byte's four calls. The code 1 is a missing call, and counts none.
_COPIES = np.array([2.0, 0.0, 1.0, 0.0])[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]


def in_lanes(vectors: np.ndarray, samples: np.ndarray, record_bytes: int) -> np.ndarray:
    """Vectors over these samples of a file, as (groups, every place in a record, lanes)."""
    groups = -(-len(vectors) // _LANES)
    spread = np.zeros((4 * record_bytes, groups * _LANES))
    np.add.at(spread[:, : len(vectors)], samples, vectors.T)  # a resample repeats rows
    return np.ascontiguousarray(spread.reshape(len(spread), groups, _LANES).swapaxes(0, 1))


def called_sums(records: np.ndarray, lanes: np.ndarray, power: int = 1) -> np.ndarray:
    """Each vector times a power of each variant's calls, as (vectors, variants)."""
    sums = np.zeros((len(lanes), len(records), _LANES))
    values, room = _COPIES**power, np.empty((_TILE_BYTES * 256 + 1) * _LANES)
    start = -room.ctypes.data % 64 // room.itemsize  # a look-up must not straddle two cache lines
    tables = room[start : start - _LANES].reshape(_TILE_BYTES, 256, _LANES)
    for group, out in zip(lanes.reshape(len(lanes), -1, 4, _LANES), sums, strict=True):
        for first in range(0, records.shape[1], _TILE_BYTES):
            tile = group[first : first + _TILE_BYTES]
            np.matmul(values, tile, out=tables[: len(tile)])
            _add_called(records, first, tables[: len(tile)], out)
    return sums.swapaxes(1, 2).reshape(-1, len(records))


def missing_sums(records: np.ndarray, lanes: np.ndarray) -> np.ndarray:
    """Each vector summed over each variant's missing calls, as (vectors, variants)."""
    sums = np.zeros((len(lanes), len(records), _LANES))
    words = np.zeros(-(-records.shape[1] // 8), "<u8")
    for group, out in zip(lanes, sums, strict=True):
        _add_missing(records, words.view(np.uint8), words, group, out)
    return sums.swapaxes(1, 2).reshape(-1, len(records))


@lean_kernel
def _add_called(records: np.ndarray, first: int, tables: np.ndarray, sums: np.ndarray) -> None:
    for variant in range(len(records)):
        _prefetch(records[min(variant + _LOOK_AHEAD, len(records) - 1), first:])
        _add_looked_up(records[variant, first : first + len(tables)], tables, sums[variant])


@lean_kernel
def _add_missing(
    records: np.ndarray, spelled: np.ndarray, words: np.ndarray, lanes: np.ndarray, sums: np.ndarray
) -> None:
    """`words` shares the memory of `spelled`, so that 32 calls are searched at once."""
    one = np.uint64(1)
    for variant in range(len(records)):
        for place in range(records.shape[1]):
            spelled[place] = records[variant, place]
        for place in range(len(words)):
            missing = words[place] & ~(words[place] >> one) & _LOW_BITS
            while missing:
                sample = 32 * place + _lowest_bit(missing) // 2
                for lane in range(_LANES):
                    sums[variant, lane] += lanes[sample, lane]
                missing &= missing - one


@intrinsic
def _prefetch(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        for_reading, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [start.type, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch")
        builder.call(prefetch, [start, for_reading, to_keep, as_data])

    return types.void(array), generate


@intrinsic
def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(word), generate


@intrinsic
def _add_looked_up(_: Any, codes: Any, tables: Any, total: Any) -> Any:
    """`total += tables[place, codes[place]]` for each place. Numba would add the lanes one by one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        codes, tables, total = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        row = ir.VectorType(ir.DoubleType(), _LANES)
        rows, out = (builder.bitcast(array.data, row.as_pointer()) for array in (tables, total))
        running = cgutils.alloca_once_value(builder, builder.load(out, align=8))
        with cgutils.for_range(builder, codes.nitems) as loop:
            code = builder.zext(builder.load(builder.gep(codes.data, [loop.index])), loop.index.type)
            position = builder.add(builder.mul(loop.index, loop.index.type(256)), code)
            found = builder.load(builder.gep(rows, [position]), align=8)
            builder.store(builder.fadd(builder.load(running), found), running)
        builder.store(builder.load(running), out, align=8)

    return types.void(codes, tables, total), generate
