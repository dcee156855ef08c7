import copy
import pickle
from contextlib import nullcontext

import numpy as np
import pytest

import fastvec
from fastvec import Corpus, GloVe, cooccurrence
from fastvec._native import simd
from fastvec.counts.cooccurrence import CooccurrenceCounter
from fastvec.counts.glove import create_empty_weights
from fastvec.counts.tiles import ENTRY_DTYPE, TiledMatrix
from fastvec.counts.words import read_words
from fastvec.models.callbacks import CallbackAny2Vec

OPTIONS = {"vector_size": 12, "epochs": 3, "workers": 1}


@pytest.fixture(scope="module")
def corpus():
    """Each sentence draws mostly on one of four topics. GloVe has no loss term for a zero count."""
    random = np.random.default_rng(0)
    topics = np.where(
        random.random((1500, 20)) < 0.7, np.arange(1500)[:, None], random.integers(4, size=(1500, 20))
    )
    return Corpus([f"{'abcd'[topic % 4]}{random.integers(35)}" for topic in row] for row in topics)


@pytest.mark.parametrize("level", simd.AVAILABLE)
@pytest.mark.parametrize("size", [1, 14, 15, 100])
def test_update_matches_reference_adagrad(level, size):
    random = np.random.default_rng(size)
    weights = create_empty_weights(size)
    weights.initialize_rows(3, seed=size)
    parameters = weights.pack_parameters()
    parameters[:, :, 2 : size + 2] = random.normal(0, size**-0.5, (2, 3, size))
    entries = np.array(
        [(*random.integers(3, size=2), random.normal(), random.random()) for _ in range(20)], ENTRY_DTYPE
    )
    vectors = parameters[:, :, 2 : size + 2].astype(float)
    biases = np.array([parameters[0, :, 0], parameters[1, :, 1]], float)
    squares, bias_squares, loss = np.ones_like(vectors), np.ones_like(biases), 0
    for word, context, log_count, weight in entries.tolist():
        pair = [0, 1], [word, context]
        error = vectors[0, word] @ vectors[1, context] + biases[pair].sum() - log_count
        loss += weight * error**2
        steps = 0.3 * weight * error * vectors[pair][::-1]
        squares[pair] += steps**2
        vectors[pair] -= steps / np.sqrt(squares[pair])
        bias_squares[pair] += (weight * error) ** 2
        biases[pair] -= weight * error / np.sqrt(bias_squares[pair])

    actual = simd.load_level(level).train_glove_tile(*parameters, entries.view(np.uint8), size, 0.3)
    assert actual == pytest.approx(loss, rel=2e-3)
    np.testing.assert_allclose(parameters[:, :, 2 : size + 2], vectors, atol=2e-3)
    np.testing.assert_allclose([parameters[0, :, 0], parameters[1, :, 1]], biases, atol=2e-3)
    assert (parameters[0, :, 1] == 1).all() and (parameters[1, :, 0] == 1).all()


def build_tiled_matrix(corpus, window, x_max, exponent, workers=1, memory=None):
    _, words = read_words(corpus, None, 1, None, 1)
    counter = CooccurrenceCounter(window, "harmonic", "both", 0, 1, workers, memory)
    return TiledMatrix(
        counter, corpus, words, np.empty((2, len(words.keys), 16), np.float32), x_max, exponent
    )


@pytest.mark.parametrize("memory", [None, 50_000])
def test_tiles_contain_each_entry_once(corpus, monkeypatch, memory):
    monkeypatch.setattr("fastvec.counts.matrix.MIN_MEMORY", 1)
    matrix = build_tiled_matrix(corpus, 4, 5, 0.5, workers=2, memory=memory)
    expected = cooccurrence(corpus, 4, weighting="harmonic").toarray()
    counts, weights = np.zeros_like(expected), np.zeros_like(expected)
    for word_group, context_group, start, stop in matrix.tiles.tolist():
        entries = matrix.entries.read(start, stop)
        rows = entries["word"] * matrix.group_count + word_group
        columns = entries["context"] * matrix.group_count + context_group
        np.add.at(counts, (rows, columns), np.exp(entries["log_count"]))
        weights[rows, columns] = entries["weight"]
    assert matrix.group_count > 1
    np.testing.assert_allclose(counts, expected, rtol=1e-5)
    np.testing.assert_allclose(weights, np.minimum(1, (expected / 5) ** 0.5), rtol=1e-5)


