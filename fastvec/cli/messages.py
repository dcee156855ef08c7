"""Formats the library's errors and warnings as one line that names options instead of parameters."""

import re

import click

from fastvec._utils.escaping import escape_control_characters
from fastvec.vectors.unknown_key import format_key_error


def format_message(problem: object, command: click.Command | None) -> str:
    """Replaces each name in `problem.parameters` with the option of `command`, if there is one."""
    message = str(problem)
    if isinstance(problem, OSError) and problem.strerror:
        message = f"{problem.filename}: {problem.strerror}" if problem.filename else problem.strerror
    elif isinstance(problem, KeyError):
        message = format_key_error(problem)
    options = {p.name: p for p in command.params if isinstance(p, click.Option)} if command else {}
    for name in getattr(problem, "parameters", ()):
        if option := options.get(name):
            message = _replace_parameter(message, name, option)
    return escape_control_characters(" ".join(message.splitlines())) or type(problem).__name__


def _replace_parameter(message: str, name: str, option: click.Option) -> str:
    """Turns `min_count=5` into `--min-count 5`, and `header=False` into `--no-header`."""
    flag = option.opts[-1]
    if option.is_flag:
        negation = option.secondary_opts[-1] if option.secondary_opts else f"no {flag}"
        for value, replacement in (("True", flag), ("1", flag), ("False", negation), ("0", negation)):
            message = message.replace(f"{name}={value}", replacement)
    # Where a message uses `header=` for the parameter, a bare `header` is an English word.
    suffix = "=?" if "_" in name or not (flag in message or f"{name}=" in message) else "="
    pattern = rf"""(?<![^\s(]){name}(?:=['"]?([\w+-]+(?:\.\w[\w+-]*)?)['"]?|{suffix}(?![^\s,;:)]))"""
    return re.sub(pattern, lambda match: f"{flag} {match[1] or ''}".rstrip(), message)
