"""Applies a phrase model to sentences and corpora."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np

from fastvec._native.text.word_table import WordTable
from fastvec._utils.threads import resolve_workers
from fastvec.data.chunks import to_bytes
from fastvec.data.corpus import Corpus, as_corpus
from fastvec.data.encoding import EncodedCorpus, Job, encode_jobs, wrap_spans
from fastvec.data.reading import reject_table
from fastvec.data.sources import has_native_path
from fastvec.data.vocabulary import build_word_table
from fastvec.phrases import counting

# The phrases, and for each the offsets of its rows of byte lengths (first word, last word).
PhraseTable: TypeAlias = tuple[WordTable, np.ndarray, np.ndarray]


class PhraseModel(Protocol):
    """Phrases or FrozenPhrases. The functions below that take one are methods of both."""

    workers: int | None

    def _join_tokens(self, sentence: Iterable[str], scores: dict[int, float] | None = None) -> list[str]: ...

    def _join_corpus(self, corpus: Corpus, workers: int) -> Corpus: ...


def analyze_sentence(self: PhraseModel, sentence: Iterable[str]) -> Iterator[tuple[str, float | None]]:
    """Joins the phrases of one sentence, and reports their scores.

    Parameters
    ----------
    sentence : iterable of str

    Returns
    -------
    iterator of (str, float or None)
        Each phrase with its score, and each other token with None.
    """
    scores: dict[int, float] = {}
    tokens = self._join_tokens(sentence, scores)
    return zip(tokens, map(scores.get, range(len(tokens))), strict=True)


def find_phrases(self: PhraseModel, sentences: Iterable[Iterable[str]]) -> dict[str, float]:
    """Finds the phrases that occur in some sentences.

    Parameters
    ----------
    sentences : iterable of token lists

    Returns
    -------
    dict of str to float
        The score of each phrase.
    """
    phrases = {}
    for sentence in sentences:
        scores: dict[int, float] = {}
        tokens = self._join_tokens(sentence, scores)
        phrases.update({tokens[index]: score for index, score in scores.items()})
    return phrases


def apply_phrases(self: PhraseModel, text: Iterable[Any]) -> Any:
    """Joins phrases, greedily from the left.

    Parameters
    ----------
    text : token list, Corpus, or iterable of token lists

    Returns
    -------
    list of str, Corpus, or iterable of token lists
        The same kind as `text`. An iterable is transformed lazily.
    """
    if type(text) is list and text and isinstance(text[0], str):
        return self._join_tokens(text)
    if isinstance(text, Corpus):
        return self._join_corpus(text, resolve_workers(self.workers))
    if has_native_path(text):
        return PhrasedSentences(self, text)
    reject_table("text", text)
    items = iter(text)
    for first in items:
        text = itertools.chain([first], items) if items is text else text
        return self._join_tokens(text) if isinstance(first, str) else PhrasedSentences(self, text)
    return []


class PhrasedSentences:
    """Sentences whose phrases are joined during iteration. A model joins them on token ids instead."""

    def __init__(self, phrases: PhraseModel, corpus: Any) -> None:
        self.phrases, self.corpus = phrases, corpus

    def __iter__(self) -> Iterator[list[str]]:
        return map(self.phrases._join_tokens, self.corpus)

    def __len__(self) -> int:
        return len(self.corpus)

    def __getitem__(self, index: int | slice) -> "list[str] | PhrasedSentences":
        return apply_phrases(self.phrases, self.corpus[index])

    def _encode_corpus(self, workers: int) -> Corpus:
        return self.phrases._join_corpus(as_corpus(self.corpus, workers=workers), workers)


def build_phrase_table(phrases: Mapping[str, Collection[tuple[str, str]]]) -> PhraseTable:
    """`phrases` has the allowed first and last words of each phrase; an empty collection allows any."""
    length_offsets = np.cumsum([0, *map(len, phrases.values())], dtype=np.int64)
    lengths = [len(to_bytes(word)) for pairs in phrases.values() for pair in pairs for word in pair]
    return build_word_table(phrases), length_offsets, np.array([*lengths, 0, 0], np.int64).reshape(-1, 2)


def join_corpus(
    corpus: Corpus, table: PhraseTable, connectors: Collection[str], delimiter: str, workers: int
) -> EncodedCorpus:
    runs, _ = counting.create_runs(corpus, connectors, delimiter)

    def generate_jobs() -> Iterator[Job]:
        sentence, first, size = 0, 0, counting.TOKENS_PER_JOB
        while sentence < len(corpus):
            last = min(first + size, corpus.token_count)
            spans, stop = runs.join_candidates(sentence, first, last, *table)
            # A run of connectors can be longer than `size`.
            size = counting.TOKENS_PER_JOB if stop > first else 2 * size
            sentence, first = sentence + len(spans.sentence_ends), stop
            yield wrap_spans(spans)

    return encode_jobs(generate_jobs(), workers)
