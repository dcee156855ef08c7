"""Validates a count matrix and sums its rows and columns, in one pass."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastvec.counts.jit import PREFETCH_NONZEROS, compile_reduction, prefetch_element
from fastvec.counts.matrix import CsrArrays, MatrixLike, get_row_block, map_rows, select_index_dtype

KERNEL_DTYPES = frozenset(map(np.dtype, (np.int32, np.int64, np.float32, np.float64)))
# Status codes, in order of severity.
VALID, DUPLICATE_ENTRY, INVALID_VALUE, INVALID_INDEX = range(4)


class Marginals(NamedTuple):
    matrix: sparse.csr_array  # Read-only: it may share the caller's arrays.
    row_sums: np.ndarray
    column_sums: np.ndarray


def compute_marginals(matrix: MatrixLike, workers: int, binary: bool = False) -> Marginals:
    """With `binary`, `column_sums` are document frequencies: each positive count adds 1."""
    counts = _convert_to_csr(matrix)
    row_count, column_count = counts.shape
    row_sums = np.empty(row_count)

    def scan_block(start: int, stop: int) -> tuple[int, int, np.ndarray]:
        # 32-bit frequencies keep a large vocabulary in the cache.
        sums = np.zeros(column_count, select_index_dtype(row_count, counts.nnz) if binary else np.float64)
        block, last_rows = get_row_block(counts, start, stop), np.zeros(column_count, np.int64)
        status, row = _scan_rows(block, binary, row_sums[start:stop], sums, last_rows)
        return status, start + row, sums

    blocks = map_rows(scan_block, counts.indptr, workers, scratch_size=2 * column_count)
    status, row, _ = max(blocks, key=lambda block: block[0])
    if status == INVALID_INDEX:
        raise ValueError(f"row {row} of matrix has an index outside its {column_count} columns")
    if status == INVALID_VALUE:
        values = counts.data[counts.indptr[row] : counts.indptr[row + 1]]
        value = values[~((values >= 0) & np.isfinite(values))][0]
        raise ValueError(f"counts must be finite and non-negative, but row {row} contains {value}")
    if status == DUPLICATE_ENTRY:
        counts = counts.astype(np.float64, copy=True)
        counts.sum_duplicates()
        return compute_marginals(counts, workers, binary)
    return Marginals(counts, row_sums, sum((block[2] for block in blocks[1:]), blocks[0][2]))


def _convert_to_csr(matrix: MatrixLike) -> sparse.csr_array:
    """A CSR array with contiguous arrays of types that the kernels accept, without a copy if possible."""
    source: sparse.sparray = matrix if sparse.issparse(matrix) else np.asarray(matrix)
    if source.dtype.kind not in "biuf":
        raise TypeError(
            f"matrix must contain real numbers, not {source.dtype}; "
            "for text, see term_document, cooccurrence and TfidfVectorizer"
        )
    if source.ndim != 2:
        raise ValueError(f"matrix must have 2 dimensions, not {source.ndim}")
    # Summing the duplicate entries of a COO matrix could overflow int32.
    is_int32_coo = source.dtype == np.int32 and getattr(source, "format", None) == "coo"
    is_supported = source.dtype in KERNEL_DTYPES and not is_int32_coo
    counts = sparse.csr_array(source if is_supported else source.astype(np.float64))
    arrays = tuple(map(np.ascontiguousarray, (counts.data, counts.indices, counts.indptr)))
    return sparse.csr_array(arrays, shape=counts.shape)


@compile_reduction
def _scan_rows(
    matrix: CsrArrays, binary: bool, row_sums: np.ndarray, column_sums: np.ndarray, last_rows: np.ndarray
) -> tuple[int, int]:
    """Returns the most severe status code, and the row of an invalid entry."""
    data, indices, indptr = matrix
    has_duplicates = False
    for row in range(len(row_sums)):
        if not 0 <= indptr[row] <= indptr[row + 1] <= len(data):
            return INVALID_INDEX, row
        entries = range(np.uintp(indptr[row]), np.uintp(indptr[row + 1]))
        total, indices_valid, values_valid = 0.0, True, True
        for entry in entries:
            total += data[entry]
            indices_valid &= (indices[entry] >= 0) & (indices[entry] < len(column_sums))
            values_valid &= (data[entry] >= 0) & (data[entry] < np.inf)
        if not (indices_valid and values_valid):
            return (INVALID_VALUE if indices_valid else INVALID_INDEX), row
        row_sums[row], previous_column, is_sorted = total, -1, True
        for entry in entries:
            prefetch_element(data, np.int64(entry) + PREFETCH_NONZEROS)
            prefetch_element(indices, np.int64(entry) + PREFETCH_NONZEROS)
            column = indices[entry]
            if binary:
                column_sums[np.uintp(column)] += data[entry] > 0
            else:
                column_sums[np.uintp(column)] += data[entry]
            is_sorted &= column > previous_column
            previous_column = column
        if not is_sorted:
            for entry in entries:
                slot = np.uintp(indices[entry])
                has_duplicates |= last_rows[slot] == row + 1
                last_rows[slot] = row + 1
    return (DUPLICATE_ENTRY if has_duplicates else VALID), 0
