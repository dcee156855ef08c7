"""A sparse accumulator: sums one row in a dense array, and emits it in column order without sorting."""

from typing import TypeAlias

import numpy as np

from fastvec.counts.jit import compile_kernel, count_trailing_zeros

# The sums by column, the list of touched columns, and a three-level bitmap with a fan-out of 64.
Accumulator: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]


def create_accumulator(column_count: int) -> Accumulator:
    bitmap = np.zeros(sum((column_count >> shift) + 1 for shift in (6, 12, 18)), np.int64)
    return np.zeros(column_count), np.empty(column_count + 1, np.uint32), bitmap


@compile_kernel
def flush_accumulator(
    accumulator: Accumulator, touched_count: np.int64, indices: np.ndarray, data: np.ndarray, offset: np.int64
) -> np.int64:
    """Moves the row to `indices` and `data` at `offset`, and returns the offset of the next row."""
    sums, touched, bitmap = accumulator
    middle_start = (len(sums) >> 6) + 1
    top_start = middle_start + (len(sums) >> 12) + 1
    for index in range(touched_count):
        column = np.int64(touched[index])
        bitmap[column >> 6] |= 1 << (column & 63)
        bitmap[middle_start + (column >> 12)] |= 1 << ((column >> 6) & 63)
        bitmap[top_start + (column >> 18)] |= 1 << ((column >> 12) & 63)
    for top in range(len(bitmap) - top_start):
        top_bits, bitmap[top_start + top] = bitmap[top_start + top], 0
        while top_bits:
            middle = top * 64 + count_trailing_zeros(top_bits)
            top_bits &= top_bits - 1
            middle_bits, bitmap[middle_start + middle] = bitmap[middle_start + middle], 0
            while middle_bits:
                leaf = middle * 64 + count_trailing_zeros(middle_bits)
                middle_bits &= middle_bits - 1
                bits, bitmap[leaf] = bitmap[leaf], 0
                while bits:
                    # Unsigned indices remove Numba's negative-index check.
                    source, target = np.uintp(leaf * 64 + count_trailing_zeros(bits)), np.uintp(offset)
                    bits &= bits - 1
                    indices[target], data[target] = source, sums[source]
                    sums[source] = 0
                    offset += 1
    return offset
