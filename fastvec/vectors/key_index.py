"""Keys, their row indices, and their attributes."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, repeat

import numpy as np
from numpy.typing import DTypeLike

from fastvec._utils.validation import ParameterError
from fastvec.vectors.growth import ensure_writable, resize_rows
from fastvec.vectors.protocols import Key
from fastvec.vectors.unknown_key import UnknownKeyError

INTEGER_TYPES = (int, np.integer)
# What a text file makes of integer keys, with the markers that training programs add, such as "</s>".
DIGITS_OR_MARKER = re.compile(r"-?[0-9]+|<.+>")


def convert_to_list(keys: Iterable[Key]) -> list[Key]:
    """Returns a list as it is, and the elements of an array or a series as Python values."""
    return keys if isinstance(keys, list) else keys.tolist() if hasattr(keys, "tolist") else list(keys)


def reject_mask(name: str, keys: list[Key]) -> list[Key]:
    """Returns `keys`, the argument `name`. True and False would match the keys or rows 1 and 0."""
    if keys and type(keys[0]) in (bool, np.bool_):
        raise TypeError(f"{name} takes keys, not a Boolean mask")
    return keys


def build_key_index(keys: Sequence[Key]) -> dict[Key, int]:
    """Maps each key to its row. None marks a reserved row; any other repeated key is an error."""
    key_to_index = dict(zip(keys, range(len(keys)), strict=True))
    key_to_index.pop(None, None)
    if len(key_to_index) < len(keys) and len(key_to_index) + keys.count(None) < len(keys):
        duplicate = next(key for key, repeats in Counter(keys).items() if repeats > 1 and key is not None)
        raise ValueError(f"the key {duplicate!r} appears more than once")
    return key_to_index


def lookup_indices(
    key_to_index: Mapping[Key, int], keys: Sequence[Key], dtype: DTypeLike = np.intp
) -> np.ndarray:
    """Returns each key's row, or -1."""
    return np.fromiter(map(key_to_index.get, keys, repeat(-1)), dtype, len(keys))


def find_aliases(key_to_index: Mapping[Key, int], keys: list[Key]) -> dict[Key, int]:
    """Returns the additional keys that a user has mapped to existing rows."""
    return {key: int(row) for key, row in key_to_index.items() if 0 <= row < len(keys) and keys[row] != key}


def convert_keys(keys: list[str], key_type: Callable[[str], Key]) -> list[Key]:
    """Converts the keys of a file from their text."""
    try:
        return list(map(key_type, keys))
    except ValueError as error:
        raise ParameterError(f"key_type cannot convert every key: {error}", "key_type") from error


def argsort_descending(values: np.ndarray) -> np.ndarray:
    """Returns the indices by descending value, with ties in their original order."""
    return len(values) - 1 - np.argsort(values[::-1], kind="stable")[::-1]


