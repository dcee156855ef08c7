"""Limits, matrix growth and key handling, shared by the readers of vector files."""

import codecs
import warnings
from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fastvec._utils.validation import ParameterError

MAX_DIMENSIONS = 1_000_000
MAX_KEY_BYTES = 1 << 16
BLOCK_BYTES = 1 << 20


class TruncatedFileError(EOFError, ValueError):
    """A file that ends early. gensim raises EOFError; every other invalid file is a ValueError."""


class VectorRows(NamedTuple):
    keys: list
    key_to_index: dict[Hashable, int]
    vectors: np.ndarray


def grow_matrix(matrix: np.ndarray, min_rows: int, max_rows: int) -> None:
    """Adds rows in place, in steps small enough that a wrong header costs no memory."""
    row_count = min(max_rows, max(min_rows, len(matrix) + len(matrix) // 8))
    matrix.resize((row_count, matrix.shape[1]), refcheck=False)


def validate_encoding(encoding: str) -> str:
    """Returns the codec's canonical name. Rows are split as bytes, so it must be a superset of ASCII."""
    with suppress(LookupError):
        if "a 0\n".encode(name := codecs.lookup(encoding).name.removesuffix("-sig")) == b"a 0\n":
            return name
    raise ParameterError(f"encoding must extend ASCII, like utf-8 or latin-1, not {encoding!r}", "encoding")


def decode_keys(
    joined: bytes, end: str, name: str, encoding: str, errors: str | None
) -> tuple[list[str], int]:
    """Returns the keys, each of which is followed by `end`, and how many end inside a character."""
    with suppress(UnicodeDecodeError):
        return joined.decode(encoding).split(end)[:-1], 0
    keys, truncated_count = [], 0
    for row, key in enumerate(joined.split(end.encode())[:-1], 1):
        try:
            keys.append(key.decode(encoding, errors or "strict"))
        except UnicodeDecodeError as error:
            # The C tool truncates long keys at a byte count.
            if errors or error.reason not in ("unexpected end of data", "incomplete multibyte sequence"):
                error.reason = f"in the key of row {row:,} of {name}; specify the file's encoding"
                raise
            keys.append(key.decode(encoding, "replace"))
            truncated_count += 1
    return keys, truncated_count


def index_rows(keys: list, vectors: np.ndarray, name: str, truncated_count: int = 0) -> VectorRows:
    """Builds the key index. Of rows with equal keys, it keeps the first, and warns."""
    key_to_index = dict(zip(keys, range(len(keys)), strict=True))
    problems = [f"{truncated_count:,} key(s) end inside a character, now U+FFFD"] if truncated_count else []
    if duplicate_count := len(keys) - len(key_to_index):
        example = next(key for row, key in enumerate(keys) if key_to_index[key] != row)
        problems.append(
            f"{duplicate_count:,} row(s) repeat an earlier key, such as {example!r}, and are skipped"
        )
        first_rows = sorted(dict(zip(reversed(keys), range(len(keys) - 1, -1, -1), strict=True)).values())
        for start in range(0, len(first_rows), 1024):  # In place: the matrix may fill most of memory.
            rows = first_rows[start : start + 1024]
            vectors[start : start + len(rows)] = vectors[rows]
        keys, vectors = list(key_to_index), vectors[: len(first_rows)]
        key_to_index = dict(zip(keys, range(len(keys)), strict=True))
    if problems:
        warnings.warn(f"{name}: {'; '.join(problems)}", stacklevel=4)
    return VectorRows(keys, key_to_index, vectors)
