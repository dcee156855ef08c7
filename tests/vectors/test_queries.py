import copy
import pickle
import traceback

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastvec import KeyedVectors
from fastvec.models.keyedvectors import prep_vectors
from fastvec.vectors import top_k, unknown_key

PROBE = np.linspace(-1, 2, 12, dtype=np.float32)
CALLS = [
    ("most_similar", ["king"], {}),
    ("most_similar", [["king", "woman"], ["man"]], {"topn": 400}),
    ("most_similar", [[("king", 0.3), PROBE], "man"], {}),
    ("most_similar", [3], {"restrict_vocab": 20}),
    ("most_similar", ["w60"], {"clip_start": 50, "clip_end": 90}),
    ("most_similar", ["king"], {"topn": None}),
    ("most_similar_cosmul", [["king", "woman"], ["man"]], {}),
    ("most_similar_cosmul", ["king"], {"topn": None}),
    ("similar_by_vector", [PROBE], {}),
    ("similarity", ["king", "man"], {}),
    ("distance", ["king", "man"], {}),
    ("distances", ["king"], {}),
    ("distances", [PROBE, ["man", "😀"]], {}),
    ("n_similarity", [["king", "man", "unknown"], ["queen"]], {}),
    ("get_mean_vector", [["king", "unknown", "man", "w1"], [1, 5, -2, 3]], {"post_normalize": True}),
    ("get_mean_vector", [["unknown"]], {}),
    ("get_vector", ["king"], {"norm": True}),
    ("get_normed_vectors", [], {}),
    ("__getitem__", [["man", 0]], {}),
    ("closer_than", ["king", "man"], {}),
    ("rank", ["king", "man"], {}),
    ("rank_by_centrality", [["king", "man", "w3", "unknown"]], {"use_norm": False}),
    ("doesnt_match", [["king", "man", "w3", "w4"]], {}),
    ("most_similar_to_given", ["king", ["man", "w3", "w4"]], {}),
    ("relative_cosine_similarity", ["king", "man"], {}),
]


def assert_close(actual, expected):
    if isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair)
    elif isinstance(expected, str):
        assert actual == expected
    else:
        np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize(("method", "arguments", "options"), CALLS)
def test_result_matches_gensim(kv, gensim, method, arguments, options):
    assert_close(*(getattr(table, method)(*arguments, **options) for table in (kv, kv.to_gensim())))


def test_has_gensims_public_methods(gensim):
    logging_only = {"log_accuracy", "log_evaluate_word_pairs"}
    gensim_names = {name for name in vars(gensim.models.KeyedVectors) if name[0] != "_"}
    assert gensim_names - set(dir(KeyedVectors)) == logging_only


def test_word_movers_distance():
    pytest.importorskip("ot")
    kv = KeyedVectors.from_arrays("abc", [[1, 0], [4, 4], [1, 1]])
    assert kv.wmdistance(["a", "a"], ["b", "c", "unknown"], norm=False) == pytest.approx((5 + 1) / 2)
    assert kv.wmdistance(["b"], ["c"]) == pytest.approx(0, abs=1e-6)
    assert kv.wmdistance(["a"], ["unknown"]) == np.inf


def test_initial_vectors_match_gensim(gensim):
    shape = (3001, 301)  # Several chunks, and an odd number of values.
    assert np.array_equal(prep_vectors(shape, seed=7), gensim.models.keyedvectors.prep_vectors(shape, seed=7))


@given(st.integers(1, 9), st.integers(1, 300), st.integers(0, 40), st.integers(0, 99))
def test_top_k_is_a_stable_sort(queries, rows, k, seed):
    random = np.random.default_rng(seed)
    scores = random.integers(-5, 5, (queries, rows)).astype(np.float32)
    exclude = random.integers(-1, rows, (queries, 2))
    exclusions = top_k.Exclusions(2 * np.arange(queries + 1), exclude.ravel())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(top_k, "BLOCK_SCORES", 400)
        patch.setattr(top_k, "BLOCK_QUERIES", 4)
        ranking = top_k.select_top_k(
            lambda batch, block: scores[batch, block].copy(), queries, np.ones(rows), k, exclusions
        )
    for best, query_scores, excluded in zip(ranking.get_pairs(range(rows)), scores, exclude, strict=True):
        expected = [row for row in np.argsort(-query_scores, kind="stable") if row not in excluded][:k]
        assert best == [(row, query_scores[row]) for row in expected]


@pytest.mark.parametrize("metric", ["cosine", "dot", "euclidean"])
def test_batch_equals_single_queries(kv, metric):
    positives, negatives = ["king", ["king", "woman"], PROBE], [None, "man", ["w1"]]
    singles = [kv.most_similar(*pair, metric=metric) for pair in zip(positives, negatives, strict=True)]
    assert_close(kv.most_similar_batch(positives, negatives, metric=metric), singles)
    assert kv.most_similar_batch([]) == []


