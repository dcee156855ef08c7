import gzip
import json

import numpy as np
import pytest
from click.testing import CliRunner

from fastvec.cli.main import main
from fastvec.integrations.pooling import TextPooler, embed_texts
from fastvec.models.loading import load_vectors


@pytest.fixture
def run_command(tmp_path, monkeypatch, cosine_vectors, write_file):
    monkeypatch.chdir(tmp_path)
    cosine_vectors(a=0.08, b=0.42, c=0.61, d=0.55, e=0.9).save_word2vec_format("one.bin", binary=True)
    cosine_vectors(a=0.1, b=0.2, c=0.3, d=0.4).save_word2vec_format("two.txt")
    write_file("x,a,1.31\nx,b,5.77\nx,c,6.87\nx,d,8.45\nx,e,9\n", "pairs.csv")
    write_file("a b\n\nc c unknown\nd e a\n", "texts.txt")
    return lambda line: CliRunner().invoke(main, line.split())


def test_table_has_a_column_and_a_coverage_for_each_model(run_command):
    lines = run_command("evaluate one.bin two.txt --pairs pairs.csv --resamples 0").stdout.splitlines()
    assert lines[0].split() == ["benchmark", "measure", "items", "one.bin", "known", "two.txt", "known"]
    assert lines[1].split() == ["pairs.csv", "spearman", "4/5", "0.800", "100.0%", "1.000", "80.0%"]


def test_benchmark_file_passed_as_a_model_fails_before_any_download(run_command, monkeypatch):
    requested = []
    monkeypatch.setattr("fastvec.evaluate.standard_set", requested.append)
    result = run_command("evaluate one.bin pairs.csv")
    assert result.exit_code != 0 and "pairs.csv" in result.stderr and not requested


def test_json_has_scores_and_credits(run_command, write_file, monkeypatch):
    write_file("x a 1\nx b 2\nx c 3\n", "data/similarity/EN-RG-65.txt")
    write_file("x e a b\n", "choices.txt")
    monkeypatch.setenv("FASTVEC_DATA", "data")
    result = json.loads(run_command("evaluate one.bin -s rg65 --choices choices.txt --json").stdout)
    assert [(s["benchmark"], s["value"], s["coverage"]) for s in result["scores"]] == [
        ("rg65", 1, 1),
        ("choices.txt", 1, 1),
    ]
    assert "Rubenstein" in result["credits"]["rg65"]


def test_sections_are_shown_on_request(run_command, write_file):
    write_file(": near\na b c e\n", "questions.txt")
    assert "near" not in run_command("evaluate one.bin --analogies questions.txt").stdout
    assert run_command("evaluate one.bin --analogies questions.txt --sections").stdout.count("near") == 3


def test_list_gives_credits(run_command):
    assert "Gladkova" in run_command("evaluate --list").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate one.bin", "no-data/similarity/combined.csv"),
        ("evaluate one.bin -s wordsim", "the names are ws353"),
        ("evaluate one.bin --pairs pairs.csv --folds 3", "--folds has no effect without --labelled"),
        ("evaluate one.bin --pairs pairs.csv --restrict-vocab 0", "--restrict-vocab must"),
        ("embed one.bin texts.txt -o texts.txt", "end in .npy"),
        ("embed one.bin texts.txt -o out.npy --fit texts.txt", "--fit has no effect"),
    ],
)
def test_errors_name_the_cause(run_command, line, message):
    result = run_command(line)
    assert result.exit_code != 0 and message in result.stderr


def test_embed_writes_one_row_per_line(run_command):
    result = run_command("embed one.bin texts.txt -o out.npy")
    assert result.stdout == "4 x 2; 87.5% of tokens known; 1 row(s) of zeros\n"
    expected = embed_texts(load_vectors("one.bin"), ["a b", "", "c c", "d e a"])
    np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_embed_fits_on_other_texts_and_compresses(run_command, write_file):
    write_file("a b c", "new/first.txt")
    result = run_command(
        "embed one.bin new --documents files --weighting tfidf --fit texts.txt -o o.npy.gz --json"
    )
    assert json.loads(result.stdout)["names"] == ["first.txt"]
    pooler = TextPooler(load_vectors("one.bin"), "tfidf").fit(["a b c c unknown d e a"])
    with gzip.open("o.npy.gz") as file:
        np.testing.assert_array_equal(np.load(file), pooler.pool(["a b c"]).vectors)
