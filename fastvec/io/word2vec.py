"""Reads word2vec text and binary, GloVe and fastText's .vec, and their vocabulary file."""

import codecs
import io
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
from numpy.typing import DTypeLike

from fastvec._utils.validation import ParameterError, validate_int
from fastvec.io.paths import PathOrFile, get_display_name
from fastvec.io.streams import get_remaining_bytes, open_read
from fastvec.io.vector_rows import (
    MAX_DIMENSIONS,
    TruncatedFileError,
    VectorRows,
    decode_keys,
    index_rows,
    validate_encoding,
)
from fastvec.io.word2vec_binary import BinaryRowReader
from fastvec.io.word2vec_text import MAX_LINE_BYTES, TextRowReader, infer_vector_size

HEADER = re.compile(rb"\s*+([0-9]{1,30}+)[ \t]++([0-9]{1,30}+)[ \t\r]*+(?:\n|\Z)")
NUMBER_LIKE = re.compile(rb"[-+.,;\"0-9eE]+|[-+]?(?i:nan|inf)")
CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
SAMPLE_BYTES = 1 << 15
PROBLEM_BY_MAGIC: dict[bytes | tuple[bytes, ...], str] = {
    b"\x1f\x8b": "is compressed with gzip; end its name with .gz",
    b"BZh91AY": "is compressed with bzip2; end its name with .bz2",
    b"\xfd7zXZ": "is compressed with xz; end its name with .xz",
    b"\x28\xb5\x2f\xfd": "is compressed with Zstandard; end its name with .zst",
    b"PK\x03\x04": "is a zip archive; unpack it, or save a spreadsheet as CSV",
    (b"\xba\x16\x4f\x2f", b"\x80\x04\x95", b"\x93NUMPY", b"PAR1\x15"): "has another format; use fastvec.load",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "is UTF-16 text; save it as UTF-8",
}


def _detect_binary(rows: bytes) -> bool | None:
    """Returns None if the sample could be either text or binary."""
    lines = rows.split(b"\n", 20)[:20]
    if len(lines) > 1 and len(rows) > SAMPLE_BYTES // 2:
        lines.pop()  # The sample may end inside a key.
    ends = [fields[-1] for line in lines if (fields := line.rsplit(None, 1))]
    control_count = len(CONTROL.findall(rows[:4096]))
    if 2 * sum(bool(NUMBER_LIKE.fullmatch(end)) for end in ends) > len(ends) and control_count < 32:
        return False
    return True if control_count or not all(end.isascii() for end in ends) else None


def _is_glove(sample: bytes, size: int, header: bool | None) -> bool:
    """Returns whether each line is a literal key and `size` numbers, with no header row or quoting."""
    from fastvec.io.vector_tables import has_keys, is_integer_range

    lines = [line for line in sample.split(b"\n", 50)[:50] if line.strip()]
    rows = [[field.decode("latin-1") for field in line.split()] for line in lines]
    is_quoted = all(re.match(r'"[^"]', cells[0]) for cells in rows)
    is_delimited = all(len(cells) > size + 1 and cells[-size - 1].endswith((",", ";")) for cells in rows)
    if is_quoted or is_delimited or b"\r" in lines[0].strip() or not 0 < size <= infer_vector_size(lines[0]):
        return False
    has_spaced_keys = any(len(cells) > size + 1 for cells in rows)
    is_heading = header is None and is_integer_range(rows[0])
    return not is_heading and (has_spaced_keys or has_keys(rows, allow_integers=header is False))


