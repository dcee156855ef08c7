"""Node embeddings as in DeepWalk (Perozzi, Al-Rfou and Skiena, 2014): random walks are the sentences.

python examples/graph_walks.py --nodes 2000
"""

import argparse

import numpy as np
from scipy.sparse import coo_array, csr_array

from fastvec import Word2Vec


def generate_community_graph(community: np.ndarray, rng: np.random.Generator, degree: int = 12) -> csr_array:
    """Draws 80% of the edges within a community, and the rest uniformly. `community` is sorted."""
    starts = np.repeat(np.arange(len(community)), degree // 2)
    first, stop = (np.searchsorted(community, community[starts], side) for side in ("left", "right"))
    uniform_ends = rng.integers(len(community), size=len(starts))
    ends = np.where(rng.random(len(starts)) < 0.8, rng.integers(first, stop), uniform_ends)
    edges = coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(community),) * 2)
    return (edges + edges.T).tocsr()


def generate_random_walks(
    graph: csr_array, walks_per_node: int, length: int, rng: np.random.Generator
) -> np.ndarray:
    """Advances all walks in one vectorized step. Every node must have an edge."""
    degrees = np.diff(graph.indptr)
    steps = [np.tile(np.arange(len(degrees)), walks_per_node)]
    while len(steps) < length:
        steps.append(graph.indices[graph.indptr[steps[-1]] + rng.integers(degrees[steps[-1]])])
    return rng.permutation(np.stack(steps, axis=1))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--communities", type=int, default=10)
    options = parser.parse_args(arguments)

    rng = np.random.default_rng(1)
    community = np.arange(options.nodes) * options.communities // options.nodes
    walks = generate_random_walks(
        generate_community_graph(community, rng), walks_per_node=10, length=40, rng=rng
    )
    # An integer array is a valid corpus, and the node ids become the keys.
    vectors = Word2Vec(walks, sg=1, vector_size=32, window=5, min_count=1, sample=0).wv

    nearest = [vectors.most_similar(node, topn=1)[0][0] for node in range(options.nodes)]
    print(
        f"Nodes whose nearest neighbour is in their community: {np.mean(community[nearest] == community):.1%}"
    )


if __name__ == "__main__":
    main()
