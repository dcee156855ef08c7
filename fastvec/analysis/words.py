"""Looks up the words of a list in a set of vectors."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fastvec.models.keyedvectors import KeyedVectors

Word = str | int


class TooFewWordsError(ValueError):
    """The vocabulary contains no word of a list."""


@dataclass(frozen=True, eq=False)
class LookupResult:
    """The distinct in-vocabulary keys of a word list, their row indices, and the out-of-vocabulary words."""

    keys: list[Word]
    rows: np.ndarray
    missing: list[Word]


def find_row(vectors: KeyedVectors, word: Word) -> int | None:
    """Tries the exact spelling, then underscores for spaces, then lowercase, each also as NFC and NFD.

    Published lists contain `Mary` and `new york` where most vocabularies contain `mary` and `new_york`.
    """
    rows = vectors.key_to_index
    if word in rows or not isinstance(word, str):
        return rows.get(word)
    joined = word.replace(" ", "_")
    for form in (word, joined, word.lower(), joined.lower()):
        for key in (form, normalize_accents(form), unicodedata.normalize("NFD", form)):
            if key in rows:
                return rows[key]
    # Files and the command line represent an integer key as a string.
    return rows.get(int(word)) if re.fullmatch(r"-?[0-9]{1,20}", word) else None


def normalize_accents(word: Word) -> Word:
    return unicodedata.normalize("NFC", word) if isinstance(word, str) else word


def create_accent_normalizer() -> Callable[[str], str]:
    """Returns a function that maps canonically equivalent words to the first spelling that it received."""
    spellings: dict[Word, str] = {}
    return lambda word: spellings.setdefault(normalize_accents(word), word)


def reject_string(name: str, words: object) -> None:
    if isinstance(words, str):
        raise TypeError(f"{name} is a string; pass a list of words, such as text.split()")


def find_words(
    vectors: KeyedVectors, words: Iterable[Word], name: str, *, allow_empty: bool = False
) -> LookupResult:
    """`name` identifies the list in error messages."""
    reject_string(name, words)
    word_rows = {word: find_row(vectors, word) for word in words}
    rows = list(dict.fromkeys(row for row in word_rows.values() if row is not None))
    missing = [word for word, row in word_rows.items() if row is None]
    if not rows and not allow_empty:
        raise TooFewWordsError(f"list {name!r} has no word in the vocabulary: [{format_sample(missing)}]")
    return LookupResult([vectors.index_to_key[row] for row in rows], np.array(rows, np.int64), missing)


def find_pairs(
    vectors: KeyedVectors, pairs: Iterable[Sequence[Word]], *, allow_empty: bool = False
) -> tuple[np.ndarray, list[Sequence[Word]]]:
    """Returns the rows of the distinct in-vocabulary pairs, with shape (pairs, 2), and the other pairs."""
    known, missing = {}, []
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2:
            raise ValueError(f"{pair!r} is not a pair of words")
        rows = (find_row(vectors, pair[0]), find_row(vectors, pair[1]))
        if None in rows:
            missing.append(pair)
        else:
            known[rows] = True
    if not known and not allow_empty:
        raise TooFewWordsError(f"none of the {len(missing):,} pairs has both words in the vocabulary")
    return np.array(list(known), np.int64).reshape(-1, 2), missing


def find_neighbours(vectors: KeyedVectors, keys: Sequence[Word], count: int) -> list[list[Word]]:
    """Returns the `count` nearest keys of each key, from one batched search."""
    if not count or not keys:
        return [[] for _ in keys]
    return [[key for key, _ in results] for results in vectors.most_similar_batch(keys, topn=count)]


def resolve_key(spaces: Iterable[KeyedVectors], word: Word) -> Word:
    """Returns the key that matches `word` in the first of `spaces` that has one, or else `word`."""
    rows = ((space, find_row(space, word)) for space in spaces)
    return next((space.index_to_key[row] for space, row in rows if row is not None), word)


def format_sample(words: Sequence[object], limit: int = 8) -> str:
    """Formats the first `limit` items for a message."""
    suffix = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(map(repr, words[:limit])) + suffix
