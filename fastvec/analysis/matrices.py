"""Reads the rows of a KeyedVectors as dense matrices, and creates a copy with other rows."""

import numpy as np

from fastvec.models.keyedvectors import KeyedVectors
from fastvec.vectors.protocols import Matrix, is_sparse
from fastvec.vectors.word_matching import get_unit_rows


def compute_unit_vectors(vectors: KeyedVectors, rows: np.ndarray) -> np.ndarray:
    """Returns normalized rows as a dense float64 array of shape (*rows.shape, vector_size)."""
    matrix = get_unit_rows(vectors, rows.ravel())
    dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return dense.astype(np.float64).reshape(*rows.shape, -1)


def get_dense_matrix(vectors: KeyedVectors) -> Matrix:
    if is_sparse(vectors.vectors):
        raise ValueError("this operation needs dense vectors, and these are sparse; use SVD instead of PPMI")
    return vectors.vectors


def compute_unit_matrix(vectors: KeyedVectors) -> np.ndarray:
    """Returns a normalized float32 copy of all rows, which must be dense."""
    get_dense_matrix(vectors)
    return get_unit_rows(vectors, slice(None))


def replace_vectors(original: KeyedVectors, matrix: np.ndarray) -> KeyedVectors:
    """Returns a new KeyedVectors with the rows of `matrix` and the keys and attributes of `original`."""
    result = KeyedVectors.from_arrays(list(original.index_to_key), matrix)
    result.text_options = getattr(original, "text_options", None)  # gensim's vectors have none.
    if len(original.key_to_index) > len(original):  # Aliases share a row.
        result.key_to_index.update(original.key_to_index)
    result.expandos.update({name: values.copy() for name, values in original.expandos.items()})
    return result
