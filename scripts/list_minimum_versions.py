"""Prints pip constraints that pin each dependency in pyproject.toml to its lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
requirements = sum(project["optional-dependencies"].values(), project["dependencies"])
matches = (re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement) for requirement in requirements)
print(*sorted({f"{match[1]}=={match[2]}" for match in matches if match}), sep="\n")
