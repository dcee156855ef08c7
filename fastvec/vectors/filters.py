"""The `exclude` and `allowed` arguments of a search, from keys to rows."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from fastvec._native.search.heaps import lookup_rows
from fastvec.vectors.key_index import INTEGER_TYPES, KeyIndex, convert_to_list, reject_mask
from fastvec.vectors.protocols import Key
from fastvec.vectors.queries import Query, list_per_query
from fastvec.vectors.top_k import Exclusions


def parse_filters(
    index: KeyIndex, exclude: Iterable[Key] | None, allowed: Iterable[Key] | None, query_count: int
) -> tuple[list[list[Key]], list[Key] | None]:
    """Returns each query's excluded keys, and the allowed keys. Iterators are consumed once, here."""

    def list_keys(name: str, keys: Key | Iterable[Key]) -> list[Key]:
        if keys is None:
            return []
        if type(keys) is not list:
            is_one_key = keys in index.key_to_index if isinstance(keys, tuple) else index.is_one_key(keys)
            keys = [keys] if is_one_key else convert_to_list(keys)
        return reject_mask(name, keys)

    excluded_keys = [list_keys("exclude", keys) for keys in list_per_query("exclude", exclude, query_count)]
    return excluded_keys, None if allowed is None else list_keys("allowed", allowed)


def _find_missing_row(index: KeyIndex, key: Key) -> int:
    """Returns -1 for an unknown key. Raises for 7 in place of "7" or the reverse, which disables a filter."""
    if isinstance(key, str) and key.isdecimal() and len(key) < 21 and int(key) in index.key_to_index:
        raise KeyError(f"Key {key!r} not present; the filter needs the integer {int(key)}")
    if (row := index.find_row(key)) is not None:
        return row
    if isinstance(key, INTEGER_TYPES) and key >= 0 and str(key) in index.key_to_index:
        raise index.create_key_error(key)
    return -1


def find_filter_rows(index: KeyIndex, keys: list[Key]) -> np.ndarray:
    """Returns each key's row, or -1."""
    return lookup_rows(index.key_to_index, [keys], partial(_find_missing_row, index))[1]


def find_exclusions(index: KeyIndex, batch: list[Query], excluded_keys: list[list[Key]]) -> Exclusions:
    """Returns the rows of each query's own keys and of its `excluded_keys`."""
    key_lists: list[list[Key]] = []
    for (terms, _), keys in zip(batch, excluded_keys, strict=True):
        own_keys = [term for term in terms if not isinstance(term, np.ndarray)]
        # Concatenating the two lists would cost a cache miss for each key's reference count.
        key_lists += [key for key in own_keys if index.find_row(key) is not None], keys
    offsets, rows = lookup_rows(index.key_to_index, key_lists, partial(_find_missing_row, index))
    return Exclusions(offsets[::2].copy(), rows)
