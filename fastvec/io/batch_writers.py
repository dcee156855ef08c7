"""Writes a stream of batches of vectors, and their ids, as Parquet, JSONL or .npy."""

import itertools
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from fastvec._utils.validation import ParameterError
from fastvec.io.atomic import atomic_write
from fastvec.io.paths import PathLike, get_compression, get_display_name, get_extension
from fastvec.io.streams import write_array
from fastvec.io.vector_writers import format_values

if TYPE_CHECKING:
    import pyarrow as pa

VECTOR_COLUMN = "vector"
JSONL_BATCH_SIZE = 1024


class VectorBatch(NamedTuple):
    vectors: np.ndarray
    ids: "pa.Array | None"


def _write_npy(path: PathLike, batches: Iterable[VectorBatch], size: int, _: str | None) -> None:
    def write_header(row_count: int) -> None:
        # NumPy pads the header, so its length does not depend on `row_count`.
        header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": (row_count, size)}
        target.seek(0)
        np.lib.format.write_array_header_1_0(target, header)

    with atomic_write(path) as stream:
        is_seekable = not get_compression(path) and stream.seekable()
        target: IO[bytes]
        with nullcontext(stream) if is_seekable else tempfile.TemporaryFile() as target:
            write_header(row_count := 0)
            for batch in batches:
                write_array(target, batch.vectors)
                row_count += len(batch.vectors)
            write_header(row_count)
            if not is_seekable:
                target.seek(0)
                shutil.copyfileobj(target, stream)


def _write_jsonl(path: PathLike, batches: Iterable[VectorBatch], _: int, id_column: str | None) -> None:
    encode_json = json.JSONEncoder(default=str, allow_nan=False).encode
    template, row_count = f'{{%b"{VECTOR_COLUMN}":[%b]}}\n'.encode(), 0
    with atomic_write(path) as stream:
        for vectors, ids in batches:
            for start in range(0, len(vectors), JSONL_BATCH_SIZE):
                rows = vectors[start : start + JSONL_BATCH_SIZE]
                lines = format_values(rows, range(row_count, row_count := row_count + len(rows)), ",")
                fields: Iterable[bytes] = itertools.repeat(b"")
                if ids is not None:
                    name, values = encode_json(id_column), ids.slice(start, len(rows)).to_pylist()
                    fields = (f"{name}:{encode_json(value)},".encode() for value in values)
                pairs = zip(fields, lines, strict=False)
                stream.write(b"".join([template % (field, line[1:-1]) for field, line in pairs]))


def _write_parquet(path: PathLike, batches: Iterator[VectorBatch], size: int, id_column: str | None) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    first = list(itertools.islice(batches, 1))
    vector_type = pa.list_(pa.field("element", pa.float32(), nullable=False), size)
    id_fields = [] if id_column is None else [(id_column, first[0][1].type if first else pa.string())]  # type: ignore[union-attr]
    schema = pa.schema([*id_fields, pa.field(VECTOR_COLUMN, vector_type, nullable=False)])
    # Dictionaries, statistics and compression take most of the time, and gain nothing on the vectors.
    id_names = schema.names[:-1]
    compression = dict.fromkeys(id_names, "snappy")
    options = {"use_dictionary": False, "write_statistics": id_names, "compression": compression}
    with atomic_write(path) as stream, ParquetWriter(stream, schema, **options) as writer:
        for vectors, ids in itertools.chain(iter(first), batches):
            first = []
            try:
                columns = [] if ids is None else [ids.cast(schema.types[0])]
            except pa.ArrowException as error:
                raise ValueError(f"the column {id_column!r} changes its type: {error}") from None
            # `pa.array` would import pandas, which takes as long as 50,000 documents.
            values = pa.Array.from_buffers(pa.float32(), vectors.size, [None, pa.py_buffer(vectors)])
            columns.append(pa.FixedSizeListArray.from_arrays(values, type=vector_type))
            writer.write_batch(pa.record_batch(columns, schema=schema))


BatchWriter = Callable[[PathLike, Iterator[VectorBatch], int, str | None], None]
WRITERS: dict[str, BatchWriter] = {".parquet": _write_parquet, ".jsonl": _write_jsonl, ".npy": _write_npy}


def select_writer(path: PathLike, id_column: str | None) -> BatchWriter:
    """The writer takes `path`, the batches, the vector size and `id_column`, and writes atomically."""
    if (extension := get_extension(path)) not in WRITERS:
        raise ValueError(f"the output {get_display_name(path)} must end in .npy, .parquet or .jsonl")
    if id_column is not None and extension == ".npy":
        raise ParameterError(
            "id_column needs a .parquet or .jsonl output; .npy holds only a matrix", "id_column"
        )
    if id_column == VECTOR_COLUMN:
        raise ParameterError(
            f"id_column must not be {VECTOR_COLUMN!r}, the output's other column", "id_column"
        )
    return WRITERS[extension]
