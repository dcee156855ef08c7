"""Counts of a corpus's words and candidate phrases."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from fastvec._native.text.phrasing import TokenRuns, find_segmentations
from fastvec._native.text.word_table import count_ids
from fastvec.data.chunks import to_bytes
from fastvec.data.corpus import BLOCK_SIZE, Corpus
from fastvec.data.encoding import TYPICAL_TOKEN_BYTES, Job, assign_ids
from fastvec.data.key_counter import KeyCounter
from fastvec.data.vocabulary import KEY_BATCH_SIZE, Vocabulary, build_word_table

TOKENS_PER_JOB = 1 << 15
SEGMENTATION_BATCH_SIZE = 1 << 13
PRUNING_INTERVAL_TOKENS = 1 << 23


def create_runs(corpus: Corpus, connectors: Collection[str], delimiter: str) -> tuple[TokenRuns, np.ndarray]:
    """Also returns, by id, whether a word is a connector."""
    vocabulary = corpus.vocabulary
    if vocabulary.has_integers():
        raise TypeError("phrases consist of strings, but the corpus contains integers")
    is_connector = np.zeros(len(vocabulary), bool)
    if connectors:
        is_connector = vocabulary.lookup_indices(dict.fromkeys(connectors, 0)) == 0
    arrays = corpus.ids, corpus.offsets, vocabulary.get_padded_text(), vocabulary.starts
    return TokenRuns(*arrays, to_bytes(delimiter), is_connector.view(np.uint8)), is_connector


class PhraseCounts(Mapping[str, int]):
    """The counts of words, and of candidates under their joined text."""

    def __init__(self, vocabulary: Vocabulary | None = None) -> None:
        self.counter = KeyCounter()
        # Held to add or scan keys: the table is reallocated as it grows, and is accessed without the GIL.
        self.lock = threading.RLock()
        if vocabulary is not None:
            self.counter.add_vocabulary(vocabulary)

    def __reduce__(self) -> tuple[type, tuple[Vocabulary]]:
        return PhraseCounts, (self.counter.get_view(),)

    def __len__(self) -> int:
        return len(self.counter.table)

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), KEY_BATCH_SIZE):
            ids = np.arange(start, min(start + KEY_BATCH_SIZE, len(self)))
            yield from self.counter.get_view().keys_of(ids)

    def __getitem__(self, key: str) -> int:
        if not isinstance(key, str) or not (count := self.get_count(key)):
            raise KeyError(key)
        return count

    def get_count(self, key: str) -> int:
        key_id, counts = self.counter.table.get_id(key), self.counter.counts
        return counts[key_id] if 0 <= key_id < len(counts) else 0

    def add_corpus(
        self, corpus: Corpus, connectors: Collection[str], delimiter: str, max_size: int, workers: int
    ) -> None:
        runs, is_connector = create_runs(corpus, connectors, delimiter)
        counts = np.zeros(len(corpus.vocabulary), np.int64)
        for start in range(0, corpus.token_count, BLOCK_SIZE):
            count_ids(counts, corpus.ids[start : start + BLOCK_SIZE])
        words = Vocabulary(corpus.vocabulary.text, corpus.vocabulary.starts, counts)
        self.counter.add_vocabulary(words, np.flatnonzero((counts > 0) & ~is_connector))

        def create_job(first: int, stop: int) -> Job:
            last = min(first + TOKENS_PER_JOB, stop)
            return Job(partial(runs.extract_candidates, first, last), TYPICAL_TOKEN_BYTES * (last - first))

        for start in range(0, corpus.token_count, PRUNING_INTERVAL_TOKENS):
            stop = min(start + PRUNING_INTERVAL_TOKENS, corpus.token_count)
            jobs = (create_job(first, stop) for first in range(start, stop, TOKENS_PER_JOB))
            assign_ids(self.counter.table, jobs, workers, [self.counter.count_spans])
            self.prune_keys(max_size)

    def add_sentence(self, sentence: Sequence[str], connectors: Collection[str], delimiter: str) -> None:
        """Equals `add_corpus` for one sentence, without its fixed cost, which is that of 200 tokens here."""
        keys, start = [], None
        for index, word in enumerate(sentence):
            if word not in connectors:
                keys.append(word)
                if start is not None:
                    keys.append(delimiter.join(sentence[start : index + 1]))
                start = index
        self.counter.count_keys(keys)

    def prune_keys(self, max_size: int) -> None:
        """Drops the rarest keys until at most `max_size` remain."""
        if len(self.counter.table) > max_size:
            vocabulary, self.counter = self.counter.get_view(), KeyCounter()
            min_count = vocabulary.compute_min_count(1, max_size)
            self.counter.add_vocabulary(vocabulary, np.flatnonzero(vocabulary.counts >= min_count))

    def iterate_segmentations(
        self, min_count: float, connectors: Collection[str], delimiter: str
    ) -> Iterator[np.ndarray]:
        """Batches of rows of ids (candidate, first word, last word), for counts of at least `min_count`."""
        ids = np.flatnonzero(self.counter.get_view().counts >= min_count)
        connector_table = build_word_table(connectors)
        for start in range(0, len(ids), SEGMENTATION_BATCH_SIZE):
            batch = ids[start : start + SEGMENTATION_BATCH_SIZE]
            yield find_segmentations(self.counter.table, batch, connector_table, to_bytes(delimiter))
