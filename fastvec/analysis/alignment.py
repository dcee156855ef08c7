"""Orthogonal Procrustes alignment of two sets of vectors."""

from collections.abc import Iterable

import numpy as np

from fastvec.analysis.matrices import get_dense_matrix, replace_vectors
from fastvec.analysis.words import Word, find_words
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.vectors.key_index import lookup_indices
from fastvec.vectors.normalization import normalize

BLOCK_ROWS = 1024  # Small enough to stay in cache.


def procrustes(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Solve the orthogonal Procrustes problem.

    Parameters
    ----------
    source, target : ndarray of shape (row_count, vector_size)
        Matrices whose rows correspond.

    Returns
    -------
    ndarray of shape (vector_size, vector_size)
        The orthogonal matrix R that minimizes ``‖source @ R − target‖``.

    Raises
    ------
    ValueError
        If a value is NaN or infinite.
    """
    return _orthogonalize_matrix(np.matmul(source.T, target, dtype=np.float64))


def _orthogonalize_matrix(matrix: np.ndarray) -> np.ndarray:
    if not np.isfinite(matrix).all():
        raise ValueError("the vectors contain NaN or infinite values")
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def find_shared_rows(first: KeyedVectors, second: KeyedVectors) -> tuple[np.ndarray, np.ndarray]:
    """Returns the row indices of the shared keys in `first` and in `second`."""
    second_rows = lookup_indices(second.key_to_index, first.index_to_key)
    first_rows = np.flatnonzero(second_rows >= 0)
    return first_rows, second_rows[first_rows]


def align(vectors: KeyedVectors, target: KeyedVectors, anchors: Iterable[Word] | None = None) -> KeyedVectors:
    """Rotate vectors into the space of other vectors.

    Parameters
    ----------
    vectors, target : KeyedVectors
        Dense vectors of the same size.
    anchors : iterable of str or int, optional
        The words to whose unit vectors the rotation is fitted. By default, all shared words.

    Returns
    -------
    KeyedVectors
        A rotated copy of `vectors`, with the same norms and pairwise cosines.

    Raises
    ------
    ValueError
        If the sizes differ, the vectors are sparse, or there are fewer shared anchors than dimensions.
    """
    size = vectors.vector_size
    if size != target.vector_size:
        raise ValueError(f"vectors of {size} and of {target.vector_size} dimensions cannot be aligned")
    rows, target_rows = find_shared_rows(vectors, target)
    if anchors is not None:
        is_anchor = np.isin(rows, find_words(vectors, anchors, "anchors").rows)
        rows, target_rows = rows[is_anchor], target_rows[is_anchor]
    if len(rows) < size:
        raise ValueError(f"only {len(rows)} words to align on; {size} dimensions require at least {size}")
    matrix, target_matrix = get_dense_matrix(vectors), get_dense_matrix(target)
    product = np.zeros((size, size))
    for start in range(0, len(rows), BLOCK_ROWS):
        source_block = matrix.take(rows[start : start + BLOCK_ROWS], axis=0)
        target_block = target_matrix.take(target_rows[start : start + BLOCK_ROWS], axis=0)
        product += normalize(source_block).T @ normalize(target_block)
    return replace_vectors(vectors, matrix @ _orthogonalize_matrix(product).astype(np.float32))
