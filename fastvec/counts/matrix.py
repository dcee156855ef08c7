"""Labeled sparse matrices, their memory budget, and the partition of their rows among threads."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import csr_array, csr_matrix, sparray, spmatrix

from fastvec._utils.threads import parallel_map
from fastvec._utils.validation import validate_int
from fastvec.vectors.protocols import Key

Result = TypeVar("Result")
MatrixLike: TypeAlias = ArrayLike | sparray | spmatrix
# data, indices, indptr: the order of SciPy's constructor.
CsrArrays: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]

MAX_INT32 = 2**31 - 1
MIN_JOB_NONZEROS = 1 << 18  # Amortizes the start of a thread.
# A block fits the last-level cache and spans several huge pages, so threads seldom fault on the same page.
BLOCK_NONZEROS = 1 << 19
DEFAULT_MEMORY = 4 << 30
MIN_MEMORY = 32 << 20  # Below this, merging small runs dominates the counting time.


class LabeledMatrix(csr_array):
    """A SciPy CSR array with labels.

    `tfidf`, `ppmi` and `pmi` copy the labels. On a matrix that SciPy derives, such as a slice, they are None.

    Attributes
    ----------
    row_labels, column_labels : sequence or None
        The document or word of each row, and the word of each column.
    """

    row_labels: Sequence[Key] | None = None
    column_labels: Sequence[Key] | None = None

    def _copy_labels(self, source: object) -> Self:
        self.row_labels = copy(getattr(source, "row_labels", None))
        self.column_labels = copy(getattr(source, "column_labels", None))
        return self


class TfidfMatrix(csr_matrix):
    """The result of `TfidfVectorizer`: a SciPy `csr_matrix`, as in scikit-learn, with labels.

    Attributes
    ----------
    row_labels : sequence or None
        The name or index of each document. None on a derived matrix, such as a slice.
    terms : tuple or None
        The term of each column; immutable, because the vectorizer holds the same object.
    """

    row_labels: Sequence[Key] | None = None
    terms: tuple[Key, ...] | None = None

    @cached_property
    def column_labels(self) -> list[Key] | None:
        """This matrix's own list of `terms`, copied on first access."""
        return None if self.terms is None else list(self.terms)


def resolve_memory(memory: int | None) -> int:
    return DEFAULT_MEMORY if memory is None else validate_int("memory", memory, MIN_MEMORY)


def select_index_dtype(*sizes: int) -> type[np.signedinteger]:
    return np.int32 if max(sizes) <= MAX_INT32 else np.int64


def compute_offsets(lengths: np.ndarray) -> np.ndarray:
    """The exclusive prefix sum of `lengths`, followed by the total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def get_row_block(matrix: csr_array, start: int, stop: int) -> CsrArrays:
    """Rows `start` to `stop` without a copy: only `indptr` is sliced, so it need not start at 0."""
    return matrix.data, matrix.indices, matrix.indptr[start : stop + 1]


def allocate_matrix(row_lengths: np.ndarray, column_count: int, dtype: DTypeLike) -> LabeledMatrix:
    """A matrix with uninitialized `indices` and `data`."""
    indptr = compute_offsets(row_lengths)
    nonzero_count, shape = int(indptr[-1]), (len(row_lengths), column_count)
    indptr = indptr.astype(select_index_dtype(nonzero_count, *shape))
    data, indices = np.empty(nonzero_count, dtype), np.empty(nonzero_count, indptr.dtype)
    return LabeledMatrix((data, indices, indptr), shape=shape)


def compute_row_boundaries(indptr: np.ndarray, block_count: int) -> list[int]:
    """The boundaries of at most `block_count` row blocks with similar numbers of nonzeros."""
    row_count = len(indptr) - 1
    if block_count <= 1 or row_count == 0:
        return [0, row_count]
    offsets = np.linspace(0, indptr[-1], block_count, endpoint=False).astype(indptr.dtype)
    return sorted({0, *np.searchsorted(indptr, offsets).tolist(), row_count})


def partition_rows(indptr: np.ndarray, workers: int, scratch_size: int | None) -> list[tuple[int, int]]:
    """The row range of each job. With `scratch_size` values of setup per job, at most one job per worker."""
    block_count = int(indptr[-1]) // BLOCK_NONZEROS
    if scratch_size is not None:
        block_count = min(workers, int(indptr[-1]) // (MIN_JOB_NONZEROS + scratch_size))
    return list(pairwise(compute_row_boundaries(indptr, block_count)))


def map_rows(
    function: Callable[[int, int], Result], indptr: np.ndarray, workers: int, scratch_size: int | None = None
) -> list[Result]:
    """Calls `function(start_row, stop_row)` for each range of `partition_rows`, on threads."""
    row_ranges = partition_rows(indptr, workers, scratch_size)
    return parallel_map(lambda row_range: function(*row_range), row_ranges, min(workers, len(row_ranges)))
