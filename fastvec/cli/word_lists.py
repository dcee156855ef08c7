"""Options and arguments that the table-reading commands have in common."""

import os
from collections.abc import Sequence
from typing import Any

import click

from fastvec import analysis
from fastvec.analysis.words import format_sample
from fastvec.io.paths import get_display_name

LISTS_HELP = (
    "A list is comma-separated words, a file, weat:NAME or professions. "
    "Pairs are she:he,her:his, a file, definitional or equalize."
)
FILE_EXTENSIONS = (".txt", ".csv", ".tsv", ".json")

encoding_option = click.option("--encoding", default="utf-8", help="The encoding of lists and tables.")
header_option = click.option(
    "--header/--no-header", default=None, help="Whether tables have a header.  [default: detect]"
)
columns_option = click.option(
    "--columns",
    metavar="NAME|N,...",
    callback=lambda _context, _option, value: _split_commas(value) if value else None,
    help="The columns to read, by heading or by number from 1.",
)


def _is_file_argument(argument: str, *standard_names: str) -> bool:
    """A mistyped path should fail as a path, not as an unknown word."""
    exists = os.path.exists(argument) and not os.path.isdir(argument)
    return exists or argument.lower().endswith(FILE_EXTENSIONS) or argument in ("-", *standard_names)


def _split_commas(argument: str) -> list[str]:
    return [item.strip() for item in argument.split(",") if item.strip()]


def parse_word_list(argument: str, **table: Any) -> list[str]:
    if _is_file_argument(argument, "professions"):
        return analysis.read_words(argument, **table)
    return analysis.weat_list(argument[5:]) if argument.startswith("weat:") else _split_commas(argument)


def parse_pair_list(argument: str, **table: Any) -> list[tuple[str, str]]:
    if _is_file_argument(argument, "definitional", "equalize"):
        return analysis.read_word_pairs(argument, **table)
    pairs = [item.split(":") for item in _split_commas(argument)]
    for pair in pairs:
        if len(pair) != 2:
            raise ValueError(f"{':'.join(pair)!r} is not a file, nor a pair such as she:he")
    return [(first.strip(), second.strip()) for first, second in pairs]


def resolve_names(paths: Sequence[str], names: str | None) -> list[str]:
    """Returns the comma-separated `names`, or else the shortest distinct form of `paths`."""
    if names is not None:
        provided = _split_commas(names)
        if not len(paths) == len(provided) == len(set(provided)):
            raise ValueError(f"--names needs {len(paths)} distinct, comma-separated names")
        return provided
    paths = list(map(get_display_name, paths))
    files = [os.path.basename(path.rstrip("/")) for path in paths]
    forms = ([os.path.splitext(file)[0] for file in files], files, paths)
    numbered = [f"{number}:{file}" for number, file in enumerate(files, 1)]
    return next((form for form in forms if len(set(form)) == len(paths)), numbered)


def report_missing(missing: Sequence[object]) -> None:
    if missing:
        click.echo(f"Skipped, because they are not in the vocabulary: {format_sample(missing)}", err=True)
