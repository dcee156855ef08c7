"""Type checkers see the real classes behind the lazily imported names."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastvec

ROOT = Path(fastvec.__file__).parents[1]
PACKAGES = ["fastvec", "fastvec.models", "fastvec.evaluate", "fastvec.analysis"]


def list_public_callables():
    for package in map(importlib.import_module, PACKAGES):
        yield from (
            f"{package.__name__}.{name}" for name in package.__all__ if callable(getattr(package, name))
        )


def test_submodules_are_attributes_after_a_plain_import():
    program = "import fastvec as f; f.models.word2vec.LineSentence, f.evaluate, f.analysis, f.utils.tokenize"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_mypy_rejects_misspelled_arguments(tmp_path):
    pytest.importorskip("mypy")
    valid = [
        "import fastvec",
        "from fastvec.models import Word2Vec",
        "size: int = Word2Vec(vector_size=3).wv.vector_size",
    ]
    invalid = ["Word2Vec(vectorsize=3)", *(f"{name}(vectorsize=3)" for name in list_public_callables())]
    (program := tmp_path / "program.py").write_text("\n".join(valid + invalid))
    # Only fastvec's signatures matter here, and analysing its dependencies would take most of the time.
    options = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent", "--config-file="]
    command = [sys.executable, "-m", "mypy", *options, f"--cache-dir={tmp_path}", program]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = [(int(line) - 1, text) for line, text in re.findall(r"program.py:(\d+): error: (.*)", output)]
    assert [text for index, text in errors if index < len(valid)] == []
    rejected = {(valid + invalid)[index] for index, text in errors if re.search("vectorsize|overload", text)}
    assert set(invalid) - rejected == set()
