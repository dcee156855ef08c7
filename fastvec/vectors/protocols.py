"""The interfaces of `KeyedVectors` that the packages below `models` rely on."""

from typing import Any, Protocol, TypeAlias

import numpy as np

# A string, an integer or another hashable value. Callers know which, so results are not narrowed.
Key: TypeAlias = Any
# A NumPy array, a SciPy CSR array or a `QuantizedMatrix`. SciPy is imported only where it is used.
Matrix: TypeAlias = Any
Neighbours: TypeAlias = list[tuple[Key, float]]


def is_sparse(matrix: Matrix) -> bool:
    """Whether indexing `matrix` gives SciPy sparse arrays."""
    return hasattr(matrix, "nnz")


class VectorLookup(Protocol):
    """Read access to keys and their vectors. Subword vectors also have a nonzero `bucket`."""

    vector_size: int
    index_to_key: list[Key]
    key_to_index: dict[Key, int]
    vectors: Matrix

    def __len__(self) -> int: ...
    def __contains__(self, key: Key, /) -> bool: ...
    def __getitem__(self, key_or_keys: Key, /) -> np.ndarray: ...


class Indexer(Protocol):
    """An approximate nearest-neighbour index, for `most_similar(indexer=...)`."""

    def most_similar(self, vector: np.ndarray, num_neighbors: int) -> Neighbours:
        """Returns the `num_neighbors` best (key, cosine) pairs for a unit `vector`."""
