"""A bias direction defined by word pairs, and its removal (Bolukbasi et al., 2016)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fastvec.analysis.matrices import compute_unit_matrix, compute_unit_vectors, replace_vectors
from fastvec.analysis.words import Word, find_pairs, find_words
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.vectors.normalization import normalize


@dataclass(frozen=True, eq=False)
class Direction:
    """The result of `bias_direction`.

    Attributes
    ----------
    vector : ndarray of shape (vector_size,)
        A unit vector that points towards the first words of `pairs`.
    explained : float
        The fraction of the variance of the pairs' differences that lies along `vector`.
    pairs : list of tuple
        The in-vocabulary pairs.
    missing : list
        The pairs with an out-of-vocabulary word.
    """

    vector: np.ndarray
    explained: float
    pairs: list[tuple[Word, Word]]
    missing: list[Sequence[Word]]


def bias_direction(vectors: KeyedVectors, pairs: Iterable[Sequence[Word]]) -> Direction:
    """Compute the first principal component of the differences between the pairs' unit vectors.

    Parameters
    ----------
    vectors : KeyedVectors
        Dense or sparse vectors.
    pairs : iterable of pairs of words
        The defining pairs, such as ``("she", "he")``.

    Returns
    -------
    Direction

    Raises
    ------
    ValueError
        If no pair is in the vocabulary, or all differences are zero.
    """
    rows, missing = find_pairs(vectors, pairs)
    units = compute_unit_vectors(vectors, rows)
    differences = units[:, 0] - units[:, 1]
    _, singular_values, axes = np.linalg.svd(differences, full_matrices=False)
    if singular_values[0] < 1e-6:
        raise ValueError("the two vectors of every pair are parallel, so they define no direction")
    return Direction(
        vector=axes[0] if (differences @ axes[0]).sum() >= 0 else -axes[0],
        explained=float(singular_values[0] ** 2 / (singular_values**2).sum()),
        pairs=[(vectors.index_to_key[first], vectors.index_to_key[second]) for first, second in rows],
        missing=missing,
    )


def project(vectors: KeyedVectors, direction: Direction, words: Iterable[Word]) -> dict[Word, float]:
    """Compute each word's cosine with a direction.

    Parameters
    ----------
    vectors : KeyedVectors
        Dense or sparse vectors.
    direction : Direction
        The result of `bias_direction`.
    words : iterable of str or int
        The words to project. Out-of-vocabulary words are skipped.

    Returns
    -------
    dict
        The cosine of each key, in descending order.

    Raises
    ------
    ValueError
        If no word is in the vocabulary, or the direction has another size than the vectors.
    """
    lookup = find_words(vectors, words, "words")
    cosines = compute_unit_vectors(vectors, lookup.rows) @ _get_unit_axis(vectors, direction)
    return {lookup.keys[index]: float(cosines[index]) for index in np.argsort(-cosines, kind="stable")}


def remove_direction(
    vectors: KeyedVectors,
    direction: Direction,
    *,
    keep: Iterable[Word] = (),
    equalize: Iterable[Sequence[Word]] = (),
) -> KeyedVectors:
    """Remove each vector's component along a direction (hard debiasing).

    Words that had a similar component remain neighbours, so the bias can still be recovered.

    Parameters
    ----------
    vectors : KeyedVectors
        Dense vectors.
    direction : Direction
        The result of `bias_direction`. The words of its pairs keep their component.
    keep : iterable of str or int, optional
        Further words that keep their component.
    equalize : iterable of pairs of words, optional
        Pairs whose two vectors are made to differ only along the direction.

    Returns
    -------
    KeyedVectors
        New unit vectors.

    Raises
    ------
    ValueError
        If the vectors are sparse, or the direction has another size than the vectors.
    """
    axis = _get_unit_axis(vectors, direction).astype(np.float32)
    result = compute_unit_matrix(vectors)
    pairs, _ = find_pairs(vectors, equalize, allow_empty=True)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    units, components = result[pairs], result @ axis
    components[find_words(vectors, keep, "keep", allow_empty=True).rows] = 0
    components[find_pairs(vectors, direction.pairs, allow_empty=True)[0]] = 0
    result -= np.outer(components, axis)

    midpoints = units.mean(axis=1)
    midpoints -= np.outer(midpoints @ axis, axis)
    offset_norms = np.sqrt(np.maximum(0, 1 - (midpoints**2).sum(axis=1)))
    offsets = np.outer(np.copysign(offset_norms, (units[:, 0] - units[:, 1]) @ axis), axis)
    # Assigned in order, so a word that occurs in several pairs gets its value from the last one.
    result[pairs] = np.stack([midpoints + offsets, midpoints - offsets], axis=1)
    return replace_vectors(vectors, normalize(result))


def _get_unit_axis(vectors: KeyedVectors, direction: Direction) -> np.ndarray:
    if len(direction.vector) != vectors.vector_size:
        raise ValueError(f"direction has {len(direction.vector)} dimensions; expected {vectors.vector_size}")
    return direction.vector / np.linalg.norm(direction.vector)
