"""`compress_to_size` and `fastvec compress`."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.sparse import random_array

import fastvec
from fastvec import KeyedVectors
from fastvec.cli.main import main
from fastvec.models.doc2vec import TaggedDocument
from fastvec.models.keyedvectors import FastTextKeyedVectors
from fastvec.models.size_budget import compress_to_size, compute_neighbour_overlap, parse_size
from fastvec.models.sparse_vectors import SparseKeyedVectors

WORDS = [f"w{index}" for index in range(6000)]


@pytest.fixture(scope="module")
def dense():
    matrix = np.random.default_rng(0).standard_normal((len(WORDS), 16))
    return KeyedVectors.from_arrays(list(WORDS), matrix, range(len(WORDS), 0, -1))


@pytest.fixture(scope="module")
def subword():
    vectors = FastTextKeyedVectors(16, 3, 5, 100_000)
    vectors.index_to_key, vectors.key_to_index = list(WORDS), {word: row for row, word in enumerate(WORDS)}
    vectors.resize_vectors()
    return vectors


@pytest.fixture
def run_compress(dense, tmp_path):
    dense.save(tmp_path / "in.fastvec")

    def run_command(*options, source="in.fastvec", output="out.fastvec"):
        arguments = ["compress", tmp_path / source, "-o", tmp_path / output, *options]
        return CliRunner().invoke(main, list(map(str, arguments)))

    return run_command


def measure_saved_size(vectors, directory):
    vectors.save(directory / "measured.fastvec")
    return (directory / "measured.fastvec").stat().st_size


@pytest.mark.parametrize(
    ("text", "expected"),
    [("15MB", 15_000_000), ("1.5 gib", 3 << 29), ("200k", 200_000), ("70", 70), (".5KB", 500), (9, 9)],
)
def test_parse_size(text, expected):
    assert parse_size(text) == expected


@pytest.mark.parametrize(
    ("max_size", "method", "vector_size", "has_all_keys"),
    [
        (500_000, None, 16, True),
        (400_000, "float16", 16, True),
        (250_000, "int8", 16, True),
        (200_000, "pq", 16, True),
        (145_000, "pq", 16, False),
        (20_000, "int8", 4, False),
    ],
)
def test_budget_selects_the_most_accurate_storage(
    dense, max_size, method, vector_size, has_all_keys, tmp_path
):
    result = compress_to_size(dense, max_size)
    assert (result.quantization, result.vector_size) == (method, vector_size)
    assert result.index_to_key == WORDS[: len(result)] and (len(result) == len(WORDS)) == has_all_keys
    assert 0.75 * max_size < measure_saved_size(result, tmp_path) <= max_size and result is not dense


@pytest.mark.parametrize("max_size", [30_000, 290_000, 400_000])
def test_budget_keeps_unseen_words(subword, max_size, tmp_path):
    result = compress_to_size(subword, max_size)
    assert 0.85 * max_size < measure_saved_size(result, tmp_path) <= max_size
    assert result["w123456"].any()


def test_budget_accounts_for_long_frequent_keys(tmp_path):
    keys = [word * (100 if row < 500 else 1) for row, word in enumerate(WORDS)]
    result = compress_to_size(KeyedVectors.from_arrays(keys, np.ones((len(keys), 4))), 50_000)
    assert 35_000 < measure_saved_size(result, tmp_path) <= 50_000


def test_budget_makes_sparse_vectors_dense_if_necessary(tmp_path):
    matrix = random_array((200, 200), density=0.5, rng=0, format="csr")
    vectors = SparseKeyedVectors.from_arrays(WORDS[:200], matrix)
    assert type(compress_to_size(vectors, 110_000)) is SparseKeyedVectors
    result = compress_to_size(vectors, 30_000)
    assert type(result) is KeyedVectors and measure_saved_size(result, tmp_path) <= 30_000


def test_overlap_counts_removed_neighbours_as_misses():
    vectors = KeyedVectors.from_arrays(WORDS[:11], np.random.default_rng(0).standard_normal((11, 3)))
    assert compute_neighbour_overlap(vectors, vectors) == 1
    assert compute_neighbour_overlap(vectors, vectors.select_keys(5)) == 0.4


def test_command_prints_the_size_and_the_overlap(run_compress, tmp_path):
    report = json.loads(run_compress("--max-size", "0.25MB", "--json").output)
    size = (tmp_path / "out.fastvec").stat().st_size
    assert report["compressed"] == {"bytes": size, "keys": 6000, "vector_size": 16, "storage": "int8"}
    assert size <= 250_000 and 0.95 < report["top10_overlap"] < 1
    output = run_compress("--max-size", "0.25MB").output
    assert f"{size:,}" in output and f"{report['top10_overlap']:.1%}" in output


def test_command_applies_explicit_options_and_info_shows_the_storage(run_compress, subword, tmp_path):
    subword.save(tmp_path / "subword.fastvec")
    options = "--max-keys", 50, "--max-ngrams", 70, "--vector-size", 8, "--quantize", "pq", "--code-size", 3
    assert run_compress(*options, source="subword.fastvec").exit_code == 0
    info = json.loads(CliRunner().invoke(main, ["info", str(tmp_path / "out.fastvec"), "--json"]).output)
    assert [info[name] for name in ("keys", "vector_size", "ngrams")] == [50, 8, 70]
    assert info["storage"] == info["ngram_storage"] == "pq, 3 bytes per row"


def test_command_selects_listed_words(run_compress, tmp_path):
    assert "'absent'" in run_compress("--words", "w7,absent,w2").stderr
    assert fastvec.load(tmp_path / "out.fastvec").index_to_key == ["w7", "w2"]


def test_command_compresses_document_vectors(run_compress, tmp_path):
    documents = [TaggedDocument(WORDS[:5], [tag]) for tag in "xyz"]
    fastvec.Doc2Vec(documents, vector_size=4, min_count=1, epochs=1, workers=1).save(tmp_path / "d.fastvec")
    assert run_compress("--documents", "--quantize", "int8", source="d.fastvec").exit_code == 0
    assert fastvec.load(tmp_path / "out.fastvec").index_to_key == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("options", "output", "message"),
    [
        ([], "out.fastvec", "pass --max-size"),
        (["--max-size", "large"], "out.fastvec", "--max-size must be a size"),
        (["--max-size", "15"], "out.fastvec", "--max-size is 15 bytes, which is too small"),
        (["--max-size", "1MB", "--quantize", "pq"], "out.fastvec", "conflicts"),
        (["--quantize", "int8", "--code-size", 3], "out.fastvec", "needs --quantize pq"),
        (["--max-ngrams", 3], "out.fastvec", "--max-ngrams applies only to subword"),
        (["--vector-size", 17], "out.fastvec", "--vector-size must be"),
        (["--words", "absent"], "out.fastvec", "none of --words"),
        (["--max-keys", 3, "--documents"], "out.fastvec", "needs a Doc2Vec"),
        (["--max-keys", 3], "out.bin", "a .fastvec file"),
        (["--max-keys", 3], "in.fastvec", "also an input"),
    ],
)
def test_command_rejects_invalid_options(run_compress, tmp_path, options, output, message):
    result = run_compress(*options, output=output)
    assert result.exit_code and message in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["in.fastvec"]
