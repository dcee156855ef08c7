"""An approximate nearest-neighbor index, for `most_similar(..., indexer=)`."""

import numpy as np

from fastvec._utils.imports import import_extra
from fastvec._utils.threads import resolve_workers
from fastvec._utils.validation import validate_int
from fastvec.models.loading import HasVectors
from fastvec.vectors.protocols import Neighbours

ROWS_PER_CALL = 20_000  # Signals are handled between calls.


class UsearchIndexer:
    """An HNSW index over a snapshot of the vectors, by cosine similarity. Needs the `ann` extra.

    Higher values of the three graph parameters raise recall and cost time.

    Parameters
    ----------
    model : KeyedVectors or model
        The vectors to index.
    connectivity : int
        The number of edges for each node of the graph.
    expansion_add : int
        The size of the candidate list while the index is built.
    expansion_search : int
        The size of the candidate list in a query.
    workers : int, optional
        The number of threads; all cores by default.
    """

    def __init__(
        self,
        model: HasVectors,
        connectivity: int = 16,
        expansion_add: int = 128,
        expansion_search: int = 64,
        workers: int | None = None,
    ) -> None:
        self.workers = resolve_workers(workers)
        self.labels = [key for key in model.wv.index_to_key if key is not None]
        self.index = import_extra("usearch.index", "ann").Index(
            ndim=model.wv.vector_size,
            metric="cos",
            dtype="f32",
            connectivity=validate_int("connectivity", connectivity, 2),
            expansion_add=validate_int("expansion_add", expansion_add),
            expansion_search=validate_int("expansion_search", expansion_search),
        )
        for start in range(0, len(self.labels), ROWS_PER_CALL):
            vectors = np.ascontiguousarray(model.wv[self.labels[start : start + ROWS_PER_CALL]], np.float32)
            self.index.add(start + np.arange(len(vectors)), vectors, threads=self.workers)

    def most_similar_batch(self, vectors: np.ndarray, num_neighbors: int) -> list[Neighbours]:
        """Finds the approximate nearest neighbors of several vectors.

        Parameters
        ----------
        vectors : ndarray of shape (query_count, vector_size)
        num_neighbors : int
            The maximum number of neighbors for each query.

        Returns
        -------
        list of list of (key, float)
            For each query, keys and cosine similarities in descending order.
        """
        count = min(num_neighbors, len(self.index))
        if count < 1:
            return [[] for _ in vectors]
        result = self.index.search(np.ascontiguousarray(vectors, np.float32), count, threads=self.workers)
        batch = [result] if len(vectors) == 1 else [result[index] for index in range(len(vectors))]
        return [[(self.labels[row], 1 - distance) for row, distance in query.to_list()] for query in batch]

    def most_similar(self, vector: np.ndarray, num_neighbors: int) -> Neighbours:
        """Finds the approximate nearest neighbors of one vector.

        Parameters
        ----------
        vector : ndarray of shape (vector_size,)
        num_neighbors : int
            The maximum number of neighbors.

        Returns
        -------
        list of (key, float)
            Keys and cosine similarities in descending order.
        """
        return self.most_similar_batch(np.asarray(vector)[None], num_neighbors)[0]
