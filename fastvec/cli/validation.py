"""Rejects ineffective options and invalid outputs before a command does any work."""

from collections.abc import Callable, Collection

import click
from click.core import ParameterSource

from fastvec.io import vector_formats
from fastvec.io.paths import validate_writable


def is_specified(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT


def refuse_options(names: Collection[str], reason: str) -> None:
    """Raises UsageError if the user specified one of the options in `names`."""
    for parameter in click.get_current_context().command.params:
        if parameter.name in names and is_specified(str(parameter.name)):
            raise click.UsageError(f"{'/'.join([parameter.opts[-1], *parameter.secondary_opts])} {reason}")


def validate_output(output: str | None, validate_extension: Callable[[str], object] | None = None) -> None:
    """Raises if `output` is unwritable, is also another argument, or has an unknown extension.

    By default, the known extensions are those of the vector formats.
    """
    if output is None:
        return
    if output == "-":
        refuse_options(["as_json", "words"], "needs standard output, which `-o -` uses")
    values = dict(click.get_current_context().params, output=None).values()
    arguments = (item for value in values for item in (value if isinstance(value, tuple) else [value]))
    inputs = [argument for argument in arguments if isinstance(argument, str)]
    if validate_extension is None:
        vector_formats.validate_output(output, inputs)
    else:
        validate_writable(output, inputs)
        validate_extension(output)