@pytest.mark.parametrize(("count", "weight"), [(1, 0.0316), (10, 0.1778), (50, 0.5946), (200, 1)])
def test_weighting_function_matches_known_values(count, weight):
    corpus = Corpus([["a", "b"]] * count)
    assert build_tiled_matrix(corpus, 1, 100, 0.75).entries.read(0, 2)["weight"] == pytest.approx(
        weight, abs=1e-4
    )
    # With vectors and biases near zero, the first loss is f(x) ln(x)^2 / 2.
    loss = GloVe(corpus, min_count=1, epochs=1).epoch_losses[0]
    assert loss == pytest.approx(weight * np.log(count) ** 2 / 2, rel=0.02, abs=1e-4)


@pytest.mark.parametrize("workers", [1, 3])
def test_neighbours_share_a_topic(corpus, workers):
    model = GloVe(corpus, vector_size=8, x_max=10, workers=workers)
    assert len(model.epoch_losses) == 15 and model.epoch_losses[-1] < model.epoch_losses[0]
    assert (model.wv.vectors == model.word_vectors + model.context_vectors).all()
    assert np.mean([near[0] == key[0] for key in corpus[0] for near, _ in model.wv.most_similar(key)]) > 0.9


def test_seed_determines_the_vectors(corpus):
    first, repeated, other = (GloVe(corpus, seed=seed, **OPTIONS).wv.vectors.tobytes() for seed in (1, 1, 2))
    assert first == repeated != other


@pytest.mark.parametrize("route", [None, "r", "r+", "pickle"])
def test_training_resumes_exactly_after_save_and_load(corpus, tmp_path, route):
    first = GloVe(corpus, **OPTIONS)
    first.save(tmp_path / "model")
    model = (
        pickle.loads(pickle.dumps(first))
        if route == "pickle"
        else fastvec.load(tmp_path / "model", mmap=route)
    )
    model.train(corpus, epochs=2)
    expected_result = GloVe(corpus, **OPTIONS | {"epochs": 5})
    assert model.wv.vectors.tobytes() == expected_result.wv.vectors.tobytes()
    assert model.epoch_losses == expected_result.epoch_losses and model.epochs == 3


def test_vocabulary_update_preserves_existing_vectors(corpus):
    model = GloVe(corpus, **OPTIONS)
    before, count, more = model.wv["a1"].copy(), model.wv.get_vecattr("a1", "count"), [["new", "a1"]] * 5
    model.build_vocab(more, update=True)
    assert (model.wv["a1"] == before).all() and model.wv.get_vecattr("a1", "count") == count + 5
    untrained, absent = model.wv["new"].copy(), model.wv["b1"].copy()
    model.train(more)
    assert (model.wv["new"] != untrained).any() and (model.wv["b1"] == absent).all()


def move_to_front(wv, key):
    wv.set_vecattr(key, "count", 10**6)
    wv.sort_by_descending_frequency()


