import logging
from types import SimpleNamespace

import numpy as np
import pytest

from fastvec import Corpus, FastText, Word2Vec
from fastvec.distributed.replica_group import SimulatedReplicaGroup
from fastvec.distributed.rounds import Pace
from fastvec.distributed.sharding import find_sources
from fastvec.models.replicated import train_replicated

SMALL = {"vector_size": 16, "window": 1, "workers": 1}
WORDS = [[f"w{(line + index) % 50}" for index in range(10)] for line in range(100)]


def test_weight_decay_scales_unlocked_rows_before_each_later_epoch():
    model = Word2Vec(vector_size=8, alpha=0.02, min_alpha=0.02, weight_decay=5, min_count=1)
    model.build_vocab([*WORDS, ["unseen", "locked"]])
    model.wv.vectors_lockf = np.float32([key != "locked" for key in model.wv.index_to_key])
    before = model.wv[["unseen", "locked"]]
    model.train(Corpus(WORDS), epochs=4)
    np.testing.assert_allclose(model.wv["unseen"], before[0] * np.exp(-3 * 5 * 0.02), rtol=1e-5)
    np.testing.assert_array_equal(model.wv["locked"], before[1])


def test_preset_does_not_decay_trained_weights():
    model = Word2Vec(WORDS, preset="best", vector_size=8)
    assert model.weight_decay > 0
    before = model.keyed_vectors("input")["w40"]
    model.train(Corpus([["w1", "w2"]] * 5))
    np.testing.assert_allclose(model.keyed_vectors("input")["w40"], before, atol=1e-5)


def test_preset_keeps_options_that_were_passed_or_assigned():
    model = Word2Vec(preset="best", negative=5)
    model.epochs, model.weight_decay = 5, 0
    model.build_vocab(WORDS)
    assert (model.epochs, model.weight_decay, model.negative) == (5, 0, 5) and model.alpha > 0.025


def test_preset_decays_only_initial_weights():
    corpus = Corpus(WORDS)
    model = Word2Vec(corpus, preset="best", vector_size=8)
    trained = model.keyed_vectors("sum")
    for is_seeded in (False, True):
        model.build_vocab(corpus)
        if is_seeded:
            model.seed_from(trained)
        model.train(corpus)
        assert (model.weight_decay == 0) == is_seeded


def test_memory_mapped_sum_accepts_an_update_without_new_words(tmp_path):
    Word2Vec(WORDS, preset="best", vector_size=8).save(tmp_path / "model")
    model = Word2Vec.load(tmp_path / "model", mmap="r")
    model.build_vocab(WORDS, update=True)
    assert model.wv.get_vecattr("w20", "count") == 40


def test_sum_has_the_same_initial_inputs():
    counts = dict.fromkeys(range(6000), 9)
    plain, summed = (Word2Vec(vector_size=4, vectors=vectors) for vectors in ("input", "sum"))
    plain.build_vocab_from_freq(counts)
    summed.build_vocab_from_freq(counts)
    assert summed.syn1neg.any()
    np.testing.assert_allclose(summed.keyed_vectors("input").vectors, plain.wv.vectors, atol=1e-6)


def test_invalid_weight_decay_is_rejected():
    with pytest.raises(ValueError, match="weight_decay must"):
        Word2Vec(weight_decay=-1)
    model = FastText(bucket=10)
    model.vectors = "sum"
    with pytest.raises(ValueError, match="is for Word2Vec"):
        model.build_vocab(WORDS)


def test_checkpoint_in_the_corpus_directory_is_rejected(tmp_path):
    (tmp_path / "a.txt").write_text("a b c\n" * 9)
    with pytest.raises(ValueError, match="would be read as text"):
        Word2Vec(corpus_file=tmp_path, checkpoint=tmp_path / "run")


