"""Writes word2vec text and binary, GloVe, the projector's TSV pair, CSV, TSV, Parquet and .npy."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import IO

import numpy as np

from fastvec._native.codecs.binary_codec import format_records
from fastvec._native.codecs.text_codec import MAX_VALUE_BYTES, format_rows, parse_rows
from fastvec._utils.threads import get_cpu_count
from fastvec.io.atomic import atomic_write, atomic_write_all
from fastvec.io.paths import PathLike
from fastvec.io.streams import write_array
from fastvec.io.tables import escape_formula
from fastvec.io.vector_formats import get_keys_path
from fastvec.io.vector_rows import BLOCK_BYTES, MAX_KEY_BYTES, validate_encoding
from fastvec.io.word2vec_text import infer_vector_size

RowGetter = Callable[[slice], np.ndarray]  # Returns the vectors of a slice of the keys.


def format_keys(keys: Sequence[Hashable], prefix: str = "") -> list[str]:
    """Converts keys to strings, which must remain distinct."""
    if not prefix and set(map(type, keys)) <= {str}:
        return keys  # type: ignore[return-value]
    texts = [f"{prefix}{key}" for key in keys]
    if len(set(texts)) < len(texts):
        raise ValueError(f"two keys would both be written as {Counter(texts).most_common(1)[0][0]!r}")
    return texts


def _validate_keys(keys: Iterable[str], is_invalid: Callable[[str], object], file_format: str) -> None:
    for key in filter(is_invalid, keys):
        raise ValueError(
            f"the key {key!r} would not be read back from {file_format}; "
            "replace its whitespace, or save as .fastvec or .parquet"
        )


def _is_invalid_text_key(key: str) -> bool:
    encoded = key.encode("utf-8", "replace")
    return parse_rows(encoded + b" 0.5\n", np.empty((1, 1), np.float32))[0] != encoded + b"\n"


def _encode_keys(keys: Sequence[str], encoding: str = "utf-8") -> bytes:
    text = "\n".join([*keys, ""])
    try:
        joined = text.encode(encoding)
    except UnicodeEncodeError as error:
        raise ValueError(f"the key {keys[text.count(chr(10), 0, error.start)]!r} is not {encoding}") from None
    if len(joined) > MAX_KEY_BYTES and len(longest := max(joined.split(b"\n"), key=len)) >= MAX_KEY_BYTES:
        raise ValueError(f"the key that starts with {longest[:40]!r} has over {MAX_KEY_BYTES:,} bytes")
    return joined


def _validate_finite(rows: np.ndarray, keys: Sequence[Hashable], dtype: type = np.float32) -> np.ndarray:
    with np.errstate(over="ignore"):
        rows = np.require(rows, dtype, ["C", "A", "E"])
    if not np.isfinite(rows).all():
        raise ValueError(
            f"the vector of {keys[np.isfinite(rows).all(axis=1).argmin()]!r} contains NaN or infinity"
        )
    return rows


def _format_block(keys: bytes, rows: np.ndarray, binary: bool = False) -> memoryview:
    if rows.dtype == np.float64:
        lines = zip(keys.split(b"\n"), rows.tolist(), strict=False)
        return memoryview(
            b"".join(b"%b %b\n" % (key, " ".join(map(repr, row)).encode()) for key, row in lines)
        )
    out = np.empty(len(keys) + rows.size * (4 if binary else MAX_VALUE_BYTES) + 64, np.uint8)
    return out[: (format_records if binary else format_rows)(keys, rows, out)].data


def format_values(rows: np.ndarray, keys: Sequence[object], separator: str) -> list[bytes]:
    """Returns a line for each row, with a separator before each value."""
    text = _format_block(b"\n" * len(rows), _validate_finite(rows, keys)).tobytes()
    return text.replace(b" ", separator.encode()).splitlines(True)


def _write_blocks(
    stream: IO[bytes], format_block: Callable[[slice], bytes | memoryview], row_count: int, size: int
) -> None:
    """Formats blocks of rows on all cores, and writes them in order."""
    step, pool = 1 + BLOCK_BYTES // (4 * size), ThreadPoolExecutor(get_cpu_count())
    futures: list[Future] = []

    def write_block(start: int) -> None:
        data = format_block(slice(start, min(start + step, row_count)))
        if start:  # Each thread writes its own block, which is still in its cache.
            futures[start // step - 1].result()
        stream.write(data)

    try:
        for start in range(0, row_count, step):
            futures.append(pool.submit(write_block, start))
        for future in futures:
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def write_word2vec(
    stream: IO[bytes],
    keys: Sequence[str],
    get_rows: RowGetter,
    size: int,
    *,
    binary: bool = False,
    header_count: int | None = None,
    encoding: str = "utf-8",
) -> None:
    """Writes word2vec text or binary. Without `header_count` there is no header, as in GloVe's format."""
    encoding, joined = validate_encoding(encoding), "".join(keys)
    if any(blank in joined for blank in " \t\r\n"):
        spaced_keys = filter(re.compile("[ \t\r\n]").search, keys)
        _validate_keys(
            spaced_keys, re.compile("[ \n]").search if binary else _is_invalid_text_key, "word2vec's format"
        )
        first_rows = "".join(f"{key} 0.5\n" for key in keys[:50]).encode("utf-8", "replace")
        if header_count is None and not binary and infer_vector_size(first_rows) != 1:
            _validate_keys(keys, re.compile(r"\s\d+$").search, "text without a header")

    def format_block(rows: slice) -> memoryview:
        values = get_rows(rows)
        dtype = np.float64 if values.itemsize > 4 and not binary else np.float32
        return _format_block(
            _encode_keys(keys[rows], encoding), _validate_finite(values, keys[rows], dtype), binary
        )

    if header_count is not None:
        stream.write(f"{header_count} {size}\n".encode())
    _write_blocks(stream, format_block, len(keys), size)