@pytest.mark.parametrize("route", ["original", "load", "pickle", "copy", "deepcopy", "assigned_wv"])
def test_weights_follow_a_sorted_wv(corpus, tmp_path, route):
    model = GloVe(corpus, **OPTIONS)
    before, bias = model.wv["a1"].copy(), model.word_biases[model.wv.get_index("a1")]
    if route == "load":
        model.save(tmp_path / "model")
        model = fastvec.load(tmp_path / "model", mmap="r")
    elif route == "assigned_wv":
        wv = copy.deepcopy(model.wv)
        wv.expandos["count"] = np.arange(len(wv))
        wv.sort_by_descending_frequency()
        model.wv = wv
    elif route != "original":
        model = pickle.loads(pickle.dumps(model)) if route == "pickle" else getattr(copy, route)(model)
    move_to_front(model.wv, "a1")
    assert model.word_biases[0] == bias
    np.testing.assert_array_equal(model.word_vectors + model.context_vectors, model.wv.vectors)
    model.train([["b1", "b2"]], epochs=1)
    assert model.wv.index_to_key[0] == "a1" and (model.wv["a1"] == before).all()


def test_sorting_wv_in_a_callback_trains_the_right_rows(corpus):
    class SortingCallback(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            model.wv.expandos["count"] = np.arange(len(model.wv))
            model.wv.sort_by_descending_frequency()

    model = GloVe(corpus, **OPTIONS)
    before = {key: model.wv[key].copy() for key in model.wv.index_to_key}
    model.train([["b1", "b2"]], epochs=1, callbacks=[SortingCallback()])
    assert {key for key, vector in before.items() if (model.wv[key] != vector).any()} == {"b1", "b2"}


def test_save_during_an_epoch_stores_the_current_vectors(corpus, tmp_path, monkeypatch):
    model = GloVe(corpus, **OPTIONS)
    before = model.wv.vectors.copy()

    def save_and_interrupt(entry_count):
        model.save(tmp_path / "model")
        raise KeyboardInterrupt

    monkeypatch.setattr("fastvec.models.glove.track_progress", lambda *_: nullcontext(save_and_interrupt))
    with pytest.raises(KeyboardInterrupt):
        model.train(corpus)
    model.build_vocab([["new"] * 5], update=True)
    for current in (fastvec.load(tmp_path / "model"), model):
        assert (current.wv.vectors[: len(before)] != before).any()
        np.testing.assert_array_equal(current.wv.vectors, current.word_vectors + current.context_vectors)


def test_callbacks_observe_current_vectors(corpus):
    observations = []

    class RecordingCallback(CallbackAny2Vec):
        def on_epoch_end(self, model):
            observations.append((len(model.epoch_losses), model.wv.most_similar("a1")))

    model = GloVe(corpus, callbacks=[RecordingCallback()], **OPTIONS)
    assert [epoch for epoch, _ in observations] == [1, 2, 3]
    assert observations[0][1] != observations[2][1] == model.wv.most_similar("a1")


@pytest.mark.parametrize("alpha", [0.05, 5])
def test_33_words_in_2_dimensions_stay_finite(alpha):
    tokens = np.random.default_rng(0).zipf(1.3, 150_000) % 33
    model = GloVe([tokens], vector_size=2, alpha=alpha)
    assert np.isfinite(model.wv.vectors).all() and model.epoch_losses[-1] < model.epoch_losses[0] / 5


@pytest.mark.parametrize(
    "option",
    [{"window": 0}, {"vector_size": 0}, {"alpha": np.nan}, {"x_max": 0}, {"epochs": 0}, {"workers": 0}],
)
def test_invalid_options_are_rejected_before_reading(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        GloVe(corpus_file="missing.txt", **option)


def test_untrainable_input_raises(corpus):
    with pytest.raises(ValueError, match="nothing to train on"):
        GloVe([["a"], ["b"]], min_count=1)
    with pytest.raises(ValueError, match="build_vocab first"):
        GloVe().train(corpus)
    model = GloVe(corpus, **OPTIONS)
    model.wv.add_vector("added", np.ones(12))
    with pytest.raises(ValueError, match="keys without valid weights"):
        model.train(corpus)
    move_to_front(model.wv, "added")
    with pytest.raises(ValueError, match="keys without valid weights"):
        model.train(corpus)