class KeyIndex:
    """The keys of a table in row order, their inverse mapping, and an array for each attribute.

    Users edit all three directly, so no method assumes that their lengths agree.
    """

    def __init__(self, keys: list[Key], key_to_index: dict[Key, int] | None = None) -> None:
        self.keys = keys
        self.key_to_index = build_key_index(keys) if key_to_index is None else key_to_index
        self.attributes: dict[str, np.ndarray] = {}
        has_reserved_rows = len(self.key_to_index) != len(keys) and None in keys
        self.next_index = keys.index(None) if has_reserved_rows else len(keys)
        self._previous_keys: list[Key] = []
        self._scanned_keys, self._scanned_count, self._key_kinds = keys, 0, set[str]()

    def has_reserved_rows(self) -> bool:
        return self.next_index < len(self.keys) and self.keys[self.next_index] is None

    def is_one_key(self, value: object) -> bool:
        """Whether `value` is a key, as opposed to a collection of keys."""
        if isinstance(value, tuple):
            return all(isinstance(part, Hashable) for part in value) and value in self.key_to_index
        return isinstance(value, (str, bytes)) or getattr(value, "__iter__", None) is None

    def _are_integers_row_indices(self) -> bool:
        """False if integers could be confused with keys. Only keys added since the last call are scanned."""
        keys, kinds, start = self.keys, self._key_kinds, self._scanned_count
        stop = self.next_index if self.has_reserved_rows() else len(keys)
        if keys is not self._scanned_keys or stop < start:
            kinds, start = set(), -1
        if start < stop:
            new_keys = keys[max(start, 0) : stop]
            if any(issubclass(key_type, INTEGER_TYPES) for key_type in set(map(type, new_keys))):
                kinds.add("integers")
            elif not all(isinstance(key, str) and DIGITS_OR_MARKER.fullmatch(key) for key in new_keys):
                kinds.add("words")
            elif any(key[0] != "<" for key in new_keys):
                kinds.add("digits")
            self._key_kinds, self._scanned_keys, self._scanned_count = kinds, keys, stop
        return "integers" not in kinds and ("words" in kinds or "digits" not in kinds)

    def find_row(self, key: Key) -> int | None:
        """Returns the row of a key, or of an integer where that is unambiguous, or else None."""
        row = self.key_to_index.get(key)
        if row is not None or not isinstance(key, INTEGER_TYPES) or not 0 <= key < len(self.keys):
            return row
        return int(key) if self._are_integers_row_indices() or self._is_own_row(key) else None

    def _is_own_row(self, key: Key) -> bool:
        """Document tags that equal their row index may have no entry in `key_to_index`."""
        return isinstance(key, INTEGER_TYPES) and 0 <= int(key) < len(self.keys) and self.keys[key] == key

    def create_key_error(self, key: Key) -> UnknownKeyError:
        message = f"Key {key!r} not present"
        if isinstance(key, INTEGER_TYPES) and str(key) in self.key_to_index:
            message = f'Key {key} not present; index with the string, ["{key}"], or load with key_type=int'
        error = UnknownKeyError(message)
        error.key, error.key_to_index = key, self.key_to_index
        return error

    @contextmanager
    def assign_rows(self, keys: list[Key], replace: bool) -> Iterator[dict[int, int]]:
        """Adds the new `keys`, in reserved rows first, and removes them again if the block raises.

        Yields a mapping from each row to write to its index in `keys`.
        """
        all_keys, key_to_index, source_indices = self.keys, self.key_to_index, {}
        row_count, entry_count, next_index = len(all_keys), len(key_to_index), self.next_index
        try:
            for source_index, key in enumerate(keys):
                row = key_to_index.get(key)
                if row is None and type(key) is not str and self._is_own_row(key):
                    row = int(key)
                if row is None:
                    row = self.next_index
                    if row < row_count and all_keys[row] is None:
                        all_keys[row] = key
                    else:
                        row = len(all_keys)
                        all_keys.append(key)
                    key_to_index[key], self.next_index = row, row + 1
                elif not replace:
                    continue
                source_indices[row] = source_index
            if None in key_to_index:
                raise ValueError("None cannot be a key")
            yield source_indices
        except BaseException:
            while len(key_to_index) > entry_count:
                all_keys[key_to_index.popitem()[1]] = None
            del all_keys[row_count:]
            self.next_index = next_index
            raise

    def mask_reserved_rows(self, values: np.ndarray, rows: range) -> np.ndarray:
        """Returns `values` with NaN, which never ranks, for the rows that have no key yet."""
        if not self.has_reserved_rows():
            return values
        return np.where([key is None for key in self.keys[rows.start : rows.stop]], np.nan, values)

    def append_keys(self, keys: list[Key]) -> None:
        self.key_to_index.update(zip(keys, count(len(self.keys))))
        self.keys += keys
        self.next_index = len(self.keys)

    def add_aliases(self, aliases: Mapping[Key, int]) -> None:
        for alias, row in aliases.items():
            if type(row) is not int or not 0 <= row < len(self.keys):
                raise ValueError(f"the alias {alias!r} refers to row {row!r}, which does not exist")
            self.key_to_index[alias] = row

    def set_keys(self, keys: list[Key]) -> None:
        """Remembers which keys the attributes describe, for `align_array`."""
        if any(len(values) == len(self.keys) for values in self.attributes.values()):
            self._previous_keys = self.keys
        self.keys = keys

    def align_array(self, values: np.ndarray, fill_value: int = 0) -> np.ndarray:
        """Adapts a per-row array to keys that were appended, or to a subset of them that was assigned.

        If keys were removed and it is unknown which, `values` is returned unchanged.
        """
        if len(values) <= len(self.keys):
            return resize_rows(values, len(self.keys), fill_value)
        if len(values) != len(self._previous_keys):
            return values
        rows = lookup_indices(build_key_index(self._previous_keys), self.keys)
        return values if (rows < 0).any() else values[rows]

    def get_aligned_attributes(self) -> dict[str, np.ndarray]:
        return {name: self.align_array(np.asarray(values)) for name, values in self.attributes.items()}

    def allocate_attribute(self, name: str, value_type: DTypeLike) -> np.ndarray:
        """Makes an attribute writable, one element for each key, and wide enough for `value_type`."""
        dtype = np.dtype(value_type) if np.dtype(value_type).kind in "biuf" else np.dtype(object)
        values = self.attributes.get(name, np.zeros(0, dtype))
        if not np.can_cast(dtype, values.dtype, "same_kind"):  # Otherwise 0.5 would be stored as 0.
            values = values.astype(np.promote_types(dtype, values.dtype))
        self.attributes[name] = ensure_writable(resize_rows(self.align_array(values), len(self.keys)))
        return self.attributes[name]

    def set_attribute(self, row: int, name: str, value: object) -> None:
        values, value_type = self.attributes.get(name), type(value) if np.isscalar(value) else object
        is_ready = values is not None and values.dtype == value_type and values.flags.writeable
        if values is None or not is_ready or len(values) != len(self.keys):
            values = self.allocate_attribute(name, value_type)
        values[row] = value

    def get_export_order(self, sort_attribute: str | None) -> np.ndarray:
        """Returns the rows that have keys, by descending `sort_attribute` if each key has it."""
        rows = np.arange(len(self.keys))
        values = self.get_aligned_attributes().get(sort_attribute, rows[:0]) if sort_attribute else rows[:0]
        if len(values) == len(rows):
            # Leading keys that equal their row index, as document tags do, keep their rows.
            start = next((row for row, key in enumerate(self.keys) if key != row), len(rows))
            rows[start:] = start + argsort_descending(values[start:])
        return self._drop_reserved_rows(rows)

    def find_frequent_rows(self, row_count: int) -> np.ndarray:
        """Returns the rows of the most frequent keys, or of the first keys if they have no "count"."""
        rows = argsort_descending(self.get_aligned_attributes().get("count", np.zeros(len(self.keys))))
        return self._drop_reserved_rows(rows)[:row_count]

    def _drop_reserved_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows[[self.keys[row] is not None for row in rows.tolist()]] if None in self.keys else rows

    def select_rows(self, source_rows: np.ndarray) -> "KeyIndex":
        """Returns the index of the rows `source_rows`, with their attributes and aliases."""
        rows = source_rows.tolist()
        selection = KeyIndex([self.keys[row] for row in rows])
        attributes = self.get_aligned_attributes().items()
        selection.attributes = {name: values[source_rows] for name, values in attributes}
        if aliases := find_aliases(self.key_to_index, self.keys):
            new_rows = build_key_index(rows)
            selection.key_to_index |= {key: new_rows[row] for key, row in aliases.items() if row in new_rows}
        return selection
