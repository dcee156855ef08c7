from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.decomposition import PCA

from fastvec import KeyedVectors, analysis


def create_words(start, stop):
    return [f"w{n}" for n in range(start, stop)]


def normalize_vector(vector):
    return vector / np.linalg.norm(vector.astype(float))


def compute_reference_weat(vectors, x, y, a, b):
    def compute_mean_cosine(word, group):
        return np.mean(
            [normalize_vector(vectors[word]) @ normalize_vector(vectors[other]) for other in group]
        )

    associations = np.array([compute_mean_cosine(word, a) - compute_mean_cosine(word, b) for word in x + y])
    partitions = combinations(range(len(associations)), len(x))
    statistics = np.array(
        [
            associations[list(partition)].sum() - np.delete(associations, partition).sum()
            for partition in partitions
        ]
    )
    effect = (associations[: len(x)].mean() - associations[len(x) :].mean()) / associations.std(ddof=1)
    return effect, statistics[0], np.mean(statistics >= statistics[0] - 1e-12)


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 1000))
def test_weat_matches_enumeration(x_size, y_size, seed):
    matrix = np.random.default_rng(seed).normal(size=(20, 5)).astype(np.float32)
    matrix[7] = matrix[1]  # A tie.
    vectors = KeyedVectors.from_arrays(create_words(0, 20), matrix)
    lists = create_words(0, x_size), create_words(6, 6 + y_size), create_words(12, 15), create_words(15, 20)
    result = analysis.weat(vectors, *lists)
    effect, statistic, p_value = compute_reference_weat(vectors, *lists)
    assert result.exact and result.p_value == p_value
    assert (result.effect_size, result.statistic) == pytest.approx((effect, statistic), abs=1e-4)


def test_sampled_p_value_approximates_exact_value_deterministically(vectors):
    lists = create_words(0, 20), create_words(20, 36), create_words(40, 45), create_words(45, 50)
    exact, sampled = analysis.weat(vectors, *lists), analysis.weat(vectors, *lists, permutations=40_000)
    assert exact.exact and not sampled.exact
    assert sampled.p_value == pytest.approx(exact.p_value, abs=0.01)
    assert sampled == analysis.weat(vectors, *lists, permutations=40_000)


def test_long_lists_are_sampled_and_p_is_never_zero(vectors):
    order = [word for word, _ in vectors.most_similar(["w0"], ["w1"], topn=298)]
    result = analysis.weat(vectors, order[:25], order[-25:], ["w0"], ["w1"])
    assert not result.exact and result.p_value == 1 / 100_001 and result.effect_size > 1.9


def test_weat_reports_unknown_words_and_folds_case(vectors):
    result = analysis.weat(vectors, ["W0", "w0", "w1", "unknown"], create_words(2, 4), ["w5"], ["w6"])
    assert (result.missing, result.coverage) == (["unknown"], 6 / 7)
    assert (
        result.effect_size
        == analysis.weat(vectors, create_words(0, 2), create_words(2, 4), ["w5"], ["w6"]).effect_size
    )


@pytest.mark.parametrize(
    ("lists", "error", "message"),
    [
        (
            (["unknown"], ["w1"], ["w2"], ["w3"]),
            ValueError,
            "list 'x' has no word in the vocabulary.*unknown",
        ),
        (("w0", ["w1"], ["w2"], ["w3"]), TypeError, "x is a string"),
        ((["w0"], ["w1"], ["w2"], ["w2"]), ValueError, "same association"),
    ],
)
def test_weat_rejects_invalid_lists(vectors, lists, error, message):
    with pytest.raises(error, match=message):
        analysis.weat(vectors, *lists)


def test_norm_difference_matches_closed_form():
    matrix = np.array([[2, 0], [0, 3], [5, 0], [1, 1]], np.float32)
    vectors = KeyedVectors.from_arrays(["he", "she", "near_he", "between"], matrix)
    result = analysis.relative_norm_difference(vectors, ["between", "near he"], ["he"], ["she"])
    assert list(result.words) == ["near_he", "between"]
    assert [*result.words.values(), result.mean] == pytest.approx([-(2**0.5), 0, -(0.5**0.5)], abs=1e-6)


