import json

import numpy as np
import pytest
from click.testing import CliRunner

import fastvec
from fastvec import KeyedVectors
from fastvec.cli.main import main


def run_command(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), **options)


@pytest.fixture
def path(tmp_path):
    keys = ["king", "red\x1b[31m", "日本", 7]
    KeyedVectors.from_arrays(keys, [[1, 0], [3, 4], [0, 1], [-1, 0]]).save(tmp_path / "v.fastvec")
    return tmp_path / "v.fastvec"


def test_similar_prints_an_aligned_escaped_table(path):
    assert run_command("similar", path, "king", "-n", 2).output.splitlines() == [
        "word         cosine",
        "red\\x1b[31m  0.6000",
        "日本         0.0000",
    ]


def test_similar_prints_json_for_an_integer_key(path):
    result = run_command("similar", path, "7", "king", "-n", 1, "--metric", "dot", "--json")
    assert json.loads(result.output) == {
        "7": [{"word": "日本", "dot": 0}],
        "king": [{"word": "red\x1b[31m", "dot": 3}],
    }


def test_unknown_word_prints_one_error_line(path):
    result = run_command("similar", path, "kong")
    assert (result.exit_code, result.output) == (1, "Error: Key 'kong' not present; did you mean 'king'?\n")


def test_convert_reads_and_writes_files_and_pipes(path, tmp_path):
    assert run_command("convert", path, tmp_path / "v.bin.gz", "--limit", 3).exit_code == 0
    text = run_command("convert", tmp_path / "v.bin.gz", "-", "--to", "glove").stdout_bytes
    assert text.startswith(b"king 1.0 0.0\n")
    assert run_command("convert", "-", tmp_path / "back", input=text).exit_code == 0
    assert fastvec.load(tmp_path / "back").vectors.tolist() == [[1, 0], [3, 4], [0, 1]]


def test_convert_refuses_to_replace_its_source(path):
    assert "also an input" in run_command("convert", path, path, "--limit", 1).output
    assert len(fastvec.load(path)) == 4


@pytest.mark.parametrize("name", ["v.onnx", "v.NPZ", "v.json.gz"])
def test_unknown_extension_requires_explicit_format(path, name):
    target = path.with_name(name)
    assert "not written as" in run_command("convert", path, target).output and not target.exists()
    assert (
        run_command("convert", path, target, "--to", "text").exit_code == 0 and len(fastvec.load(target)) == 4
    )


def test_convert_drops_ngrams_only_on_request(tmp_path):
    model = fastvec.FastText([["night", "knight"]] * 5, vector_size=4, bucket=20, min_count=1, workers=1)
    model.save(tmp_path / "model.fastvec")
    source, target = tmp_path / "fasttext.bin", tmp_path / "out.bin"
    assert run_command("convert", tmp_path / "model.fastvec", source).exit_code == 0
    np.testing.assert_allclose(fastvec.load(source)["nights"], model.wv["nights"], atol=1e-6)
    assert "n-grams" in run_command("convert", source, target).output and not target.exists()
    assert run_command("convert", source, target, "--to", "binary").exit_code == 0
    assert type(fastvec.load(target)) is KeyedVectors


def test_convert_passes_table_options(tmp_path):
    (source := tmp_path / "v.csv").write_text("id,0,1,2\n7,0.5,1.5,2.5\n")
    assert "--header" in run_command("convert", source, "-").output
    assert (
        run_command("convert", source, "-", "--header", "--to", "tsv").output
        == "key\tx0\tx1\tx2\n7\t0.5\t1.5\t2.5\n"
    )
    assert run_command("convert", source, "-", "--header", "--columns", "id,4").output == "1 1\n7 2.5\n"


def test_convert_does_not_overwrite_an_input_with_the_keys_file(path):
    assert run_command("convert", path, source := path.with_name("a.keys.txt")).exit_code == 0
    assert "also an input" in run_command("convert", source, path.with_name("a.npy")).output
