"""Selects the words of a corpus that get a row or a column."""

from typing import NamedTuple

import numpy as np

from fastvec._utils.validation import validate_float, validate_int
from fastvec.data.corpus import Corpus, CorpusFile, Sentences, as_corpus
from fastvec.vectors.protocols import Key


class Words(NamedTuple):
    keys: list[Key]
    counts: np.ndarray
    row_by_id: np.ndarray  # -1 for an excluded word.


def validate_vocabulary_limits(min_count: int, max_final_vocab: int | None) -> None:
    validate_float("min_count", min_count, 0)
    if max_final_vocab is not None:
        validate_int("max_final_vocab", max_final_vocab)


def read_words(
    sentences: Sentences | None,
    corpus_file: "CorpusFile | None",
    min_count: int,
    max_final_vocab: int | None,
    workers: int,
    column: str | None = None,
    format: str | None = None,
) -> tuple[Corpus, Words]:
    """Reads the corpus and selects its frequent words, in Word2Vec's order."""
    validate_vocabulary_limits(min_count, max_final_vocab)
    corpus = as_corpus(sentences, corpus_file, column=column, format=format, workers=workers)
    vocabulary = corpus.vocabulary
    ids = vocabulary.select(min_count=min_count, max_size=max_final_vocab)
    row_by_id = invert_indices(ids, len(vocabulary))
    return corpus, Words(vocabulary.keys_of(ids), vocabulary.counts[ids], row_by_id)


def invert_indices(indices: np.ndarray, size: int) -> np.ndarray:
    """The position in `indices` of each integer below `size`, or -1."""
    positions = np.full(size, -1, np.int32)
    positions[indices] = np.arange(len(indices), dtype=np.int32)
    return positions
