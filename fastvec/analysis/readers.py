"""Readers of lexicons, word lists, word pairs and graphs."""

import json
import re
from itertools import chain

import numpy as np

from fastvec.analysis.lexicon import Lexicon
from fastvec.analysis.words import create_accent_normalizer
from fastvec.io.benchmark_files import FIRST_WORD, SECOND_WORD, find_word_columns
from fastvec.io.datasets import resolve_path
from fastvec.io.paths import PathLike, get_display_name, get_extension
from fastvec.io.tables import Columns, Layout, Table, list_selectors, read_table, read_text

WORD = ("words?", "terms?|token|lemma|item", "description")
SCORE = ("score", "sentiment|polarity|rating", "mean", "value|label")
# The headings of NRC VAD, Warriner et al. and ANEW.
AFFECT = {name: f"{name}(mean|rating)?|{name[0]}meansum" for name in ("valence", "arousal", "dominance")}
POLARITIES = {"positive": 1.0, "pos": 1.0, "neutral": 0.0, "negative": -1.0, "neg": -1.0}
NEIGHBOUR = r"neighbou?rs?\d*|synonyms?\d*"

LEXICON_LAYOUT = Layout(2, [f"{'|'.join(WORD)} {'|'.join(SCORE)}"], has_values=True)
WORDS_LAYOUT = Layout(1, ["words?"], is_ragged=True)
PAIRS_LAYOUT = Layout(2, ["word1 word2", "source target"])
GRAPH_LAYOUT = Layout(2, [*PAIRS_LAYOUT.signatures, r"word|node neighbou?rs?\d*"], is_ragged=True)


def read_lexicon(
    path: PathLike,
    columns: Columns | str | int = None,
    *,
    header: bool | None = None,
    word_column: str | int | None = None,
    encoding: str = "utf-8",
) -> Lexicon:
    """Read words and their ratings. A word that occurs in several rows gets the mean rating.

    Parameters
    ----------
    path : str or path
        A file, or "vader".
    columns : str, int, or sequence of these, optional
        The ratings, by heading or by number from 1. By default, valence, arousal and dominance if the file
        has them, or else its one score.
    header : bool, optional
        Whether the first full row is a header. By default it is detected, and an ambiguous row is an error.
    word_column : str or int, optional
        The words, by heading or by number from 1.
    encoding : str, default "utf-8"
        The encoding of the file.

    Returns
    -------
    Lexicon

    Raises
    ------
    ValueError
        If a row is malformed, or the header or the columns are ambiguous.
    """
    path, encoding = resolve_path(path, "lexicon", encoding)
    table = read_table(path, LEXICON_LAYOUT, header, list_selectors(columns, word_column), encoding)
    if word_column is not None:
        word = table.resolve_column(word_column)
    elif (named := table.find_column(*WORD, option="word_column")) is not None:
        word = named
    else:
        candidates = table.text_columns or ([] if table.header else table.columns[:1])
        # The word precedes the ratings. Later text, such as VADER's lists of ratings, is a note.
        end = min(table.numeric_columns or table.columns[1:], default=0)
        if len(candidates := [column for column in candidates if column < end] or candidates) != 1:
            raise table.create_column_error("the words", candidates, "word_column")
        word = candidates[0]
    if columns is None:
        dimensions = _find_rating_columns(table, word)
    else:
        dimensions = {table.get_heading(i): i for i in table.resolve_columns(list_selectors(columns))}
    if word in dimensions.values():
        raise table.create_column_error("the words", table.columns, "word_column")

    words = list(map(create_accent_normalizer(), table.get_words(word)))
    word_indices: dict[str, int] = {}
    indices = [word_indices.setdefault(spelling, len(word_indices)) for spelling in words]
    other_text = set(table.text_columns) - {word, *dimensions.values()}
    if other_text and 2 * len(word_indices) <= len(words):
        raise ValueError(
            f"{table.name} has several rows for each word, distinguished by column {min(other_text) + 1}; "
            "use one row per word and one column per dimension"
        )
    ratings = np.array([_parse_ratings(table, column) for column in dimensions.values()])
    table.reject_totals_row()
    sums = np.transpose([np.bincount(indices, column) for column in ratings])
    return Lexicon(list(word_indices), list(dimensions), sums / np.bincount(indices)[:, None])


def _find_rating_columns(table: Table, word: int) -> dict[str, int]:
    matches = {name: table.find_column(pattern) for name, pattern in AFFECT.items()}
    if affect := {name: column for name, column in matches.items() if column is not None}:
        return affect
    if (score := table.find_column(*SCORE)) is not None:
        return {"score": score}
    others = [column for column in table.columns if column != word]
    candidates = [column for column in table.numeric_columns if column != word] or others
    if len(candidates) == 1:
        return {"score": candidates[0]}
    if not table.header and min(table.numeric_columns, default=word) > word:
        # The two published layouts without a header: NRC VAD, and VADER's mean and standard deviation.
        values = np.array([table.parse_numbers(column) for column in candidates])
        if len(others) == len(candidates) == 3 and np.abs(values).max() <= 1:
            return dict(zip(AFFECT, candidates, strict=True))
        if (values[:2] % 1).any(axis=1).all() and values[1].min() >= 0:
            return {"score": candidates[0]}
    raise table.create_column_error("the ratings", candidates)


def _parse_ratings(table: Table, column: int) -> np.ndarray:
    labels = [cell.lower() for cell in table.get_words(column)]
    if labels[-1] not in POLARITIES:
        return table.parse_numbers(column)
    for index, label in enumerate(labels):
        if label not in POLARITIES:
            raise table.create_row_error(index, f"{label!r} is not positive, negative or neutral")
    return np.array([POLARITIES[label] for label in labels])


