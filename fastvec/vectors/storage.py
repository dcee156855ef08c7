"""A table's vectors as a dense matrix. The other kinds of storage override what differs."""

from collections.abc import Callable, Sequence
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from fastvec._utils.validation import ParameterError
from fastvec.io.migrations import State
from fastvec.vectors.growth import ensure_writable, resize_rows
from fastvec.vectors.initialization import prep_vectors
from fastvec.vectors.normalization import compute_norms, compute_reciprocals, normalize_parallel
from fastvec.vectors.protocols import Key, Matrix
from fastvec.vectors.quantized_matrix import (
    Method,
    QuantizedMatrix,
    compute_code_norms,
    reject_change,
    split_matrix,
)
from fastvec.vectors.quantizers import quantize_matrix

Rows: TypeAlias = Sequence[int] | np.ndarray


def encode_matrix(matrix: Matrix) -> Matrix | State:
    return matrix.to_state_dict() if isinstance(matrix, QuantizedMatrix) else matrix


def decode_matrix(value: Matrix | State) -> Matrix:
    if not isinstance(value, dict):
        return value
    matrix = QuantizedMatrix(**value)
    matrix.validate_arrays()
    return matrix


def select_matrix_rows(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """Returns a copy of `rows`, which is quantized if `matrix` is."""
    return matrix.select_rows(rows) if isinstance(matrix, QuantizedMatrix) else matrix[rows]


class Storage:
    """One vector per row, as floats in any memory layout, or quantized. It holds no keys and no lock."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix

    @property
    def is_quantized(self) -> bool:
        return isinstance(self.matrix, QuantizedMatrix)

    @classmethod
    def from_matrix(cls, matrix: Matrix, dtype: DTypeLike = np.float32) -> Self:
        """Converts a user's matrix, without a copy if possible."""
        return cls(matrix if type(matrix) is QuantizedMatrix else np.ascontiguousarray(matrix, dtype))

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        return cls(decode_matrix(state["vectors"]))

    def to_state_dict(self) -> State:
        return {"vectors": encode_matrix(self.matrix)}

    def validate_arrays(self) -> None:
        """Raises ValueError unless the arrays can be saved and queried."""
        if self.is_quantized:
            self.matrix.validate_arrays()
        elif not isinstance(self.matrix, np.ndarray) or self.matrix.dtype.kind != "f":
            raise ValueError("vectors must be a NumPy array of floating-point numbers")

    def get_dense_matrix(self) -> Matrix:
        """Returns a matrix whose rows are read as arrays. Raises ValueError if the storage has none."""
        return self.matrix

    def require_writable(self) -> np.ndarray:
        """Returns the matrix. Raises ValueError if its rows cannot be written."""
        return reject_change() if self.is_quantized else self.get_dense_matrix()

    def get_row(self, row: int) -> np.ndarray:
        return self.matrix[row]

    def get_rows(self, rows: Rows) -> np.ndarray:
        # `take` is faster than indexing, but would first copy all of a non-contiguous or unaligned matrix.
        flags = getattr(self.matrix, "flags", None)
        can_take = flags is None or (flags.c_contiguous and flags.aligned)
        return self.matrix.take(rows, axis=0) if can_take else self.matrix[rows]

    def compute_norms(self) -> np.ndarray:
        matrix = self.matrix
        if getattr(matrix, "codebooks", None) is not None:
            return compute_code_norms(matrix.codes, matrix.codebooks) * matrix.scales
        return np.concatenate([compute_norms(matrix[rows]) for rows in split_matrix(matrix)])

    def compute_unit_matrix(self) -> Matrix:
        dtype = np.promote_types(self.matrix.dtype, np.float32)
        return normalize_parallel(self.matrix, np.empty(self.matrix.shape, dtype))

    def normalize_rows(self) -> None:
        matrix = self.matrix
        if self.is_quantized:
            self.matrix = matrix.scale_rows(compute_reciprocals(self.compute_norms()))
        elif isinstance(matrix, np.ndarray) and matrix.flags.writeable:
            normalize_parallel(matrix, matrix)
        else:
            self.matrix = self.compute_unit_matrix().astype(matrix.dtype, copy=False)

    def write_rows(self, rows: list[int], vectors: np.ndarray, keys: list[Key]) -> None:
        """Resizes to one row for each of `keys`, then writes `vectors` to `rows`."""
        matrix = ensure_writable(resize_rows(self.require_writable(), len(keys)))
        # NumPy 2.0.0 overwrites overlapping source rows before it reads them.
        matrix[rows] = vectors.copy() if np.may_share_memory(matrix, vectors) else vectors
        self.matrix = matrix

    def initialize_rows(self, keys: list[Key], vector_size: int, seed: int) -> None:
        """Resizes to one row for each of `keys`, with random values in the new rows."""
        self.matrix = prep_vectors((len(keys), vector_size), self.require_writable(), seed)

    def select_rows(self, source_rows: np.ndarray) -> None:
        self.matrix = select_matrix_rows(self.matrix, source_rows)

    def quantize_matrix(self, matrix: Matrix, method: Method, code_size: int) -> QuantizedMatrix:
        return quantize_matrix(matrix, method, code_size)

    # The steps of compression that only subword storage has.

    def prune_ngrams(self, keys: list[Key], max_ngrams: int | None, drop_unused: bool) -> None:
        if max_ngrams is not None:
            raise ParameterError("max_ngrams applies only to subword vectors", "max_ngrams")

    def convert_ngrams(self, convert: Callable[[Matrix], Matrix]) -> None:
        pass

    def solve_word_rows(self, keys: list[Key]) -> None:
        pass