def write_counts(stream: IO[bytes], keys: Iterable[str], counts: Iterable[object]) -> None:
    stream.write("".join(f"{key} {count}\n" for key, count in zip(keys, counts, strict=True)).encode())


def write_projector(
    path: PathLike, labels: PathLike, keys: Sequence[str], get_rows: RowGetter, size: int
) -> None:
    # The projector skips a blank label, which would shift all later ones.
    _validate_keys(keys, re.compile(r"^\s*$|[\t\r\n]").search, "the projector's labels")

    def format_block(rows: slice) -> bytes:
        return b"".join(line[1:] for line in format_values(get_rows(rows), keys[rows], "\t"))

    with atomic_write_all([path, labels]) as (stream, label_stream):
        label_stream.write(_encode_keys(keys))
        _write_blocks(stream, format_block, len(keys), size)


def write_delimited(
    path: PathLike, raw_keys: Sequence[Hashable], get_rows: RowGetter, size: int, separator: str
) -> None:
    """Writes the header key, x0, x1..., and then a row for each key."""
    keys = format_keys(raw_keys)
    _validate_keys(keys, re.compile(r"^$|^[ \t]|[ \t]$|[\r\n]").search, "a table")
    needs_quotes = re.compile(r'[\t,;"]').search

    def format_block(rows: slice) -> bytes:
        cells = map(escape_formula, keys[rows])
        quoted = ['"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell for cell in cells]
        lines = format_values(get_rows(rows), keys[rows], separator)
        return b"".join(map(bytes.__add__, _encode_keys(quoted).split(b"\n"), lines))

    with atomic_write(path) as stream:
        stream.write(f"key{''.join(f'{separator}x{i}' for i in range(size))}\n".encode())
        _write_blocks(stream, format_block, len(keys), size)


def write_parquet(path: PathLike, keys: Sequence[Hashable], get_rows: RowGetter, size: int) -> None:
    """Writes the columns key, x0, x1... Keys that are all integers stay integers."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    is_integer = all(isinstance(key, int | np.integer) and abs(int(key)) < 2**63 for key in keys)
    columns = {f"x{i}": column for i, column in enumerate(_validate_finite(get_rows(slice(None)), keys).T)}
    table = pa.table({"key": keys if is_integer else format_keys(keys), **columns})
    with atomic_write(path) as stream:
        pq.write_table(table, stream, use_dictionary=False)


def write_npy_with_keys(path: PathLike, keys: Sequence[Hashable], get_rows: RowGetter, size: int) -> None:
    _validate_keys(texts := format_keys(keys), re.compile(r"^$|[\r\n]").search, "a keys file")
    with atomic_write_all([path, get_keys_path(path, "npy")]) as (stream, key_stream):
        key_stream.write(_encode_keys(texts))
        matrix = _validate_finite(get_rows(slice(None)), keys)
        # `np.save` would bypass a compressing stream.
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(matrix))
        write_array(stream, matrix)


TABLE_WRITERS: dict[str, Callable[[PathLike, Sequence[Hashable], RowGetter, int], None]] = {
    "csv": partial(write_delimited, separator=","),
    "tsv": partial(write_delimited, separator="\t"),
    "parquet": write_parquet,
    "npy": write_npy_with_keys,
}
