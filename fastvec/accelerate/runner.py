"""Runs a script or a module as `python` would, with gensim patched."""

import argparse
import builtins
import importlib.util
import logging
import os
import pkgutil
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from fastvec.accelerate.fallback import logger
from fastvec.accelerate.patching import patch_gensim


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m fastvec.accelerate",
        "%(prog)s [-v] (script | -m module) [argument ...]",
        "Run a Python program in which gensim's Word2Vec, FastText and Doc2Vec train through fastvec.",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="log each accelerated call")
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script or module, and its arguments")
    return parser


def _load_spec(spec: ModuleSpec | None, name: str) -> tuple[ModuleType, CodeType]:
    if spec is None:
        raise ModuleNotFoundError(f"no module named {name}")
    if (code := spec.loader.get_code(spec.name)) is None:  # type: ignore[union-attr]
        raise ImportError(f"{name} has no Python code to run")
    return importlib.util.module_from_spec(spec), code


def _load_module(name: str) -> tuple[ModuleType, CodeType]:
    spec = importlib.util.find_spec(name)
    if spec and spec.submodule_search_locations is not None:
        return _load_module(f"{name}.__main__")
    module, code = _load_spec(spec, name)
    sys.argv[0] = module.__file__ or name
    return module, code


def _load_script(path: str) -> tuple[ModuleType, CodeType]:
    path = os.path.abspath(path)
    if not sys.flags.safe_path:
        del sys.path[0]  # The working directory, which `python -m` has added.
    if importer := pkgutil.get_importer(path):  # A directory or a zip archive.
        sys.path.insert(0, path)
        return _load_spec(importer.find_spec("__main__"), f"__main__ in {path}")
    if not sys.flags.safe_path:
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    module = ModuleType("__main__")
    module.__file__, module.__loader__ = path, SourceFileLoader("__main__", path)
    return module, compile(Path(path).read_bytes(), path, "exec")


def run_program(arguments: list[str]) -> None:
    """Runs the program that the command line `arguments` name. Its exceptions and SystemExit propagate."""
    parser = _create_parser()
    options = parser.parse_args(arguments)
    if not options.command:
        parser.error("pass a script, or -m and a module")
    # The root logger is left to the program, whose `logging.basicConfig` must still take effect.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(name)s: %(message)s"))
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO if options.verbose else logging.WARNING)
    patch_gensim()
    sys.argv[:] = options.command
    try:
        module, code = (_load_module if options.is_module else _load_script)(options.command[0])
    except (ImportError, OSError) as error:
        parser.error(f"cannot run {options.command[0]}: {error}")
    # runpy would restore `__main__` on return, while threads and exit handlers may still pickle its classes.
    vars(module).update(__name__="__main__", __builtins__=builtins)
    sys.modules["__main__"] = module
    exec(code, vars(module))
