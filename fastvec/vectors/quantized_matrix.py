"""A read-only matrix that stores short codes, and decodes only the rows that are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NoReturn, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from fastvec._native import simd
from fastvec.io.migrations import State
from fastvec.vectors.products import split_rows
from fastvec.vectors.protocols import Matrix

Method: TypeAlias = Literal["float16", "int8", "pq"]
RowSelection: TypeAlias = int | slice | list[int] | np.ndarray
CODE_TYPES: dict[Method, type[np.generic]] = {"float16": np.float16, "int8": np.int8, "pq": np.uint8}
CENTROID_COUNT = 256
VALUES_PER_BLOCK = 1 << 18


def split_matrix(matrix: Matrix) -> list[slice]:
    """Returns blocks of rows that fit in cache as float32."""
    return split_rows(matrix.shape[0], matrix.shape[1], VALUES_PER_BLOCK)


def compute_code_norms(codes: np.ndarray, codebooks: np.ndarray) -> np.ndarray:
    """Returns the norms of product-quantized rows before scaling. The basis does not change them."""
    return np.sqrt(simd.core.sum_lookups(codes, np.vecdot(codebooks, codebooks)))


def reject_change(*_: object) -> NoReturn:
    raise ValueError(
        "quantized vectors are read-only; make the change before quantize(), or after dequantize()"
    )


@dataclass(eq=False)
class QuantizedMatrix:
    """The `vectors` of a quantized `KeyedVectors`. Indexing returns the selected rows as float32.

    `np.asarray(matrix)` decodes all rows into a new array.

    Attributes
    ----------
    codes : ndarray of shape (row_count, code_count)
        float16 or int8 values, or for "pq" the uint8 index of a centroid in each subspace.
    scales : ndarray of float32, shape (row_count,)
        The factor of each decoded row.
    codebooks : ndarray of float32, shape (code_count, 256, subspace_size), or None
        For "pq", the centroids of each subspace.
    basis : ndarray of float32, shape (code_count * subspace_size, vector_size), or None
        For "pq", the axes of the subspaces.
    direction : ndarray of float32, shape (vector_size,), or None
        For "float16" and "int8", a unit vector to which the rows are nearly parallel.
    offsets : ndarray of float32, shape (row_count,), or None
        Each row's component along `direction`. The codes then hold only the residual.
    """

    codes: np.ndarray
    scales: np.ndarray
    codebooks: np.ndarray | None = None
    basis: np.ndarray | None = None
    direction: np.ndarray | None = None
    offsets: np.ndarray | None = None

    ndim = 2
    dtype = np.dtype(np.float32)
    # Without these, `wv.vectors -= mean` would replace the codes with a decoded array.
    __setitem__ = __iadd__ = __isub__ = __imul__ = __itruediv__ = __imatmul__ = reject_change

    @property
    def method(self) -> Method:
        """The quantization method: "float16", "int8" or "pq"."""
        return next(name for name, code_type in CODE_TYPES.items() if self.codes.dtype == code_type)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the decoded matrix."""
        return len(self.scales), (self.codes if self.basis is None else self.basis).shape[1]

    @property
    def nbytes(self) -> int:
        """The size of the stored arrays."""
        return sum(array.nbytes for array in self.to_state_dict().values() if isinstance(array, np.ndarray))

    def __repr__(self) -> str:
        return f"{type(self).__name__}<{self.method}, shape={self.shape}>"

    def __len__(self) -> int:
        return len(self.scales)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (row for rows in split_matrix(self) for row in self[rows])

    def __getitem__(self, rows: RowSelection | tuple[RowSelection, ...]) -> Matrix:
        if isinstance(rows, tuple):
            if not isinstance(rows[0], int | np.integer | slice):
                raise IndexError("index the rows and then the columns, as in matrix[rows][:, columns]")
            return self[rows[0]][..., *rows[1:]]
        codes = self.codes[rows]
        if self.codebooks is None or self.basis is None:
            values = simd.core.decode_float16(codes) if codes.itemsize == 2 else codes.astype(np.float32)
        else:
            centroids = self.codebooks.reshape(-1, self.codebooks.shape[2])
            parts = centroids.take(codes + np.arange(0, len(centroids), CENTROID_COUNT), axis=0)
            values = parts.reshape(*codes.shape[:-1], len(self.basis)) @ self.basis
        values *= self.scales[rows, None]
        if self.offsets is not None:
            values += self.offsets[rows, None] * self.direction
        return values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a quantized matrix cannot be converted to an array without a copy")
        matrix = np.empty(self.shape, dtype or self.dtype)
        for rows in split_matrix(self):
            matrix[rows] = self[rows]
        return matrix

    def take(self, rows: Sequence[int] | np.ndarray, axis: Literal[0]) -> np.ndarray:
        """Returns `self[rows]`, so that callers of `ndarray.take` accept this class too."""
        return self[np.asarray(rows, np.intp)]

    def multiply_vector(self, vector: np.ndarray, rows: slice) -> np.ndarray:
        """Returns `self[rows] @ vector`, for a float32 `vector`."""
        if self.codebooks is None or self.basis is None:
            dots = simd.core.multiply_codes(self.codes[rows], vector) * self.scales[rows]
            return dots if self.offsets is None else dots + self.offsets[rows] * (self.direction @ vector)
        tables = np.vecdot(self.codebooks, (self.basis @ vector).reshape(len(self.codebooks), 1, -1))
        return simd.core.sum_lookups(self.codes[rows], tables) * self.scales[rows]

    def select_rows(self, rows: np.ndarray) -> Self:
        """Returns a quantized copy of `rows`."""
        offsets = None if self.offsets is None else self.offsets[rows]
        return replace(self, codes=self.codes[rows], scales=self.scales[rows], offsets=offsets)

    def scale_rows(self, factors: np.ndarray) -> Self:
        """Returns the rows multiplied by `factors`. The result shares the codes."""
        offsets = None if self.offsets is None else self.offsets * factors
        return replace(self, scales=self.scales * factors, offsets=offsets)

    def to_state_dict(self) -> State:
        """Returns the arrays, as keyword arguments of the constructor."""
        return {name: array for name, array in vars(self).items() if array is not None}

    def validate_arrays(self) -> None:
        """Raises ValueError unless the arrays are consistent, which the native kernels assume."""
        arrays = self.to_state_dict()
        if self.codes.dtype not in CODE_TYPES.values() or self.codes.ndim != 2:
            raise ValueError(f"codes has dtype {self.codes.dtype} and shape {self.codes.shape}")
        row_count, code_count = self.codes.shape
        expected: dict[str, tuple[int, ...]] = {"scales": (row_count,)}
        if self.method == "pq":
            size = arrays["codebooks"].shape[-1]
            expected["codebooks"] = code_count, CENTROID_COUNT, size
            expected["basis"] = code_count * size, self.shape[1]
        elif self.offsets is not None:
            expected |= {"direction": (code_count,), "offsets": (row_count,)}
        shapes = {name: array.shape for name, array in arrays.items() if name != "codes"}
        if shapes != expected or any(arrays[name].dtype != np.float32 for name in shapes):
            raise ValueError(f"the quantized matrix has the shapes {shapes}; expected float32 of {expected}")
