"""Lexicons of rated words, and the prediction of ratings for other words."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from fastvec._utils.validation import validate_int
from fastvec.analysis.matrices import compute_unit_matrix
from fastvec.analysis.words import Word, find_row, normalize_accents
from fastvec.evaluate.spearman import compute_spearman
from fastvec.models.keyedvectors import KeyedVectors

MIN_RATED_WORDS = 20
LANDMARK_COUNT = 1000
BLOCK_ROWS = 1024
PENALTIES = np.logspace(-4, 4, 17)


@dataclass(frozen=True, eq=False)
class Lexicon:
    """Words with ratings. ``lexicon[word]`` maps each dimension to the word's rating.

    Parameters
    ----------
    words : list of str or int
        The rated words.
    dimensions : list of str
        The names of the ratings, such as "valence".
    scores : ndarray of shape (len(words), len(dimensions))
        The ratings.

    Raises
    ------
    ValueError
        If `scores` has another shape, or a value that is not finite.
    """

    words: list[Word]
    dimensions: list[str]
    scores: np.ndarray

    def __post_init__(self) -> None:
        if self.scores.shape != (expected := (len(self.words), len(self.dimensions))):
            raise ValueError(f"scores has shape {self.scores.shape}; expected {expected}")
        if not np.isfinite(self.scores).all():
            raise ValueError("scores must be finite numbers")

    @classmethod
    def from_scores(cls, scores: Mapping[Word, float], dimension: str = "score") -> "Lexicon":
        """Create a lexicon with one dimension.

        Parameters
        ----------
        scores : mapping
            The rating of each word.
        dimension : str, default "score"
            The name of the dimension.

        Returns
        -------
        Lexicon
        """
        return cls(list(scores), [dimension], np.array(list(scores.values()), np.float64)[:, None])

    @cached_property
    def _rows(self) -> dict[Word, int]:
        exact = {word: row for row, word in enumerate(self.words)}
        return {normalize_accents(word): row for word, row in exact.items()} | exact

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: Word) -> bool:
        return normalize_accents(word) in self._rows

    def __getitem__(self, word: Word) -> dict[str, float]:
        row = self._rows[word if word in self._rows else normalize_accents(word)]
        return dict(zip(self.dimensions, self.scores[row].tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Extension:
    """The result of `extend_lexicon`.

    Attributes
    ----------
    predicted : Lexicon
        The predicted ratings of the vocabulary's unrated words.
    pearson, spearman : dict of str to float
        For each dimension, the correlation of the cross-validated predictions with the ratings.
    known : int
        The number of rated words in the vocabulary.
    coverage : float
        `known` as a fraction of the lexicon.
    """

    predicted: Lexicon
    pearson: dict[str, float]
    spearman: dict[str, float | None]
    known: int
    coverage: float


def extend_lexicon(
    vectors: KeyedVectors, lexicon: Lexicon | Mapping[Word, float], *, folds: int = 5, seed: int = 1
) -> Extension:
    """Predict ratings from unit vectors by kernel ridge regression, clipped to the lexicon's range.

    Parameters
    ----------
    vectors : KeyedVectors
        Dense vectors.
    lexicon : Lexicon or mapping
        The rated words.
    folds : int, default 5
        The number of cross-validation folds for the correlations.
    seed : int, default 1
        The seed of the folds and of the kernel's landmarks.

    Returns
    -------
    Extension

    Raises
    ------
    ValueError
        If fewer than 20 rated words are in the vocabulary, or their ratings are constant in a dimension.
    """
    if not isinstance(lexicon, Lexicon):
        lexicon = Lexicon.from_scores(lexicon)
    rows, scores = _find_rated_rows(vectors, lexicon)
    if len(rows) < MIN_RATED_WORDS:
        summary = f"the vocabulary contains {len(rows)} of the {len(lexicon):,} rated words"
        raise ValueError(f"{summary}; at least {MIN_RATED_WORDS} are required")
    for dimension, score_range in zip(lexicon.dimensions, np.ptp(scores, axis=0), strict=True):
        if score_range == 0:
            raise ValueError(f"all rated words in the vocabulary have the same {dimension}")
    folds = validate_int("folds", folds, 2, min(len(rows), 100))
    matrix = compute_unit_matrix(vectors)
    rng = np.random.default_rng(validate_int("seed", seed, 0))
    # Nyström features keep the cost linear in the lexicon's size. They do not depend on the ratings.
    landmarks = matrix[rng.permutation(rows)[:LANDMARK_COUNT]].astype(np.float64)
    eigenvalues, eigenvectors = _decompose_symmetric(_compute_kernel(landmarks, landmarks))
    whitening = eigenvectors[:, eigenvalues > 1e-6] / np.sqrt(eigenvalues[eigenvalues > 1e-6])
    features = _compute_kernel(matrix[rows], landmarks) @ whitening

    held_out = np.empty_like(scores)
    fold_indices = rng.permutation(len(rows)) % folds
    for fold in range(folds):
        is_test = fold_indices == fold
        weights, intercepts = _fit_ridge(features[~is_test], scores[~is_test])
        held_out[is_test] = features[is_test] @ weights + intercepts

    weights, intercepts = _fit_ridge(features, scores)
    unrated = np.setdiff1d(np.arange(len(vectors)), rows)
    landmarks, weights = landmarks.astype(np.float32), (whitening @ weights).astype(np.float32)
    blocks = np.split(matrix, range(BLOCK_ROWS, len(matrix), BLOCK_ROWS))
    predictions = np.concatenate([_compute_kernel(block, landmarks) @ weights for block in blocks])
    predictions = (predictions[unrated] + intercepts).clip(lexicon.scores.min(0), lexicon.scores.max(0))
    columns = list(zip(lexicon.dimensions, held_out.T, scores.T, strict=True))
    return Extension(
        predicted=Lexicon([vectors.index_to_key[row] for row in unrated], lexicon.dimensions, predictions),
        pearson={name: float(np.corrcoef(predicted, true)[0, 1]) for name, predicted, true in columns},
        spearman={name: compute_spearman(predicted, true)[0] for name, predicted, true in columns},
        known=len(rows),
        coverage=len(rows) / len(lexicon),
    )


def _decompose_symmetric(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # LAPACK's threads synchronize after each column, which on a loaded machine costs many times the work.
    with threadpool_limits(1, "blas"):
        return np.linalg.eigh(matrix)


def _compute_kernel(units: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Returns exp(cosine − 1), the Gaussian kernel of unit vectors."""
    values = units @ landmarks.T
    values -= 1
    return np.exp(values, out=values)


