from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import orthogonal_procrustes
from scipy.stats import ortho_group
from sklearn.preprocessing import normalize

from fastvec import Corpus, KeyedVectors, analysis
from fastvec.analysis.periods import shuffle_corpora

KEYS = [f"w{n}" for n in range(3000)]
BASE_VECTORS = np.random.default_rng(0).normal(size=(3000, 30))


def create_period(seed, displacements=None):
    """Returns BASE_VECTORS, rotated, with noise that increases with the frequency rank."""
    rng, matrix = np.random.default_rng(seed), BASE_VECTORS.copy()
    for row, size in (displacements or {}).items():
        matrix[row] += size * rng.normal(size=30)
    matrix += rng.normal(size=matrix.shape) * np.sqrt(np.linspace(0.001, 1, 3000))[:, None]
    return KeyedVectors.from_arrays(
        KEYS, (matrix @ ortho_group.rvs(30, random_state=seed)).astype(np.float32)
    )


def get_words(changes):
    return [change.word for change in changes]


@given(st.integers(1, 8), st.integers(0, 1000))
def test_procrustes_matches_scipy(size, seed):
    source, target = np.random.default_rng(seed).normal(size=(2, 20, size))
    assert np.allclose(analysis.procrustes(source, target), orthogonal_procrustes(source, target)[0])


@pytest.mark.parametrize("anchors", [None, KEYS[100:200]])
def test_align_matches_scipy_on_the_shared_words(anchors):
    early, late = create_period(1), create_period(2)
    late = KeyedVectors.from_arrays(KEYS[:49:-1], late.vectors[:49:-1].copy())
    shared = anchors or KEYS[50:]
    rotation, _ = orthogonal_procrustes(normalize(early[shared]), normalize(late[shared]))
    assert np.allclose(analysis.align(early, late, anchors).vectors, early.vectors @ rotation, atol=1e-3)


def test_align_rejects_mismatched_sizes_and_too_few_anchors(vectors):
    with pytest.raises(ValueError, match="12 and of 30 dimensions"):
        analysis.align(vectors, create_period(1))
    with pytest.raises(ValueError, match="only 2 words"):
        analysis.align(vectors, vectors, ["w0", "w1"])


def test_score_corrects_distance_for_frequency():
    changes = analysis.semantic_change(
        [create_period(1), create_period(2, {40: 0.8})], topn=None, neighbours=0
    )
    assert changes[0].word == "w40" and len(changes) == 3000
    assert sum(change.distance > changes[0].distance for change in changes) > 500
    assert 0.25 < np.mean([int(word[1:]) > 1500 for word in get_words(changes[:100])]) < 0.75


def test_counts_take_precedence_over_key_order():
    order = np.random.default_rng(0).permutation(3000)
    periods = [
        KeyedVectors.from_arrays([KEYS[row] for row in order], vectors.vectors[order], 10**6 // (order + 1))
        for vectors in (create_period(1), create_period(2, {40: 0.8}))
    ]
    assert get_words(analysis.semantic_change(periods, topn=1)) == ["w40"]


def test_control_distance_is_subtracted():
    periods = [create_period(1), create_period(2, {40: 1, 50: 30})]
    control = [create_period(3), create_period(4, {50: 30})]
    assert get_words(analysis.semantic_change(periods, topn=1)) == ["w50"]
    (change,) = analysis.semantic_change(periods, controls=[control], topn=1)
    assert change.word == "w40" and change.control_distance < 0.1 < change.distance


def test_change_in_the_middle_period_is_reported_with_neighbours():
    middle = create_period(2)
    middle.vectors[[10, 20]] = middle.vectors[[20, 10]]
    changes = analysis.semantic_change({"a": create_period(1), "b": middle, "c": create_period(3)}, topn=2)
    assert set(get_words(changes)) == {"w10", "w20"}
    assert all("b" in (change.then, change.now) for change in changes)
    assert set(changes[0].neighbours["b"]) & set(changes[1].neighbours["a"])


def test_identical_periods_score_zero():
    assert analysis.semantic_change([create_period(1), create_period(1)], topn=1)[0].score < 0.01


def test_words_parameter_restricts_the_ranking():
    periods = [create_period(1), create_period(2, {40: 1})]
    assert get_words(analysis.semantic_change(periods, words=["w7", "W40"])) == ["w40", "w7"]
    with pytest.raises(KeyError, match="unknown"):
        analysis.semantic_change(periods, words=["unknown"])
    with pytest.raises(ValueError, match="at least 2 periods"):
        analysis.semantic_change(periods[:1])


@pytest.mark.parametrize("line_length", [5, 1000])
def test_shuffling_mixes_the_periods_and_keeps_every_token(line_length):
    texts = [[f"{name}{n % 7}" for n in range(size)] for name, size in (("a", 1000), ("b", 3000))]
    corpora = [
        Corpus([text[n : n + line_length] for n in range(0, len(text), line_length)]) for text in texts
    ]
    counters = [
        Counter(w for line in corpus for w in line)
        for corpus in shuffle_corpora(corpora, np.random.default_rng(0))
    ]
    assert counters[0] + counters[1] == Counter(texts[0] + texts[1])
    assert counters[0].total() == pytest.approx(1000, abs=20)
    assert 600 < sum(count for word, count in counters[0].items() if word[0] == "b") < 900


def test_words_swapped_in_the_text_rank_first():
    def generate_text(seed, swap):
        rng = np.random.default_rng(seed)
        lines = 10 * rng.integers(20, size=(4000, 1)) + rng.integers(10, size=(4000, 8))
        return [[f"w{swap.get(number, number)}" for number in line] for line in lines.tolist()]

    texts = {"then": generate_text(1, {}), "now": generate_text(2, {3: 77, 77: 3})}
    periods, controls = analysis.train_periods(texts, vector_size=24, sg=1, sample=0, workers=1)
    assert set(get_words(analysis.semantic_change(periods, controls=controls, topn=2))) == {"w3", "w77"}


@pytest.mark.parametrize("dtype", [np.int8, np.float16])
def test_procrustes_does_not_overflow_narrow_types(dtype):
    source, target = np.random.default_rng(0).integers(-127, 128, (2, 500, 4))
    expected, _ = orthogonal_procrustes(source.astype(float), target.astype(float))
    assert np.allclose(analysis.procrustes(source.astype(dtype), target.astype(dtype)), expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_align_accepts_other_float_types(vectors, dtype):
    converted = KeyedVectors(12, dtype=dtype)
    converted.add_vectors(vectors.index_to_key, vectors.vectors @ ortho_group.rvs(12, random_state=0))
    assert np.allclose(analysis.align(converted, vectors).vectors, vectors.vectors, atol=0.02)


def test_control_periods_are_matched_by_name():
    periods = {name: create_period(seed) for seed, name in enumerate("abc")}
    control = {name: periods[name] for name in "cab"}
    changes = analysis.semantic_change(periods, controls=[control], neighbours=0)
    assert all(change.control_distance == change.distance for change in changes)