def generate_sequences(successor_offsets: list[int], state_count: int = 12) -> np.ndarray:
    """A Markov chain whose state grows by one of `successor_offsets`, with 30 tokens for each state."""
    rng = np.random.default_rng(0)
    states = rng.integers(state_count, size=(3000, 1)) + rng.choice(successor_offsets, (3000, 8)).cumsum(
        axis=1
    )
    return states % state_count + state_count * rng.integers(30, size=states.shape)


@pytest.mark.parametrize("preset", ["best", "fast"])
@pytest.mark.parametrize("sg", [0, 1])
@pytest.mark.parametrize(("successor_offsets", "expected"), [([0], "sum"), ([1, 5], "input")])
def test_preset_sums_vectors_only_if_similar_words_cooccur(preset, sg, successor_offsets, expected, caplog):
    with caplog.at_level(logging.INFO, "fastvec"):
        model = Word2Vec(generate_sequences(successor_offsets), preset=preset, sg=sg, sample=0, **SMALL)
    assert model.vectors == expected and f"vectors={expected!r}" in caplog.messages[-1]
    assert f"epochs={model.epochs}" in caplog.text


def test_selected_inputs_equal_those_of_an_explicit_sum():
    sequences, observed = generate_sequences([1, 5]), []
    callback = SimpleNamespace(on_train_end=lambda model: observed.append(model.wv.vectors.copy()))
    selected = Word2Vec(sequences, preset="best", sg=1, callbacks=[callback], **SMALL)
    summed = Word2Vec(sequences, preset="best", sg=1, vectors="sum", **SMALL)
    assert (selected.vectors, summed.vectors) == ("input", "sum")
    np.testing.assert_allclose(selected.wv.vectors, summed.keyed_vectors("input").vectors, atol=1e-5)
    np.testing.assert_array_equal(observed[0], selected.wv.vectors)


def test_resumed_run_selects_the_same_vectors(tmp_path):
    def interrupt_training(_):
        raise InterruptedError

    sequences, options = generate_sequences([1, 5]), {"preset": "best", "sg": 1, **SMALL}
    expected = Word2Vec(sequences, **options)
    options |= {"checkpoint": tmp_path / "run", "checkpoint_every": 0}
    with pytest.raises(InterruptedError):
        Word2Vec(sequences, callbacks=[SimpleNamespace(on_epoch_end=interrupt_training)], **options)
    for _ in ("interrupted", "finished"):
        model = Word2Vec(sequences, **options)
        assert model.vectors == "input"
        np.testing.assert_allclose(model.wv.vectors, expected.wv.vectors, atol=1e-5)


def test_only_the_first_training_selects_the_vectors():
    directed, grouped = Corpus(generate_sequences([1, 5])), Corpus(generate_sequences([0]))
    model = Word2Vec(preset="best", sg=1, sample=0, **SMALL)
    for first, second, expected in ((directed, grouped, "input"), (grouped, directed, "sum")):
        model.build_vocab_from_freq(dict.fromkeys(range(360), 70))
        model.train(first)
        model.train(second, epochs=20)
        assert model.vectors == expected


@pytest.mark.parametrize("sg", [0, 1])
def test_preset_approaches_the_defaults_as_counts_grow(sg):
    model, choices = Word2Vec(preset="best", sg=sg, vector_size=2), []
    for count in (5, 20, 100):
        model.build_vocab_from_freq(dict.fromkeys(range(100), count))
        choices.append((model.epochs, model.alpha, model.negative, model.ns_exponent))
    assert choices[0][0] > choices[1][0] > choices[2][0] and choices[2] == (5, 0.025, 5, 0.75)


def test_replicas_select_the_vectors_and_record_the_tokenizer(tmp_path):
    path = tmp_path / "text.txt"
    np.savetxt(path, generate_sequences([1, 5]), "w%d")
    model = Word2Vec(preset="best", sg=1, tokenize="words", **SMALL)
    train_replicated(model, SimulatedReplicaGroup(1), find_sources([path]), 2, Pace(least_tokens=1))
    assert (model.vectors, model.wv.text_options.tokenize) == ("input", "words")
