"""Word sense induction: clusters the occurrences of a word by their contextual vectors."""

from typing import NamedTuple

import numpy as np

from fastvec._utils.imports import import_extra
from fastvec._utils.validation import ParameterError, validate_int
from fastvec.data.corpus import Corpus, Sentences, as_corpus
from fastvec.integrations.contextual import ContextualEncoder
from fastvec.vectors.normalization import normalize

MAX_AUTO_SENSES = 6
EXAMPLE_RADIUS = 10


class Sense(NamedTuple):
    """One cluster of a word's occurrences.

    Attributes
    ----------
    uses : list of (sentence index, word index)
        The occurrences, nearest to the centroid first.
    example : str
        The first of them, in its context.
    """

    uses: list[tuple[int, int]]
    example: str


def find_senses(
    encoder: ContextualEncoder,
    sentences: Sentences,
    word: str,
    *,
    senses: int | None = None,
    max_uses: int = 500,
    seed: int = 1,
) -> list[Sense]:
    """Cluster the occurrences of a word by k-means.

    Parameters
    ----------
    encoder : ContextualEncoder
    sentences : iterable of token lists or Corpus
        The text.
    word : str
        It must equal a token exactly.
    senses : int, optional
        The number of clusters; by default the one from 2 to 6 with the best silhouette score.
    max_uses : int, default 500
        The maximum number of occurrences, which are sampled at random.
    seed : int, default 1
        The seed of the sample and of k-means.

    Returns
    -------
    list of Sense
        The largest cluster first.

    Raises
    ------
    KeyError
        If `word` does not occur.
    ValueError
        If `senses` exceeds the number of distinct occurrences.
    """
    max_uses, seed = validate_int("max_uses", max_uses), validate_int("seed", seed, 0, 2**32 - 1)
    senses = None if senses is None else validate_int("senses", senses)
    corpus = as_corpus(sentences)
    positions = find_occurrences(corpus, word)
    if len(positions) > max_uses:
        positions = np.sort(np.random.default_rng(seed).choice(positions, max_uses, replace=False))

    rows = np.full(corpus.token_count, -1, np.int32)
    rows[positions] = np.arange(len(positions))
    vectors = normalize(encoder.average(corpus, rows, len(positions)))
    indices = np.searchsorted(corpus.offsets, positions, "right") - 1
    uses = list(zip(indices.tolist(), (positions - corpus.offsets[indices]).tolist(), strict=True))

    # Duplicate sentences must share a cluster, although rounding depends on the batch.
    hashes = {i: hash(corpus.ids[corpus.offsets[i] : corpus.offsets[i + 1]].tobytes()) for i in set(indices)}
    first_rows: dict[tuple[int, int], int] = {}
    vectors = vectors[[first_rows.setdefault((hashes[i], j), row) for row, (i, j) in enumerate(uses)]]
    labels = _cluster_vectors(vectors, senses, seed)

    result = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        members = members[np.argsort(-vectors[members] @ vectors[members].mean(axis=0), kind="stable")]
        result.append(Sense([uses[member] for member in members], _format_example(corpus, *uses[members[0]])))
    return sorted(result, key=lambda sense: -len(sense.uses))


def find_occurrences(corpus: Corpus, word: str) -> np.ndarray:
    """The indices of `word` in `corpus.ids`."""
    positions = np.flatnonzero((corpus.vocabulary.lookup_indices({word: 0}) == 0)[corpus.ids])
    if not len(positions):
        raise KeyError(f"{word!r} is not a token of the corpus; case and attached punctuation must match")
    return positions


def _cluster_vectors(vectors: np.ndarray, senses: int | None, seed: int) -> np.ndarray:
    k_means = import_extra("sklearn.cluster", "transformers").KMeans
    score_silhouette = import_extra("sklearn.metrics", "transformers").silhouette_score

    def assign_clusters(cluster_count: int) -> np.ndarray:
        return k_means(cluster_count, n_init=5, random_state=seed).fit_predict(vectors)

    distinct_count = len(np.unique(vectors, axis=0))
    if senses is not None:
        if senses > distinct_count:
            raise ParameterError(f"senses={senses} exceeds the {distinct_count} distinct uses", "senses")
        return assign_clusters(senses)
    return max(
        map(assign_clusters, range(2, min(MAX_AUTO_SENSES, distinct_count, len(vectors) - 1) + 1)),
        key=lambda labels: score_silhouette(vectors, labels, metric="cosine"),
        default=np.zeros(len(vectors), int),
    )


def _format_example(corpus: Corpus, sentence: int, position: int) -> str:
    ids = corpus.ids[corpus.offsets[sentence] : corpus.offsets[sentence + 1]]
    start, stop = max(0, position - EXAMPLE_RADIUS), position + EXAMPLE_RADIUS + 1
    words = corpus.vocabulary.keys_of(ids[start:stop])
    words[position - start] = f"[{words[position - start]}]"
    return " ".join(["..."] * (start > 0) + words + ["..."] * (stop < len(ids)))