def test_direction_is_the_first_component_of_the_centred_pairs(vectors):
    pairs = list(zip(create_words(0, 6), create_words(6, 12), strict=True))
    units = np.array([[normalize_vector(vectors[word]) for word in pair] for pair in pairs])
    oracle = PCA().fit((units - units.mean(axis=1, keepdims=True)).reshape(12, -1))
    direction = analysis.bias_direction(vectors, [*pairs, ("w0", "unknown")])
    assert abs(direction.vector @ oracle.components_[0]) == pytest.approx(1)
    assert direction.explained == pytest.approx(oracle.explained_variance_ratio_[0])
    assert direction.missing == [("w0", "unknown")]


@pytest.mark.parametrize("pair", [("w0", "w1"), ("w1", "w0")])
def test_direction_points_to_the_first_word(vectors, pair):
    cosines = analysis.project(vectors, analysis.bias_direction(vectors, [pair]), ["w0", "w1"])
    assert tuple(cosines) == pair and cosines[pair[0]] > 0 > cosines[pair[1]]


def test_removal_neutralises_keeps_and_equalises(vectors):
    before, direction = vectors.vectors.copy(), analysis.bias_direction(vectors, [("w0", "w1"), ("w2", "w3")])
    result = analysis.remove_direction(vectors, direction, keep=["w4"], equalize=[("w5", "w6")])
    assert np.array_equal(vectors.vectors, before)
    assert np.allclose(result.vectors[:5], [normalize_vector(row) for row in before[:5]], atol=1e-6)
    residual = before[7] - (before[7] @ direction.vector) * direction.vector
    assert np.allclose(result["w7"], normalize_vector(residual), atol=1e-6)
    assert np.allclose(result.vectors[7:] @ direction.vector, 0, atol=1e-6)
    assert np.allclose(result.vectors[7:] @ result["w5"], result.vectors[7:] @ result["w6"], atol=1e-6)
    assert (result["w5"] - result["w6"]) @ direction.vector * (
        (normalize_vector(before[5]) - normalize_vector(before[6])) @ direction.vector
    ) > 0


def test_sparse_vectors_support_weat_but_not_removal(vectors):
    from fastvec.models.sparse_vectors import SparseKeyedVectors

    sparse_vectors = SparseKeyedVectors.from_arrays(vectors.index_to_key, sparse.csr_array(vectors.vectors))
    lists = create_words(0, 4), create_words(4, 8), create_words(8, 12), create_words(12, 16)
    assert analysis.weat(sparse_vectors, *lists).p_value == analysis.weat(vectors, *lists).p_value
    with pytest.raises(ValueError, match="needs dense vectors"):
        analysis.remove_direction(sparse_vectors, analysis.bias_direction(sparse_vectors, [("w0", "w1")]))


def test_published_lists_have_expected_sizes(shared_data, monkeypatch):
    monkeypatch.setenv("FASTVEC_DATA", str(shared_data))
    sizes = [[len(part) for part in analysis.weat_test(name)] for name in analysis.WEAT_TESTS]
    assert len(sizes) == 10 and all(x == y and a == b for x, y, a, b in sizes)
    assert analysis.read_word_pairs("definitional")[0] == ("woman", "man")
    assert len(analysis.read_words("professions")) == 320


def test_direction_of_any_norm_gives_the_same_result(vectors):
    direction = analysis.bias_direction(vectors, [("w0", "w1")])
    scaled = replace(direction, vector=3 * direction.vector)
    expected = normalize_vector(vectors["w5"]) @ direction.vector
    assert analysis.project(vectors, scaled, ["w5"]) == pytest.approx({"w5": expected}, abs=1e-6)
    assert np.allclose(analysis.remove_direction(vectors, scaled).vectors[2:] @ scaled.vector, 0, atol=1e-5)


def test_equalize_ignores_a_pair_that_resolves_to_one_key(vectors):
    direction = analysis.bias_direction(vectors, [("w0", "w1")])
    result = analysis.remove_direction(vectors, direction, equalize=[("W5", "w5")])
    assert result["w5"] @ direction.vector == pytest.approx(0, abs=1e-6)


def test_derived_vectors_keep_attributes(vectors):
    vectors.set_vecattr("w3", "weight", 0.5)
    result = analysis.remove_direction(vectors, analysis.bias_direction(vectors, [("w0", "w1")]))
    vectors.set_vecattr("w3", "weight", 2.0)
    assert result.get_vecattr("w3", "weight") == 0.5
