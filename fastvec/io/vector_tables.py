"""Reads vectors from delimited text, Parquet, and a matrix with a keys file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, dropwhile, filterfalse, islice
from operator import itemgetter

import numpy as np
from numpy.typing import DTypeLike

from fastvec._native.codecs.text_codec import parse_rows
from fastvec._utils.validation import ParameterError
from fastvec.io import tables
from fastvec.io.arrays import read_npy
from fastvec.io.paths import PathLike, get_extension
from fastvec.io.streams import open_read
from fastvec.io.tables import NUMBER, Columns, Layout, Row, Table
from fastvec.io.vector_rows import VectorRows, index_rows

SAMPLE_ROWS = 50
MIN_UNAMBIGUOUS_RANGE = 8  # No real vector is 0, 1, ..., 7.
INTEGER = re.compile(r"[-+]?\d+")
LIST_CELL = re.compile(r"\[\s*[-+.\d][^\]]*[,\s][^\]]*\]")
INDEX_HEADINGS = ("", "index", "unnamed0", "indexlevel0")


def is_integer_range(cells: list[str]) -> bool:
    """Returns whether the numbers among `cells` are 0, 1, 2... or 1, 2, 3..., as default headings are."""
    numbers = list(filter(NUMBER.fullmatch, cells))
    start = int(len(numbers) > 1 and numbers[0] == "1")
    return bool(numbers) and numbers == list(map(str, range(start, start + len(numbers))))


def has_keys(rows: list[list[str]], allow_integers: bool) -> bool:
    """Returns whether the first column can be keys: text, or integer ids before non-integer values."""
    keys = [cells[0] for cells in rows]
    if not all(map(NUMBER.fullmatch, keys)):
        return True
    has_fractions = not all(map(INTEGER.fullmatch, chain(*rows)))
    return all(map(INTEGER.fullmatch, keys)) and (has_fractions or allow_integers)


def _split_lines(lines: Iterable[str], separator: str, name: str) -> Iterator[Row]:
    """Yields the non-empty rows, without trailing empty cells."""
    reader, line = csv.reader(lines, delimiter=separator, strict=True), 0
    rows = (_split_line(text, separator) for text in lines) if separator in "\t " else reader
    try:
        for index, cells in enumerate(rows, 1):
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield max(index, line + 1), cells
            line = reader.line_num
    except csv.Error as error:
        raise ValueError(f"{name}, line {line + 1:,}: invalid quoting ({error})") from None


def _split_line(line: str, separator: str) -> list[str]:
    """Between tabs or spaces, a quote that does not enclose a cell is a literal character."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=separator == " ", strict=True))
    except csv.Error:
        return line.rstrip("\r\n").split(separator)


def _get_width(rows: Sequence[Row]) -> int:
    """Returns the most common cell count. In a tie, later rows decide, since titles come first."""
    return Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]


def _build_sample_table(rows: list[Row], name: str, header: bool | None, columns: Columns) -> Table:
    """Applies the header rule of `tables` to the first rows."""
    stripped = [(line, [*map(str.strip, cells)]) for line, cells in rows]
    sample = [
        (line, ["0.5" if LIST_CELL.match(cell) else cell for cell in cells]) for line, cells in stripped
    ]
    numeric_lines = [line for line, cells in sample if any(map(NUMBER.fullmatch, cells))]
    if not numeric_lines:
        raise ValueError(f"{name} is not a vector file: expected a key and numbers on each line")
    width = _get_width(sample)
    (line, cells), *below = dropwhile(lambda row: len(row[1]) < width - 1, sample)
    # Above the keys, pandas writes an empty cell and R's write.table writes none.
    has_corner = not cells[0] or (len(cells) < width and len({not NUMBER.fullmatch(c) for c in cells}) == 1)
    if has_corner := has_corner and header is not False and bool(below) and below[0][0] in numeric_lines:
        cells[: len(cells) == width] = ["index"]
    if header is None and is_integer_range(cells) and all(str(item).isdecimal() for item in columns or ()):
        if not has_corner and len(cells) <= MIN_UNAMBIGUOUS_RANGE:
            message = f"{' '.join(cells)!r} may be a header or data; pass header=True or header=False"
            raise ParameterError(f"{name}, line {line}: {message}", "header")
        header = True
    layout = Layout(max(1, sum(map(bool, sample[-1][1])) - 1), (), has_values=True, is_ragged=True)
    table = tables.build_table(sample, name, layout, header, columns)
    return Table(name, table.header, stripped[-len(table.rows) :])


