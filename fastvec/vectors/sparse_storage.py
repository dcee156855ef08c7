"""Vector storage in a SciPy CSR array."""

from dataclasses import dataclass
from typing import NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from fastvec._utils.validation import ParameterError
from fastvec.io.migrations import State
from fastvec.vectors.normalization import compute_reciprocals
from fastvec.vectors.protocols import Matrix
from fastvec.vectors.quantized_matrix import Method, QuantizedMatrix, RowSelection
from fastvec.vectors.quantizers import compute_scales, round_values, validate_finite
from fastvec.vectors.storage import Rows, Storage


def _replace_data(matrix: csr_array, data: np.ndarray) -> csr_array:
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def scale_rows(matrix: csr_array, factors: np.ndarray) -> csr_array:
    """The result shares the index arrays of `matrix`."""
    return _replace_data(matrix, matrix.data * np.repeat(factors, np.diff(matrix.indptr)))


def _encode_csr(matrix: csr_array) -> State:
    arrays = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
    return arrays | {"shape": list(matrix.shape)}


def _validate_csr(matrix: csr_array, is_valid_type: bool) -> None:
    if not is_valid_type or (np.diff(matrix.indptr) < 0).any():
        raise ValueError("sparse vectors need floating-point or quantized data, and a non-decreasing indptr")
    matrix.check_format(full_check=True)


@dataclass(eq=False, repr=False)
class QuantizedSparseMatrix(QuantizedMatrix):
    """Indexing returns a float32 CSR array. SciPy has no float16, so `codes` has its bits as int16."""

    codes: csr_array

    @property
    def method(self) -> Method:
        return "int8" if self.codes.dtype == np.int8 else "float16"

    @property
    def nnz(self) -> int:
        return self.codes.nnz

    def __getitem__(self, rows: RowSelection) -> csr_array:  # type: ignore[override]
        rows = rows if isinstance(rows, slice) else np.atleast_1d(np.asarray(rows, np.intp))
        codes = self.codes[rows]
        values = codes.data.view(self.method).astype(np.float32)
        return scale_rows(_replace_data(codes, values), self.scales[rows])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NoReturn:
        raise ValueError("the quantized matrix is sparse; matrix[:] decodes it to a CSR array")

    def multiply_vector(self, vector: np.ndarray, rows: slice) -> np.ndarray:
        return self[rows] @ vector

    def to_state_dict(self) -> State:
        return _encode_csr(self.codes) | {"scales": self.scales}

    def validate_arrays(self) -> None:
        _validate_csr(self.codes, self.codes.dtype in (np.int8, np.int16))
        if (self.scales.shape, self.scales.dtype) != (self.codes.shape[:1], np.float32):
            raise ValueError(f"scales has shape {self.scales.shape}; expected one float32 for each row")


class SparseStorage(Storage):
    """Rows are read as dense vectors, and cannot be written."""

    @classmethod
    def from_matrix(cls, matrix: Matrix, dtype: DTypeLike = np.float32) -> Self:
        return cls(matrix if isinstance(matrix, QuantizedSparseMatrix) else csr_array(matrix, dtype=dtype))

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        parts = state["vectors"]
        matrix = csr_array((parts["data"], parts["indices"], parts["indptr"]), shape=tuple(parts["shape"]))
        storage = cls(QuantizedSparseMatrix(matrix, parts["scales"]) if "scales" in parts else matrix)
        storage.validate_arrays()  # Even for a pickle, since SciPy's products do not check the indices.
        return storage

    def to_state_dict(self) -> State:
        return super().to_state_dict() if self.is_quantized else {"vectors": _encode_csr(self.matrix.tocsr())}

    def validate_arrays(self) -> None:
        if self.is_quantized:
            self.matrix.validate_arrays()
        else:
            _validate_csr(self.matrix, self.matrix.dtype.kind == "f")

    def get_dense_matrix(self) -> NoReturn:
        raise ValueError(
            "this needs dense vectors, and PPMI's are sparse, with a dimension for each word; "
            "use the SVD model, or keep these in a .fastvec file"
        )

    def get_row(self, row: int) -> np.ndarray:
        matrix, row = (self.matrix[row], 0) if self.is_quantized else (self.matrix, row)
        vector, nonzeros = np.zeros(matrix.shape[1], np.float32), slice(*matrix.indptr[row : row + 2])
        np.add.at(vector, matrix.indices[nonzeros], matrix.data[nonzeros])
        return vector

    def get_rows(self, rows: Rows) -> np.ndarray:
        return self.matrix[rows].toarray()

    def compute_norms(self) -> np.ndarray:
        matrix = self.matrix[:] if self.is_quantized else self.matrix
        return np.sqrt(_replace_data(matrix, np.square(matrix.data)) @ np.ones(matrix.shape[1], matrix.dtype))

    def compute_unit_matrix(self) -> csr_array:
        return scale_rows(self.matrix[:], compute_reciprocals(self.compute_norms()))

    def quantize_matrix(self, matrix: Matrix, method: Method, code_size: int) -> QuantizedSparseMatrix:
        if method == "pq":
            raise ParameterError('method="pq" needs dense vectors; reduce the dimensions first', "method")
        matrix = csr_array(matrix[:], dtype=np.float32, copy=True)
        matrix.sum_duplicates()
        scales = compute_scales(validate_finite(abs(matrix).max(axis=1).toarray().ravel()), method)
        codes = round_values(scale_rows(matrix, 1 / scales).data, method)
        return QuantizedSparseMatrix(_replace_data(matrix, codes.view(f"i{codes.itemsize}")), scales)
