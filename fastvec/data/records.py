"""JSONL, CSV, TSV and Parquet files as batches of records.

The calling thread splits JSONL and CSV into blocks of whole records, which workers parse with pyarrow. This
bounds the memory, and gives each error its line.
"""

import csv
import itertools
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple, cast

from fastvec._native.text.splitting import count_lines
from fastvec._utils.validation import ParameterError
from fastvec.data.chunks import BOM, Chunk, to_bytes
from fastvec.data.columns import (
    DEFAULT_COLUMN,
    MAX_BATCH_ROWS,
    Records,
    is_string_type,
    match_names,
    select_column,
    split_records,
)
from fastvec.data.text_files import TextFile
from fastvec.io.streams import open_read

if TYPE_CHECKING:
    import pyarrow as pa

PARQUET_BATCH_BYTES = 1 << 19
MAX_RECORD_BYTES = 1 << 28
MAX_TITLE_LINES = 20
DELIMITERS = ",;\t|"
TEXT_HINT = 'For plain text pass format="text"'


class Selection(NamedTuple):
    column: str | None
    id_column: str | None = None

    def resolve_names(self, source: str, names: list[str], is_text: Callable[[str], bool]) -> list[str]:
        id_names = [] if self.id_column is None else [select_column(source, names, self.id_column)]
        return [select_column(source, names, self.column, is_text), *id_names]


def _create_record_error(name: str, line: int, problem: str) -> ValueError:
    return ParameterError(f"{name}, line {line}: {problem}", "format")


def align_records(chunks: Iterable[Chunk], find_end: Callable[[Chunk], int]) -> Iterator[Chunk]:
    """Chunks of whole records. `find_end` returns the index after a chunk's last complete record."""
    pending: list[Chunk] = []
    size, min_size = 0, 0
    for chunk, next_chunk in itertools.pairwise(itertools.chain(chunks, [None])):
        pending.append(chunk := cast(Chunk, chunk))
        size += chunk.size
        if size < min_size and next_chunk:  # Doubling keeps the cost of a long record linear.
            continue
        block = pending[0]._replace(data=b"".join(part.data for part in pending))
        if end := find_end(block):
            yield block._replace(data=block.data[:end])
        pending, size, min_size = [], size - end, 2 * (size - end)
        if size:
            line = block.first_line + count_lines(block.data[:end])
            if size > MAX_RECORD_BYTES or not next_chunk:
                raise _create_record_error(
                    block.name, line, "a quote is not closed, or a record exceeds 256 MiB"
                )
            pending.append(block._replace(data=block.data[end:], first_line=line))


def _parse_block(parse: Callable[[bytes], "pa.Table"], chunk: Chunk, names: list[str]) -> list["pa.Array"]:
    import pyarrow as pa

    try:
        (table := parse(chunk.data)).validate(full=True)
    except pa.ArrowInvalid:
        table = parse(to_bytes(chunk.decode()))  # Decoding reports or replaces invalid UTF-8.
    return [table[name].combine_chunks() for name in names]


def _load_json_line(name: str, number: int, line: str) -> dict[str, object]:
    try:
        if isinstance(record := json.loads(line), dict):
            return record
        problem = f"{line.strip()!r:.40} is not an object"
    except (ValueError, RecursionError) as error:
        problem = f"invalid JSON ({str(error).replace('line 1 ', '')})"
    raise _create_record_error(name, number, f"{problem}; expected one JSON object per line. {TEXT_HINT}")


def _load_json_lines(chunk: Chunk) -> Iterator[tuple[int, dict[str, object]]]:
    for number, line in enumerate(chunk.decode().split("\n"), chunk.first_line):
        if line.strip():
            yield number, _load_json_line(chunk.name, number, line)


def _sample_json_fields(chunk: Chunk, names: list[str], fields: dict[str, object]) -> None:
    """Adds each field's first non-empty value to `fields`, until all `names` have one."""
    lines = _load_json_lines(chunk)
    while any(fields.get(name) in (None, []) for name in names) and (line := next(lines, None)):
        for name, value in line[1].items():
            if fields.get(name) is None or (fields[name] == [] and value):
                fields[name] = value