def test_dot_and_euclidean_against_numpy(kv):
    distances = np.linalg.norm(kv.vectors - kv["king"], axis=1)
    assert_close(kv.distances("king", metric="euclidean"), distances)
    assert_close(kv.distance("king", "man", metric="euclidean"), distances[2])
    expected = [(kv.index_to_key[row], distances[row]) for row in np.argsort(distances)[1:11]]
    assert_close(kv.most_similar("king", metric="euclidean"), expected)
    assert kv.most_similar(PROBE, metric="dot")[0][0] == kv.index_to_key[(kv.vectors @ PROBE).argmax()]


def test_queries_use_the_current_vectors(kv):
    kv.most_similar("king")
    kv["w5"] = kv["king"] * 100
    assert_close(kv.most_similar("king")[0], ("w5", 1))
    kv.vectors = kv.vectors * np.arange(1, 301, dtype=np.float32)[:, None]
    assert_close(kv.most_similar("king")[0], ("w5", 1))
    kv.vectors[13] /= 1000
    kv.forget_norms()
    assert_close(kv.most_similar("king")[0], ("w5", 1))


def test_an_integer_is_a_row_only_where_no_key_is_an_integer(kv):
    assert np.array_equal(kv[1], kv["queen"])
    nodes = KeyedVectors.from_arrays([10, 20, 2], np.eye(3))
    assert nodes[10].tolist() == nodes[np.int64(10)].tolist() == [1, 0, 0]
    assert 0 not in nodes and -1 not in kv and 300 not in kv
    with pytest.raises(KeyError):
        nodes[0]
    kv[1000] = PROBE
    assert 1 not in kv


def test_integer_tags_that_equal_their_row_need_no_index_entry():
    tags = KeyedVectors.from_arrays([0, 1, "extra"], np.eye(3))
    tags.key_to_index = {"extra": 2}
    tags[1] = [1, 1, 0]
    assert len(tags) == 3 and 2 not in tags and tags[[1, "extra"]].tolist() == [[1, 1, 0], [0, 0, 1]]
    assert tags.most_similar(0, topn=1)[0][0] == 1


@pytest.mark.parametrize("markers", [[], ["</s>"]])
def test_an_integer_is_no_row_index_among_digit_strings(markers, tmp_path):
    KeyedVectors.from_arrays([*markers, 2, 0, 1], np.eye(3 + len(markers))).save_word2vec_format(
        tmp_path / "v"
    )
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "v")
    assert 0 not in loaded
    with pytest.raises(KeyError, match=r'\["0"\].*key_type=int'):
        loaded[0]


def test_key_type_restores_integer_keys(tmp_path):
    nodes = KeyedVectors.from_arrays([2, 0, 1], np.eye(3), [9, 8, 7])
    nodes.save_word2vec_format(tmp_path / "v", tmp_path / "counts")
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "v", tmp_path / "counts", key_type=int)
    assert (loaded[0].tolist(), loaded.get_vecattr(0, "count")) == ([0, 1, 0], 8)
    target = KeyedVectors.from_arrays([0, 5], np.ones((2, 3)))
    target.intersect_word2vec_format(tmp_path / "v")
    assert target.vectors.tolist() == [[0, 1, 0], [1, 1, 1]]
    (tmp_path / "v").write_text("1 2\nword 0.5 1\n")
    with pytest.raises(ValueError, match="key_type.*'word'"):
        KeyedVectors.load_word2vec_format(tmp_path / "v", key_type=int)


@pytest.mark.parametrize("key_count", [11, 12, 13])
def test_an_integer_array_holds_keys_at_any_length(kv, key_count):
    nodes, keys = KeyedVectors.from_arrays(range(1000, 1300), kv.vectors), np.arange(1000, 1000 + key_count)
    assert nodes.most_similar(keys) == nodes.most_similar(keys.tolist())
    assert nodes.most_similar_cosmul(keys) == nodes.most_similar_cosmul(keys.tolist())


def test_similar_by_vector_accepts_integers(kv):
    assert kv.similar_by_vector(np.arange(12)) == kv.most_similar(np.arange(12.0))


