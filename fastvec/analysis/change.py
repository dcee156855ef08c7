"""Ranks words by their semantic change between periods."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fastvec._utils.validation import validate_int
from fastvec.analysis.alignment import align, find_shared_rows
from fastvec.analysis.matrices import compute_unit_matrix, replace_vectors
from fastvec.analysis.words import Word, find_neighbours, format_sample, reject_string, resolve_key
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.vectors.normalization import normalize

Periods = Mapping[str, KeyedVectors] | Sequence[KeyedVectors]

MIN_BIN_SIZE = 100
MAD_TO_DEVIATION = 1.4826
# Prevents rounding error from scoring as change where the periods are identical.
MIN_DEVIATION = 1e-3


@dataclass(frozen=True)
class Change:
    """A word's highest-scoring change between two periods.

    Attributes
    ----------
    word : str or int
        The key.
    score : float
        The number of robust standard deviations by which the distance, less the control distance,
        exceeds the median for words of similar frequency.
    distance : float
        The cosine distance between the word's aligned vectors.
    control_distance : float or None
        The mean of that distance in the controls, or None without controls.
    then, now : str
        The names of the earlier and the later period.
    neighbours : dict
        The word's nearest neighbours in each period that contains it.
    """

    word: Word
    score: float
    distance: float
    control_distance: float | None
    then: str
    now: str
    neighbours: dict[str, list[Word]]


def align_periods(periods: Periods) -> dict[str, KeyedVectors]:
    """Centre each period's unit vectors, and rotate them into the space of the last period.

    Parameters
    ----------
    periods : mapping or sequence of KeyedVectors
        Dense vectors, earliest first. The items of a sequence are named "1", "2" and so on.

    Returns
    -------
    dict of str to KeyedVectors
        New unit vectors for each period.

    Raises
    ------
    ValueError
        If there are fewer than 2 periods, or `align` fails for two consecutive periods.
    """
    named = periods if isinstance(periods, Mapping) else {str(n): p for n, p in enumerate(periods, 1)}
    if len(named) < 2:
        raise ValueError(f"change needs at least 2 periods, not {len(named)}")
    aligned: dict[str, KeyedVectors] = {}
    later = None
    for name in reversed(list(named)):
        # Rare words cluster around the mean vector, so without centring they would appear stable.
        matrix = compute_unit_matrix(named[name].wv)
        matrix -= matrix.mean(axis=0)
        centred = replace_vectors(named[name].wv, normalize(matrix))
        later = aligned[name] = centred if later is None else align(centred, later)
    return {name: aligned[name] for name in named}


def semantic_change(
    periods: Periods,
    *,
    controls: Iterable[Periods] = (),
    words: Iterable[Word] | None = None,
    topn: int | None = 20,
    neighbours: int = 5,
) -> list[Change]:
    """Rank words by how much their vectors differ between periods, relative to their frequency.

    Parameters
    ----------
    periods : mapping or sequence of KeyedVectors
        Dense vectors, earliest first. All pairs of periods are compared.
    controls : iterable of mappings or sequences of KeyedVectors, optional
        Each is the same periods trained on shuffled text, as from `train_periods`. A word's distance in
        the controls estimates its noise, and is subtracted. A control is matched to `periods` by name if
        it has the same names, and otherwise by position.
    words : iterable of str or int, optional
        The words to rank. By default, all words that occur in at least two periods.
    topn : int or None, default 20
        The number of results, or None for all.
    neighbours : int, default 5
        The number of nearest neighbours to report for each word and period.

    Returns
    -------
    list of Change
        In descending order of score.

    Raises
    ------
    KeyError
        If one of `words` occurs in fewer than two periods.
    ValueError
        If the periods cannot be aligned, or a control has a different number of periods.
    """
    topn = None if topn is None else validate_int("topn", topn)
    neighbours = validate_int("neighbours", neighbours, 0)
    reject_string("words", words)
    aligned = align_periods(periods)
    aligned_controls = [_align_control(control, list(aligned)) for control in controls]
    requested = None if words is None else {resolve_key(aligned.values(), word): word for word in words}

    best: dict[Word, Change] = {}
    for then, now in itertools.combinations(aligned, 2):
        control_pairs = [(control[then], control[now]) for control in aligned_controls]
        keys, scores, distances, noise = _score_changes(aligned[then], aligned[now], control_pairs)
        # A word in the overall top n is in the top n of the pair of periods that gives its score.
        for index in np.argsort(-scores, kind="stable")[: topn if requested is None else None].tolist():
            key, score = keys[index], float(scores[index])
            if (requested is None or key in requested) and (key not in best or score > best[key].score):
                control_distance = float(noise[index]) if control_pairs else None
                best[key] = Change(key, score, float(distances[index]), control_distance, then, now, {})
    if requested and (missing := [word for key, word in requested.items() if key not in best]):
        raise KeyError(f"fewer than two periods contain {format_sample(missing)}")

    changes = sorted(best.values(), key=lambda change: -change.score)[:topn]
    for name, space in aligned.items():
        keys = [change.word for change in changes if change.word in space.key_to_index]
        for key, nearest in zip(keys, find_neighbours(space, keys, neighbours), strict=True):
            best[key].neighbours[name] = nearest
    return changes


def _align_control(control: Periods, names: list[str]) -> dict[str, KeyedVectors]:
    if len(control) != len(names):
        raise ValueError(f"each control needs {len(names)} periods, not {len(control)}")
    if isinstance(control, Mapping):
        control = [control[name] for name in (names if control.keys() == set(names) else control)]
    return align_periods(dict(zip(names, control, strict=True)))


def _compute_distances(then: KeyedVectors, now: KeyedVectors) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the rows of the shared keys in each period, and their cosine distances."""
    then_rows, now_rows = find_shared_rows(then, now)
    cosines = np.einsum("ij,ij->i", then.vectors[then_rows], now.vectors[now_rows])
    return then_rows, now_rows, np.maximum(0, 1 - cosines.astype(np.float64))


