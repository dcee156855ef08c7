"""Files of rated word pairs and of analogy questions."""

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import permutations
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fastvec.io import tables
from fastvec.io.datasets import resolve_path
from fastvec.io.paths import PathLike, get_display_name
from fastvec.io.tables import Columns, Layout, Table

Question: TypeAlias = tuple[str, ...]  # a, a*, b and the answer.

FIRST_WORD = "(word|term|item|node|w)[1a]|source|src|from|first"
SECOND_WORD = "(word|term|item|node|w)[2b]|target|dst|to|second"
RATING = ("simlex999|humanmean", "score|rating|similarity|sim|relatedness", "mean")
PAIRS_LAYOUT = Layout(3, [f"{FIRST_WORD} {SECOND_WORD} {'|'.join(RATING)}"], has_values=True)

SECTION = "section|relation|category|type"
ANALOGY_LAYOUT = Layout(2, ["a b c d", r"a\* b\*", "word1 word2"])
SECTION_LINE = re.compile(r'\n[ \t;,]*"?: +(.*)')
MAX_SECTION_PAIRS = 1000  # Each pair is combined with every other, which makes a million questions.


def read_rated_pairs(
    source: PathLike,
    header: bool | None = None,
    columns: Columns = None,
    rating_column: str | int | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
) -> tuple[list[str], list[str], np.ndarray]:
    """Returns the first words, the second words and the ratings. `evaluate.read_pairs` has the options."""
    path, encoding = resolve_path(source, "pairs", encoding)
    rows = tables.split_rows(tables.read_text(path, encoding), path, 3, separator)
    table = tables.build_table(
        rows, path, PAIRS_LAYOUT, header, tables.list_selectors(columns, rating_column)
    )
    selected = [] if columns is None else table.resolve_columns(columns, 2, 3)
    if rating_column is not None:
        rating: int | None = table.resolve_column(rating_column)
    else:
        rating = selected[2] if len(selected) == 3 else table.find_column(*RATING)
    first, second = selected[:2] or find_word_columns(table, rating)
    if rating is None:
        candidates = [column for column in table.numeric_columns if column not in (first, second)]
        if len(candidates) != 1:
            raise table.create_column_error("the rating", candidates)
        rating = candidates[0]
    return table.get_words(first), table.get_words(second), table.parse_numbers(rating)


def find_word_columns(table: Table, rating: int | None = None, value_count: int = 1) -> Sequence[int]:
    """Returns the two columns of words in a table that also has `value_count` columns of values."""
    first, second = table.find_column(FIRST_WORD), table.find_column(SECOND_WORD)
    if first is not None and second is not None:
        return first, second
    candidates = [column for column in table.text_columns if column != rating]
    if len(candidates) > 2:  # Upper-case columns are tags, such as SimVerb's V and SYNONYMS.
        candidates = [column for column in candidates if not "".join(table.get_cells(column)).isupper()]
    elif len(candidates) < 2 and len(table.columns) == 2 + value_count:  # Keys may be numbers.
        candidates = [column for column in table.columns if column != rating][:2]
    if len(candidates) != 2:
        raise table.create_column_error("the two words", table.columns)
    return candidates


def read_analogy_sections(
    source: PathLike, header: bool | None = None, columns: Columns = None, encoding: str = "utf-8"
) -> dict[str, list[Question]]:
    """Returns the questions of each section. `evaluate.read_analogies` has the options."""
    path, encoding = resolve_path(source, "analogies", encoding)
    files: Sequence[PathLike] = [path]
    if Path(path).is_dir():
        files = [file for file in sorted(Path(path).rglob("*")) if file.is_file() and _is_data_file(file)]
    sections: dict[str, list[Question]] = {}
    for file in files:
        for name, rows in _read_analogy_file(file, header, columns, encoding).items():
            if rows and len(rows[0]) == 2:
                if len(rows) > MAX_SECTION_PAIRS:
                    raise ValueError(f"section {name!r} exceeds the limit of {MAX_SECTION_PAIRS:,} pairs")
                rows = [first + second for first, second in permutations(rows, 2)]
            sections.setdefault(name, []).extend(rows)
    if not any(sections.values()):
        raise ValueError(f"{get_display_name(path)} has no analogy questions")
    return sections


def _is_data_file(path: Path) -> bool:
    is_text = path.suffix.lower() in (".txt", ".tsv", ".csv", "")
    return is_text and not path.name.lower().startswith((".", "readme", "licen"))


def _read_analogy_file(
    path: PathLike, header: bool | None, columns: Columns, encoding: str
) -> dict[str, list[Question]]:
    parts = SECTION_LINE.split(
        "\n" + tables.read_text(path, encoding)
    )  # Alternately rows and a section name.
    names = [Path(get_display_name(path)).stem, *(name.rstrip('\t;," ') for name in parts[1::2])]
    section_lines = np.cumsum([part.count("\n") + 1 for part in parts[:-1:2]]).tolist()
    rows = tables.split_rows("\n".join(parts[::2])[1:], path, 2)
    if section_lines and rows:  # The first section line acts as a header: shorter rows above it are titles.
        start = bisect(rows, section_lines[0], key=itemgetter(0))
        counts = [len(cells) - cells.count("") for _, cells in [*rows[:start], rows[-1]]]
        if counts[-1] not in counts[:-1]:
            rows, header = rows[start:], header or False
    table = tables.build_table(rows, path, ANALOGY_LAYOUT, header, columns)
    word_columns, section_column = _find_analogy_columns(table, columns)
    questions = list(zip(*map(table.get_words, word_columns), strict=True))
    sections: dict[str, list[Question]] = {}
    if section_column is not None:
        spellings: dict[str, str] = {}
        for name, question in zip(table.get_words(section_column), questions, strict=True):
            sections.setdefault(spellings.setdefault(tables.normalize_label(name), name), []).append(question)
        return sections
    starts = [0, *(bisect(table.rows, line, key=itemgetter(0)) for line in section_lines), len(questions)]
    for index in range(starts[1] == 0, len(names)):
        sections.setdefault(names[index], []).extend(questions[starts[index] : starts[index + 1]])
    return sections


def _find_analogy_columns(table: Table, columns: Columns) -> tuple[list[int], int | None]:
    """Returns the two or four columns of words, and the column of section names."""
    if columns is not None:
        selected = table.resolve_columns(columns, 2, 3, 4, 5)
        return (selected[:-1], selected[-1]) if len(selected) % 2 else (selected, None)
    section = table.find_column(SECTION)
    if section is None and len(table.columns) == 5:  # Section names repeat more than any column of words.
        counts = {column: len(set(table.get_cells(column))) for column in table.columns}
        first, second = sorted(counts, key=counts.__getitem__)[:2]
        if counts[first] < counts[second] and first in table.columns[::4]:
            section = first
    patterns = ("word1|source", "word2", "word3", "word4|target|answers?|expected")
    words = [column for column in map(table.find_column, patterns) if column is not None]
    if len(words) < 4:
        words = [column for column in table.columns if column != section]
    if len(words) not in (2, 4):
        raise table.create_column_error("four words, or a pair of words,", words)
    return words, section
