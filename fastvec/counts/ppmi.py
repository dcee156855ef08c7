"""Pointwise mutual information of a word-context matrix.

PMI = log2((count + k) * row_factor * column_factor). The kernels write that ratio, and NumPy's vectorized
logarithm converts each block of rows while it is still in the cache.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastvec._utils.threads import resolve_workers
from fastvec._utils.validation import ParameterError, validate_float
from fastvec.counts.accumulator import Accumulator, create_accumulator, flush_accumulator
from fastvec.counts.jit import PREFETCH_NONZEROS, compile_kernel, prefetch_element
from fastvec.counts.marginals import Marginals, compute_marginals
from fastvec.counts.matrix import (
    CsrArrays,
    LabeledMatrix,
    MatrixLike,
    allocate_matrix,
    map_rows,
    resolve_memory,
)
from fastvec.counts.words import invert_indices

Entries = tuple[np.ndarray, np.ndarray]  # The columns and the values of a block of rows.

# A ratio of 1 plus rounding error would store a tiny value, which normalization then scales to unit length.
MIN_POSITIVE_RATIO = 1 + 1e-12


class _Ratios(NamedTuple):
    """The terms of the ratio, which is stored if it exceeds `threshold`.

    In row r, smoothing alone puts the `smoothed_counts[r]` rarest columns above `threshold`.
    """

    add_k: float
    threshold: float
    row_factors: np.ndarray
    column_factors: np.ndarray
    columns_by_rarity: np.ndarray
    rarity_ranks: np.ndarray
    smoothed_counts: np.ndarray


def ppmi(
    matrix: MatrixLike,
    alpha: float = 0.75,
    add_k: float = 0,
    shift: float = 1,
    *,
    workers: int | None = None,
    memory: int | None = None,
) -> LabeledMatrix:
    """Compute positive PMI: max(0, log2(P(w, c) / (P(w) P(c))) - log2(shift)).

    Parameters
    ----------
    matrix : dense or sparse matrix of shape (words, contexts)
        The counts. It is not modified.
    alpha : float, default 0.75
        Context distribution smoothing: P(c) is proportional to count(c) ** alpha.
    add_k : float, default 0
        A pseudocount for every entry, including the zeros.
    shift : float, default 1
        Its logarithm is subtracted; it corresponds to the number of negative samples.
    workers : int, optional
        The number of threads; all cores by default.
    memory : int, optional
        The limit in bytes for the entries that `add_k` makes nonzero; 4 GiB by default.

    Returns
    -------
    LabeledMatrix
        float32 values for float32 input, otherwise float64, with the labels of `matrix`.

    Raises
    ------
    ValueError
        If a count is negative or not finite, an option is invalid, or `memory` would be exceeded.
    """
    return _compute_pmi(matrix, (alpha, add_k, shift), MIN_POSITIVE_RATIO, workers, memory)


def pmi(
    matrix: MatrixLike,
    alpha: float = 0.75,
    add_k: float = 0,
    shift: float = 1,
    *,
    workers: int | None = None,
    memory: int | None = None,
) -> LabeledMatrix:
    """Compute PMI, including its negative values.

    Parameters
    ----------
    matrix, alpha, add_k, shift, workers, memory
        As in `ppmi`.

    Returns
    -------
    LabeledMatrix
        A zero count, whose PMI is minus infinity, is not stored.

    Raises
    ------
    ValueError
        As in `ppmi`.
    """
    return _compute_pmi(matrix, (alpha, add_k, shift), 0.0, workers, memory)


def validate_smoothing(alpha: float, add_k: float, shift: float) -> tuple[float, float, float]:
    alpha, add_k = validate_float("alpha", alpha, 0), validate_float("add_k", add_k, 0)
    return alpha, add_k, validate_float("shift", shift, 0, above=True)


def _compute_pmi(
    matrix: MatrixLike, smoothing: Sequence[float], threshold: float, workers: int | None, memory: int | None
) -> LabeledMatrix:
    """The logarithms of the ratios above `threshold`."""
    alpha, add_k, shift = validate_smoothing(*smoothing)
    workers, memory = resolve_workers(workers), resolve_memory(memory)
    marginals = compute_marginals(matrix, workers)
    counts, column_count = marginals.matrix, marginals.matrix.shape[1]
    dtype = np.dtype(np.float32 if counts.dtype == np.float32 else np.float64)
    arrays = counts.data, counts.indices, counts.indptr
    ratios = _build_ratios(marginals, alpha, add_k, shift, threshold)
    smoothed_count = int(ratios.smoothed_counts.sum())
    if (required_bytes := smoothed_count * (dtype.itemsize + 4)) > memory:
        problem = f"add_k={add_k:g} fills {smoothed_count:,} entries ({required_bytes:,} bytes)"
        message = f"{problem}, which exceeds memory={memory}; lower add_k or the vocabulary size"
        raise ParameterError(message, "add_k", "memory")

    lengths = ratios.smoothed_counts.copy()
    map_rows(lambda *rows: _measure_rows(arrays, ratios, lengths, *rows), counts.indptr, workers, 0)
    result = allocate_matrix(lengths, column_count, dtype)

    def fill_block(start: int, stop: int) -> None:
        entries = slice(result.indptr[start], result.indptr[stop])
        output = _, values = result.indices[entries], result.data[entries]
        if add_k:
            _fill_smoothed_rows(arrays, ratios, start, stop, create_accumulator(column_count), output)
        else:
            _fill_rows(arrays, ratios, start, stop, output)
        np.log2(values, out=values)

    map_rows(fill_block, result.indptr, workers, scratch_size=column_count if add_k else None)
    return result._copy_labels(matrix)


def _build_ratios(
    marginals: Marginals, alpha: float, add_k: float, shift: float, threshold: float
) -> _Ratios:
    """The factors are 1 / (shift * row sum) and 1 / P(c), or 0 where the denominator is 0."""
    row_count, column_count = marginals.matrix.shape
    row_sums = marginals.row_sums + add_k * column_count
    column_sums = marginals.column_sums + add_k * row_count
    with np.errstate(all="ignore"):
        powers, is_used = (column_sums / column_sums.max(initial=0)) ** alpha, column_sums > 0
        column_factors = np.divide(powers[is_used].sum(), powers, out=np.zeros(column_count), where=is_used)
        row_factors = np.divide(1 / shift, row_sums, out=np.zeros(row_count), where=row_sums > 0)
    if not np.isfinite(np.concatenate([row_sums, row_factors, column_factors])).all():
        raise ValueError("the counts, alpha, add_k or shift overflow float64")
    order, smoothed_counts = np.empty(0, np.int64), np.zeros(row_count, np.int64)
    if add_k and row_count and column_count:
        order = np.argsort(-column_factors, kind="stable")
        smoothed_counts = np.searchsorted(-column_factors[order], -threshold / (add_k * row_factors))
    ranks = invert_indices(order, column_count)
    return _Ratios(add_k, threshold, row_factors, column_factors, order, ranks, smoothed_counts)


@compile_kernel
def _measure_rows(matrix: CsrArrays, ratios: _Ratios, lengths: np.ndarray, start: int, stop: int) -> None:
    """Adds to `lengths` the stored entries that exceed the threshold outside the smoothed columns."""
    counts, indices, indptr = matrix
    add_k, threshold, row_factors, column_factors, _, ranks, smoothed_counts = ratios
    for row in range(start, stop):
        factor, smoothed_count, length = row_factors[row], smoothed_counts[row], 0
        for entry in range(indptr[row], indptr[row + 1]):
            column = np.uintp(indices[np.uintp(entry)])
            is_stored = (counts[np.uintp(entry)] + add_k) * factor * column_factors[column] > threshold
            length += is_stored & (smoothed_count == 0 or ranks[column] >= smoothed_count)
        lengths[row] += length


@compile_kernel
def _fill_rows(matrix: CsrArrays, ratios: _Ratios, start: int, stop: int, output: Entries) -> None:
    (counts, indices, indptr), (columns, values) = matrix, output
    threshold, row_factors, column_factors = ratios[1:4]
    offset = 0
    for row in range(start, stop):
        factor = row_factors[row]
        for entry in range(indptr[row], indptr[row + 1]):
            if offset == len(values):
                return
            prefetch_element(counts, np.int64(entry) + PREFETCH_NONZEROS)
            prefetch_element(indices, np.int64(entry) + PREFETCH_NONZEROS)
            column = indices[np.uintp(entry)]
            ratio = counts[np.uintp(entry)] * factor * column_factors[np.uintp(column)]
            # An unconditional store, because a branch here would be unpredictable.
            columns[np.uintp(offset)], values[np.uintp(offset)] = column, ratio
            offset += ratio > threshold


@compile_kernel
def _fill_smoothed_rows(
    matrix: CsrArrays, ratios: _Ratios, start: int, stop: int, accumulator: Accumulator, output: Entries
) -> None:
    (counts, indices, indptr), (sums, touched, _), (columns, values) = matrix, accumulator, output
    add_k, threshold, row_factors, column_factors, order, ranks, smoothed_counts = ratios
    offset = np.int64(0)
    for row in range(start, stop):
        factor, touched_count = row_factors[row], smoothed_counts[row]
        for rank in range(touched_count):
            touched[rank] = order[rank]
            sums[order[rank]] = add_k * factor * column_factors[order[rank]]
        for entry in range(indptr[row], indptr[row + 1]):
            column = indices[entry]
            ratio = (counts[entry] + add_k) * factor * column_factors[column]
            if ranks[column] < smoothed_counts[row]:
                sums[column] = ratio
            elif ratio > threshold:
                sums[column], touched[touched_count] = ratio, column
                touched_count += 1
        offset = flush_accumulator(accumulator, touched_count, columns, values, offset)
