"""A growing table of keys and their counts."""

from array import array
from collections.abc import Sequence

import numpy as np

from fastvec._native.text.word_table import Spans, WordTable, count_ids
from fastvec.data.vocabulary import KEY_BATCH_SIZE, Vocabulary


class KeyCounter:
    """`table` assigns the ids, and `counts` is indexed by them. Counts take 4 bytes until they may need 8."""

    def __init__(self) -> None:
        self.table, self.counts = WordTable(), array("i")
        self._count_bound = 0

    def _reserve_counts(self, max_increase: int) -> None:
        self._count_bound += max_increase
        if self._count_bound >= 2**31 and self.counts.typecode == "i":
            self.counts = array("q", self.counts)
        self.counts.frombytes(bytes(self.counts.itemsize * (len(self.table) - len(self.counts))))

    def count_spans(self, spans: Spans) -> None:
        """Counts tokens that `table` has assigned ids to."""
        self._reserve_counts(len(spans.ids))
        count_ids(np.asarray(self.counts), spans.ids)

    def count_keys(self, keys: Sequence[str]) -> None:
        ids = [self.table.get_id(key, True) for key in keys]
        self._reserve_counts(len(ids))
        counts = self.counts
        for key_id in ids:
            counts[key_id] += 1

    def add_vocabulary(self, vocabulary: Vocabulary, ids: np.ndarray | None = None) -> np.ndarray:
        """Adds the keys with `ids` (by default all) and their counts. Returns their ids in `table`."""
        ids = np.arange(len(vocabulary)) if ids is None else ids
        text, new_ids = vocabulary.get_padded_text(), np.empty(len(ids), np.int32)
        for start in range(0, len(ids), KEY_BATCH_SIZE):
            batch = ids[start : start + KEY_BATCH_SIZE]
            edges = np.stack([vocabulary.starts[batch], vocabulary.starts[batch + 1]], axis=1).ravel()
            spans = Spans(text, edges, np.empty(0, np.int64))
            self.table.add_spans(spans)
            new_ids[start : start + KEY_BATCH_SIZE] = spans.ids
        self._reserve_counts(int(vocabulary.counts.max(initial=0)))
        np.asarray(self.counts)[new_ids] += vocabulary.counts[ids]
        return new_ids

    def get_view(self) -> Vocabulary:
        """Shares memory with the counter, which cannot grow while the view is referenced."""
        self._reserve_counts(0)
        return Vocabulary(*self.table.get_arrays(), np.asarray(self.counts))

    def release_vocabulary(self) -> Vocabulary:
        """The keys with int64 counts. The counter must not be used afterwards."""
        view = self.get_view()
        del self.table  # Frees the hash slots before the counts are widened.
        return Vocabulary(view.text, view.starts, view.counts.astype(np.int64, copy=False))
