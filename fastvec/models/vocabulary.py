"""Selects a model's words from their counts."""

from typing import NamedTuple

import numpy as np

from fastvec._utils.resource_limits import require_memory
from fastvec.data.sampling import compute_keep_probabilities
from fastvec.data.vocabulary import NoWordsError, Vocabulary
from fastvec.models.config import Word2VecConfig
from fastvec.models.keyedvectors import FastTextKeyedVectors
from fastvec.models.weights import ModelWeights
from fastvec.utils import TrimRule

BYTES_PER_KEY = 150  # its string, and its entries in the list, the dict and the counts
BUCKETS_PER_WORD = 8  # the distinct n-grams of 3 to 6 characters that an English word adds


class Selection(NamedTuple):
    ids: np.ndarray
    effective_min_count: float
    report: dict[str, int]


def select_words(
    raw: Vocabulary, config: Word2VecConfig, trim_rule: TrimRule | None, update: bool
) -> Selection:
    min_count = config.min_count
    if config.max_vocab_size and config.max_vocab_size < len(raw):
        # Words that tie with the last one are kept.
        last_count = np.partition(raw.counts, -config.max_vocab_size)[-config.max_vocab_size]
        min_count = max(min_count, int(last_count))
    try:
        is_sorted = bool(config.sorted_vocab) and not update
        ids = raw.select(min_count, config.max_final_vocab, trim_rule, is_sorted)
    except NoWordsError:
        if not update:
            raise
        ids = np.empty(0, np.int64)
    counts = raw.counts[ids]
    keep_probabilities = compute_keep_probabilities(counts, config.sample)
    report = {
        "drop_unique": len(raw) - len(ids),
        "retain_total": int(counts.sum()),
        "downsample_unique": int((keep_probabilities < 1).sum()),
        "downsample_total": int((keep_probabilities * counts).sum()),
        "num_retained_words": len(ids),
    }
    return Selection(ids, raw.compute_min_count(min_count, config.max_final_vocab), report)


def estimate_bytes(config: Word2VecConfig, weights: ModelWeights, word_count: int) -> dict[str, int]:
    """By part of the model, under gensim's names."""
    row_bytes, wv = 4 * config.vector_size, weights.wv
    matrices = {"syn1": config.hs, "syn1neg": config.uses_outputs, "inputs": config.vectors == "sum"}
    report = {"vocab": word_count * BYTES_PER_KEY, "vectors": word_count * row_bytes}
    report |= {name: report["vectors"] for name, is_used in matrices.items() if is_used}
    if isinstance(wv, FastTextKeyedVectors):
        ngram_count = min(wv.bucket, word_count * BUCKETS_PER_WORD)
        if word_count == len(wv) and wv._storage.ngrams is not None:
            ngram_count = len(wv._storage.ngrams.values)
        report |= {"syn0_vocab": word_count * row_bytes, "syn0_ngrams": ngram_count * row_bytes}
        report["buckets_word"] = sum(array.nbytes for array in wv.compute_ngram_rows())
    if (dv := weights.dv) is not None:
        report |= {"doctag_lookup": len(dv) * BYTES_PER_KEY, "doctag_syn0": len(dv) * row_bytes}
    return report


def _validate_memory(config: Word2VecConfig, weights: ModelWeights, word_count: int, update: bool) -> None:
    required = sum(estimate_bytes(config, weights, word_count).values())
    if len(weights.wv):
        required -= sum(estimate_bytes(config, weights, len(weights.wv)).values())
        required += update * word_count * config.vector_size * 4  # One matrix at a time is copied.
    hint = "lower vector_size, max_final_vocab or FastText's bucket, or raise min_count"
    require_memory(required, f"the matrices for {word_count:,} words", hint)


def add_words(
    config: Word2VecConfig, weights: ModelWeights, raw: Vocabulary, ids: np.ndarray, update: bool
) -> None:
    """Sets the keys and counts of `wv`, or with `update` extends them. Changes nothing if memory is short."""
    wv = weights.wv
    if not update:
        _validate_memory(config, weights, len(ids), update)
        wv._replace_keys(raw.keys_of(ids), {"count": raw.counts[ids]})
        return
    rows, counts = raw.lookup_indices(wv.key_to_index), weights.get_counts().copy()
    np.add.at(counts, rows[rows >= 0], raw.counts[rows >= 0])
    ids = ids[rows[ids] < 0]
    _validate_memory(config, weights, len(counts) + len(ids), update)
    wv._append_keys(raw.keys_of(ids))
    wv.expandos["count"] = np.concatenate([counts, raw.counts[ids]])