def _parse_json(chunk: Chunk, schema: "pa.Schema", names: list[str]) -> list["pa.Array"]:
    import pyarrow as pa
    import pyarrow.json

    def parse_bytes(data: bytes) -> pa.Table:
        if not re.match(rb"\s*({|\Z)", data):  # pyarrow 16 crashes on a leading null.
            raise pa.ArrowInvalid("expected an object")
        options = pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        return pa.json.read_json(pa.BufferReader(data), pa.json.ReadOptions(False, len(data) + 1), options)

    try:
        return _parse_block(parse_bytes, chunk, names)
    except pa.ArrowInvalid:
        tables = []
    # Line by line, to locate the error, or to omit an unused field that only pyarrow rejects.
    for number, record in _load_json_lines(chunk):
        line = json.dumps({name: record.get(name) for name in names}, ensure_ascii=False)
        line, surrogate_count = re.subn("[\ud800-\udfff]", "\ufffd", line)
        if surrogate_count and chunk.errors == "strict":
            message = (
                f'{chunk.name}, line {number}: a string has an unpaired surrogate; pass errors="replace"'
            )
            raise ParameterError(message, "errors")
        try:
            tables.append(parse_bytes(line.encode()))
        except pa.ArrowInvalid as error:
            raise _create_record_error(chunk.name, number, str(error).removesuffix(" in row 0")) from None
    return [pa.concat_tables(tables or [schema.empty_table()])[name].combine_chunks() for name in names]


def read_jsonl(chunks: Iterable[Chunk], selection: Selection) -> Iterator[Records]:
    """The types come from the first values, since pyarrow would infer dates, and fail on unused fields."""
    import pyarrow as pa

    fields: dict[str, object] = {}
    names = [selection.column or DEFAULT_COLUMN, *filter(None, [selection.id_column])]
    is_resolved = False
    for chunk in align_records(chunks, lambda block: block.data.rfind(b"\n") + 1):
        _sample_json_fields(chunk, names, fields)
        if fields and not is_resolved:
            names = selection.resolve_names(chunk.name, list(fields), lambda n: isinstance(fields[n], str))
            is_resolved = True
        value, id_value = fields.get(names[0]), fields.get(names[-1])
        has_integers = isinstance(value, list) and value and type(value[0]) is int
        token_type = pa.int64() if has_integers else pa.string()
        types = {names[-1]: pa.int64() if type(id_value) is int else pa.string()}
        types[names[0]] = pa.list_(token_type) if isinstance(value, list) else pa.string()
        load = cache(partial(_parse_json, chunk, pa.schema(types), names))
        yield Records(load, chunk.size, count_lines(chunk.data), chunk.name, isinstance(value, list))


class CsvLayout(NamedTuple):
    delimiter: str
    is_quoted: bool
    names: list[str]

    def find_end(self, chunk: Chunk) -> int:
        """Validates the records, since pyarrow merges the lines after a stray quote without an error."""
        delimiter = re.escape(self.delimiter)
        cell = plain = rf"[^{delimiter}\r\n]*+"
        if self.is_quoted:
            cell = rf'(?:"[^"]*+(?:""[^"]*+)*+"|(?!"){plain})'
        record = rf"(?:{cell}{delimiter}){{{len(self.names) - 1}}}{cell}"
        end = next(re.finditer(rf"(?:(?:{record}| *+)[\r\n])*+".encode(), chunk.data)).end()
        prefix, remainder = rf"(?:{cell}{delimiter})*+", chunk.data[end:]
        if re.match(rf'{prefix}(?:"(?:[^"]++|"")*+|{cell})\Z'.encode(), remainder) and (
            self.is_quoted or b"\n" not in remainder
        ):
            return end
        problem = (
            f"the record does not have the header's {len(self.names)} cells, separated by {self.delimiter!r}"
        )
        if not re.match(rf"{prefix}{cell}[\r\n]".encode(), remainder):
            problem = "a quoted cell is not closed, or has text after its closing quote"
            if self.delimiter == "\t":
                problem += '. If quotes are ordinary characters, pass format="unquoted-tsv"'
        line = chunk.first_line + count_lines(chunk.data[:end])
        raise _create_record_error(chunk.name, line, f"{problem}. {TEXT_HINT}")

    def parse_bytes(self, columns: list[str], data: bytes) -> "pa.Table":
        """`columns` as strings, so that NA and 007 are kept; if it is empty, all with inferred types."""
        import pyarrow as pa
        import pyarrow.csv

        # A header line keeps pyarrow from rejecting a block of blank lines, or dropping a leading BOM.
        data = self.delimiter.join("x" * len(self.names)).encode() + b"\n" + data
        return pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, skip_rows=1, column_names=self.names
            ),
            pa.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.is_quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=len(self.names) > 1,
                invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(columns, pa.string()), include_columns=list(dict.fromkeys(columns))
            ),
        )


