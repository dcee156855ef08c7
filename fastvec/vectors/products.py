"""Dot products of queries with the rows of a dense, sparse or quantized matrix, in bounded memory."""

from typing import TypeAlias

import numpy as np

from fastvec._utils.threads import get_cpu_count, parallel_map
from fastvec.vectors.protocols import Matrix, is_sparse

RowSelection: TypeAlias = range | np.ndarray

DECODED_BLOCK_VALUES = 1 << 21
ENCODED_BLOCK_VALUES = 1 << 23
MAX_ENCODED_QUERIES = 16  # For more queries, decoding a block once and calling BLAS is faster.


def take_rows(matrix: Matrix, rows: RowSelection) -> Matrix:
    """Returns `matrix[rows]`: a view for a range of an array, and decoded rows for a quantized matrix."""
    if not isinstance(rows, range):
        return matrix[rows]
    is_whole_sparse = hasattr(matrix, "toarray") and len(rows) == matrix.shape[0]  # SciPy would copy it.
    return matrix if is_whole_sparse else matrix[rows.start : rows.stop]


def convert_to_rows(indices: np.ndarray, rows: RowSelection) -> np.ndarray:
    """Returns `rows[indices]`, where the index -1 stays -1."""
    if isinstance(rows, range) and not rows.start:
        return indices
    return np.where(indices < 0, -1, indices + rows.start if isinstance(rows, range) else rows[indices])


def convert_to_indices(values: np.ndarray, rows: RowSelection) -> np.ndarray:
    """Returns the index of each value in the ascending `rows`, or else an index that is out of range."""
    if isinstance(rows, range):
        return values - rows.start
    indices = np.full(max(rows.max(initial=0), values.max(initial=0)) + 2, -1)
    indices[rows] = np.arange(len(rows))
    return indices[values]


def split_rows(row_count: int, vector_size: int, block_values: int) -> list[slice]:
    """Returns consecutive slices of about `block_values` values, and at least one slice."""
    step = 1 + block_values // vector_size
    return [slice(start, start + step) for start in range(0, row_count or 1, step)]


def compute_products(queries: Matrix, matrix: Matrix, rows: RowSelection | None = None) -> np.ndarray:
    """Returns `queries @ matrix[rows].T` as a dense array. If `matrix` is sparse, `queries` may be too."""
    rows = range(matrix.shape[0]) if rows is None else rows
    is_view = isinstance(rows, range) and isinstance(matrix, np.ndarray) and matrix.itemsize > 2
    if is_view or hasattr(matrix, "toarray"):
        return _multiply_transposed(queries, take_rows(matrix, rows))
    row_size = 1 + matrix.nnz // (matrix.shape[0] or 1) if is_sparse(matrix) else matrix.shape[1]
    has_kernel = hasattr(matrix, "multiply_vector") and not is_sparse(matrix)
    if has_kernel and isinstance(rows, range) and 0 < len(queries) <= MAX_ENCODED_QUERIES:
        return _multiply_encoded(queries.astype(np.float32), matrix, rows)
    blocks = split_rows(len(rows), row_size, DECODED_BLOCK_VALUES)
    parts = [_multiply_transposed(queries, take_rows(matrix, rows[block])) for block in blocks]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _multiply_encoded(queries: np.ndarray, matrix: Matrix, rows: range) -> np.ndarray:
    def multiply_block(block: slice) -> list[np.ndarray]:
        span = slice(rows[block].start, rows[block].stop)
        return [matrix.multiply_vector(query, span) for query in queries]

    blocks = split_rows(len(rows), matrix.shape[1], ENCODED_BLOCK_VALUES)
    if len(blocks) == 1:  # Starting a thread pool takes longer than a small search.
        return np.array(multiply_block(blocks[0]))
    return np.hstack(parallel_map(multiply_block, blocks, min(len(blocks), get_cpu_count())))


def _multiply_transposed(queries: Matrix, vectors: Matrix) -> np.ndarray:
    result = queries @ vectors.T
    return result if isinstance(result, np.ndarray) else result.toarray()
