"""Writes a stream of search results as Parquet, JSONL, CSV or TSV, with a row for each neighbour."""

import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import IO, TypeAlias

import numpy as np

from fastvec.io.atomic import atomic_write
from fastvec.io.paths import PathLike, get_display_name, get_extension
from fastvec.io.tables import escape_formula
from fastvec.io.vector_writers import format_keys

Labels: TypeAlias = Sequence[int] | Sequence[str]
# The query's index in the labels, the rank, the neighbour's index in the labels, and the score.
Columns: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
Writer: TypeAlias = Callable[[IO[bytes], list[str], Labels, Iterable[Columns]], None]

NEEDS_QUOTES = re.compile(r'^$|^# |[\t\r\n,;"]')


def _write_parquet(stream: IO[bytes], header: list[str], labels: Labels, batches: Iterable[Columns]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    keys = pa.array(labels, pa.int64() if labels and isinstance(labels[0], int) else pa.string())
    schema = pa.schema(zip(header, (keys.type, pa.int32(), keys.type, pa.float32()), strict=True))
    with ParquetWriter(stream, schema, use_dictionary=header[:3]) as writer:
        for queries, ranks, rows, scores in batches:
            writer.write_batch(pa.record_batch([keys.take(queries), ranks, keys.take(rows), scores], schema))


def _write_lines(stream: IO[bytes], template: str, cells: list[str], batches: Iterable[Columns]) -> None:
    for columns in batches:
        values = zip(*(column.tolist() for column in columns), strict=True)
        lines = [template % (cells[query], rank, cells[row], score) for query, rank, row, score in values]
        stream.write("".join(lines).encode())


def _write_jsonl(stream: IO[bytes], header: list[str], labels: Labels, batches: Iterable[Columns]) -> None:
    template = '{{"{}":%s,"{}":%d,"{}":%s,"{}":%.7g}}\n'.format(*header)
    _write_lines(stream, template, list(map(json.dumps, labels)), batches)


def _write_delimited(
    stream: IO[bytes], header: list[str], labels: Labels, batches: Iterable[Columns], separator: str
) -> None:
    texts = (escape_formula(label) if isinstance(label, str) else str(label) for label in labels)
    cells = ['"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text for text in texts]
    stream.write(f"{separator.join(header)}\n".encode())
    _write_lines(stream, separator.join(["%s", "%d", "%s", "%.7g\n"]), cells, batches)


WRITERS: dict[str, Writer] = {
    ".parquet": _write_parquet,
    ".jsonl": _write_jsonl,
    ".csv": partial(_write_delimited, separator=","),
    **dict.fromkeys([".tsv", ""], partial(_write_delimited, separator="\t")),
}


def select_neighbour_writer(path: PathLike) -> Writer:
    if (extension := get_extension(path)) not in WRITERS:
        raise ValueError(f"the output {get_display_name(path)} must end in .parquet, .jsonl, .csv or .tsv")
    return WRITERS[extension]


def _convert_to_labels(keys: Sequence[Hashable]) -> Labels:
    """Keys that are all integers stay integers. None marks a reserved row, whose label is never written."""
    present = [key for key in keys if key is not None]
    if all(isinstance(key, int | np.integer) and abs(int(key)) < 2**63 for key in present):
        return [int(key or 0) for key in keys]  # type: ignore[call-overload]
    format_keys(present)  # Raises if two keys have the same text.
    return list(map(str, keys))


def write_neighbours(
    path: PathLike,
    keys: Sequence[Hashable],
    batches: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]],
    score_name: str,
) -> None:
    """Writes the columns query, rank, word and `score_name`, atomically.

    A batch holds its queries' indices in `keys`, and their neighbours' indices and scores as matrices.
    """

    def flatten_batches() -> Iterator[Columns]:
        for queries, rows, scores in batches:
            if np.isinf(scores).any():
                raise ValueError("a score is infinite; the vectors contain infinity, or overflow float32")
            positions, ranks = np.nonzero(is_found := rows >= 0)
            yield queries[positions], (ranks + 1).astype(np.int32), rows[is_found], scores[is_found]

    write_columns, labels = select_neighbour_writer(path), _convert_to_labels(keys)
    with atomic_write(path) as stream:
        write_columns(stream, ["query", "rank", "word", score_name], labels, flatten_batches())
