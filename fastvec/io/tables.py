"""Delimited tables. docs/tables.md specifies the rule that this module implements.

Every non-empty line is data, the one header, a title above that header, a comment, or an error.
"""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, repeat, zip_longest
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from fastvec._utils.validation import ParameterError
from fastvec.io.paths import PathLike, get_display_name
from fastvec.io.streams import open_read

Row: TypeAlias = tuple[int, Sequence[str]]  # The line number and the stripped cells.
Columns: TypeAlias = Sequence[str | int] | None  # Headings, or column numbers from 1.

SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 10
SAMPLE_CHARACTERS = 1 << 18
NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
# A valid, malformed or missing number: a data row may hold one, and a header does not.
NUMERIC_VALUE = re.compile(
    r"[-+−($€£~<>]?[\d.].*|\D*\d+[.,]\d+|n/?a|nan|[-+]?inf(inity)?|null|none|#.*[!?a]|[-?]|", re.I
)
# A bare "#" is a word, except beside a comment. Markdown's code fences count as comments.
COMMENT = re.compile(r"(?m)^(#\n)*# .*(\n#$)*|^```\w*$")
DIGIT_COMMA = re.compile(r",(?<=\d,)(?=\d)")
QUOTED_CELL = re.compile(r'(?<![^\t;, \n])"[^"]*(?:""[^"]*)*"(?![^\t;, \n])')
# These three patterns match normalized headings.
INDEX_HEADING = re.compile(r"|id|index|row|unnamed0")
NUMBERED_HEADING = re.compile(r"(word|term|item|node|choice|option|wrong|distractor|neighbou?r)(\d+|[abc])")
COMMON_HEADING = re.compile(
    r"(word|term|token|lemma|item|name|node|neighbou?r|synonym|source|target|question|answer|label|text)s?"
    r"|from|to|first|second|src|dst|id|index|count|freq(uency)?|weight|score|description"
)


@dataclass(frozen=True)
class Layout:
    """What one reader expects of a table."""

    min_columns: int
    # Each signature is space-separated patterns. A row with a cell for each pattern is a header.
    signatures: Sequence[str]
    has_values: bool = False  # Every data row has a number, so text above that column is a heading.
    is_ragged: bool = False  # Rows may differ in length.


