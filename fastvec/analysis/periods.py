"""Trains one model per period, and controls on text that is shuffled across the periods."""

from collections.abc import Iterator, Mapping
from typing import TypedDict, Unpack

import numpy as np

from fastvec._utils.validation import ParameterError, validate_int
from fastvec.data.corpus import Corpus, Sentences, as_corpus, join_corpora
from fastvec.data.vocabulary import Vocabulary
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.word2vec import Word2Vec

# A period that consists of one long sentence is split into this many segments for shuffling.
MIN_SEGMENTS = 50


class TrainingOptions(TypedDict, total=False):
    """The hyperparameters of `Word2Vec`, for type checkers."""

    vector_size: int
    window: int
    min_count: float
    max_final_vocab: int | None
    sample: float
    alpha: float
    min_alpha: float
    epochs: int
    sg: int
    hs: int
    negative: int
    ns_exponent: float
    vectors: str
    weight_decay: float
    preset: str | None
    workers: int | None


def train_periods(
    texts: Mapping[str, Sentences], *, controls: int = 1, seed: int = 1, **options: Unpack[TrainingOptions]
) -> tuple[dict[str, KeyedVectors], list[dict[str, KeyedVectors]]]:
    """Train the `periods` and `controls` arguments of `semantic_change`.

    Parameters
    ----------
    texts : mapping
        For each period's name, earliest first, a `Corpus` or an iterable of token lists.
    controls : int, default 1
        The number of controls. Each trains all periods again, on sentences shuffled across the periods.
    seed : int, default 1
        The seed of the training and of the shuffling.
    **options
        Parameters of `Word2Vec`.

    Returns
    -------
    periods : dict of str to KeyedVectors
    controls : list of dict of str to KeyedVectors

    Raises
    ------
    ValueError
        If there are fewer than 2 periods, an option is invalid, or no word of a period reaches `min_count`.
    """
    controls = validate_int("controls", controls, 0, 100)
    if len(texts) < 2:
        raise ValueError(f"change needs at least 2 periods, not {len(texts)}")
    corpora = {name: as_corpus(text) for name, text in texts.items()}

    def train_period(name: str, corpus: Corpus) -> KeyedVectors:
        try:
            return Word2Vec(corpus, seed=seed, **options).wv
        except ParameterError as error:
            raise ParameterError(f"period {name}: {error}", *error.parameters) from error

    periods = {name: train_period(name, corpus) for name, corpus in corpora.items()}
    rng, originals = np.random.default_rng(seed), list(corpora.values())
    shuffles = (zip(corpora, shuffle_corpora(originals, rng), strict=True) for _ in range(controls))
    return periods, [{name: train_period(name, corpus) for name, corpus in shuffle} for shuffle in shuffles]


def shuffle_corpora(corpora: list[Corpus], rng: np.random.Generator) -> Iterator[Corpus]:
    """Redistributes the sentences at random into corpora of approximately the original sizes.

    Sentences stay intact where possible, so that bursty words are as noisy as in the real periods.
    """
    joined, sizes = join_corpora(corpora), [corpus.token_count for corpus in corpora]
    ids, vocabulary, ends = joined.ids, joined.vocabulary, np.cumsum(sizes)
    boundaries = np.union1d(joined.offsets, np.arange(0, len(ids), max(1, min(sizes) // MIN_SEGMENTS)))
    order = rng.permutation(len(boundaries) - 1)
    starts, lengths = boundaries[:-1][order], np.diff(boundaries)[order]

    for shard in np.split(np.arange(len(order)), np.searchsorted(np.cumsum(lengths), ends[:-1], "right")):
        segments = zip(starts[shard].tolist(), lengths[shard].tolist(), strict=True)
        shard_ids = np.concatenate([ids[start : start + length] for start, length in segments])
        counts = np.bincount(shard_ids, minlength=len(vocabulary))
        offsets = np.append(0, lengths[shard].cumsum())
        yield Corpus.from_ids(shard_ids, offsets, Vocabulary(vocabulary.text, vocabulary.starts, counts))
