"""Extensions of the documentation build; mkdocs.yml names them."""

import importlib
import re
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
ROOT_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "LICENSE": "LICENSE"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Adds ROOT_PAGES to the site, with their links made relative to docs/."""
    for source, target in ROOT_PAGES.items():
        text = (ROOT / source).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, target, content=text))
    return files


def format_choices(match: re.Match[str]) -> str:
    return match[1] + match[2].replace(", ", " | ")


class ResolveDefaults(griffe.Extension):
    """Makes the reference show each parameter's actual default."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        """Rewrites the type `{0, 1}` as `0 | 1`, since griffe takes a set's first choice for the default."""
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^(\w[\w, ]* : )\{(.*)\}", format_choices, obj.docstring.value)

    def on_function_instance(self, *, func: griffe.Function, **_: object) -> None:
        """Replaces a named constant by its value: `alpha=0.025`, not `alpha=ALPHA`."""
        for parameter in func.parameters:
            if isinstance(parameter.default, griffe.ExprName) and parameter.default.name.isupper():
                value = getattr(importlib.import_module(func.module.path), parameter.default.name)
                if isinstance(value, int | float | str):
                    parameter.default = repr(value)
