"""tf-idf and PMI against Jurafsky and Martin's worked numbers, dense NumPy and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from fastvec import ppmi, term_document, tfidf
from fastvec.counts.ppmi import pmi
from fastvec.counts.tfidf import inverse_document_frequency

FRUIT = np.array([[2, 8, 9, 442, 25], [0, 0, 1, 60, 19], [1670, 1683, 85, 5, 4], [3325, 3982, 378, 5, 13]])
matrices = arrays(
    np.float64,
    array_shapes(min_dims=2, max_dims=2, max_side=7),
    elements=st.sampled_from([0, 0, 0, 0.25, 1, 2, 7, 300, 2.0**40 + 1]),
    fill=st.just(0),
)


def compute_dense_pmi(counts, alpha, add_k, shift):
    counts = counts + add_k
    with np.errstate(all="ignore"):
        contexts = np.where(counts.sum(axis=0) > 0, counts.sum(axis=0) ** alpha, 0)
        values = np.log2(counts / counts.sum(axis=1, keepdims=True) / (contexts / contexts.sum()) / shift)
    return np.where(counts > 0, values, 0)


def test_idf_and_weights_match_textbook_values():
    counts = (np.arange(37)[:, None] < [1, 2, 4, 12, 21, 34, 36, 37]).astype(int)
    idf = [1.57, 1.27, 0.966, 0.489, 0.246, 0.037, 0.012, 0]
    np.testing.assert_allclose(inverse_document_frequency(counts), idf, atol=3e-3)
    counts[:4, 4], counts[21, 4] = [1, 0, 7, 13], 1
    np.testing.assert_allclose(tfidf(counts).toarray()[:4, 4], [0.074, 0, 0.22, 0.28], atol=3e-3)


def test_ppmi_matches_textbook_values():
    expected = [[0, 0, 0, 4.38, 3.30], [0, 0, 0, 4.10, 5.51], [0.18, 0.01, 0, 0, 0], [0.02, 0.09, 0.28, 0, 0]]
    np.testing.assert_allclose(ppmi(FRUIT, alpha=1).toarray(), expected, atol=5e-3)
    assert ppmi(FRUIT, alpha=1, add_k=2)[1, 4] == pytest.approx(5.31, abs=5e-3)
    assert ppmi(FRUIT)[1, 4] == pytest.approx(4.01, abs=5e-3)


@given(matrices)
def test_schemes_equal_their_formulas(counts):
    with np.errstate(all="ignore"):
        idf = np.log10(len(counts) / np.count_nonzero(counts, axis=0))
        expected = {
            "log1p": np.where(counts > 0, np.log10(counts + 1) * idf, 0),
            "sublinear": np.where(counts > 0, (1 + np.log10(counts)) * idf, 0),
            "sklearn": TfidfTransformer().fit_transform(counts).toarray(),
        }
    for scheme, weights in expected.items():
        actual = tfidf(counts, scheme)
        np.testing.assert_allclose(actual.toarray(), weights, atol=1e-12)
        assert actual.nnz == np.count_nonzero(weights)


@given(matrices, st.sampled_from([0, 0.75, 1]), st.sampled_from([0, 0.1, 2]), st.sampled_from([0.5, 1, 3]))
def test_pmi_equals_the_dense_formula(counts, alpha, add_k, shift):
    expected = compute_dense_pmi(counts, alpha, add_k, shift)
    np.testing.assert_allclose(pmi(counts, alpha, add_k, shift).toarray(), expected, atol=1e-10)
    positive = ppmi(counts, alpha, add_k, shift)
    np.testing.assert_allclose(positive.toarray(), expected.clip(0), atol=1e-10)
    assert (positive.data > 0).all() and positive.has_canonical_format


@pytest.mark.parametrize("add_k", [0, 1])
def test_multithreaded_weights_match_reference(add_k, monkeypatch):
    monkeypatch.setattr("fastvec.counts.matrix.BLOCK_NONZEROS", 10_000)
    monkeypatch.setattr("fastvec.counts.matrix.MIN_JOB_NONZEROS", 10_000)
    counts = np.random.default_rng(0).poisson(np.geomspace(0.01, 9, 800), (700, 800)).astype(float)
    expected = compute_dense_pmi(counts, 0.75, add_k, 1).clip(0)
    np.testing.assert_allclose(ppmi(counts, add_k=add_k, workers=3).toarray(), expected, atol=1e-10)
    expected = TfidfTransformer().fit_transform(counts).toarray()
    np.testing.assert_allclose(tfidf(counts, "sklearn", workers=3).toarray(), expected)


def test_add_k_fills_zero_entries_within_the_memory_limit():
    size = 100_000
    counts = sparse.csr_array(
        (np.full(size, 1e6), (np.arange(size), np.arange(size).clip(1))), shape=(size, size)
    )
    smoothed = ppmi(counts, alpha=1, add_k=1e-3)
    # Column 0 is empty, so it has only the pseudocount; any other zero entry has negative PMI.
    assert smoothed.nnz == size
    shifted = ppmi(counts, alpha=1, add_k=1e-3, shift=0.5)
    assert shifted.nnz == 2 * size and shifted[5, 0] == pytest.approx(1)
    with pytest.raises(ValueError, match="fills 10,000,000,000 entries"):
        pmi(counts, add_k=1)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
def test_duplicate_entries_do_not_overflow(dtype):
    maximum = int(np.iinfo(dtype).max)
    counts = sparse.coo_array((np.array([maximum] * 3, dtype), ([0] * 3, [0] * 3)), shape=(10, 1))
    assert tfidf(counts)[0, 0] == pytest.approx(np.log10(3 * maximum + 1)) and counts.nnz == 3


def test_independent_counts_have_no_positive_pmi():
    assert ppmi(np.outer([1, 3, 7], [0.1, 0.7, 11]), alpha=1).nnz == 0


@pytest.mark.parametrize("apply_weighting", [tfidf, ppmi])
class TestInputs:
    @pytest.mark.parametrize(
        "kind",
        [
            sparse.csr_matrix,
            sparse.csc_array,
            sparse.coo_array,
            sparse.lil_array,
            sparse.dok_array,
            np.ndarray.tolist,
        ]
        + [
            lambda counts: counts.astype(np.uint16),
            lambda counts: sparse.csr_array(counts, dtype=np.float32),
        ],
    )
    def test_all_matrix_formats_are_accepted(self, apply_weighting, kind):
        actual = apply_weighting(kind(FRUIT))
        assert isinstance(actual, sparse.csr_array)
        np.testing.assert_allclose(actual.toarray(), apply_weighting(FRUIT).toarray(), atol=1e-6)

    @pytest.mark.parametrize("indices", [[2, 0, 2, 1, 0], [2, 0, 1, 1, 0]])
    def test_noncanonical_input_is_read_correctly_and_not_modified(self, apply_weighting, indices):
        parts = np.array([1.0, 2, 3, 4, 0]), np.array(indices, np.int32), np.array([0, 3, 5, 5], np.int32)
        counts = sparse.csr_array(tuple(part.copy() for part in parts), shape=(3, 3))
        actual = apply_weighting(counts)
        np.testing.assert_allclose(actual.toarray(), apply_weighting(counts.toarray()).toarray())
        for name, part in zip(("data", "indices", "indptr"), parts, strict=True):
            assert (getattr(counts, name) == part).all()
            assert not np.shares_memory(getattr(counts, name), getattr(actual, name))

    @pytest.mark.parametrize("index", [np.int32, np.int64])
    @pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
    def test_reassigned_csr_arrays_are_validated(self, apply_weighting, index, dtype):
        counts = sparse.csr_array(FRUIT, dtype=dtype)
        counts.data = np.repeat(counts.data, 2)[::2]
        counts.indices = counts.indices.astype(index)
        actual = apply_weighting(counts)
        actual.check_format()
        np.testing.assert_allclose(actual.toarray(), apply_weighting(FRUIT).toarray(), atol=1e-6)
        counts.indptr = counts.indptr[:-1]
        with pytest.raises(ValueError, match="index pointer"):
            apply_weighting(counts)

    @pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (2, 2)])
    def test_empty_input_gives_zeros(self, apply_weighting, shape):
        actual = apply_weighting(np.zeros(shape))
        assert actual.shape == shape and actual.nnz == 0

    @pytest.mark.parametrize("value", [-1.0, np.nan, np.inf])
    def test_invalid_counts_raise(self, apply_weighting, value):
        with pytest.raises(ValueError, match=f"row 1 contains {value}"):
            apply_weighting([[1, 2], [3, value]])

    def test_non_matrix_input_raises(self, apply_weighting):
        with pytest.raises(TypeError, match="real numbers"):
            apply_weighting(["some text"])
        with pytest.raises(ValueError, match="2 dimensions"):
            apply_weighting([1, 2])
        with pytest.raises(ValueError, match="index outside"):
            apply_weighting(sparse.csr_array(([1.0], [9], [0, 1]), shape=(1, 2)))

    def test_labels_are_copied(self, apply_weighting):
        counts = term_document([["a", "a"], ["b"]])
        weights = apply_weighting(counts)
        counts.column_labels.reverse()
        assert weights.column_labels == ["a", "b"]


def test_new_documents_use_a_precomputed_idf():
    idf = inverse_document_frequency(FRUIT)
    np.testing.assert_allclose(tfidf(FRUIT[:1], idf=idf).toarray(), tfidf(FRUIT).toarray()[:1])
    with pytest.raises(ValueError, match="5 columns"):
        tfidf(FRUIT, idf=idf[:2])
