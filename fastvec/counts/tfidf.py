"""tf-idf weights of a document-term matrix."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from fastvec._utils.threads import resolve_workers
from fastvec._utils.validation import validate_choice
from fastvec.counts.jit import PREFETCH_NONZEROS, compile_kernel, compile_reduction, prefetch_element
from fastvec.counts.marginals import compute_marginals
from fastvec.counts.matrix import LabeledMatrix, MatrixLike, map_rows
from fastvec.counts.schemes import SCHEMES, TermFrequency, compute_idf

# Nearly all counts are small integers, whose logarithms come from a lookup table.
TABLE_SIZE = 256


def tfidf(
    matrix: MatrixLike, scheme: str = "log1p", *, idf: ArrayLike | None = None, workers: int | None = None
) -> LabeledMatrix:
    """Weight counts by tf-idf.

    Parameters
    ----------
    matrix : dense or sparse matrix of shape (documents, terms)
        The counts. It is not modified.
    scheme : {"log1p", "sublinear", "sklearn"}, default "log1p"
        - "log1p": log10(count + 1) * log10(N / df)
        - "sublinear": (1 + log10(count)) * log10(N / df)
        - "sklearn": count * (ln((1 + N) / (1 + df)) + 1), with L2-normalized rows
    idf : array of shape (terms,), optional
        A result of `inverse_document_frequency`, to weight new documents like earlier ones.
    workers : int, optional
        The number of threads; all cores by default.

    Returns
    -------
    LabeledMatrix
        float32 weights for float32 input, otherwise float64, with the labels of `matrix`.

    Raises
    ------
    ValueError
        If a count is negative or not finite, or `idf` does not match the columns.
    """
    scheme, workers = validate_choice("scheme", scheme, SCHEMES), resolve_workers(workers)
    counts, _, frequencies = compute_marginals(matrix, workers, binary=True)
    idf = compute_idf(frequencies, counts.shape[0], scheme) if idf is None else np.array(idf, np.float64)
    if idf.shape != frequencies.shape or not np.isfinite(idf).all():
        raise ValueError(f"idf must contain one finite number for each of the {len(frequencies)} columns")
    data = np.empty(counts.nnz, np.float32 if counts.dtype == np.float32 else np.float64)
    weights = LabeledMatrix((data, np.empty_like(counts.indices), counts.indptr.copy()), shape=counts.shape)
    apply_weights(counts, weights, SCHEMES[scheme], idf, "l2" if scheme == "sklearn" else None, workers)
    return weights._copy_labels(matrix)


def inverse_document_frequency(matrix: MatrixLike, scheme: str = "log1p") -> np.ndarray:
    """Compute the idf of each term.

    Parameters
    ----------
    matrix : dense or sparse matrix of shape (documents, terms)
        The counts.
    scheme : {"log1p", "sublinear", "sklearn"}, default "log1p"
        The formula; see `tfidf`.

    Returns
    -------
    ndarray of shape (terms,)

    Raises
    ------
    ValueError
        If a count is negative or not finite.
    """
    counts, _, frequencies = compute_marginals(matrix, resolve_workers(None), binary=True)
    return compute_idf(frequencies, counts.shape[0], scheme)


def apply_weights(
    counts: csr_array, weights: csr_array, tf: TermFrequency, idf: np.ndarray, norm: str | None, workers: int
) -> None:
    """Fills `weights`, which has the `indptr` of `counts` and may be `counts`. An empty `idf` means ones."""
    offset, factor, pseudocount = tf
    table = np.append(0, offset + factor * np.log(np.arange(1, TABLE_SIZE) + pseudocount))

    def weight_block(start: int, stop: int) -> bool:
        entries = slice(counts.indptr[start], counts.indptr[stop])
        columns = counts.indices[entries]
        has_zero = _compute_weights(columns, counts.data[entries], weights.data[entries], table, tf, idf)
        if weights is not counts:
            weights.indices[entries] = columns
        if norm:
            _normalize_rows(counts.indptr[start : stop + 1], weights.data, norm == "l2")
        return has_zero

    if any(map_rows(weight_block, counts.indptr, workers)):
        weights.eliminate_zeros()


@compile_kernel
def _compute_weights(
    columns: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    tf: TermFrequency,
    idf: np.ndarray,
) -> bool:
    """Returns whether any weight is zero."""
    (offset, factor, pseudocount), has_zero = tf, False
    for entry in range(len(columns)):
        prefetch_element(counts, entry + PREFETCH_NONZEROS)
        prefetch_element(columns, entry + PREFETCH_NONZEROS)
        count = counts[entry]
        if not factor:
            weight = np.float64(count)
        elif count < len(table) and count == np.int64(count):
            weight = table[np.uintp(np.int64(count))]
        else:
            weight = offset + factor * np.log(count + pseudocount)
        if len(idf):
            weight *= idf[np.uintp(columns[entry])]
        weights[entry] = weight
        has_zero |= weight == 0
    return has_zero


@compile_reduction
def _normalize_rows(indptr: np.ndarray, weights: np.ndarray, is_l2: bool) -> None:
    for row in range(len(indptr) - 1):
        entries, total = range(np.uintp(indptr[row]), np.uintp(indptr[row + 1])), 0.0
        for entry in entries:
            weight = np.float64(weights[entry])
            total += weight * weight if is_l2 else abs(weight)
        scale = 1 / (np.sqrt(total) if is_l2 else total) if total else 1.0
        for entry in entries:
            weights[entry] *= scale