def _read_json_rows(path: PathLike, encoding: str) -> list[list[str]]:
    """Reads a JSON list of words or of rows, and omits the numbers in a row, such as ratings."""
    try:
        items = json.loads(read_text(path, encoding))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{get_display_name(path)} is not JSON: {error}") from None
    if not isinstance(items, list):
        raise ValueError(f"{get_display_name(path)} must contain a JSON list")
    rows = (item if isinstance(item, list) else [item] for item in items)
    words = [[cell for cell in row if isinstance(cell, str)] for row in rows]
    if not all(words):
        raise ValueError(f"{get_display_name(path)}: item {words.index([]) + 1} contains no string")
    return words


def read_words(
    path: PathLike, *, header: bool | None = None, columns: Columns = None, encoding: str = "utf-8"
) -> list[str]:
    """Read a word list: a word or phrase in each cell, one column of a table, or one line of words.

    Parameters
    ----------
    path : str or path
        A text file, a `.json` file with a list, or "professions".
    header : bool, optional
        Whether the first full row is a header. By default it is detected, and an ambiguous row is an error.
    columns : sequence of str or int, optional
        The columns of words, by heading or by number from 1.
    encoding : str, default "utf-8"
        The encoding of the file.

    Returns
    -------
    list of str
        In the order of the file.

    Raises
    ------
    ValueError
        If a row is malformed, or the header or the columns are ambiguous.
    """
    path, encoding = resolve_path(path, "bias", encoding)
    if get_extension(path) == ".json":
        return list(chain.from_iterable(_read_json_rows(path, encoding)))
    table = read_table(path, WORDS_LAYOUT, header, columns, encoding)
    if columns is not None:
        selected = table.resolve_columns(columns)
    elif (named := table.find_column(*WORD)) is not None:
        selected = [named]
    elif len(table.rows) == 1 and not table.header:
        cells = list(filter(None, table.cells[0]))
        return cells if len(cells) > 1 else cells[0].split()
    else:
        selected = table.text_columns if len(table.text_columns) == 1 else table.columns
        if len(selected) > 1 and (table.header or table.numeric_columns):
            raise table.create_column_error("the words", selected)
    table.reject_totals_row()
    return list(chain.from_iterable(table.select_cells(selected)))


def read_word_pairs(
    path: PathLike, *, header: bool | None = None, columns: Columns = None, encoding: str = "utf-8"
) -> list[tuple[str, str]]:
    """Read two words from each row.

    Parameters
    ----------
    path : str or path
        A table, a `.json` file with a list of pairs, "definitional" or "equalize".
    header : bool, optional
        Whether the first full row is a header. By default it is detected, and an ambiguous row is an error.
    columns : sequence of str or int, optional
        The first and the second word, by heading or by number from 1.
    encoding : str, default "utf-8"
        The encoding of the file.

    Returns
    -------
    list of tuple of str

    Raises
    ------
    ValueError
        If a row is malformed, or the header or the columns are ambiguous.
    """
    path, encoding = resolve_path(path, "bias", encoding)
    if get_extension(path) == ".json":
        rows = _read_json_rows(path, encoding)
        if any(len(row) != 2 for row in rows):
            raise ValueError(f"{get_display_name(path)} must contain a JSON list of pairs of words")
        return [(first, second) for first, second in rows]
    table = read_table(path, PAIRS_LAYOUT, header, columns, encoding)
    selected = find_word_columns(table, None, 0) if columns is None else table.resolve_columns(columns, 2)
    return list(zip(*map(table.get_words, selected), strict=True))


def read_graph(
    path: PathLike, *, header: bool | None = None, columns: Columns = None, encoding: str = "utf-8"
) -> list[tuple[str, str]]:
    """Read an adjacency list (a word and its neighbours in each row), or a table of source and target.

    Parameters
    ----------
    path : str or path
        The file.
    header : bool, optional
        Whether the first full row is a header. By default it is detected, and an ambiguous row is an error.
    columns : sequence of str or int, optional
        The word and then its neighbours, by heading or by number from 1.
    encoding : str, default "utf-8"
        The encoding of the file.

    Returns
    -------
    list of tuple of str
        The edges.

    Raises
    ------
    ValueError
        If there are no edges, the header is ambiguous, or a column may hold weights.
    """
    table = read_table(path, GRAPH_LAYOUT, header, columns, encoding)
    source, *targets = _find_graph_columns(table) if columns is None else table.resolve_columns(columns)
    rows = zip(table.get_words(source), table.select_cells(targets), strict=True)
    if not (edges := [(word, neighbour) for word, neighbours in rows for neighbour in neighbours]):
        raise ValueError(f"{table.name} has no edges; a row needs a word and at least one neighbour")
    return edges


def _find_graph_columns(table: Table) -> list[int]:
    sources = table.match_columns(f"word|node|{FIRST_WORD}")
    targets = table.match_columns(f"{NEIGHBOUR}|{SECOND_WORD}")
    is_pair = len(sources) == len(targets) == 1 and not table.match_columns(NEIGHBOUR)
    selected = sources + targets if is_pair else table.columns
    numeric = table.numeric_columns
    # Among nodes that are integers, only a fraction reveals a weight.
    has_fractions = numeric and re.search(r"[.,]\d", " ".join(chain.from_iterable(table.cells)))
    is_mixed = len(table.cells[0]) > 2 and numeric and table.text_columns
    if table.match_columns("weight") or (not is_pair and (has_fractions or is_mixed)):
        raise table.create_column_error("the nodes (retrofitting does not use weights)", table.columns)
    if table.header and not is_pair and len(selected) > 2 and (sources != selected[:1] or not targets):
        raise table.create_column_error("the word and its neighbours", selected)
    return selected