def _decode_lines(lines: Iterable[bytes], name: str, encoding: str, errors: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        try:
            yield line.decode(encoding, errors)
        except UnicodeDecodeError:
            message = f"{name}, line {number:,}: not {encoding} text; pass encoding= (such as cp1252)"
            raise ParameterError(message, "encoding") from None


def read_word2vec(
    stream: io.BufferedReader,
    name: str,
    *,
    binary: bool | None = None,
    no_header: bool = False,
    limit: int | None = None,
    encoding: str = "utf-8",
    errors: str | None = None,
    dtype: DTypeLike = np.float32,
    header: bool | None = None,
    columns: Sequence[str | int] | None = None,
) -> VectorRows:
    """Reads word2vec or GloVe, and passes other text to `read_delimited`.

    `binary=None` detects the format. `errors=None` is strict, except for keys that end inside a character.
    """
    encoding, header = validate_encoding(encoding), False if no_header else header
    codecs.lookup_error(errors or "strict")
    max_rows = sys.maxsize if limit is None else min(validate_int("limit", limit, 0), sys.maxsize)
    if np.dtype(dtype).kind != "f":
        raise ValueError(f"datatype must be a floating-point type, not {np.dtype(dtype)}")
    if binary and no_header:
        raise ValueError("a binary file needs its header; no_header applies to text")

    start = stream.read(SAMPLE_BYTES)
    for magic, problem in PROBLEM_BY_MAGIC.items():
        if start.startswith(magic):
            raise ValueError(f"{name} {problem}")
    body = start.removeprefix(codecs.BOM_UTF8)
    shape = HEADER.match(body) if header is not False and columns is None else None
    body = body[shape.end() :] if shape else body
    is_binary = _detect_binary(body)
    if not shape and is_binary and b"\0" in body:
        raise ValueError(f"{name} is not a vector file: it is not UTF-8 text, and has no word2vec header")
    is_binary = is_binary if shape else False
    if binary is not None and is_binary not in (None, bool(binary)):
        raise ValueError(
            f"{name} is {'binary' if is_binary else 'text'}; pass binary={is_binary}, or omit it"
        )

    reader: BinaryRowReader | TextRowReader
    if is_binary := bool(binary or is_binary):
        reader = BinaryRowReader(stream, body, len(start) - len(body), name)
    else:
        body += b"".join(islice(iter(lambda: stream.readline(MAX_LINE_BYTES), b""), 8))
        reader = TextRowReader(stream, body, 1 + (shape[0].count(b"\n") if shape else 0), name)
    if not shape and not body.strip():
        raise ValueError(f"{name} is empty")
    row_count, size = map(int, shape.groups()) if shape else (0, infer_vector_size(body))
    if not shape and (header or columns is not None or not _is_glove(body, size, header)):
        from fastvec.io.vector_tables import read_delimited  # On first use, for a shorter start-up.

        lines = _decode_lines(chain(body.splitlines(True), stream), name, encoding, errors or "strict")
        return read_delimited(lines, name, header, columns, max_rows, dtype)
    if not 0 < size <= MAX_DIMENSIONS:
        raise ValueError(f"{name}, line 1: vectors must have 1 to {MAX_DIMENSIONS:,} values, not {size:,}")

    max_rows, capacity = min(max_rows, row_count) if shape else max_rows, 0
    if shape and (remaining := get_remaining_bytes(stream)) is not None:
        capacity = min(max_rows, (remaining + len(body) + 1) // ((4 if is_binary else 2) * size + 1))
    matrix = np.empty((capacity, size), dtype)
    try:
        with np.errstate(over="raise"):
            joined_keys = reader.read_rows(matrix, max_rows)
    except FloatingPointError:
        raise ValueError(f"{name} contains a number too large for {matrix.dtype}") from None
    position = f"line {reader.line:,}" if isinstance(reader, TextRowReader) else f"byte {reader.offset:,}"
    if shape and len(matrix) < max_rows:
        raise TruncatedFileError(
            f"{name} is truncated at {position}: it has {len(matrix):,} of {row_count:,} rows"
        )
    if shape and (limit is None or limit > row_count):
        rest = reader.peek_rest()
        if rest and not re.fullmatch(rb"<unk> [^\n]*\s*", rest):  # GloVe's header omits this last row.
            raise ParameterError(
                f"{name} continues at {position}, after the {row_count:,} rows in its header; "
                f"correct the header, or pass limit={row_count}",
                "limit",
            )
    keys, truncated_count = decode_keys(joined_keys, " " if is_binary else "\n", name, encoding, errors)
    return index_rows(keys, matrix, name, truncated_count)


def read_counts(path: PathOrFile, encoding: str = "utf-8", errors: str | None = None) -> dict[str, int]:
    """Reads a vocabulary file, which has a key and its count on each line."""
    counts: dict[str, int] = {}
    encoding = validate_encoding(encoding)
    with open_read(path) as stream:
        for number, line in enumerate(stream, 1):
            if not (fields := line.removeprefix(codecs.BOM_UTF8 * (number == 1)).strip().rsplit(None, 1)):
                continue
            if not fields[-1].isdigit() or len(fields[-1]) > 18 or (len(fields) == 1 and line[:1] != b" "):
                raise ValueError(f"{get_display_name(path)}, line {number:,}: expected a key and an integer")
            counts.setdefault(b"".join(fields[:-1]).decode(encoding, errors or "replace"), int(fields[-1]))
    return counts
