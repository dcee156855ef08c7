"""Word n-grams of a corpus, extracted on token ids. Only the distinct n-grams become strings."""

from collections.abc import Set
from functools import partial
from typing import NamedTuple

import numpy as np

from fastvec._native.text.phrasing import TokenRuns
from fastvec.counts.matrix import compute_offsets
from fastvec.data.corpus import Corpus
from fastvec.data.encoding import TYPICAL_TOKEN_BYTES, Job, encode_jobs
from fastvec.vectors.protocols import Key

TERMS_PER_JOB = 1 << 15


class Terms(NamedTuple):
    """Document d has the terms `ids[offsets[d]:offsets[d + 1]]`, and `keys` maps ids to terms."""

    ids: np.ndarray
    offsets: np.ndarray
    keys: list[Key]


def extract_ngrams(corpus: Corpus, min_n: int, max_n: int, stop_words: Set[str], workers: int) -> Terms:
    """Space-joined n-grams of `min_n` to `max_n` words. Stop words are removed first, as in scikit-learn."""
    ids, offsets, vocabulary = corpus.ids, corpus.offsets, corpus.vocabulary
    words = vocabulary.keys() if stop_words or max_n == 1 else []
    if stop_words:
        is_kept = ~np.fromiter(map(stop_words.__contains__, words), bool, len(words))[ids]
        ids, offsets = ids[is_kept], compute_offsets(is_kept)[offsets]
    if max_n == 1:
        return Terms(ids, offsets, words)

    if vocabulary.has_integers():
        raise TypeError("ngram_range requires string tokens, and this corpus has integer tokens")
    max_length = int((offsets[1:] - offsets[:-1]).max(initial=0))
    min_n, max_n = min(min_n, max_length + 1), min(max_n, max_length + 1)
    runs = TokenRuns(ids, offsets, vocabulary.get_padded_text(), vocabulary.starts, b" ")
    order_count = max_n - min_n + 1
    job_size = max(1, TERMS_PER_JOB // order_count)

    def create_job(start: int) -> Job:
        stop = min(start + job_size, len(ids))
        size = TYPICAL_TOKEN_BYTES * (stop - start) * order_count
        return Job(partial(runs.extract_ngrams, start, stop, min_n, max_n), size)

    ids, offsets, vocabulary = encode_jobs(map(create_job, range(0, max(len(ids), 1), job_size)), workers)
    return Terms(ids, offsets, vocabulary.keys())