def _find_header(chunk: Chunk, file_format: str, column: str) -> tuple[int, CsvLayout] | None:
    """The number of lines through the header, and the layout. A title is skipped only above `column`."""
    lines = re.split("\r\n|\r|\n", chunk.decode(), maxsplit=MAX_TITLE_LINES)[:MAX_TITLE_LINES]
    is_quoted, first_rows, full_rows = file_format != "unquoted-tsv", [], []
    for delimiter in DELIMITERS if file_format == "csv" else "\t":
        reader = partial(
            csv.reader, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
        )
        rows = [
            (number, CsvLayout(delimiter, is_quoted, next(reader([line[: csv.field_size_limit()]]))))
            for number, line in enumerate(lines, 1)
            if line.strip(DELIMITERS + ' "')
        ]
        first_rows += rows[:1]
        full_rows += [row for row in rows if sum(map(bool, row[1].names)) > 1][:1]
    first_rows.sort(key=lambda row: -len(row[1].names))
    matches = (row for row in full_rows + first_rows if match_names(row[1].names, column))
    return min(matches, key=lambda row: row[0], default=first_rows[0] if first_rows else None)


def read_csv(chunks: Iterator[Chunk], selection: Selection, file_format: str) -> Iterator[Records]:
    first = next(chunks, None)
    while first and first.data.count(b"\n") < MAX_TITLE_LINES and (chunk := next(chunks, None)):
        first = first._replace(data=first.data + chunk.data)
    if not first:
        return
    if not (header := _find_header(first, file_format, selection.column or DEFAULT_COLUMN)):
        if first.data.strip(to_bytes(f'{DELIMITERS}{BOM} "\r\n')) or next(chunks, None):
            raise _create_record_error(first.name, 1, f"no header in the first {MAX_TITLE_LINES} lines")
        return
    line_count, layout = header
    body = first._replace(
        data=re.split(b"\r\n|\r|\n", first.data, maxsplit=line_count)[-1], first_line=line_count + 1
    )
    blocks = align_records(itertools.chain([body], chunks), layout.find_end)
    sample = cache(lambda: list(itertools.islice(blocks, 1)))

    def is_text(name: str) -> bool:
        # In a file without a header, the first record must not pass for one.
        if not name.isidentifier() or any(re.fullmatch(r"[-+.]*\d[\d.]*", cell) for cell in layout.names):
            return False
        schema = layout.parse_bytes([], b"".join(chunk.data for chunk in sample())).schema
        return is_string_type(schema.types[layout.names.index(name)])

    names = selection.resolve_names(f"the header of {first.name} (line {line_count})", layout.names, is_text)
    for chunk in itertools.chain(sample(), blocks):
        load = cache(partial(_parse_block, partial(layout.parse_bytes, names), chunk, names))
        yield Records(load, chunk.size, count_lines(chunk.data), chunk.name, False)


def _estimate_batch_rows(group: "pa.parquet.RowGroupMetaData", name: str) -> int:
    columns = map(group.column, range(group.num_columns))
    size = sum(column.total_uncompressed_size for column in columns if column.path_in_schema.startswith(name))
    return min(MAX_BATCH_ROWS, PARQUET_BATCH_BYTES * group.num_rows // (size + 1) + 1)


def read_parquet(file: TextFile, selection: Selection, block_size: int | None) -> Iterator[Records]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with ExitStack() as resources:
        if file.size is None or file.is_compressed:  # Parquet needs random access.
            stream = resources.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(resources.enter_context(open_read(file.path)), stream)
        else:
            stream = resources.enter_context(pa.OSFile(file.path))
        try:
            parquet = ParquetFile(stream, buffer_size=PARQUET_BATCH_BYTES, pre_buffer=False)
            schema, metadata = parquet.schema_arrow, parquet.metadata
            names = selection.resolve_names(
                file.name, schema.names, lambda n: is_string_type(schema.field(n).type)
            )
            # One reader for all row groups would keep the buffers of each until the end.
            for group in range(metadata.num_row_groups):
                row_count = _estimate_batch_rows(metadata.row_group(group), names[0])
                for batch in parquet.iter_batches(row_count, [group], names, use_threads=False):
                    file.validate_unchanged()
                    arrays = [batch[name] for name in names]
                    yield from split_records(f"column {names[0]!r} of {file.name}", arrays, block_size)
        except (pa.ArrowException, OSError) as error:
            file.validate_unchanged()
            raise OSError(f"{file.name} is not a valid Parquet file: {error}") from None