def _score_changes(
    then: KeyedVectors, now: KeyedVectors, controls: list[tuple[KeyedVectors, KeyedVectors]]
) -> tuple[list[Word], np.ndarray, np.ndarray, np.ndarray]:
    """Returns the shared keys, with their scores, distances and mean distances in the controls."""
    then_rows, now_rows, distances = _compute_distances(then, now)
    keys = [then.index_to_key[row] for row in then_rows.tolist()]
    if not keys:
        return keys, distances, distances, distances
    ranks = _compute_frequency_ranks(then)[then_rows] + _compute_frequency_ranks(now)[now_rows]
    noise = np.zeros(len(keys))
    for first, second in controls:
        rows, _, values = _compute_distances(first, second)
        by_key = dict(zip((first.index_to_key[row] for row in rows.tolist()), values.tolist(), strict=True))
        values = np.array([by_key.get(key, np.nan) for key in keys])
        known = ~np.isnan(values)
        if not known.any():
            raise ValueError("a control has no words in common with the periods")
        # Shuffling can move a word below min_count; it then gets the median for its frequency.
        noise += np.where(known, values, _fit_medians(values[known], ranks[known], ranks)) / len(controls)
    residuals = distances - noise
    residuals -= _fit_medians(residuals, ranks, ranks)
    deviations = MAD_TO_DEVIATION * _fit_medians(np.abs(residuals), ranks, ranks)
    return keys, residuals / np.maximum(deviations, MIN_DEVIATION), distances, noise


def _compute_frequency_ranks(vectors: KeyedVectors) -> np.ndarray:
    """Returns, for each word, the fraction of words that are at least as frequent.

    A vector's variance grows as 1 / count, and by Zipf's law so does this fraction. Unlike counts, it is
    available for every vector file, since they list words in descending order of frequency.
    """
    counts = vectors.expandos.get("count")
    if counts is None or counts.min() == counts.max():
        return np.arange(1, len(vectors) + 1) / len(vectors)
    return 1 - np.searchsorted(np.sort(counts), counts) / len(vectors)


def _fit_medians(values: np.ndarray, ranks: np.ndarray, query_ranks: np.ndarray) -> np.ndarray:
    """Bins `values` by `ranks`, and interpolates the medians of the bins at `query_ranks`."""
    edges = [0]
    # The bins are narrow among frequent words, where the noise changes fastest with rank.
    while (edge := edges[-1] + max(MIN_BIN_SIZE, edges[-1] // 8)) <= len(values) - MIN_BIN_SIZE:
        edges.append(edge)
    bins = np.split(np.argsort(ranks, kind="stable"), edges[1:])
    centres, medians = ([np.median(column[indices]) for indices in bins] for column in (ranks, values))
    return np.interp(query_ranks, centres, medians)
