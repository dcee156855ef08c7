import sys

import numpy as np
import pytest

import fastvec
from fastvec import KeyedVectors
from fastvec.integrations.skip_thought import SkipThought, compute_contrastive_loss

torch = pytest.importorskip("torch")
SMALL = {"vector_size": 24, "min_count": 1, "batch_size": 32, "workers": 1}


def generate_sentences(length, seed):
    """Each sentence names the topic after its predecessor's, so neighbours share only noise words."""
    random = np.random.default_rng(seed)
    return [
        [f"topic{number % 30}", *(f"noise{n}" for n in random.integers(20, size=random.integers(1, 4)))]
        for number in range(length)
    ]


def compute_next_sentence_accuracy(model, sentences):
    """Among the next sentence and the nine that lie 5 to 13 positions later."""
    vectors, queries = model.encode(sentences), np.arange(len(sentences) - 14)[:, None]
    return np.mean((vectors @ vectors.T)[queries, queries + [1, *range(5, 14)]].argmax(axis=1) == 0)


@pytest.fixture(scope="module")
def model():
    return SkipThought(generate_sentences(900, 0), word_size=16, epochs=4, alpha=0.01, **SMALL)


def test_training_improves_held_out_accuracy(model):
    untrained, held_out = (
        SkipThought(generate_sentences(900, 0), word_size=16, epochs=0, **SMALL),
        generate_sentences(200, 1),
    )
    assert (
        compute_next_sentence_accuracy(untrained, held_out)
        < 0.3
        < 0.8
        < compute_next_sentence_accuracy(model, held_out)
    )
    assert len(model.losses) == 4 and model.losses[-1] < model.losses[0]


def test_encode_matches_mean_state_of_reference_gru(model):
    weights = model.gru_weights

    def iterate_states(words):
        state = np.zeros(24)
        for word in words:
            new = np.split(weights["weight_ih_l0"] @ model.wv[word] + weights["bias_ih_l0"], 3)
            old = np.split(weights["weight_hh_l0"] @ state + weights["bias_hh_l0"], 3)
            reset, update = (1 / (1 + np.exp(-new[gate] - old[gate])) for gate in (0, 1))
            state = (1 - update) * np.tanh(new[2] + reset * old[2]) + update * state
            yield state

    short, long = generate_sentences(70, 2), [f"topic{n % 30}" for n in range(80)]
    sums = [sum(iterate_states(words)) for words in short] + [
        sum(iterate_states(long[:40])) + sum(iterate_states(long[40:]))
    ]
    vectors = model.encode([[], ["unseen"], *([*words, "unseen"] for words in short), long])
    assert not vectors[:2].any()
    np.testing.assert_allclose(vectors[2:], sums / np.linalg.norm(sums, axis=1, keepdims=True), atol=1e-5)
    assert not np.allclose(*model.encode([long[:5], long[4::-1]]), atol=0.01)
    assert model.encode([]).shape == (0, 24)


def test_identical_sentences_give_uniform_loss():
    assert compute_contrastive_loss(torch.ones(9, 4)).item() == pytest.approx(np.log(8))


@pytest.mark.parametrize("mmap", [None, "r"])
def test_loaded_model_encodes_identically_and_resumes_training(model, tmp_path, mmap):
    model.save(tmp_path / "model")
    loaded = fastvec.load(tmp_path / "model", mmap=mmap)
    np.testing.assert_array_equal(
        loaded.encode(generate_sentences(5, 3)), model.encode(generate_sentences(5, 3))
    )
    loaded.train(generate_sentences(40, 4), epochs=1)
    assert len(loaded.losses) == 5 and not np.array_equal(loaded.wv.vectors, model.wv.vectors)


def test_seed_determines_the_result():
    before = torch.get_rng_state()
    first, repeated, other = (
        SkipThought(generate_sentences(40, 0), epochs=1, seed=seed, **SMALL) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first.wv.vectors, repeated.wv.vectors)
    assert not np.array_equal(first.wv.vectors, other.wv.vectors)
    assert torch.equal(before, torch.get_rng_state())


def test_word_vectors_initialize_embeddings_and_are_not_modified():
    pretrained = KeyedVectors.from_arrays(["elsewhere", "topic0"], np.array([[3, 4], [0, 2]], np.float32))
    model = SkipThought(generate_sentences(40, 0), word_vectors=pretrained, epochs=1, **SMALL)
    np.testing.assert_allclose(model.wv["elsewhere"], [0.6, 0.8])
    assert 0 < np.linalg.norm(model.wv["topic0"] - [0, 1]) < 0.1
    assert "topic1" in model.wv and pretrained["topic0"].tolist() == [0, 2]
    with pytest.raises(ValueError, match="word_size"):
        SkipThought(generate_sentences(40, 0), word_vectors=pretrained, word_size=3)
    with pytest.raises(ValueError, match="none of the corpus's words"):
        SkipThought([["other"]] * 9, word_vectors=pretrained)


def test_long_sentence_is_trained_without_truncation():
    line = [["a", "b", "c"] * 100 + ["last"]]
    start, end = (SkipThought(line, epochs=epochs, **SMALL).wv["last"] for epochs in (0, 1))
    assert not np.array_equal(start, end)


@pytest.mark.parametrize("option", [{"vector_size": 0}, {"alpha": np.nan}, {"batch_size": 2}, {"epochs": -1}])
def test_invalid_option_error_names_the_option(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        SkipThought(generate_sentences(9, 0), **option)


def test_insufficient_text_and_missing_extra_raise(monkeypatch):
    with pytest.raises(ValueError, match="3 or more sentences"):
        SkipThought(generate_sentences(2, 0), **SMALL)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r'pip install ".\[torch\]"'):
        SkipThought(generate_sentences(9, 0), **SMALL)
