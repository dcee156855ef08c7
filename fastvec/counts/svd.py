"""Truncated SVD of a sparse matrix: ARPACK's Lanczos method with a fused, multithreaded Gram product."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, eigsh
from threadpoolctl import threadpool_limits

from fastvec._utils.progress import track_progress
from fastvec.counts.jit import PREFETCH_NONZEROS, compile_kernel, prefetch_element
from fastvec.counts.matrix import CsrArrays, map_rows, partition_rows

RESIDUAL_TOLERANCE = 1e-3  # Per eigenpair. The error of a singular value is about its square.
MAX_DENSE_SIZE = 600  # Up to this column count, LAPACK on the dense Gram matrix is faster.
RANK_TOLERANCE = 1e-4  # Below this fraction of the largest, a singular value is float32 rounding error.


class Factors(NamedTuple):
    """matrix ~ left * values @ right.T, by descending value. All three are zero beyond the matrix's rank."""

    left: np.ndarray
    values: np.ndarray
    right: np.ndarray


def compute_truncated_svd(matrix: csr_array, rank: int, seed: int, workers: int) -> Factors:
    row_count, column_count = matrix.shape
    matrix = matrix.astype(np.float32, copy=False)
    if row_count < column_count:
        return Factors(*reversed(compute_truncated_svd(matrix.T.tocsr(), rank, seed, workers)))

    right = np.zeros((column_count, rank), np.float32)
    if matrix.nnz:
        # Idle BLAS threads spin, and would compete with the product's threads.
        with threadpool_limits(1, "blas"):
            eigenvectors = _compute_eigenvectors(matrix, min(rank, column_count), seed, workers)
        right[:, :column_count] = eigenvectors[:, ::-1]
        right *= np.where(right.max(axis=0) < -right.min(axis=0), -1, 1).astype(np.float32)
    left = project_rows(matrix, right, workers)
    values = np.sqrt(np.einsum("ij,ij->j", left, left, dtype=np.float64)).astype(np.float32)
    is_nonzero = values > RANK_TOLERANCE * values.max()
    left *= np.divide(1, values, out=np.zeros_like(values), where=is_nonzero)
    right *= is_nonzero
    # Exact zeros for empty columns, because normalization would amplify rounding error.
    right[np.bincount(matrix.indices, minlength=column_count) == 0] = 0
    return Factors(left, values * is_nonzero, right)


def project_rows(matrix: csr_array, basis: np.ndarray, workers: int) -> np.ndarray:
    """`matrix @ basis` in float32, on threads."""
    result = np.empty((matrix.shape[0], basis.shape[1]), np.float32)
    map_rows(lambda i, j: np.copyto(result[i:j], matrix[i:j] @ basis), matrix.indptr, workers)
    return result


def _compute_eigenvectors(matrix: csr_array, rank: int, seed: int, workers: int) -> np.ndarray:
    """The leading eigenvectors of matrix.T @ matrix, by ascending eigenvalue."""
    size = matrix.shape[1]
    if size <= max(MAX_DENSE_SIZE, 3 * rank):
        matrix = matrix.astype(np.float64)
        return scipy.linalg.eigh((matrix.T @ matrix).toarray(), driver="evd")[1][:, -rank:]

    local_rows, *other_rows = row_ranges = partition_rows(matrix.indptr, workers, scratch_size=size)

    def multiply_block(vector: np.ndarray, start: int, stop: int) -> np.ndarray:
        result = np.zeros(size, np.float32)
        _multiply_gram((matrix.data, matrix.indices, matrix.indptr[start : stop + 1]), vector, result)
        return result

    def multiply_vector(vector: np.ndarray) -> np.ndarray:
        futures = [pool.submit(multiply_block, vector, *rows) for rows in other_rows]
        total = multiply_block(vector, *local_rows)
        for rows, future in zip(other_rows, futures, strict=True):
            # A step is short, so running an unstarted block here is faster than waiting for its thread.
            total += multiply_block(vector, *rows) if future.cancel() else future.result()
        report_progress(1)
        return total

    gram = LinearOperator((size, size), multiply_vector, dtype=np.float32)
    initial = np.random.default_rng(seed).standard_normal(size, np.float32)
    with track_progress("SVD", None, "steps") as report_progress, ThreadPoolExecutor(len(row_ranges)) as pool:
        return eigsh(gram, rank, v0=initial, tol=RESIDUAL_TOLERANCE, ncv=rank + max(20, rank // 2))[1]


@compile_kernel
def _multiply_gram(matrix: CsrArrays, vector: np.ndarray, result: np.ndarray) -> None:
    """Adds matrix.T @ (matrix @ vector) to `result`, using each row twice while it is in the cache."""
    data, indices, indptr = matrix
    for row in range(len(indptr) - 1):
        start, stop = np.int64(indptr[row]), np.int64(indptr[row + 1])
        even = odd = np.float32(0)  # Two accumulators hide the latency of the additions.
        for entry in range(start, stop - 1, 2):
            prefetch_element(data, entry + PREFETCH_NONZEROS)
            prefetch_element(indices, entry + PREFETCH_NONZEROS)
            even += data[np.uintp(entry)] * vector[np.uintp(indices[np.uintp(entry)])]
            odd += data[np.uintp(entry + 1)] * vector[np.uintp(indices[np.uintp(entry + 1)])]
        if (stop - start) & 1:
            even += data[stop - 1] * vector[indices[stop - 1]]
        for entry in range(start, stop):
            result[np.uintp(indices[np.uintp(entry)])] += (even + odd) * data[np.uintp(entry)]
