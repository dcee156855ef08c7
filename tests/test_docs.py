"""Runs the Python blocks of each page, in order, in a directory with a small corpus and its vectors."""

import re
import shlex
import shutil
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fastvec
from fastvec.cli.main import main
from fastvec.data.stdlib_prose import read_stdlib_sentences

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXTRAS = {
    "icu4py",
    "matplotlib",
    "nltk",
    "ot",
    "ray",
    "sklearn",
    "torch",
    "transformers",
    "usearch",
    "textalloc",
    "gensim",
}


def extract_python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def write_records(directory):
    """The inputs of docs/pipelines.md."""
    sentences = (directory / "corpus.txt").read_text(encoding="utf-8").splitlines()[:3000]
    records = pd.DataFrame({"text": [f"{text.capitalize()}." for text in sentences]}).reset_index(names="id")
    for name in ("shards", "new_month"):
        (directory / name).mkdir()
    records[:1000].to_json(directory / "shards/0.jsonl.gz", orient="records", lines=True)
    records[1000:2000].to_parquet(directory / "shards/1.parquet")
    records[2000:].to_csv(directory / "new_month/0.csv", index=False)
    records[:100].to_parquet(directory / "docs.parquet")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("docs")
    lines = (" ".join(sentence) + "\n" for sentence in read_stdlib_sentences())
    (directory / "corpus.txt").write_text("".join(lines), encoding="utf-8")
    model = fastvec.Word2Vec(corpus_file=directory / "corpus.txt", sg=1, workers=1)
    model.wv.save_word2vec_format(directory / "vectors.bin", binary=True)
    write_records(directory)
    return directory


@pytest.mark.parametrize("page", list(filter(extract_python_blocks, PAGES)), ids=lambda page: page.name)
def test_python_blocks_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "page"))
    namespace = {"__name__": "__main__"}
    try:
        for block in extract_python_blocks(page):
            exec(compile(block, str(page), "exec"), namespace)
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        pytest.skip(f"needs {error.name}")
    assert namespace.keys() > {"__name__", "__builtins__"}


def test_pipeline_commands_run(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "page"))
    page = (ROOT / "docs/pipelines.md").read_text(encoding="utf-8")
    for line in re.findall(r"^fastvec (.*)", page, re.MULTILINE):
        result = CliRunner().invoke(main, shlex.split(line))
        assert result.exit_code == 0, result.output
    old, new = (fastvec.load(name).wv for name in ("model.fastvec", "model2.fastvec"))
    assert len(new) > len(old) and np.array_equal(new[old.index_to_key], old.vectors)
    assert new.text_options.tokenize == "words" and len(new.text_options.phrases) == 1
    documents, output = pd.read_parquet("docs.parquet"), pd.read_parquet("vectors.parquet")
    assert output["id"].equals(documents["id"])
    for text, vector in zip(documents["text"], output["vector"], strict=True):
        tokens = old.text_options.phrases[0][re.findall(r"\w+", text.lower())]
        np.testing.assert_allclose(vector, old.get_mean_vector(tokens), atol=1e-6)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!http)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("package", [fastvec, fastvec.analysis, fastvec.evaluate], ids=lambda p: p.__name__)
def test_reference_lists_public_names(package):
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    documented = re.findall(r"^::: (\S+)", text, re.MULTILINE)
    names = [f"{package.__name__}.{name}" for name in package.__all__ if callable(getattr(package, name))]
    assert names and set(names) - set(documented) == set()


def test_documented_commands_parse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    script = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)).replace("\\\n", "")
    lines = re.findall(r"(?:^|[|&] )fastvec ([^|&>#\n]+)", script, re.MULTILINE)
    assert lines
    for line in lines:
        command, arguments = main, shlex.split(line)
        while isinstance(command, click.Group):
            command = command.get_command(None, arguments.pop(0))
        assert command is not None, line
        command.make_context(line, arguments)  # Parses them, and runs nothing.
