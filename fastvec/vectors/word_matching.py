"""Matches the words of a benchmark to the keys of a set of vectors."""

import unicodedata
from collections.abc import Sequence
from functools import partial
from itertools import compress, count, repeat

import numpy as np

from fastvec._utils.validation import validate_int
from fastvec.vectors.protocols import Matrix, VectorLookup

PAIR_BATCH_SIZE = 4096
_normalize_nfc = partial(unicodedata.normalize, "NFC")


def match_words(
    vectors: VectorLookup, words: Sequence[str], case_sensitive: bool, restrict_vocab: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each word's row or -1, and for each searched row the first row that matches the same word.

    Case is folded as in gensim: by `upper()`, with the earliest key representing its variants. NFC and NFD
    spellings match, and so do an integer key and its digits.
    """
    if restrict_vocab is not None:
        restrict_vocab = validate_int("restrict_vocab", restrict_vocab)
    keys, fold_case = vectors.index_to_key[:restrict_vocab], str if case_sensitive else str.upper
    is_ascii = "".join(map(str, words)).isascii()  # Then the keys need no normalization, which is slow.
    fold = fold_case if is_ascii else lambda text: fold_case(_normalize_nfc(text))
    folded_words = list(map(fold, map(str, words)))
    matches = list(compress(count(), map(set(folded_words).__contains__, map(fold, map(str, keys)))))
    first_rows: dict[str, int] = {}
    canonical_rows = np.arange(len(keys), dtype=np.int32)
    canonical_rows[matches] = [first_rows.setdefault(fold(str(keys[row])), row) for row in matches]
    return np.array(list(map(first_rows.get, folded_words, repeat(-1))), np.int32), canonical_rows


def compute_pair_cosines(
    vectors: VectorLookup,
    first: Sequence[str],
    second: Sequence[str],
    case_sensitive: bool,
    restrict_vocab: int | None,
    unseen: bool = False,
) -> np.ndarray:
    """Returns the cosine of each pair, or NaN if a word is unknown. `unseen` composes words from subwords."""
    words = [*first, *second]
    rows, _ = match_words(vectors, words, case_sensitive, restrict_vocab)
    is_known = (rows >= 0) | (unseen and has_subwords(vectors))
    known_pairs = np.flatnonzero(is_known[: len(first)] & is_known[len(first) :])

    def get_unit_vectors(indices: np.ndarray) -> Matrix:
        units = get_unit_rows(vectors, rows[indices])
        for position in np.flatnonzero(rows[indices] < 0):
            word = _normalize_nfc(words[indices[position]])
            units[position] = _normalize_rows(vectors[word if case_sensitive else word.lower()][None])
        return units

    cosines = np.full(len(first), np.nan)
    for start in range(0, len(known_pairs), PAIR_BATCH_SIZE):
        batch = known_pairs[start : start + PAIR_BATCH_SIZE]
        cosines[batch] = _compute_row_dots(get_unit_vectors(batch), get_unit_vectors(batch + len(first)))
    return cosines


def get_unit_rows(vectors: VectorLookup, rows: np.ndarray | slice) -> Matrix:
    """Returns a copy of `rows` with unit norm, which is sparse if the vectors are."""
    return _normalize_rows(vectors.vectors[rows])


def has_subwords(vectors: VectorLookup) -> bool:
    return bool(getattr(vectors, "bucket", 0))


def _compute_row_dots(left: Matrix, right: Matrix) -> np.ndarray:
    return np.vecdot(left, right) if isinstance(left, np.ndarray) else left.multiply(right).sum(axis=1)


def _normalize_rows(matrix: Matrix) -> Matrix:
    norms = np.sqrt(_compute_row_dots(matrix, matrix))
    if not np.isfinite(norms).all():
        raise ValueError("the vectors contain NaN or infinity")
    return (matrix / np.where(norms > 0, norms, 1)[:, None]).astype(np.float32, copy=False)
