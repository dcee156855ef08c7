"""PPMI and SVD against dense NumPy, and imports in a new process."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

import fastvec
from fastvec import PPMI, SVD, Corpus, KeyedVectors, cooccurrence, ppmi, term_document, tfidf
from fastvec.counts.svd import compute_truncated_svd
from fastvec.models.sparse_vectors import SparseKeyedVectors


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """On a busy machine, LAPACK's threads wait for each other far longer than these oracles take."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(scope="module")
def corpus():
    """Each sentence draws on one of four topics."""
    random = np.random.default_rng(0)
    return Corpus(
        [f"{'abcd'[number % 4]}{word}" for word in random.integers(15, size=9)] for number in range(400)
    )


@pytest.fixture(scope="module")
def sparse_model(corpus):
    return PPMI(corpus)


def test_cosines_match_textbook_values():
    counts = sparse.csr_array([[442, 8, 2], [5, 1683, 1670], [5, 3982, 3325]])
    vectors = SparseKeyedVectors.from_arrays(["cherry", "digital", "information"], counts)
    assert vectors.similarity("cherry", "information") == pytest.approx(0.018, abs=5e-4)
    assert vectors.similarity("digital", "information") == pytest.approx(0.996, abs=5e-4)


def test_ppmi_model_equals_ppmi_of_cooccurrence(corpus):
    model = PPMI(corpus, window=3, window_weighting="harmonic", alpha=1, shift=2)
    expected = ppmi(cooccurrence(corpus, 3, weighting="harmonic"), alpha=1, shift=2)
    assert sparse.issparse(model.wv.vectors) and model.wv.index_to_key == expected.row_labels
    np.testing.assert_allclose(model.wv.vectors.toarray(), expected.toarray(), atol=1e-5)


def test_sparse_queries_equal_dense_ones(sparse_model, monkeypatch):
    sparse_wv = sparse_model.wv
    dense = KeyedVectors.from_arrays(sparse_wv.index_to_key, sparse_wv.vectors.toarray())
    monkeypatch.setattr("fastvec.vectors.table_search.QUERY_BATCH_VALUES", 100)
    for run_query in (
        lambda wv: wv.most_similar("a1", topn=5),
        lambda wv: wv.most_similar(["a1", "b1"], ["a2"], restrict_vocab=30),
        lambda wv: wv.most_similar("a1", metric="euclidean"),
        lambda wv: wv.most_similar_cosmul(["a1", "b1"], ["a2"]),
        lambda wv: wv.most_similar_batch(["a1", "b1", "c1", "d1", "a2"], topn=3)[4],
    ):
        assert dict(run_query(sparse_wv)) == pytest.approx(dict(run_query(dense)), rel=1e-4)
    assert sparse_wv.doesnt_match(["a1", "a2", "b1"]) == "b1"
    np.testing.assert_allclose(sparse_wv.distances("a1"), dense.distances("a1"), atol=1e-6)
    np.testing.assert_allclose(
        sparse_wv.get_normed_vectors().toarray(), dense.get_normed_vectors(), atol=1e-6
    )


def test_sparse_vectors_reject_dense_operations(sparse_model, tmp_path):
    with pytest.raises(ValueError, match="use the SVD model"):
        sparse_model.wv.save_word2vec_format(tmp_path / "v.txt")
    with pytest.raises(ValueError, match="use the SVD model"):
        sparse_model.wv["new"] = sparse_model.wv["a1"]


def test_invalid_sparse_index_is_rejected(corpus, tmp_path):
    model = PPMI(corpus)
    model.wv.vectors.indices[3] = 10**6
    with pytest.raises(ValueError, match="indices"):
        model.save(tmp_path / "model")
    state = PPMI(corpus).wv.to_state_dict()
    state["vectors"]["indices"][3] = 10**6
    with pytest.raises(ValueError, match="indices"):
        SparseKeyedVectors.from_state_dict(state)


@pytest.mark.parametrize("mmap", [None, "r"])
@pytest.mark.parametrize("build", [PPMI, SVD, lambda corpus: SVD(corpus, vector_size=4, weighting="tfidf")])
def test_save_and_load_round_trip(corpus, tmp_path, build, mmap):
    model = build(corpus)
    model.save(tmp_path / "model")
    loaded = fastvec.load(tmp_path / "model", mmap=mmap)
    assert type(loaded) is type(model) and loaded.window == 2
    assert loaded.wv.most_similar("a1") == model.wv.most_similar("a1")
    assert all(key.startswith("a") for key, _ in loaded.wv.most_similar("a1"))
    if getattr(model, "dv", None):
        assert (loaded.infer_vector(["a1"]) == model.infer_vector(["a1"])).all()