def _select_columns(table: Table, columns: Columns, header: bool | None) -> tuple[int, list[int]]:
    """Returns the key column and the value columns, or raises if there are two readings."""
    selected = [] if columns is None else table.resolve_columns(columns)
    if len(selected) > 1:
        return selected[0], selected[1:]
    cells = {i: table.get_cells(i) for i in range(len(table.header) or _get_width(table.rows))}
    headings = dict.fromkeys(cells, "") | dict(enumerate(map(tables.normalize_heading, table.header)))
    filled = [i for i in cells if any(cells[i]) or headings[i] not in INDEX_HEADINGS]
    lists = [i for i in filled if all(map(LIST_CELL.match, cells[i]))]
    numeric = tables.find_numeric_columns(table.rows).union(lists)
    integers = {i for i in filled if all(map(INTEGER.fullmatch, cells[i]))}
    stems = {i: re.sub(r"\d+", "#", headings[i]) for i in filled if re.search(r"\d", headings[i])}
    stem, count = max(Counter(stems.values()).items(), key=lambda item: item[1], default=("", 0))
    series = set(lists or (i for i in stems if stems[i] == stem and count > 1))  # Such as x0, x1, x2.

    keys = selected or [i for i in filled if table.header and i not in numeric] or filled[:1]
    if len(keys) > 1:
        raise table.create_column_error("the key column", keys)
    rows = [[cells[i][row] for i in (keys[0], *filled)] for row in range(len(table.rows))]
    is_numeric_key = not selected and keys[0] in numeric and headings[keys[0]] != "key"
    if is_numeric_key and (keys[0] in series or not has_keys(rows, bool(table.header) or header is False)):
        raise ParameterError(
            f"{table.name} has no keys, only numbers, like a saved matrix or the projector's TSV; "
            "pass keys= with a file of keys, or columns=1 if the first column is the keys",
            "keys",
            "columns",
        )
    row_index = {i for i in integers if table.header and headings[i] in INDEX_HEADINGS}
    values = [
        i for i in filled if i != keys[0] and i not in row_index and (i in numeric | series or not selected)
    ]
    if not values:
        raise ValueError(f"{table.name} has no value columns")
    metadata = set(values) - series if series else integers.intersection(values if table.header else ())
    if not selected and 0 < len(metadata) < len(values):
        names = ", ".join(map(table.get_heading, sorted(metadata)))
        hint = "pass columns= with the key column and then the value columns"
        raise ParameterError(f"{table.name}: {names} may be part of the vector or not; {hint}", "columns")
    numbers = {i: list(map(int, re.findall(r"\d+", headings[i]))) for i in series.intersection(values)}
    return keys[0], sorted(numbers, key=lambda i: (numbers[i], i)) or values


