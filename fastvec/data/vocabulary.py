"""The distinct tokens of a corpus and their counts, without a Python object for each."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastvec._native.text.token_lists import TokenListEncoder
from fastvec._native.text.word_table import MIN_INTEGER_MARK, PADDING_BYTES, WordTable, decode_keys
from fastvec._utils.validation import ParameterError, validate_float, validate_int
from fastvec.data.offsets import validate_offsets
from fastvec.io.migrations import State
from fastvec.io.serialization import Serializable
from fastvec.utils import TrimRule, keep_vocab_item

# A string or an integer. The type is known only at run time, and a union would force a cast on every caller.
Token: TypeAlias = Any

KEY_BATCH_SIZE = 1 << 16


class NoWordsError(ParameterError, RuntimeError):
    """There are no words to train on. It is also a RuntimeError, which gensim raises."""


def build_word_table(keys: Iterable[str | int]) -> WordTable:
    table = WordTable()
    for spans in TokenListEncoder([iter(keys)]):
        table.add_spans(spans)
    return table


class Vocabulary(Serializable):
    """The keys (strings or integers) of a corpus and their counts, by id.

    Create one with `from_counts`, or take `Corpus.vocabulary`.

    Attributes
    ----------
    text : ndarray of uint8
        The encoded keys, concatenated.
    starts : ndarray of uint32
        Key i is `text[starts[i]:starts[i + 1]]`.
    counts : ndarray of int64
        The number of occurrences of each key.
    """

    text: np.ndarray
    starts: np.ndarray
    counts: np.ndarray

    def __init__(self, text: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> None:
        self.text, self.starts, self.counts = text, starts, counts

    @classmethod
    def from_counts(cls, counts: Mapping[Token, int]) -> Self:
        """Creates a vocabulary whose ids follow the order of a mapping.

        Parameters
        ----------
        counts : mapping of str or int to int
            The count of each key.

        Returns
        -------
        Vocabulary

        Raises
        ------
        ValueError
            If a count is negative or not an integer.
        """
        values = np.array(list(counts.values()))
        is_numeric = values.dtype.kind in "iuf" and values.ndim == 1
        if not is_numeric or not ((values >= 0) & (values < 2.0**63) & (values == np.floor(values))).all():
            values = np.array(
                [validate_int(f"the count of {k!r}", n, 0, 2**63 - 1) for k, n in counts.items()]
            )
        return cls(*build_word_table(counts).get_arrays(), values.astype(np.int64))

    def __len__(self) -> int:
        return len(self.counts)

    def __repr__(self) -> str:
        return f"Vocabulary({len(self):,} keys)"

    def keys_of(self, ids: ArrayLike) -> list[Token]:
        """Looks up keys by id.

        Parameters
        ----------
        ids : array_like of int

        Returns
        -------
        list of str or int

        Raises
        ------
        IndexError
            If an id is out of range.
        """
        ids = np.ascontiguousarray(ids, np.int64)
        if len(ids) and not 0 <= ids.min() <= ids.max() < len(self):
            raise IndexError(f"ids must be from 0 to {len(self) - 1}")
        return decode_keys(self.text, self.starts, ids)

    def keys(self) -> list[Token]:
        """Returns a list of all keys, in order of id."""
        return decode_keys(self.text, self.starts, np.arange(len(self)))

    def _map_keys(self, function: Callable[..., Iterable[int]], dtype: type) -> np.ndarray:
        """Applies `function(keys, counts)` in batches, which bounds the number of live strings."""
        result: np.ndarray = np.empty(len(self), dtype)
        for start in range(0, len(self), KEY_BATCH_SIZE):
            stop = min(start + KEY_BATCH_SIZE, len(self))
            keys = decode_keys(self.text, self.starts, np.arange(start, stop))
            result[start:stop] = np.fromiter(function(keys, self.counts[start:stop]), dtype, len(keys))
        return result

    def lookup_indices(self, key_to_index: Mapping[Token, int]) -> np.ndarray:
        """Returns the value in `key_to_index` of each id's key, or -1, as an int32 array."""
        return self._map_keys(lambda keys, _: map(key_to_index.get, keys, itertools.repeat(-1)), np.int32)

    def compute_min_count(self, min_count: float = 1, max_size: int | None = None) -> float:
        """Returns the smallest count, at least `min_count`, that at most `max_size` words reach."""
        validate_float("min_count", min_count)
        if max_size is None or validate_int("max_final_vocab", max_size) >= len(self):
            return min_count
        first_dropped = len(self) - int(max_size) - 1
        return max(min_count, int(np.partition(self.counts, first_dropped)[first_dropped]) + 1)

    def select(
        self,
        min_count: float = 1,
        max_size: int | None = None,
        trim_rule: TrimRule | None = None,
        sort: bool = True,
    ) -> np.ndarray:
        """Selects the words that a model would keep.

        Parameters
        ----------
        min_count : float, default 1
            Rarer words are dropped.
        max_size : int, optional
            Raises `min_count` until at most this many words reach it.
        trim_rule : callable, optional
            `trim_rule(word, count, min_count)` returns RULE_KEEP, RULE_DISCARD or RULE_DEFAULT of
            `fastvec.utils`.
        sort : bool, default True
            Whether to sort by descending count, with ties by descending id as in gensim.

        Returns
        -------
        ndarray of int
            The ids of the selected words.

        Raises
        ------
        ValueError
            If no word is selected.
        """
        threshold = self.compute_min_count(min_count, max_size)
        if not len(self):
            raise NoWordsError("the corpus is empty: it has no tokens")
        if trim_rule is None:
            is_kept = self.counts >= threshold
        else:
            is_kept = self._map_keys(
                lambda keys, counts: (
                    keep_vocab_item(key, count, threshold, trim_rule)
                    for key, count in zip(keys, counts.tolist(), strict=True)
                ),
                bool,
            )
        ids = np.flatnonzero(is_kept)
        if not len(ids):
            raise self._create_selection_error(min_count, threshold)
        return ids[np.argsort(self.counts[ids], kind="stable")[::-1]] if sort else ids

    def _create_selection_error(self, min_count: float, threshold: float) -> NoWordsError:
        max_count = int(self.counts.max())
        if max_count < min_count:
            message = f"no word reaches min_count={min_count}: the highest count is {max_count}"
            return NoWordsError(f"{message}; lower min_count or use more text", "min_count")
        if max_count < threshold:
            message = "no word remains: more than max_final_vocab words tie for the highest count"
            return NoWordsError(message, "max_final_vocab")
        return NoWordsError("no word remains: trim_rule discards all of them")

    def has_integers(self) -> bool:
        """Returns whether any key is an integer."""
        return bool(self.text.max(initial=0) >= MIN_INTEGER_MARK)

    def get_padded_text(self) -> np.ndarray:
        """Returns a copy of `text` with the padding that native code reads past the last key."""
        return np.concatenate([self.text, np.zeros(PADDING_BYTES, np.uint8)])

    def to_state_dict(self, include_code: bool = False) -> State:
        valid = Vocabulary.from_state_dict({"text": self.text, "starts": self.starts, "counts": self.counts})
        return {"text": valid.text, "starts": valid.starts, "counts": valid.counts}

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        text, starts, counts = state["text"], state["starts"], state["counts"]
        counts = counts.astype(np.int64, copy=False) if counts.dtype.kind in "iu" else counts
        layout = [(array.dtype, array.ndim) for array in (text, starts, counts)]
        if layout != [(np.uint8, 1), (np.uint32, 1), (np.int64, 1)] or len(starts) != len(counts) + 1:
            raise ValueError("expected 1-D uint8 text, uint32 starts and len(starts) - 1 integer counts")
        validate_offsets("starts", starts, len(text))
        if counts.min(initial=0) < 0:
            raise ValueError("counts must not be negative")
        return cls(text, starts, counts)
