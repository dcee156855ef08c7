"""Lookups and queries on every memory layout that users assign to `vectors`, against plain NumPy."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastvec import KeyedVectors
from fastvec.vectors import normalization, search

LAYOUTS = {
    "float32": lambda matrix: matrix,
    "float64": lambda matrix: matrix.astype(np.float64),
    "float16": lambda matrix: matrix.astype(np.float16),
    "column-major": np.asfortranarray,
    "strided": lambda matrix: matrix.repeat(2, axis=1)[:, ::2],
    "big-endian": lambda matrix: matrix.astype(">f4"),
    "unaligned": lambda matrix: np.frombuffer(b"." + matrix.tobytes(), "f4", offset=1).reshape(matrix.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_matches_numpy(kv, layout, monkeypatch):
    monkeypatch.setattr(search, "VALUES_PER_BLOCK", 500)
    monkeypatch.setattr(normalization, "VALUES_PER_JOB", 500)
    kv.vectors = LAYOUTS[layout](kv.vectors)
    reference = kv.vectors.astype(np.float64)
    units = reference / np.linalg.norm(reference, axis=1)[:, None]
    shifted = (units @ units[:3].T + 1) / 2
    tolerance = {"float16": 2e-3, "float64": 1e-12}.get(layout, 1e-6)
    for actual, expected in [
        (kv[["man", "king"]], reference[[2, 0]]),
        (kv.get_vector("man", norm=True), units[2]),
        (kv.get_mean_vector(["king", "unknown", "man"], [1, 9, -3]), (units[0] - 3 * units[2]) / 4),
        (kv.similarity("king", "man"), units[0] @ units[2]),
        (kv.distances(reference[0], ["queen", "man"]), 1 - units[1:3] @ units[0]),
        (kv.get_normed_vectors(), units),
    ]:
        np.testing.assert_allclose(actual, expected, atol=tolerance, rtol=0)
    cosmul = kv.most_similar_cosmul(["king", "queen"], ["man"], topn=None)
    np.testing.assert_allclose(cosmul, shifted[:, 0] * shifted[:, 1] / (shifted[:, 2] + 1e-6), rtol=1e-4)
    assert kv.most_similar("king")[0][0] == kv.index_to_key[np.argsort(units @ units[0])[-2]]
    kv.unit_normalize_all()
    np.testing.assert_allclose(kv.vectors, units, atol=tolerance, rtol=0)
    assert kv.add_vector("king", kv["man"]) == 0 and np.array_equal(kv["king"], kv["man"])


@given(st.integers(1, 40), st.integers(0, 5), st.integers(0, 99))
def test_cosines_at_every_size(size, rows, seed):
    vector, *others = np.random.default_rng(seed).standard_normal((rows + 1, size), np.float32)
    matrix = np.reshape(others, (rows, size)).astype(np.float32)
    expected = matrix @ vector / np.linalg.norm(matrix, axis=1) / np.linalg.norm(vector)
    np.testing.assert_allclose(KeyedVectors.cosine_similarities(vector, matrix), expected, atol=1e-6)
    with pytest.raises(ValueError, match="shapes"):
        KeyedVectors.cosine_similarities(np.ones(size + 1), matrix)


def test_in_place_edits_are_visible_immediately(kv):
    kv.most_similar("king"), kv.similarity("king", "man")
    kv.vectors[2] *= -1
    kv.vectors[1] = kv["king"] * np.linalg.norm(kv["queen"]) / np.linalg.norm(kv["king"])
    assert kv.most_similar("king")[0] == ("queen", pytest.approx(1, abs=1e-6))
    assert np.array_equal(kv.get_mean_vector(["man"], pre_normalize=False), kv.vectors[2])


def test_rows_can_be_set_from_a_view_of_themselves(kv):
    before = kv.vectors.copy()
    kv[["queen", "man", "woman"]] = kv.vectors[:3]
    assert np.array_equal(kv.vectors[1:4], before[:3])


def test_add_vector_clears_the_norms_and_copies_a_read_only_matrix(kv):
    kv.most_similar("king")
    kv.add_vector("man", kv["king"] * 100)
    assert kv.most_similar("king")[0] == ("man", pytest.approx(1, abs=1e-6))
    frozen, before = kv.vectors, kv.vectors.copy()
    frozen.setflags(write=False)
    kv.add_vector("man", np.ones(12, np.float32))
    assert np.array_equal(frozen, before) and kv["man"].tolist() == [1] * 12


def test_an_out_of_range_index_raises(kv):
    kv.key_to_index["far"] = 10**9
    for call in (kv.__getitem__, kv.get_mean_vector, kv.most_similar):
        with pytest.raises(IndexError):
            call(["far"])
    with pytest.raises(IndexError):
        kv.add_vector("far", kv["king"])


def test_closer_than_and_rank_skip_reserved_rows():
    kv = KeyedVectors(2, count=5)
    kv.add_vectors(["a", "b", "c"], [[1, 0], [-1, 0], [1, 1]])
    assert (kv.closer_than("a", "b"), kv.rank("a", "b")) == (["c"], 2)


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_every_pickle_protocol(kv, subwords, assert_equal_tables, protocol):
    for vectors in (kv, subwords):
        assert_equal_tables(pickle.loads(pickle.dumps(vectors, protocol)), vectors)


def test_a_key_and_its_unit_vector_give_the_same_cosines():
    table = KeyedVectors.from_arrays(list(map(str, range(50))), np.random.default_rng(0).normal(size=(50, 7)))
    for key in table.index_to_key:
        by_vector = table.most_similar(table.get_vector(key, norm=True), topn=None)
        np.testing.assert_array_equal(table.most_similar(key, topn=None), by_vector)