@dataclass(frozen=True)
class Table:
    """The header (empty if there is none) and the data rows of a file. Column indices count from 0."""

    name: str
    header: Sequence[str]
    rows: Sequence[Row]

    @cached_property
    def cells(self) -> list[Sequence[str]]:
        return list(map(itemgetter(1), self.rows))

    @cached_property
    def columns(self) -> list[int]:
        """The columns that hold data: neither empty nor a row index."""
        rows = self.cells
        columns = list(range(max(map(len, rows))))
        if not all(map(all, rows)):
            columns = sorted({column for cells in rows for column, cell in enumerate(cells) if cell})
        if len(columns) > 1 and columns[0] in self._numeric_columns:
            if self.header:
                is_index = bool(INDEX_HEADING.fullmatch(normalize_heading(self.header[columns[0]])))
            else:
                numbers = list(map(str, range(len(rows) + 1)))
                is_index = self.get_cells(columns[0]) in (numbers[:-1], numbers[1:])
                is_index &= not self._numeric_columns.issuperset(columns)
            return columns[is_index:]
        return columns

    @cached_property
    def _numeric_columns(self) -> set[int]:
        return find_numeric_columns(self.rows)

    @property
    def numeric_columns(self) -> list[int]:
        return [column for column in self.columns if column in self._numeric_columns]

    @property
    def text_columns(self) -> list[int]:
        return [column for column in self.columns if column not in self._numeric_columns]

    def create_row_error(self, row_index: int, problem: str) -> ValueError:
        if row_index == 0 and not self.header:
            problem += "; if it is a header, pass header=True; if it is a title, start it with '# '"
        return ParameterError(f"{self.name}, line {self.rows[row_index][0]}: {problem}", "header")

    def create_column_error(self, role: str, columns: Sequence[int], option: str = "columns") -> ValueError:
        names = ", ".join(map(self.get_heading, columns or self.columns))
        return ParameterError(f"{self.name}: cannot identify {role} among {names}; pass {option}=", option)

    def get_heading(self, column: int) -> str:
        return "".join(self.header[column : column + 1]) or f"column {column + 1}"

    def match_columns(self, pattern: str) -> list[int]:
        headings = map(normalize_heading, self.header)
        return [column for column, heading in enumerate(headings) if re.fullmatch(pattern, heading)]

    def find_column(self, *patterns: str, option: str = "columns") -> int | None:
        """Returns the one column whose normalized heading matches the earliest pattern that matches any."""
        for columns in filter(None, map(self.match_columns, patterns)):
            if len(columns) > 1:
                raise self.create_column_error("one column", columns, option)
            if not any(self.get_cells(columns[0])):
                raise self.create_row_error(0, f"column {columns[0] + 1} is empty in every row")
            return columns[0]
        return None

    def resolve_column(self, selector: str | int) -> int:
        """Returns the index of the column that the user selected by heading or by number from 1."""
        if str(selector).isdecimal() and 0 <= int(selector) - 1 <= self.columns[-1]:
            return int(selector) - 1
        if (column := self.find_column(re.escape(normalize_heading(str(selector))))) is not None:
            return column
        available = ", ".join(self.header) or f"1 to {self.columns[-1] + 1}"
        raise ValueError(f"{self.name} has no column {selector!r}; its columns are {available}")

    def resolve_columns(self, selectors: Sequence[str | int], *counts: int) -> list[int]:
        columns = [self.resolve_column(selector) for selector in list_selectors(selectors)]
        if not columns or len(set(columns)) < len(columns) or (counts and len(columns) not in counts):
            expected = " or ".join(map(str, counts)) or "1 or more"
            raise ParameterError(f"columns={selectors!r} must select {expected} distinct columns", "columns")
        return columns

    def get_cells(self, column: int) -> list[str]:
        try:
            return list(map(itemgetter(column), self.cells))
        except IndexError:
            return [cells[column] if column < len(cells) else "" for cells in self.cells]

    def get_words(self, column: int) -> list[str]:
        """Returns the cells of a column, none of which may be empty."""
        if not all(cells := self.get_cells(column)):
            raise self.create_row_error(cells.index(""), f"column {column + 1} is empty")
        return cells

    def select_cells(self, columns: Sequence[int]) -> Iterator[Iterator[str]]:
        """Yields the non-empty cells that each row has in `columns`, in the order of the file."""
        mask = np.bincount(columns).tolist() if columns else []
        return (filter(None, compress(cells, mask)) for cells in self.cells)

    def parse_numbers(self, column: int) -> np.ndarray:
        """Returns finite float64 values, written with a decimal point or a decimal comma."""
        cells = self.get_words(column)
        with_comma = [cell for cell in cells if "," in cell]
        if with_comma and (
            any("." in cell for cell in cells)
            or all(re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", cell) for cell in with_comma)
        ):
            problem = f"the comma in {with_comma[0]!r} may mark decimals or thousands; use a decimal point"
            raise self.create_row_error(cells.index(with_comma[0]), problem)
        try:
            values = np.array([cell.replace(",", ".").replace("−", "-") for cell in cells], np.float64)
            is_valid = np.isfinite(values).tolist()
        except ValueError:
            is_valid = [bool(NUMBER.fullmatch(cell)) for cell in cells]
        if not all(is_valid):
            row = is_valid.index(False)
            raise self.create_row_error(row, f"{cells[row][:40]!r} in column {column + 1} is not a number")
        return values

    def reject_totals_row(self) -> None:
        # "total" is also an ordinary word, so the numbers must confirm it.
        if len(self.rows) > 2 and {"total", "sum"}.intersection(map(str.lower, self.cells[-1])):
            for values in map(self.parse_numbers, self.numeric_columns[:1]):
                if np.isclose(values[-1], values[:-1].sum(), atol=0.01):
                    raise self.create_row_error(-1, "this row is the sum of the others; remove it")


def list_selectors(*options: Columns | str | int) -> list[str | int]:
    """Flattens options that each select no column, one column or several."""
    groups = ([option] if isinstance(option, str | int) else option or () for option in options)
    return [selector for group in groups for selector in group]


def normalize_heading(cell: str) -> str:
    return re.sub(r"[^\w*]|_", "", normalize_label(cell))


def normalize_label(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold()


def escape_formula(cell: str) -> str:
    """Prefixes a tab, which readers strip, to text that a spreadsheet would evaluate. It must be quoted."""
    return f"\t{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def find_numeric_columns(rows: Sequence[Row]) -> set[int]:
    """Returns the columns in which at least half of the first non-empty cells are numbers."""
    columns = (list(filter(None, cells)) for cells in zip_longest(*(row[1] for row in rows[:SAMPLE_ROWS])))
    return {i for i, cells in enumerate(columns) if 2 * _count_matches(NUMBER, cells) >= len(cells) > 0}


def _count_matches(pattern: re.Pattern[str], cells: Iterable[str]) -> int:
    return sum(map(bool, map(pattern.fullmatch, cells)))


def read_text(path: PathLike, encoding: str = "utf-8") -> str:
    """Returns the whole file, with LF line endings and no byte-order mark."""
    name = get_display_name(path)
    try:
        with open_read(path) as file:
            text = file.read().decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"{name}, line {line}: not {encoding} text; pass encoding= (such as cp1252 or utf-16)"
        raise ParameterError(message, "encoding") from None
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}") from None
    if "\0" in text:
        raise ParameterError(f"{name} contains NUL bytes; if it is UTF-16, pass encoding=", "encoding")
    return text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff")


def detect_separator(text: str, path: PathLike, min_columns: int) -> str:
    """Returns the first of tab, semicolon and comma that splits the most lines, or " " for whitespace."""
    sample = text[:SAMPLE_CHARACTERS]
    sample = QUOTED_CELL.sub("x", sample) if '"' in sample else sample
    lines = [line for line in sample.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip("\t;, ")]
    # Beside another separator, a comma between digits is part of a number.
    lines = [DIGIT_COMMA.sub("", line) if ";" in line or "\t" in line else line for line in lines]
    counts = {mark: sum(line.count(mark) >= max(1, min_columns - 1) for line in lines) for mark in "\t;,"}
    separator = max(counts, key=counts.__getitem__)
    whitespace_count = sum(len(line.split()) >= min_columns for line in lines)
    is_frequent = 2 * counts[separator] >= len(lines)
    if min_columns == 1:
        if is_frequent or not re.search(r"[^\d\s;,][;,] *\w", sample):
            return separator if is_frequent else "\t"
    elif not is_frequent:
        return " " if whitespace_count > counts[separator] else separator
    elif separator != "," or whitespace_count < len(lines) or re.search(r"\D,|,\D", sample):
        return separator
    raise ValueError(
        f"{get_display_name(path)}: {separator!r} may separate cells or be part of them; "
        f"quote the cells that contain it, or add the first line sep={separator}"
    )


def split_rows(
    text: str, path: PathLike, min_columns: int, separator: str | None = None, comments: bool = True
) -> list[Row]:
    """Splits `text` into cells, and omits empty rows and, with `comments`, comment lines."""
    if comments and ("#" in text or "`" in text):
        text = COMMENT.sub(lambda match: "\n" * match[0].count("\n"), text)
    if declaration := re.match(r'"?sep=(.)"?\n', text):
        separator, text = separator or declaration[1], text[declaration.end() - 1 :]
    separator = separator or detect_separator(text, path, min_columns)
    if len(separator) > 1:
        text, separator = text.replace(separator, "\0"), "\0"  # `read_text` rejects NUL.
    if '"' in text and (rows := _split_quoted_rows(text, path, separator)):
        return rows
    delimiter = None if separator == " " else separator
    cells: Iterable[list[str]] = map(str.split, text.split("\n"), repeat(delimiter))
    if delimiter and re.search(rf"[^\S\n{re.escape(delimiter)}]", text):
        cells = ([cell.strip() for cell in row] for row in cells)
    # The garbage collector stops tracking a tuple of strings; lists would trigger full collections.
    return [row for row in enumerate(map(tuple, cells), 1) if any(row[1])]


def _split_quoted_rows(text: str, path: PathLike, separator: str) -> list[Row] | None:
    """Returns None if the quotes are literal characters, as they often are between tabs or spaces."""
    allows_literal_quotes = separator in "\t "
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for cells in reader:
            multiline_cells = [cell for cell in cells if "\n" in cell] if allows_literal_quotes else []
            if any(separator in cell or separator not in text for cell in multiline_cells):
                return None  # Two unrelated quotes enclose the rows between them.
            rows.append((line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error:
        if allows_literal_quotes:
            return None
        raise ValueError(f"{get_display_name(path)}, line {line}: a quoted cell is not closed") from None
    return [row for row in rows if any(row[1])]


def read_table(
    path: PathLike, layout: Layout, header: bool | None, columns: Columns = None, encoding: str = "utf-8"
) -> Table:
    rows = split_rows(read_text(path, encoding), path, layout.min_columns)
    return build_table(rows, path, layout, header, columns)


def build_table(
    rows: Sequence[Row], path: PathLike, layout: Layout, header: bool | None, columns: Columns = None
) -> Table:
    """Separates titles, header and data. A heading among `columns` implies a header."""
    name = get_display_name(path)
    if header is not None and not isinstance(header, bool):  # In pandas, header=0 means header=True.
        raise ParameterError(f"header must be True, False or None, not {header!r}", "header")
    if header is None and not all(str(selector).isdecimal() for selector in list_selectors(columns)):
        header = True
    if not rows:
        raise ValueError(f"{name} has no data rows")
    start = _find_first_full_row(rows[:SAMPLE_ROWS], layout)
    if header is None:
        header = _detect_header(rows[start][1], rows[start + 1 : start + SAMPLE_ROWS], layout)
        if header is None or (header and start and len(rows[start][1]) == 1):  # A list's title may be data.
            problem = f"{', '.join(rows[start][1])[:80]!r} may be a header or data"
            message = f"{name}, line {rows[start][0]}: {problem}; pass header=True or header=False"
            raise ParameterError(message, "header")
    table = Table(name, rows[start][1], rows[start + 1 :]) if header else Table(name, [], rows)
    if not table.rows:
        raise ParameterError(f"{name} has no data rows; if its header is data, pass header=False", "header")
    lengths = Counter(map(len, table.cells))
    shortest = 0 if layout.is_ragged else layout.min_columns
    width = len(table.header) or (max(lengths) if layout.is_ragged else lengths.most_common(1)[0][0])
    for index, cells in enumerate(table.cells if min(lengths) < shortest or max(lengths) > width else ()):
        if len(cells) < shortest:
            raise table.create_row_error(index, f"expected {shortest} columns, found {len(cells)}")
        if any(cells[width:]) and width >= shortest:
            raise table.create_row_error(index, f"{len(cells)} cells instead of {width}; check the quoting")
    return table


def _find_first_full_row(rows: Sequence[Row], layout: Layout) -> int:
    """Returns the index of the only row that can be the header."""
    counts = [len(cells) - cells.count("") for _, cells in rows]
    median = sorted(counts)[len(counts) // 2]
    # A title with enough cells to be data is recognized only above a signature.
    for index, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
        if _matches_signature(cells, layout):
            return index
        is_list_title = layout.min_columns == counts[index] == 1 and not cells[0].islower()
        if counts[index] >= (layout.min_columns if layout.is_ragged else median) and not is_list_title:
            break
    return next((i for i, count in enumerate(counts) if count >= max(layout.min_columns, min(2, median))), 0)


def _matches_signature(cells: Sequence[str], layout: Layout) -> bool:
    headings = list(map(normalize_heading, cells))
    return any(
        all(any(re.fullmatch(pattern, heading) for heading in headings) for pattern in signature.split())
        for signature in layout.signatures
    )


def _detect_header(cells: Sequence[str], body: Sequence[Row], layout: Layout) -> bool | None:
    """Returns whether `cells` is the header of `body`, or None if it can be both a header and data."""
    headings = [normalize_heading(cell) for cell in cells if cell]
    common_count = _count_matches(COMMON_HEADING, headings)
    numeric = find_numeric_columns(body)
    above = {column: "".join(cells[column : column + 1]) for column in numeric}
    first_column = min((row.index(next(filter(None, row))) for _, row in body), default=0)
    # The first column is a row index if it holds integers, is not required, and has an index's heading.
    has_index = first_column in numeric and len(cells) > layout.min_columns
    has_index = has_index and all(row[first_column].isdecimal() for _, row in body)
    has_index = has_index and bool(INDEX_HEADING.fullmatch(normalize_heading(above[first_column])))
    if has_index:
        del above[first_column]
    value_count = _count_matches(NUMERIC_VALUE, above.values())
    if _matches_signature(cells, layout) and value_count < max(1, len(above)):
        return True
    if value_count:  # Data, unless the numbers can be headings, as in 0, 1, 2 or word, 1990, 2000.
        digit_count = sum(map(str.isdecimal, cells))
        is_possible = digit_count > 1 and len(numeric) < len(headings) == digit_count + common_count
        return is_possible and (has_index or None)
    if has_index or (layout.has_values and max(numeric, default=0) > first_column):
        return True
    if numeric:  # Words may be numbers too, so only known headings above an edge list are certain.
        return 1 < common_count == len(headings) == len(numeric) or None
    if _count_matches(NUMBERED_HEADING, headings) > 1 and not _count_matches(NUMBER, cells):
        return True
    is_capitalized = len(body) > 1 and all(cell[0].isupper() for cell in cells if cell)
    if is_capitalized and not any(cell[:1].isupper() for _, row in body for cell in row):
        return None
    return None if body and common_count >= min(2, len(headings)) else False