def _find_rated_rows(vectors: KeyedVectors, lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray]:
    """Selects one entry per row, preferring the exact spelling, so that no row is in two folds."""
    entries: dict[int, int] = {}
    for entry, word in enumerate(lexicon.words):
        if (row := find_row(vectors, word)) is None:
            continue
        if row not in entries or normalize_accents(vectors.index_to_key[row]) == normalize_accents(word):
            entries[row] = entry
    return np.array(list(entries), np.int64), lexicon.scores[list(entries.values())].astype(np.float64)


def _fit_ridge(features: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns weights and intercepts, using for each target the penalty of least leave-one-out error."""
    feature_mean, target_mean = features.mean(axis=0), targets.mean(axis=0)
    features, targets = features - feature_mean, targets - target_mean
    eigenvalues, eigenvectors = _decompose_symmetric(features.T @ features)
    rotated = features @ eigenvectors
    shrinkage = 1 / (eigenvalues[:, None] + PENALTIES)
    leverage = rotated**2 @ shrinkage + 1 / len(features)
    weights = []
    for target in targets.T:
        candidates = (target @ rotated)[:, None] * shrinkage
        errors = (((target[:, None] - rotated @ candidates) / (1 - leverage)) ** 2).sum(axis=0)
        weights.append(eigenvectors @ candidates[:, errors.argmin()])
    return np.transpose(weights), target_mean - np.array(weights) @ feature_mean
