"""Writers of tables, for spreadsheets and for fastvec's readers."""

import csv
import io
from collections.abc import Iterable, Sequence

from fastvec.analysis.lexicon import Lexicon
from fastvec.io.atomic import atomic_write
from fastvec.io.paths import PathLike, get_display_name, get_extension
from fastvec.io.tables import escape_formula


def validate_table_extension(path: PathLike) -> None:
    if (extension := get_extension(path)) not in (".csv", ".tsv", ".tab", ".txt", ""):
        raise ValueError(f"{get_display_name(path)}: tables are not written as {extension}; use .tsv or .csv")


def write_table(header: Sequence[str], rows: Iterable[Sequence[object]], path: PathLike) -> None:
    """Writes with commas if `path` ends in .csv, or else with tabs. Floats get six significant digits."""
    validate_table_extension(path)
    text, separator = io.StringIO(), "," if get_extension(path) == ".csv" else "\t"
    plain_writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    quoting_writer = csv.writer(text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in (header, *rows):
        cells = [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
        is_plain = cells == list(row) and not str(row[0]).startswith("# ")  # Unquoted, it is a comment.
        writer = plain_writer if is_plain else quoting_writer
        writer.writerow(f"{cell:.6g}" if isinstance(cell, float) else cell for cell in cells)
    with atomic_write(path) as file:
        file.write(text.getvalue().encode())


def write_lexicon(lexicon: Lexicon, path: PathLike) -> None:
    """Write a lexicon as a table that `read_lexicon` reads.

    A word that a spreadsheet would evaluate as a formula gets a leading tab, which fastvec's readers strip.

    Parameters
    ----------
    lexicon : Lexicon
        The words and ratings.
    path : str or path
        Cells are separated by commas in a `.csv` file, and by tabs in a `.tsv`, `.tab` or `.txt` file.

    Raises
    ------
    ValueError
        If `path` has another extension.
    """
    rows = zip(lexicon.words, lexicon.scores.tolist(), strict=True)
    write_table(["word", *lexicon.dimensions], ([word, *scores] for word, scores in rows), path)
