"""`select_keys`, `reduce_dimensions` and `quantize`, against NumPy and scikit-learn."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import fastvec
from fastvec import KeyedVectors
from fastvec.analysis import align
from fastvec.data.subwords import ft_ngram_hashes
from fastvec.data.text_options import TextOptions
from fastvec.integrations.pooling import TextPooler, embed_texts
from fastvec.models.keyedvectors import FastTextKeyedVectors
from fastvec.models.sparse_vectors import SparseKeyedVectors

KINDS = [
    *((kind, method) for kind in ("dense", "subword") for method in ("float16", "int8", "pq")),
    ("parallel", "int8"),
    ("sparse", "float16"),
    ("sparse", "int8"),
]
WORDS = [f"{stem}{suffix}" for stem in range(100, 200) for suffix in ("", "ing", "ed", "ly")]


def create_vectors(kind):
    random = np.random.default_rng(0)
    matrix = random.standard_normal((len(WORDS), 12), np.float32)
    if kind == "subword":
        vectors = FastTextKeyedVectors(12, 3, 4, 5000)
        vectors.index_to_key, vectors.key_to_index = list(WORDS), {w: row for row, w in enumerate(WORDS)}
        vectors.resize_vectors()
    elif kind == "sparse":
        vectors = SparseKeyedVectors.from_arrays(list(WORDS), csr_array(matrix * (np.abs(matrix) > 0.5)))
    else:
        vectors = KeyedVectors.from_arrays(list(WORDS), matrix + 4 * (kind == "parallel"))
    vectors.expandos["count"] = random.permutation(len(WORDS)) + 1
    vectors.text_options = TextOptions("words")
    return vectors


def read_rows(vectors):
    return vectors[vectors.index_to_key]


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.fixture(params=KINDS, ids="-".join)
def quantized(request):
    return create_vectors(request.param[0]).quantize(request.param[1])


@pytest.fixture(params=["dense", "subword", "sparse"])
def original(request):
    return create_vectors(request.param)


@pytest.mark.parametrize(("kind", "method"), KINDS)
def test_quantize_approximates_the_rows_and_keeps_the_metadata(kind, method):
    original = create_vectors(kind)
    before = read_rows(original)
    result = original.quantize(method)
    tolerance = {"float16": 3e-4, "int8": 6e-3, "pq": 0.1}[method]
    assert 0 < compute_relative_error(read_rows(result), before) < tolerance
    assert (type(result), result.quantization, original.quantization) == (type(original), method, None)
    assert (result.index_to_key, result.text_options) == (WORDS, original.text_options)
    assert_array_equal(result.expandos["count"], original.expandos["count"])
    assert_array_equal(read_rows(original), before)
    if kind == "subword":
        assert compute_relative_error(result["150ingly"], original["150ingly"]) < 2 * tolerance


def test_int8_matches_a_worked_example():
    matrix = KeyedVectors.from_arrays("ab", [[2.54, -1.0, 0.011], [0, 0, 0]]).quantize().vectors
    assert matrix.codes.tolist() == [[127, -50, 1], [0, 0, 0]]
    assert_allclose(np.asarray(matrix), [[2.54, -1.0, 0.02], [0, 0, 0]], rtol=1e-6)


@pytest.mark.parametrize("method", ["float16", "int8"])
def test_nearly_parallel_rows_keep_their_differences(method):
    residuals = np.random.default_rng(0).standard_normal((200, 12), np.float32)
    matrix = residuals + np.linspace(-1000, 1000, 12, dtype=np.float32)
    matrix[0], matrix[1] = residuals[0], 0  # Rows without the common component stay accurate too.
    decoded = np.asarray(KeyedVectors.from_arrays(range(200), matrix).quantize(method).vectors)
    assert_allclose(decoded, matrix, atol=0.02)


@pytest.mark.parametrize("factor", [1e-30, 1e25])
def test_pq_keeps_norms_whose_squares_exceed_the_range_of_float32(factor):
    matrix = np.float32([[3, 4], [-12, 5]]) * np.float32(factor)
    assert_allclose(KeyedVectors.from_arrays("ab", matrix).quantize("pq").vectors[:], matrix, rtol=1e-5)


def test_select_keys_rejects_a_boolean_mask():
    with pytest.raises(TypeError, match="Boolean mask"):
        create_vectors("dense").select_keys(np.arange(len(WORDS)) < 5)


def test_float16_rounds_as_numpy_does_and_never_overflows():
    values = np.float32([[0.1, -3.3, 1234.5], [1e9, 3e8, -1e7]])
    result = np.asarray(KeyedVectors.from_arrays("ab", values).quantize("float16").vectors)
    assert_array_equal(result[0], values[0].astype(np.float16))
    assert_allclose(result[1], values[1], rtol=2**-11)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    arrays(
        np.float32, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(-(10**6), 10**6)
    ),
    st.sampled_from([1e-12, 1, 1e6]),
    st.integers(1, 9),
)
def test_quantization_error_is_bounded(matrix, factor, code_size):
    matrix = matrix * np.float32(factor)
    vectors, peaks = KeyedVectors.from_arrays(range(len(matrix)), matrix), abs(matrix).max(1, keepdims=True)
    # With fewer rows than centroids, product quantization is exact.
    cases = ("int8", None, 1 / 253), ("float16", None, 2**-11), ("pq", min(code_size, matrix.shape[1]), 2e-3)
    for method, size, bound in cases:
        decoded = np.asarray(vectors.quantize(method, code_size=size).vectors)
        assert (abs(decoded - matrix) <= bound * peaks).all()


def test_pq_error_is_close_to_that_of_scikit_learn_kmeans():
    kmeans = pytest.importorskip("sklearn.cluster").KMeans(256, n_init=1, init="random", random_state=0)
    matrix = np.random.default_rng(0).standard_normal((2000, 4)) * [8, 4, 2, 1]
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    result = KeyedVectors.from_arrays(range(2000), matrix).quantize("pq", code_size=2).vectors
    assert abs(result.basis).argmax(axis=1).tolist() == [0, 3, 1, 2]
    parts = np.hsplit(matrix @ result.basis.T, 2)
    reference = (
        np.hstack([kmeans.fit(part).cluster_centers_[kmeans.labels_] for part in parts]) @ result.basis
    )
    assert_allclose(np.linalg.norm(result, axis=1), 1, rtol=1e-5)
    assert compute_relative_error(np.asarray(result), matrix) < 1.1 * compute_relative_error(
        reference, matrix
    )


def test_queries_equal_those_on_the_decoded_rows(quantized):
    reference, keys = KeyedVectors.from_arrays(list(WORDS), read_rows(quantized)), WORDS[:40]
    calls = [
        lambda wv: wv["100ed"],
        lambda wv: wv.get_vector("100ed", norm=True),
        lambda wv: list(wv),
        lambda wv: wv.get_mean_vector(keys),
        lambda wv: wv.similarity("100", "101"),
        lambda wv: wv.distances("100"),
        lambda wv: wv.distances("100", metric="euclidean"),
        lambda wv: wv.rank("100", "150"),
        lambda wv: csr_array(wv.get_normed_vectors()).toarray(),
        lambda wv: wv.most_similar_cosmul(["100", "101"], ["102"], topn=None),
        lambda wv: wv.most_similar("100", topn=None, clip_start=7, clip_end=300),
        lambda wv: wv.most_similar_batch(keys, as_arrays=True),
        lambda wv: wv.most_similar_batch(keys[:2], allowed=WORDS[::3], metric="dot", as_arrays=True),
        lambda wv: wv.most_similar_batch(keys[:2], metric="euclidean", as_arrays=True),
        lambda wv: wv.vectors_for_all(keys).vectors,
    ]
    for call in calls:
        assert_allclose(call(quantized), call(reference), rtol=1e-4, atol=1e-5)
    assert quantized.quantization and quantized["100"].dtype == np.float32


def test_evaluation_equals_that_of_the_decoded_rows(quantized, tmp_path):
    (pairs := tmp_path / "pairs.txt").write_text("".join(f"{n}ed\t{n}ly\t{n % 7}\n" for n in range(100, 200)))
    reference = quantized.dequantize()
    questions = [(f"{n}ing", f"{n}ed", f"{n + 1}ing") for n in range(100, 120)]
    answers = [reference.most_similar([b, c], [a])[0][0] for a, b, c in questions]
    lines = [" ".join([*question, answer]) for question, answer in zip(questions, answers, strict=True)]
    (analogies := tmp_path / "analogies.txt").write_text("\n".join([": section", *lines]))
    assert quantized.evaluate_word_analogies(analogies)[0] == 1
    assert_allclose(quantized.evaluate_word_pairs(pairs)[0], reference.evaluate_word_pairs(pairs)[0], 1e-4)


@pytest.mark.parametrize(("kind", "method"), KINDS[:6])
def test_pooling_analysis_and_export_equal_those_of_the_decoded_rows(kind, method, tmp_path):
    quantized = create_vectors(kind).quantize(method)
    reference, texts = quantized.dequantize(), [["100", "150ingly", "199ed"], [], WORDS]
    assert_allclose(embed_texts(quantized, texts, "sif"), embed_texts(reference, texts, "sif"), atol=1e-5)
    TextPooler(quantized).save(tmp_path / "pooler.fastvec")
    assert fastvec.load(tmp_path / "pooler.fastvec").wv.quantization == method
    assert_allclose(align(quantized, reference).vectors, reference.vectors, atol=1e-5)
    for name, file_format in ("v.txt", None), ("v.bin", "binary"), ("v.npy", None), ("v.csv", None):
        fastvec.save(quantized, tmp_path / name, file_format)
        assert_allclose(fastvec.load(tmp_path / name)[WORDS], reference.vectors, atol=1e-6)
    assert quantized.quantization == method


@pytest.mark.parametrize("kind", ["dense", "subword"])
def test_to_gensim_gives_the_decoded_vectors(kind, gensim):
    quantized = create_vectors(kind).quantize()
    converted, keys = quantized.to_gensim(), ["100", "150ingly"][: 1 + (kind == "subword")]
    assert type(converted.vectors) is np.ndarray
    assert_allclose(converted[keys], quantized[keys], atol=1e-6)


def test_saved_and_copied_vectors_stay_quantized(quantized, tmp_path):
    quantized.save(path := tmp_path / "v.fastvec")
    mapped = fastvec.load(path, mmap="r")
    assert not mapped.vectors.scales.flags.writeable
    for result in fastvec.load(path), mapped, pickle.loads(pickle.dumps(mapped)), copy.deepcopy(quantized):
        assert (type(result), result.quantization) == (type(quantized), quantized.quantization)
        assert_array_equal(read_rows(result), read_rows(quantized))
        assert result.most_similar("100") == quantized.most_similar("100")
        assert "150ingly" not in result or (result["150ingly"] == quantized["150ingly"]).all()
    head = fastvec.load(path, limit=5)
    assert (head.quantization, head.index_to_key) == (quantized.quantization, WORDS[:5])


@pytest.mark.parametrize("method", ["float16", "int8", "pq"])
def test_queries_never_decode_the_whole_matrix(method):
    codes = create_vectors("dense").quantize(method).vectors.select_rows(np.arange(700_000) % len(WORDS))
    vectors = KeyedVectors.from_arrays(range(len(codes)), codes)
    tracemalloc.start()
    vectors.most_similar(5)
    vectors.get_mean_vector([1, 2])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert vectors.vectors is codes and peak_bytes < 4 * np.prod(codes.shape) / 2


@pytest.mark.parametrize("field", ["codes", "scales", "codebooks", "basis"])
@pytest.mark.parametrize("corrupt", [lambda array: array[1:], lambda array: array.astype(np.float64)])
def test_inconsistent_quantized_state_is_rejected(field, corrupt):
    state = create_vectors("dense").quantize("pq").to_state_dict()
    state["vectors"][field] = corrupt(state["vectors"][field])
    with pytest.raises(ValueError, match="shape"):
        KeyedVectors.from_state_dict(state)


def test_changes_of_values_are_rejected_and_lose_nothing(quantized):
    before = read_rows(quantized)

    def subtract_mean():
        quantized.vectors -= before.mean(axis=0)

    changes = [
        lambda: quantized.add_vector("new", np.ones(12)),
        lambda: quantized.__setitem__("100", np.ones(12)),
        lambda: quantized.vectors.__setitem__(0, 1),
        getattr(quantized, "adjust_vectors", quantized.resize_vectors),
        quantized.resize_vectors,
        subtract_mean,
    ]
    for change in changes:
        with pytest.raises(ValueError, match="dequantize"):
            change()
    assert quantized.index_to_key == WORDS and "new" not in quantized.key_to_index
    assert_array_equal(read_rows(quantized), before)


def test_sorting_and_normalizing_keep_the_codes(quantized):
    expected = quantized.get_vector("100", norm=True)
    quantized.sort_by_descending_frequency()
    quantized.unit_normalize_all()
    assert quantized.quantization and quantized.expandos["count"].tolist() == list(range(len(WORDS), 0, -1))
    assert_allclose(quantized["100"], expected, atol=1e-6)


def test_quantized_matrix_is_indexed_as_an_array():
    matrix = create_vectors("dense").quantize("pq", code_size=5).vectors
    decoded = np.asarray(matrix)
    for index in (
        -1,
        slice(3, 50, 2),
        [4, 2],
        decoded[:, 0] > 0,
        (slice(5), 2),
        (3, slice(2)),
        np.eye(2, dtype=int),
    ):
        assert_allclose(matrix[index], decoded[index], atol=1e-6)


def test_select_keys_by_list_and_by_count(original):
    result = original.select_keys(["199", "100ed", "199"])
    assert (type(result), result.index_to_key) == (type(original), ["199", "100ed"])
    assert_array_equal(read_rows(result), original[["199", "100ed"]])
    assert result.get_vecattr("199", "count") == original.get_vecattr("199", "count")
    assert result.text_options == original.text_options
    assert original.select_keys(3).expandos["count"].tolist() == [400, 399, 398]
    assert len(original.select_keys(10**6)) == len(WORDS) and not len(original.select_keys([]))


def test_operations_on_quantized_vectors_keep_the_method(quantized):
    selection = quantized.select_keys(["199", "100"])
    assert_allclose(read_rows(selection), quantized[["199", "100"]], atol=1e-6)
    reduced = quantized.reduce_dimensions(6)
    assert selection.quantization == reduced.quantization == quantized.quantization
    assert reduced.vectors.shape == (len(WORDS), 6)
    assert compute_relative_error(read_rows(quantized.quantize("int8")), read_rows(quantized)) < 6e-3


def test_results_share_no_array_with_the_original():
    original = create_vectors("subword")
    before = copy.deepcopy(original)
    for result in original.select_keys(WORDS), original.reduce_dimensions(12), original.dequantize():
        for array in (
            result.vectors,
            result.vectors_vocab,
            result._storage.ngrams.values,
            result.expandos["count"],
        ):
            array[:] = 0
        result.add_vector("new", np.ones(12))
    assert_array_equal(original[[*WORDS, "new"]], before[[*WORDS, "new"]])
    assert_array_equal(original.vectors_vocab, before.vectors_vocab)
    assert original.index_to_key == WORDS and original.expandos["count"].all()


def test_document_vectors_keep_their_integer_tags():
    documents = [fastvec.models.doc2vec.TaggedDocument(WORDS[n : n + 9], [n]) for n in range(20)]
    tags = fastvec.Doc2Vec(documents, vector_size=8, min_count=1, epochs=1, workers=1).dv
    result = tags.select_keys([7, 3]).quantize()
    assert result.index_to_key == [7, 3] and 0 not in result
    assert_allclose(result[3], tags[3], atol=abs(tags[3]).max() / 200)
    assert tags.select_keys(2).index_to_key == [0, 1]


def test_aliases_follow_their_rows_and_reserved_rows_are_not_selected():
    vectors = KeyedVectors(2, count=3)
    vectors.add_vector("a", np.float32([1, 0]))
    vectors.add_vector("b", np.float32([0, 1]))
    vectors.key_to_index["B"] = 1
    assert vectors.select_keys(["B", "b"]).key_to_index == {"b": 0, "B": 0}
    assert vectors.select_keys(3).index_to_key == ["a", "b"]
    assert vectors.quantize().most_similar("B") == [("a", 0)]


def test_reduce_dimensions_equals_the_truncated_svd_of_the_unit_rows(original):
    rows = read_rows(original)
    axes = np.linalg.svd(rows / np.linalg.norm(rows, axis=1, keepdims=True), full_matrices=False)[2][:5].T
    result = original.reduce_dimensions(5)
    signs = np.sign(np.vecdot(result.vectors, rows @ axes, axis=0))
    assert_allclose(result.vectors, rows @ axes * signs, atol=2e-3 * abs(rows).max())
    assert (result.vector_size, result.text_options) == (5, original.text_options)
    assert result.get_vecattr("100", "count") == original.get_vecattr("100", "count")
    if "150ingly" in original:
        assert_allclose(result["150ingly"], original["150ingly"] @ axes * signs, atol=1e-4)
    else:
        assert type(result) is KeyedVectors


def test_selection_keeps_the_ngrams_of_its_words_only():
    original, words = create_vectors("subword"), ["100ing", "123ed", "150ingly"]
    result = original.select_keys(words)
    assert result.index_to_key == words[:2]
    used = {bucket for word in words for bucket in ft_ngram_hashes(word, 3, 4, 5000)}
    trained = set(np.flatnonzero(original.vectors_ngrams.any(axis=1)).tolist())
    assert set(np.flatnonzero(result.vectors_ngrams.any(axis=1)).tolist()) == used & trained
    result.adjust_vectors()
    assert_allclose(result[words], original[words], atol=1e-7)


@pytest.mark.parametrize(
    "prune",
    [
        lambda wv: wv.select_keys(10, max_ngrams=50),
        lambda wv: wv.reduce_dimensions(12, max_ngrams=50),
        lambda wv: wv.quantize("float16", max_ngrams=50),
    ],
)
def test_max_ngrams_keeps_the_highest_use_times_norm(prune):
    original = create_vectors("subword")
    uses = np.bincount([bucket for word in WORDS for bucket in ft_ngram_hashes(word, 3, 4, 5000)], None, 5000)
    expected = np.argsort(-uses * np.linalg.norm(original.vectors_ngrams, axis=1))[:50]
    result = prune(original)
    assert set(np.flatnonzero(result.vectors_ngrams.any(axis=1))) == set(expected)
    keys = result.index_to_key
    assert_allclose(np.linalg.norm(result[keys], axis=1), np.linalg.norm(original[keys], axis=1), rtol=1e-3)


def test_quantize_drops_the_unused_buckets_of_a_full_matrix():
    original = create_vectors("subword")
    original.vectors_ngrams = np.ones((5000, 12), np.float32)
    result = original.quantize(ngram_code_size=3)
    used = {bucket for word in WORDS for bucket in ft_ngram_hashes(word, 3, 4, 5000)}
    assert not result.vectors_ngrams.flags.writeable
    assert result.to_state_dict()["vectors_ngrams"]["codes"].shape == (len(used), 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda wv: wv.select_keys(["100", "absent"]), KeyError, "absent"),
        (lambda wv: wv.select_keys("100"), TypeError, "string"),
        (lambda wv: wv.select_keys(-1), ValueError, "keys must be"),
        (lambda wv: wv.select_keys(3, max_ngrams=5), ValueError, "only to subword"),
        (lambda wv: wv.reduce_dimensions(13), ValueError, "from 1 to 12"),
        (lambda wv: wv.quantize("int4"), ValueError, "method must be"),
        (lambda wv: wv.quantize("int8", code_size=3), ValueError, "only to method"),
        (lambda wv: wv.quantize("pq", code_size=13), ValueError, "from 1 to 12"),
        (lambda wv: wv.quantize(ngram_code_size=3), ValueError, "only to subword"),
        (lambda _: create_vectors("sparse").quantize("pq"), ValueError, "reduce the dimensions"),
        (lambda _: KeyedVectors.from_arrays("a", [[np.nan]]).quantize(), ValueError, "NaN"),
        (lambda _: KeyedVectors.from_arrays("a", [[np.inf]]).reduce_dimensions(1), ValueError, "NaN"),
    ],
)
def test_invalid_arguments_name_their_cause(call, error, message):
    with pytest.raises(error, match=message):
        call(create_vectors("dense"))


def test_ignore_missing_skips_unknown_keys():
    assert create_vectors("dense").select_keys(["absent", "100"], ignore_missing=True).index_to_key == ["100"]


def test_vectors_without_keys_or_ngrams_can_be_quantized():
    for method in "float16", "int8", "pq":
        assert KeyedVectors(4).quantize(method).vectors.shape == (0, 4)
        assert not create_vectors("subword").quantize(method, max_ngrams=0)["unseen"].any()


@pytest.mark.parametrize("model_type", [fastvec.Word2Vec, fastvec.FastText])
def test_model_with_quantized_vectors_is_exported_but_not_trained(model_type, tmp_path):
    model = model_type([WORDS], vector_size=2, min_count=1, epochs=1, workers=1)
    model.wv = quantized = model.wv.quantize()
    with pytest.raises(ValueError, match="dequantize"):
        model.train([WORDS], total_examples=1, epochs=1)
    with pytest.raises(ValueError, match="dequantize"):
        model.build_vocab([["new"]], update=True)
    assert quantized.quantization == "int8" and len(quantized) == len(WORDS)
    fastvec.save(model, tmp_path / "v.bin")
    assert_allclose(fastvec.load(tmp_path / "v.bin")[WORDS], quantized[WORDS], atol=1e-6)


def test_sif_ignores_the_placeholder_counts_of_selected_keys():
    ranked = KeyedVectors.from_arrays(WORDS, read_rows(create_vectors("dense")), range(len(WORDS), 0, -1))
    selection, texts = ranked.select_keys(10), [WORDS[:3], WORDS[1:6], WORDS[:1] * 9 + WORDS[7:9]]
    without_counts = KeyedVectors.from_arrays(WORDS[:10], selection.vectors)
    assert_array_equal(embed_texts(selection, texts, "sif"), embed_texts(without_counts, texts, "sif"))
