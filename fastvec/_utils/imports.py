"""Imports that are deferred until first use, which keeps start-up fast."""

import importlib
from collections.abc import Callable
from types import ModuleType

# By the class name in a saved file, a function that imports the class. The top-level package fills it.
CLASS_IMPORTERS: dict[str, Callable[[], type]] = {}


def import_extra(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or raises an error that names the extra to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'this needs {error.name}; in the fastvec checkout, run: pip install ".[{extra}]"',
            name=error.name,
        ) from None