@pytest.mark.parametrize("centers", [[1], [1, -30, 500]])
def test_euclidean_neighbours_of_clustered_points_are_exact(centers):
    random = np.random.default_rng(0)
    points = np.float32(random.choice(centers, (1500, 1)) + random.uniform(-0.001, 0.001, (1500, 40)))
    points[100:130] = points[0]  # More ties than a shortlist holds.
    kv = KeyedVectors.from_arrays(range(1500), points)
    for key, neighbours in enumerate(kv.most_similar_batch(range(20), metric="euclidean")):
        distances = np.linalg.norm(points.astype(np.float64) - points[key], axis=1)
        expected = [row for row in np.argsort(distances, kind="stable") if row != key][:10]
        assert_close(neighbours, [(row, distances[row]) for row in expected])
        assert [row for row, _ in neighbours] == expected


def test_the_mean_of_many_keys_matches_numpy(kv):
    rows = np.random.default_rng(0).integers(0, 300, 1000)
    mean = kv.get_mean_vector([kv.index_to_key[row] for row in rows], rows, pre_normalize=False)
    assert_close(mean, np.average(kv.vectors[rows], axis=0, weights=rows))


def test_tracebacks_suggest_spellings(kv):
    for typo, key in [("Queen", "queen"), ("qeuen", "queen"), ("naive", "naïve"), ("wooomann", "woman")]:
        with pytest.raises(KeyError) as caught:
            kv.most_similar(typo)
        assert f"did you mean '{key}'" in "".join(traceback.format_exception(caught.value))
        assert unknown_key.format_key_error(caught.value).startswith(f"Key '{typo}' not present; did you")
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args


def test_the_message_of_a_key_error_computes_no_suggestions(kv, monkeypatch):
    monkeypatch.delattr(unknown_key, "suggest_spellings")
    with pytest.raises(KeyError) as caught:
        kv["qeuen"]
    assert str(caught.value) == "Key 'qeuen' not present" and "qeuen" in repr(caught.value)


def test_zero_vectors_and_reserved_rows_give_no_nan():
    kv = KeyedVectors(2, count=5)
    for key, vector in {"a": [1, 0], "zero": [0, 0], "b": [-1, 0]}.items():
        kv.add_vector(key, vector)
    assert len(kv) == 5
    assert kv.most_similar("a") == [("zero", 0), ("b", -1)]
    assert [key for key, _ in kv.most_similar_cosmul("a")] == ["zero", "b"]
    assert kv.similarity("a", "zero") == 0


def test_adding_keys_keeps_rows_and_attributes_together(kv):
    before = copy.deepcopy(kv)
    for number in range(200):
        kv.add_vectors([f"new{number}", "king"], np.full((2, 12), number), extras={"count": [number, 0]})
    assert kv.vectors.shape == (500, 12) and kv.vectors.flags.c_contiguous
    assert np.array_equal(kv.vectors[:300], before.vectors)
    assert (kv["new150"][0], kv.get_vecattr("new150", "count"), kv.get_vecattr("king", "count")) == (
        150,
        150,
        300,
    )
    kv.set_vecattr("king", "count", 1000.5)
    kv.set_vecattr("man", "part", "noun")
    kv.sort_by_descending_frequency()
    assert (kv.get_vecattr(0, "count"), kv.get_vecattr("man", "part"), kv["new150"][0]) == (
        1000.5,
        "noun",
        150,
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda kv: kv.most_similar(), "no input"),
        (lambda kv: kv.most_similar(np.ones(5)), "12 values"),
        (lambda kv: kv.most_similar(PROBE * np.nan), "NaN"),
        (lambda kv: kv.most_similar("king", topn=2.5), "topn"),
        (lambda kv: kv.most_similar("king", restrict_vocab=-3), "restrict_vocab"),
        (lambda kv: kv.most_similar("king", metric="manhattan"), "metric"),
        (lambda kv: kv.most_similar("king", restrict_vocab=5, indexer=object()), "indexer"),
        (lambda kv: kv.most_similar_batch("king"), "list"),
        (lambda kv: kv.add_vectors(["x", "y"], np.ones((2, 3))), "shape"),
        (lambda kv: KeyedVectors.from_arrays("aa", np.eye(2)), "more than once"),
        (lambda kv: KeyedVectors(3, mapfile_path="x"), "mapfile_path"),
    ],
)
def test_invalid_input_is_rejected(kv, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(kv)
    assert len(kv) == len(kv.vectors) == 300


def test_cosmul_honours_restrict_vocab(kv):
    assert {key for key, _ in kv.most_similar_cosmul("king", restrict_vocab=3)} == {"queen", "man"}


def test_approximate_index(kv):
    pytest.importorskip("usearch")
    from fastvec.integrations.ann import UsearchIndexer

    index = UsearchIndexer(kv, expansion_search=300, workers=1)
    assert_close(kv.most_similar("king", indexer=index), kv.most_similar("king"))
    assert_close(kv.most_similar_batch(["man", PROBE], indexer=index), kv.most_similar_batch(["man", PROBE]))