def _create_row_parser(sample: list[list[str]], dtype: type) -> Callable[[Sequence[str]], memoryview]:
    """Returns a function from a row's value cells to their bytes as `dtype`, in the notation of `sample`."""
    is_list = any(LIST_CELL.match(cell) for cell in sample[0])
    comma = "," if any("." in cell for cell in chain(*sample)) else "."
    replacements = str.maketrans("−,[]\r\n", "-     " if is_list else f"-{comma}[]  ")
    size = len(" ".join(sample[0]).translate(replacements).split()) if is_list else len(sample[0])
    row = np.empty((1, size), np.float32)

    def parse_row(cells: Sequence[str]) -> memoryview:
        text = " ".join(cells).translate(replacements)
        if parse_rows(f"k {text}\n".encode(), row)[0] != b"k\n" or not all(cells):
            fields = text.split() if is_list else (cell.strip().translate(replacements) for cell in cells)
            for field in filterfalse(re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?", re.ASCII).fullmatch, fields):
                raise ValueError(f"{field[:40]!r} is not a number")
            raise ValueError(f"expected {size:,} numbers in the range of float32")
        return row.data if dtype is np.float32 else np.array(text.split(), dtype).data

    return parse_row


def _index_matrix(keys: list, matrix: np.ndarray, name: str, dtype: DTypeLike = np.float32) -> VectorRows:
    """Converts `matrix` to `dtype`, and checks that its values are finite."""
    with np.errstate(over="ignore"):
        matrix = np.require(matrix, dtype, ["C", "W"])
    if not (is_finite := np.isfinite(matrix).all(axis=1)).all():
        key = keys[is_finite.argmin()]
        raise ValueError(f"{name}: the vector of {key!r} has a value that is missing, infinite or too large")
    return index_rows(keys, matrix, name)


def read_delimited(
    lines: Iterator[str], name: str, header: bool | None, columns: Columns, limit: int, dtype: DTypeLike
) -> VectorRows:
    """Reads CSV, TSV or space-separated text in one pass. The first rows determine the layout."""
    head = list(islice(lines, SAMPLE_ROWS))
    if declaration := re.fullmatch(r'"?sep=(.)"?\s*', head[0]):
        separator, head[0] = declaration[1], "\n"
    else:
        separator = tables.detect_separator("\n".join(line.rstrip("\r\n") for line in head), name, 2)
    rows = _split_lines(chain(head, lines), separator, name)
    sample = list(islice(rows, SAMPLE_ROWS))
    table = _build_sample_table(sample, name, header, columns)
    key_column, value_columns = _select_columns(table, columns, header)
    width, last_column = len(table.header) or _get_width(table.rows), max(key_column, *value_columns)
    get_cells, wide_type = itemgetter(*value_columns, key_column), np.result_type(dtype, np.float32).type
    parse_row = _create_row_parser(
        [*map(list, zip(*map(table.get_cells, value_columns), strict=True))], wide_type
    )
    keys, data = [], bytearray()
    for line, cells in islice(chain(sample[-len(table.rows) :], rows), max(1, limit)):
        try:
            if not last_column < len(cells) <= width:
                raise ValueError(f"expected {width:,} cells, found {len(cells):,}")
            *values, key = get_cells(cells)
            data += parse_row(values)
            if not key:
                raise ValueError("the key is empty")
        except ValueError as error:
            raise ValueError(f"{name}, line {line:,}: {error}") from None
        keys.append(key.strip(" \t") or key)
    matrix = np.frombuffer(data, wide_type).reshape(len(keys), -1)
    return _index_matrix(keys[:limit], matrix[:limit], name, dtype)


def read_parquet(stream: io.BufferedReader, name: str, columns: Columns, limit: int | None) -> VectorRows:
    """Reads a key column, and either a column for each dimension or a column of lists."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(stream if stream.seekable() else pa.BufferReader(stream.read()))
        data = file.read().slice(0, None if limit is None else max(1, limit))
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{name} is not a valid Parquet file: {error}") from None
    if not len(data):
        raise ValueError(f"{name} has no rows")
    # The columns are selected as in text, by one row of placeholders for their types.
    examples = {pa.types.is_integer: "1", pa.types.is_floating: "0.5", pa.types.is_nested: "[0.5, 0.5]"}
    row = [next((examples[test] for test in examples if test(t)), "text") for t in data.schema.types]
    key_column, value_columns = _select_columns(Table(name, data.column_names, [(1, row)]), columns, True)
    if data[key_column].null_count:
        raise ValueError(f"{name}: the key column {data.column_names[key_column]!r} has missing values")
    try:
        arrays = (data[index].to_numpy() for index in value_columns)
        matrix = np.column_stack(
            [np.stack(values) if values.dtype == object else values for values in arrays]
        )
        matrix = matrix if matrix.dtype.kind == "f" else matrix.astype(np.float32)
    except ValueError as error:
        raise ValueError(f"{name}: expected numbers, or lists of equal length, as values: {error}") from None
    return _index_matrix(data[key_column].to_pylist()[:limit], matrix[:limit], name)


def read_keys(path: PathLike, header: bool | None, columns: Columns, encoding: str) -> list:
    """Reads one key from each line, from a column of a table, or from a one-dimensional .npy array."""
    if (extension := get_extension(path)) == ".npy":
        with open_read(path) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False).ravel().tolist()
    lines = list(filter(None, (text := tables.read_text(path, encoding)).split("\n")))
    # Lines such as "the 1234" may be keys, or keys with counts. Our own keys file has only keys.
    has_counts = all(map(re.compile(r"\S\t|\S \d+$").search, lines)) and ".keys.txt" not in str(path)
    if columns is None and extension != ".csv" and not has_counts:
        is_padded = all(line.endswith(" ") for line in lines)  # Otherwise, spaces are part of a key.
        return [line.rstrip(" ") if is_padded else line for line in lines[bool(header) :]]
    text = re.sub(r'\A("")?(?=[,;\t])', "index", text)  # pandas and R leave the row index unnamed.
    rows = tables.split_rows(text, path, 1 if extension == ".csv" else 2, comments=False)
    table = tables.build_table(rows, path, Layout(1, ()), header, columns)
    candidates = table.columns if columns is None else table.resolve_columns(columns, 1)
    if len(candidates) > 1:
        raise table.create_column_error("the key column", candidates)
    return table.get_words(candidates[0])


def read_keyed_matrix(stream: io.BufferedReader, name: str, keys: list, limit: int | None) -> VectorRows:
    """Reads a .npy array, or numbers separated by whitespace, with one row for each of `keys`."""
    try:
        is_npy = stream.peek(8).startswith(np.lib.format.MAGIC_PREFIX)
        matrix = read_npy(stream) if is_npy else np.loadtxt(stream, np.float32, ndmin=2, encoding="utf-8-sig")
    except (ValueError, EOFError) as error:
        raise ValueError(f"cannot load {name}: {error}") from None
    if matrix.ndim != 2:
        raise ValueError(f"{name} has shape {matrix.shape}; expected a matrix")
    if len(keys) != len(matrix):
        hint = "; if the first is a heading, pass header=True" if len(keys) == len(matrix) + 1 else ""
        raise ParameterError(
            f"{name} has {len(matrix):,} rows, and there are {len(keys):,} keys{hint}", "header"
        )
    return _index_matrix(keys[:limit], matrix if limit is None else matrix[:limit].copy(), name)
