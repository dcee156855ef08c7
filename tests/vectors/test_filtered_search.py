"""`most_similar_batch` with filters, and the export of neighbours, against plain NumPy."""

import csv
import json
import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.sparse import csr_array

from fastvec import KeyedVectors
from fastvec.cli import similar
from fastvec.cli.main import main
from fastvec.models.sparse_vectors import SparseKeyedVectors
from fastvec.vectors import products, table_search, top_k

STORAGES = {
    "dense": lambda kv: kv,
    "sparse": lambda kv: SparseKeyedVectors.from_arrays(kv.index_to_key, csr_array(kv.vectors)),
    "sparse int8": lambda kv: STORAGES["sparse"](kv).quantize("int8"),
    "float16": lambda kv: kv.quantize("float16"),
    "int8": lambda kv: kv.quantize("int8"),
    "pq": lambda kv: kv.quantize("pq"),
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(top_k, "BLOCK_SCORES", 700)
    monkeypatch.setattr(top_k, "BLOCK_QUERIES", 20)
    monkeypatch.setattr(products, "DECODED_BLOCK_VALUES", 300)
    monkeypatch.setattr(products, "ENCODED_BLOCK_VALUES", 1300)
    monkeypatch.setattr(table_search, "QUERY_BATCH_VALUES", 400)


def compute_reference_scores(kv, metric):
    """Returns the score of each pair of rows, in float64. Higher is nearer."""
    matrix = kv[kv.index_to_key].astype(np.float64)
    if metric == "euclidean":
        return -np.linalg.norm(matrix[:, None] - matrix, axis=2)
    matrix /= np.linalg.norm(matrix, axis=1)[:, None] if metric == "cosine" else 1
    return matrix @ matrix.T


@pytest.mark.parametrize("storage", STORAGES)
def test_filtered_search_matches_numpy(kv, storage, small_blocks):
    kv, random = STORAGES[storage](kv), np.random.default_rng(0)
    keys = np.array(kv.index_to_key, object)
    for metric in ("cosine", "dot", "euclidean"):
        reference = compute_reference_scores(kv, metric)
        for query_count, allowed_count, limit in [
            (1, None, 300),
            (3, 6, 300),
            (45, None, 250),
            (45, 150, 200),
        ]:
            rows = random.integers(300, size=query_count)
            excluded = [np.argsort(-reference[row])[: random.integers(60)] for row in rows]
            allowed = random.integers(300, size=allowed_count) if allowed_count else np.arange(300)
            indices, scores = kv.most_similar_batch(
                keys[rows], restrict_vocab=limit, metric=metric, as_arrays=True,
                exclude=(keys[query_rows] for query_rows in excluded),
                allowed=keys[allowed] if allowed_count else None,
            )  # fmt: skip
            scores *= -1 if metric == "euclidean" else 1
            for query, row in enumerate(rows):
                candidates = np.setdiff1d(allowed[allowed < limit], [row, *excluded[query]])
                expected = candidates[np.argsort(-reference[row, candidates], kind="stable")[:10]]
                assert indices[query].tolist() == [*expected, *[-1] * (10 - len(expected))]
                expected_scores = [*reference[row, expected], *[np.nan] * (10 - len(expected))]
                np.testing.assert_allclose(scores[query], expected_scores, atol=2e-5)


@pytest.mark.parametrize("storage", ["float16", "int8", "pq"])
def test_quantized_queries_equal_those_on_decoded_vectors(kv, storage, small_blocks):
    quantized = STORAGES[storage](kv)
    decoded = KeyedVectors.from_arrays(kv.index_to_key, quantized[kv.index_to_key])
    for run_query in [
        lambda table: table.most_similar("king", topn=None, clip_start=7, clip_end=280),
        lambda table: table.most_similar_cosmul(["king", "woman"], ["man"], topn=None, restrict_vocab=200),
        lambda table: table.distances("king", metric="euclidean"),
    ]:
        np.testing.assert_allclose(run_query(quantized), run_query(decoded), atol=2e-5)


@pytest.mark.parametrize("query_count", [1, 20])
def test_quantized_search_does_not_decode_the_whole_matrix(query_count, monkeypatch):
    monkeypatch.setattr(products, "DECODED_BLOCK_VALUES", 1 << 14)
    matrix = np.random.default_rng(0).random((5000, 400), np.float32)
    kv = KeyedVectors.from_arrays(range(5000), matrix).quantize("int8")
    kv.fill_norms()
    tracemalloc.start()
    for allowed in (None, range(4000)):
        kv.most_similar_batch(range(query_count), allowed=allowed)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < matrix.nbytes / 6


def test_a_filter_takes_any_collection_and_ignores_unknown_keys(kv):
    first, *others = (key for key, _ in kv.most_similar("king", topn=4))
    exclude = [first, {first, "unknown"}, (first, first), iter([first]), [kv.get_index(first), -1]]
    results = kv.most_similar_batch(["king"] * 5, topn=3, exclude=exclude)
    assert [list(dict(pairs)) for pairs in results] == [others] * 5
    [pairs] = kv.most_similar_batch(["king"], allowed=iter(["man", "king", "unknown", "man"]), exclude=[None])
    assert pairs == [("man", pytest.approx(kv.similarity("king", "man"), abs=1e-6))]
    for metric in ("cosine", "euclidean"):
        assert kv.most_similar_batch(["king"], allowed=[], metric=metric) == [[]]


def test_ignore_missing_keeps_each_result_at_the_index_of_its_query(kv, subwords):
    positives, negatives = ["?", ["king", ("?", 2)], [], "?", None], [None, "?", None, "man", "man"]
    with pytest.raises(KeyError, match="'\\?'"):
        kv.most_similar_batch(positives[:2])
    results = kv.most_similar_batch(positives, negatives, ignore_missing=True)
    expected = [[], kv.most_similar("king"), [], [], kv.most_similar(negative="man")]
    assert [dict(pairs) for pairs in results] == [pytest.approx(dict(pairs), abs=1e-6) for pairs in expected]
    indices, _ = kv.most_similar_batch(positives, negatives, ignore_missing=True, as_arrays=True)
    assert (indices >= 0).sum(axis=1).tolist() == [0, 10, 0, 0, 10]
    assert subwords.most_similar_batch(["nights"], ignore_missing=True) == [subwords.most_similar("nights")]


def test_an_indexer_supports_exclusions_and_arrays(kv):
    class ExactIndexer:
        most_similar = staticmethod(lambda vector, count: kv.most_similar(vector, topn=count))

    options = {"exclude": [list(dict(kv.most_similar("king"))), None], "as_arrays": True}
    expected = kv.most_similar_batch(["king", "man"], **options)
    actual = kv.most_similar_batch(["king", "man"], indexer=ExactIndexer(), **options)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": [[1], [2]]}, "1 positives, and exclude has 2"),
        ({"exclude": {1: [2]}}, "one element for each query, not dict"),
        ({"exclude": csr_array((1, 3))}, "one element for each query"),
        ({"exclude": [["2"]]}, "needs the integer 2"),
        ({"exclude": [[[2]]]}, "unhashable"),
        ({"allowed": [3]}, "index with the string"),
        ({"allowed": np.ones(3, bool)}, "Boolean mask"),
        ({"allowed": [2], "indexer": object()}, "indexer"),
    ],
)
def test_invalid_filters_are_rejected(options, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        KeyedVectors.from_arrays([1, 2, "3"], np.eye(3)).most_similar_batch([1], **options)


def read_rows(path):
    if path.suffix == ".parquet":
        return pytest.importorskip("pyarrow.parquet").read_table(path).to_pylist()
    with path.open(encoding="utf-8", newline="") as lines:
        if path.suffix == ".jsonl":
            return list(map(json.loads, lines))
        return list(csv.DictReader(lines, delimiter="," if path.suffix == ".csv" else "\t"))


def run_similar(kv, directory, *arguments):
    kv.save(directory / "v.fastvec")
    return CliRunner().invoke(main, ["similar", *map(str, [directory / "v.fastvec", *arguments])])


@pytest.mark.parametrize("extension", ["parquet", "jsonl", "csv", "tsv"])
@pytest.mark.parametrize("keys", [["a", "=1+1", 'b,"c', "d\r\n\te", "日本"], [5, -3, 2**40, 0, 1]])
def test_similar_writes_the_neighbours_of_all_keys(kv, keys, extension, tmp_path, monkeypatch):
    monkeypatch.setattr(similar, "NEIGHBOURS_PER_BATCH", 1)
    monkeypatch.setattr(similar, "MIN_BATCH_SIZE", 2)
    table, output = KeyedVectors(12, count=6), tmp_path / f"neighbours.{extension}"
    table.add_vectors(keys, kv.vectors[:5])  # One row stays reserved.
    assert run_similar(table, tmp_path, "--all", "-o", output).exit_code == 0
    labels = keys if "sv" not in extension else [str(key).replace("=", "\t=") for key in keys]
    cosines = compute_reference_scores(kv, "cosine")[:5, :5]
    expected = [
        (labels[query], rank, labels[row], pytest.approx(cosines[query, row], abs=1e-6))
        for query in range(5)
        for rank, row in enumerate(np.argsort(-cosines[query])[1:], 1)
    ]
    rows = read_rows(output)
    assert [(row["query"], int(row["rank"]), row["word"], float(row["cosine"])) for row in rows] == expected


def test_similar_writes_an_unseen_word_to_standard_output(subwords, tmp_path):
    [(key, score)] = subwords.most_similar("nights", topn=1, metric="dot")
    result = run_similar(subwords, tmp_path, "nights", "-n", 1, "--metric", "dot", "-o", "-")
    assert result.output == f"query\trank\tword\tdot\nnights\t1\t{key}\t{score:.7g}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either WORDS or --all"),
        (["king", "--all"], "either WORDS or --all"),
        (["--all"], "needs -o"),
        (["--all", "-o", "out.npy"], "must end in .parquet"),
        (["--all", "-o", "out.csv", "--json"], "--json"),
        (["king", "unknown", "-o", "out.csv"], "'unknown' not present"),
    ],
)
def test_a_failed_export_leaves_the_earlier_output(kv, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out.csv").write_text("earlier")
    result = run_similar(kv, tmp_path, *arguments)
    assert result.exit_code and message in result.output
    assert (tmp_path / "out.csv").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2
