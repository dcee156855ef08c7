"""The tree of hierarchical softmax, as the links of `sampling_tables.build_huffman_tree`."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from fastvec._utils.aligned_arrays import allocate_aligned

PATH_TABLE_WIDTH = 16  # as in _native/kernel/state.pxi


def validate_tree(tree: np.ndarray, word_count: int) -> np.ndarray:
    """The kernel follows links unchecked, so every path must stay in range and ascend to the root."""
    has_layout = tree.dtype == np.int32 and tree.shape == (2 * word_count - 1,)
    if not has_layout or tree.min() < -1 or tree.max() >= 2 * (word_count - 1):
        raise ValueError(f"the Huffman tree does not fit a vocabulary of {word_count:,} words")
    inner_links = tree[word_count:]
    if ((inner_links >= 0) & (inner_links >> 1 <= np.arange(word_count - 1))).any():
        raise ValueError("the Huffman tree has a cycle")
    return np.array(tree)


def _ascend_tree(tree: np.ndarray) -> Iterator[np.ndarray]:
    """Yields every word's link at each height, until all have passed the root and are -1."""
    word_count = (len(tree) + 1) // 2
    yield (links := tree[:word_count])
    while links.max() >= 0:
        yield (links := np.where(links >= 0, tree[word_count + (links >> 1)], -1))


def build_path_table(tree: np.ndarray) -> np.ndarray:
    """Each word's first links, in one cache line. Following them in `tree` is a chain of cache misses."""
    table = allocate_aligned(((len(tree) + 1) // 2, PATH_TABLE_WIDTH)).view(np.int32)
    for height, links in zip(range(PATH_TABLE_WIDTH), _ascend_tree(tree), strict=False):
        table[:, height] = links
    return table


def get_tree_paths(tree: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each word's bits and rows of `syn1`, from the root down, as gensim keeps them."""
    paths = np.stack(list(_ascend_tree(tree))[::-1], axis=1)  # Padded on the left with -1.
    links, bounds = paths[paths >= 0], list(pairwise([0, *np.cumsum((paths >= 0).sum(axis=1)).tolist()]))
    codes, points = (links & 1).astype(np.uint8), (links >> 1).astype(np.uint32)
    return [codes[start:stop] for start, stop in bounds], [points[start:stop] for start, stop in bounds]


def build_tree_from_paths(codes: Sequence[np.ndarray], points: Sequence[np.ndarray]) -> np.ndarray:
    word_count, lengths = len(codes), np.array([len(point) for point in points])
    rows, bits = (np.concatenate(list(paths)).astype(np.int64) for paths in (points, codes))
    # A node's child is the next node of the path, and the last one's is the word.
    children = word_count + np.roll(rows, -1)
    children[np.cumsum(lengths)[lengths > 0] - 1] = np.flatnonzero(lengths)
    tree = np.full(2 * word_count - 1, -1, np.int32)
    tree[children] = 2 * rows + bits
    return validate_tree(tree, word_count)


def build_fasttext_tree(counts: np.ndarray) -> np.ndarray:
    """The fastText program's tree. It differs from gensim's in its ties, and in which branch has label 1."""
    word_count = len(counts)
    leaves = np.argsort(-counts, kind="stable").tolist()
    weights = counts.tolist() + [math.inf] * (word_count - 1)
    links, next_node = [-1] * len(weights), word_count
    for row in range(word_count - 1):
        total = 0
        for bit in (1, 0):
            if leaves and weights[leaves[-1]] < weights[next_node]:
                child = leaves.pop()
            else:
                child, next_node = next_node, next_node + 1
            links[child] = 2 * row + bit
            total += weights[child]
        weights[word_count + row] = total
    return np.array(links, np.int32)
