"""The rows of a Doc2Vec model's `dv`. Integer tags from 0 without gaps are their own row indices."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fastvec.data.corpus import Corpus
from fastvec.data.documents import get_tags
from fastvec.models.keyedvectors import KeyedVectors


class TagCounts(NamedTuple):
    """The distinct tags, with the number of documents and of tokens that each one has."""

    keys: list[Hashable]
    doc_count: np.ndarray
    word_count: np.ndarray


def count_tags(corpus: Corpus) -> TagCounts:
    keys, ids, offsets = get_tags(corpus)
    lengths = np.repeat(np.diff(corpus.offsets), np.diff(offsets))
    word_counts = np.bincount(ids, lengths, len(keys)).astype(np.int64)
    return TagCounts(list(keys), np.bincount(ids, minlength=len(keys)), word_counts)


def lookup_tag_rows(dv: KeyedVectors, tags: Sequence[Hashable]) -> np.ndarray:
    """-1 for a tag that has no row."""
    keys, row_count = dv.index_to_key, len(dv)
    if len(tags) <= row_count and keys[: len(tags)] == list(tags):  # The usual case, and far faster.
        return np.arange(len(tags), dtype=np.int32)
    get_row = dv.key_to_index.get
    rows = (
        tag if type(tag) is int and 0 <= tag < row_count and keys[tag] == tag else get_row(tag, -1)
        for tag in tags
    )
    return np.fromiter(rows, np.int32, len(tags))


def _append_tags(dv: KeyedVectors, tags: list[Hashable]) -> None:
    indices = [tag for tag in tags if type(tag) is int and tag >= 0]
    end = len(dv) + len(indices)
    if max(indices, default=-1) == end - 1 and dv.index_to_key == list(range(len(dv))):
        dv.index_to_key += range(len(dv), end)  # As in gensim, these need no entry in key_to_index.
        tags = [tag for tag in tags if type(tag) is not int or tag < 0]
    dv._append_keys(tags)


def add_tags(dv: KeyedVectors, counts: TagCounts, update_counts: bool) -> None:
    """Appends the new tags, without vectors. `update_counts` also adds to the counts of the known ones."""
    is_new = lookup_tag_rows(dv, counts.keys) < 0 if len(dv) else np.ones(len(counts.keys), bool)
    _append_tags(dv, [counts.keys[index] for index in np.flatnonzero(is_new).tolist()])
    rows = lookup_tag_rows(dv, counts.keys)
    for name in ("doc_count", "word_count"):
        previous = dv.expandos.get(name, np.empty(0, np.int64))
        dv.expandos[name] = np.pad(previous, (0, len(dv) - len(previous)))
        dv.expandos[name][rows] += getattr(counts, name) * (is_new | update_counts)
