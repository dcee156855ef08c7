"""KeyedVectors whose matrix is sparse."""

import numpy as np

from fastvec._utils.threads import get_cpu_count
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.vectors import compression
from fastvec.vectors.protocols import Matrix
from fastvec.vectors.quantizers import validate_finite
from fastvec.vectors.sparse_storage import SparseStorage
from fastvec.vectors.storage import Storage


def _fit_sparse_axes(matrix: Matrix, count: int) -> np.ndarray:
    from fastvec.counts.svd import compute_truncated_svd  # It imports Numba.

    units = SparseStorage(matrix).compute_unit_matrix()
    validate_finite(units.data)
    return compute_truncated_svd(units, count, 0, get_cpu_count()).right


class SparseKeyedVectors(KeyedVectors):
    """`KeyedVectors` whose `vectors` is a SciPy CSR array, as a `PPMI` model's is.

    Create one with `from_arrays`. Every query works, and returns dense vectors. Adding vectors, `to_gensim`
    and the dense file formats raise ValueError.
    """

    _storage_type = SparseStorage

    def reduce_dimensions(  # type: ignore[override]
        self, vector_size: int, *, max_ngrams: int | None = None
    ) -> KeyedVectors:
        """Returns dense vectors; see `KeyedVectors.reduce_dimensions`."""
        with self._table.lock.mutex:
            table = compression.reduce_dimensions(self._table, vector_size, max_ngrams, _fit_sparse_axes)
        table.storage = Storage(table.storage.matrix)
        result = KeyedVectors._from_table(table)
        result.text_options = self.text_options
        return result
