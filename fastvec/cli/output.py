"""Prints results as an aligned table or as JSON."""

import json
import math
import numbers
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import click

from fastvec._utils.escaping import escape_control_characters

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
output_option = click.option("-o", "--output", required=True, help="Vectors; the extension sets the format.")


def _format_cell(value: object) -> str:
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return f"{value:.4f}"
    return "" if value is None else escape_control_characters(str(value))


def _get_display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numeric columns are right-aligned, floats have four decimals, and None is blank."""
    body = list(rows)
    table = [[_format_cell(value) for value in row] for row in [header, *body]]
    for column in range(len(header)):
        width = max(_get_display_width(row[column]) for row in table)
        is_numeric = all(row[column] is None or isinstance(row[column], numbers.Real) for row in body)
        for row in table:
            padding = " " * (width - _get_display_width(row[column]))
            row[column] = padding + row[column] if is_numeric else row[column] + padding
    click.echo("\n".join("  ".join(row).rstrip(" ") for row in table))


def _convert_to_builtin(value: object) -> object:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_convert_to_builtin(key): _convert_to_builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_builtin(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(value: object) -> None:
    """Prints strict JSON: NumPy values become built-in types, and NaN becomes null."""
    click.echo(json.dumps(_convert_to_builtin(value), indent=2))


def print_rows(header: Sequence[str], rows: Iterable[Sequence[object]], as_json: bool) -> None:
    """Prints a table, or a JSON list with one object per row."""
    if as_json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        print_table([name.replace("_", " ") for name in header], rows)