@pytest.mark.parametrize("shape", [(900, 700), (650, 800), (30, 50)])
def test_truncated_svd_matches_lapack(shape):
    matrix = sparse.random_array(shape, density=0.3, format="csr", rng=0)
    matrix = sparse.csr_array(matrix * np.geomspace(1, 0.01, shape[1]))
    left, values, right = compute_truncated_svd(matrix, 8, seed=1, workers=2)
    u, s, vt = np.linalg.svd(matrix.toarray(), full_matrices=False)
    np.testing.assert_allclose(values, s[:8], rtol=1e-4)
    np.testing.assert_allclose(left * values @ right.T, u[:, :8] * s[:8] @ vt[:8], atol=5e-3)


@pytest.mark.parametrize("side", [6, 700])
def test_dimensions_past_the_rank_are_zero(side):
    groups = np.arange(side) % 3
    matrix = sparse.csr_array((groups[:, None] == groups) * (groups + 1.0))
    left, values, right = compute_truncated_svd(matrix, 10, seed=1, workers=1)
    assert np.count_nonzero(values) == 3 and not left[:, 3:].any()
    np.testing.assert_allclose(left * values @ right.T, matrix.toarray(), atol=1e-3)


def test_svd_vectors_are_u_times_root_sigma(corpus, sparse_model):
    model = SVD(corpus, vector_size=4)
    u, s, _ = np.linalg.svd(sparse_model.wv.vectors.toarray())
    np.testing.assert_allclose(
        model.wv.vectors @ model.wv.vectors.T, u[:, :4] * s[:4] @ u[:, :4].T, atol=1e-4
    )


def test_lsa_embeds_old_and_new_documents(corpus):
    model = SVD(corpus, vector_size=4, weighting="tfidf")
    u, s, _ = np.linalg.svd(tfidf(term_document(corpus)).toarray(), full_matrices=False)
    np.testing.assert_allclose(
        model.dv.vectors @ model.dv.vectors.T, u[:, :4] * s[:4] ** 2 @ u[:, :4].T, atol=1e-4
    )
    np.testing.assert_allclose(model.infer_vectors(corpus), model.dv.vectors, atol=1e-5)
    assert all(number % 4 == 2 for number, _ in model.dv.most_similar(model.infer_vector(["c3", "unseen"])))
    assert not model.infer_vector([]).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weighting": "tfidf", "window": 5}, "window applies"),
        ({"scheme": "sklearn"}, "scheme applies"),
        ({"vector_size": 0}, "vector_size"),
        ({"shift": 0}, "shift"),
    ],
)
def test_invalid_options_are_rejected_before_reading(options, message):
    with pytest.raises(ValueError, match=message):
        SVD(corpus_file="missing.txt", **options)


def test_importing_and_querying_need_no_numba(sparse_model, tmp_path):
    sparse_model.save(tmp_path / "model")
    code = "import sys, fastvec; fastvec.load(sys.argv[1]).wv.most_similar('a1'); fastvec.GloVe; fastvec.SVD"
    subprocess.run(
        [sys.executable, "-c", code + "; assert 'numba' not in sys.modules", tmp_path / "model"], check=True
    )


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache directory follows XDG")
@pytest.mark.parametrize("has_home", [True, False])
def test_kernels_run_where_the_install_is_read_only(tmp_path, has_home):
    # A file at the directory's path prevents even root from writing there.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "user.py").write_text(
        "from fastvec.counts.jit import compile_kernel\n@compile_kernel\ndef get_one(): return 1\n"
    )
    cache = tmp_path / ("cache" if has_home else "__pycache__")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-c", "import user; assert user.get_one() == 1"]
    subprocess.run(command, cwd=tmp_path, env=environment | {"XDG_CACHE_HOME": str(cache)}, check=True)
    assert any(tmp_path.rglob("*.nbi")) == has_home


def test_cached_kernels_load_in_a_process_that_also_compiles():
    code = (
        "import fastvec, numba; "
        "assert fastvec.tfidf([[9, 0], [0, 99]]).data.round(3).tolist() == [0.301, 0.602]; "
        "assert numba.njit(lambda number: number + 1)(1) == 2"
    )
    fastvec.tfidf([[1]])
    subprocess.run([sys.executable, "-c", code], check=True)


def test_svd_gives_the_same_values_on_threads(monkeypatch):
    monkeypatch.setattr("fastvec.counts.matrix.MIN_JOB_NONZEROS", 100)
    matrix = sparse.random_array((700, 700), density=0.02, format="csr", rng=1)
    expected = np.linalg.svd(matrix.toarray(), compute_uv=False)[:3]
    np.testing.assert_allclose(compute_truncated_svd(matrix, 3, 1, workers=3).values, expected, rtol=1e-3)
