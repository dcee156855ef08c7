"""Retrofitting of vectors to a graph of related words (Faruqui et al., 2015)."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fastvec._utils.validation import validate_float, validate_int
from fastvec.analysis.matrices import compute_unit_matrix, replace_vectors
from fastvec.analysis.words import Word, find_pairs
from fastvec.models.keyedvectors import KeyedVectors

Graph = Mapping[Word, Iterable[Word]] | Iterable[Sequence[Word]]


def build_graph_edges(vectors: KeyedVectors, graph: Graph) -> np.ndarray:
    """Returns the rows of each distinct undirected edge between two in-vocabulary words."""
    if isinstance(graph, Mapping):
        if any(isinstance(neighbours, str) for neighbours in graph.values()):
            raise TypeError("a word's neighbours are a string; pass a list of words")
        graph = ((word, other) for word, neighbours in graph.items() for other in neighbours)
    low, high = np.sort(find_pairs(vectors, graph, allow_empty=True)[0], axis=1).T
    codes = np.unique((low * len(vectors) + high)[low != high])
    return np.stack(np.divmod(codes, len(vectors)), axis=1)


def retrofit(
    vectors: KeyedVectors, graph: Graph, *, strength: float = 1.0, iterations: int = 10
) -> KeyedVectors:
    """Move each vector towards its neighbours in a graph.

    Each iteration sets a vector to ``(original unit vector + strength × neighbours' mean) / (1 + strength)``.

    Parameters
    ----------
    vectors : KeyedVectors
        Dense vectors.
    graph : iterable of pairs of words, or mapping of word to iterable of words
        The edges, which are undirected and unweighted. Edges with an out-of-vocabulary word are skipped.
    strength : float, default 1.0
        The weight of the neighbours' mean.
    iterations : int, default 10
        The number of Jacobi iterations.

    Returns
    -------
    KeyedVectors
        New vectors. A word without edges gets its unit vector.

    Raises
    ------
    ValueError
        If the vectors are sparse, or no edge has both words in the vocabulary.
    """
    from scipy import sparse

    strength = validate_float("strength", strength, 0, above=True)
    iterations = validate_int("iterations", iterations, 1, 10_000)
    edges = build_graph_edges(vectors, graph)
    if not len(edges):
        raise ValueError("the graph has no edge between two in-vocabulary words")

    # Only rows with an edge change, and in a large vocabulary they are few.
    rows, sources = np.unique(edges.ravel(), return_inverse=True)
    targets = sources.reshape(-1, 2)[:, ::-1].ravel()
    weights = strength / (1 + strength) / np.bincount(sources)[sources]
    adjacency = sparse.csr_array((weights.astype(np.float32), (sources, targets)), shape=(len(rows),) * 2)

    result = compute_unit_matrix(vectors)
    current = result[rows]
    constant_term = current / (1 + strength)
    for _ in range(iterations):
        current = adjacency @ current
        current += constant_term
    result[rows] = current
    return replace_vectors(vectors, result)
