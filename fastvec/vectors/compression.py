"""Smaller copies of a `VectorTable`. `KeyedVectors` documents the options, and holds the table's lock."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeAlias

import numpy as np

from fastvec._utils.validation import ParameterError, validate_choice, validate_int
from fastvec.vectors.normalization import normalize
from fastvec.vectors.pooling import compute_top_directions
from fastvec.vectors.protocols import Key, Matrix, is_sparse
from fastvec.vectors.quantized_matrix import CODE_TYPES, Method, QuantizedMatrix, split_matrix
from fastvec.vectors.quantizers import quantize_matrix, validate_finite
from fastvec.vectors.table import VectorTable

# Returns the given number of principal axes of a matrix, as columns, by descending variance.
AxisFitter: TypeAlias = Callable[[Matrix, int], np.ndarray]


def _copy_table(table: VectorTable, rows: np.ndarray | None = None) -> VectorTable:
    """Returns a new index of `rows`, with a storage that still shares all its arrays with `table`."""
    storage = copy.copy(table.refresh_storage())
    table.validate_shapes(table.index.get_aligned_attributes())
    index = table.index.select_rows(np.arange(len(table.index.keys)) if rows is None else rows)
    return VectorTable(index, storage)


def select_rows(
    table: VectorTable, rows: np.ndarray, unseen_words: Iterable[Key], max_ngrams: int | None
) -> VectorTable:
    result = _copy_table(table, rows)
    # Only unseen words read the n-grams, and the whole vocabulary predicts best which ones they have.
    keys = (result if max_ngrams is None else table).index.keys
    result.storage.prune_ngrams([*keys, *unseen_words], max_ngrams, drop_unused=True)
    result.storage.select_rows(rows)
    result.storage.solve_word_rows(result.index.keys)
    return result


def _convert_table(
    table: VectorTable,
    max_ngrams: int | None,
    convert: Callable[[Matrix], Matrix],
    convert_ngrams: Callable[[Matrix], Matrix] | None = None,
) -> VectorTable:
    result = _copy_table(table)
    result.storage.prune_ngrams(result.index.keys, max_ngrams, drop_unused=False)
    result.storage.convert_ngrams(convert_ngrams or convert)
    result.set_matrix(convert(result.storage.matrix))
    result.storage.solve_word_rows(result.index.keys)
    return result


def fit_dense_axes(matrix: Matrix, count: int) -> np.ndarray:
    blocks = (normalize(validate_finite(matrix[rows])) for rows in split_matrix(matrix))
    return compute_top_directions(blocks, matrix.shape[1], count)[::-1].T.copy()


def _project_matrix(matrix: Matrix, axes: np.ndarray) -> Matrix:
    """The result is quantized as `matrix` is, with at most as many bytes for each row."""
    projected = np.empty((matrix.shape[0], axes.shape[1]), np.float32)
    for rows in [slice(None)] if is_sparse(matrix) else split_matrix(matrix):
        projected[rows] = matrix[rows] @ axes
    if not isinstance(matrix, QuantizedMatrix):
        return projected
    code_size = -(-matrix.codes.shape[1] * axes.shape[1] // matrix.shape[1])
    return quantize_matrix(projected, matrix.method, code_size)


def reduce_dimensions(
    table: VectorTable, vector_size: int, max_ngrams: int | None, fit_axes: AxisFitter = fit_dense_axes
) -> VectorTable:
    matrix = table.refresh_storage().matrix
    axes = fit_axes(matrix, validate_int("vector_size", vector_size, 1, matrix.shape[1]))
    return _convert_table(table, max_ngrams, partial(_project_matrix, axes=axes))


def quantize_table(
    table: VectorTable,
    method: Method,
    code_size: int | None,
    max_ngrams: int | None,
    ngram_code_size: int | None,
) -> VectorTable:
    storage, size = table.storage, table.vector_size
    if validate_choice("method", method, CODE_TYPES) != "pq" and code_size is not None:
        raise ParameterError('code_size applies only to method="pq"', "code_size", "method")
    code_size = max(1, size // 2) if code_size is None else validate_int("code_size", code_size, 1, size)
    encode, encode_ngrams = partial(storage.quantize_matrix, method=method, code_size=code_size), None
    if ngram_code_size is not None:
        if not hasattr(storage, "ngrams"):
            raise ParameterError("ngram_code_size applies only to subword vectors", "ngram_code_size")
        ngram_code_size = validate_int("ngram_code_size", ngram_code_size, 1, size)
        encode_ngrams = partial(quantize_matrix, method="pq", code_size=ngram_code_size)
    return _convert_table(table, max_ngrams, encode, encode_ngrams)


def _decode_matrix(matrix: Matrix) -> Matrix:
    return matrix[:].astype(np.float32) if is_sparse(matrix) else np.array(matrix, np.float32)


def dequantize_table(table: VectorTable) -> VectorTable:
    return _convert_table(table, None, _decode_matrix)
