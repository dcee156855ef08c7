"""Inputs on which word2vec programs are known to fail."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from fastvec import Corpus, Word2Vec
from fastvec._utils.threads import get_cpu_count
from fastvec.models.callbacks import CallbackAny2Vec, StopTraining

SENTENCES = [[f"w{n}" for n in row] for row in np.random.default_rng(0).zipf(1.4, (300, 12)) % 60]
SMALL_OPTIONS = {"vector_size": 12, "min_count": 1, "workers": 1}
# With no learning, zero vectors stay zero, so that each pair costs ln 2 for each of its outputs.
COUNTING_OPTIONS = SMALL_OPTIONS | {"sg": 1, "alpha": 0, "min_alpha": 0, "sample": 0, "shrink_windows": False}


def train_from_zero(corpus, **options):
    model = Word2Vec(compute_loss=True, **options)
    model.build_vocab(corpus)
    model.wv.vectors[:] = 0
    model.train(corpus)
    return model


def train_again(model, **options):
    return model.train(SENTENCES, total_examples=len(SENTENCES), **{"epochs": 1} | options)


def test_all_of_a_long_sentence_is_trained():
    model = Word2Vec([["early", "on"] * 24_000 + ["late", "words"] * 1000], sg=1, sample=0, **SMALL_OPTIONS)
    assert np.linalg.norm(model.wv["late"]) > 0.5


@pytest.mark.parametrize("workers", [1, 3])
def test_every_pair_of_a_few_long_lines_is_trained_once(tmp_path, workers):
    path, length = tmp_path / "lines.txt", 30_000
    path.write_text("\n".join(" ".join(["a", "b"] * (length // 2)) for _ in range(3)))
    options = COUNTING_OPTIONS | {"workers": workers, "hs": 1, "negative": 0, "window": 4}
    model = train_from_zero(Corpus(path), epochs=2, **options)
    pairs = 3 * 2 * sum(length - distance for distance in range(1, 5))
    assert model.epoch_losses == pytest.approx([pairs * np.log(2)] * 2, rel=1e-5)


def test_loss_exceeds_2_to_the_27_with_any_worker_count():
    corpus = Corpus(np.arange(200_000).reshape(100, -1) % 1000)
    options = COUNTING_OPTIONS | {"window": 50, "negative": 10, "epochs": 1, "vector_size": 1}
    one, two = (
        train_from_zero(corpus, **options | {"workers": n}).get_latest_training_loss() for n in (1, 2)
    )
    assert one == two == pytest.approx(100 * (2000 * 100 - 50 * 51) * 11 * np.log(2), rel=0.01)
    assert one > 2**27


def test_every_kind_of_input_gives_the_same_bytes(tmp_path):
    path = tmp_path / "text.txt"
    path.write_bytes(("\ufeff" + "\r\n".join("\xa0".join(row) for row in SENTENCES)).encode())
    expected = Word2Vec(SENTENCES, **SMALL_OPTIONS).wv
    inputs = [iter(SENTENCES), tuple(map(tuple, SENTENCES)), np.array(SENTENCES), Corpus(path)]
    for model in [
        *(Word2Vec(one, **SMALL_OPTIONS) for one in inputs),
        Word2Vec(corpus_file=path, **SMALL_OPTIONS),
    ]:
        assert model.wv.index_to_key == expected.index_to_key
        assert model.wv.vectors.tobytes() == expected.vectors.tobytes()


def test_generator_is_reused_by_build_vocab_and_train():
    model, generator = Word2Vec(**SMALL_OPTIONS), (row for row in SENTENCES)
    model.build_vocab(generator)
    model.train(generator, total_examples=model.corpus_count, epochs=model.epochs)
    assert model.wv.vectors.tobytes() == Word2Vec(SENTENCES, **SMALL_OPTIONS).wv.vectors.tobytes()


def test_two_processes_give_the_same_bytes():
    code = (
        "import fastvec as f; print(f.Word2Vec([list('abcab')] * 99, workers=1).wv.vectors.tobytes().hex())"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second and len(first) > 2400


def test_string_sentences_raise_with_a_split_hint():
    with pytest.raises(TypeError, match=r"split\(\)"):
        Word2Vec(["the cat sat", "a dog ran"])


def test_pandas_column_trains_and_nan_is_an_empty_sentence():
    pandas = pytest.importorskip("pandas")
    assert len(Word2Vec(pandas.Series(SENTENCES), **SMALL_OPTIONS).wv) == len(
        Word2Vec(SENTENCES, **SMALL_OPTIONS).wv
    )
    assert Word2Vec(pandas.Series([["a"], np.nan]), min_count=1).corpus_count == 2


@pytest.mark.parametrize("workers", [-1, None])
def test_all_cores_by_default(workers):
    assert Word2Vec(workers=workers).workers == get_cpu_count()


@pytest.mark.parametrize(
    "options",
    [{"workers": 0}, {"window": 0}, {"vector_size": 0}, {"alpha": np.nan}, {"negative": 0}, {"epochs": 0},
     {"sample": -1}, {"sg": 2}, {"loss": "hinge"}, {"preset": "slow"}, {"negative": 10**9}],
    ids=str,
)  # fmt: skip
def test_invalid_argument_is_reported_before_reading(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Word2Vec(corpus_file="no such file", **options)


@pytest.mark.parametrize(("corpus", "message"), [([], "empty"), ([[]], "empty"), ([["a"]], "min_count=5")])
def test_empty_vocabulary_error_names_the_cause(corpus, message):
    with pytest.raises(RuntimeError, match=message):
        Word2Vec(corpus)


def test_encoding_and_errors_reach_the_decoder(tmp_path):
    path = tmp_path / "latin.txt"
    path.write_bytes(b"a b\ncaf\xe9 b\n")
    with pytest.raises(ValueError, match=r"latin\.txt.*line 2"):
        Word2Vec(corpus_file=path, **SMALL_OPTIONS)
    assert "café" in Word2Vec(corpus_file=path, encoding="latin-1", **SMALL_OPTIONS).wv
    assert "caf" in Word2Vec(corpus_file=path, errors="ignore", **SMALL_OPTIONS).wv


def test_integer_tokens_are_keys_not_rows():
    wv = Word2Vec([[10, 20, 30]], **SMALL_OPTIONS).wv
    assert (wv[10] == wv.vectors[wv.key_to_index[10]]).all()
    with pytest.raises(KeyError):
        wv[0]


def test_max_vocab_size_keeps_a_late_frequent_word():
    corpus = [[f"once{n}", "common"] for n in range(500)] + [["late"]] * 40
    assert Word2Vec(corpus, max_vocab_size=20, **SMALL_OPTIONS).wv.get_vecattr("late", "count") == 40


def test_update_combines_counts_and_keeps_vectors():
    model = Word2Vec([["a", "b"]] * 10, **SMALL_OPTIONS | {"min_count": 5})
    before = model.wv[["a", "b"]]
    model.build_vocab([["a"], ["c"] * 70], update=True)
    assert [model.wv.get_vecattr(word, "count") for word in "abc"] == [11, 10, 70]
    assert (model.wv[["a", "b"]] == before).all()
    negative_weights = model.wv.expandos["count"] ** 0.75
    assert model._weights.get_sampling_tables(model._config).negative_distribution == pytest.approx(
        negative_weights / negative_weights.sum()
    )


def test_train_does_not_modify_the_options():
    model = Word2Vec(SENTENCES, **SMALL_OPTIONS)
    train_again(model, start_alpha=0.01)
    assert (model.epochs, model.alpha) == (5, 0.025)


@pytest.mark.parametrize("alpha", [5, 1e6, 1e38, 1e300])
@pytest.mark.parametrize("options", [{"sg": 0}, {"sg": 1}, {"hs": 1}, {"loss": "softmax"}], ids=str)
def test_extreme_alpha_never_returns_nan(alpha, options):
    try:
        model = Word2Vec(SENTENCES, alpha=alpha, epochs=1, **SMALL_OPTIONS, **options)
    except FloatingPointError as error:
        assert "diverged" in str(error)
    else:
        assert np.isfinite(model.wv.vectors).all()


@pytest.mark.parametrize("sg", [0, 1])
@pytest.mark.parametrize("workers", [1, 2])
def test_replaced_arrays_are_converted_and_locked_rows_are_unchanged(sg, workers):
    model = Word2Vec(SENTENCES, sg=sg, **SMALL_OPTIONS | {"workers": workers})
    before = model.wv.vectors.copy()
    model.wv.vectors = np.asfortranarray(before, np.float64)
    model.syn1neg = np.repeat(model.syn1neg, 2, axis=1)[:, ::2]
    model.wv.vectors_lockf = np.arange(len(before)) % 2
    model.train(Corpus(SENTENCES * 20), epochs=1)
    assert (model.wv.vectors != before).any(axis=1).tolist() == [row % 2 for row in range(len(before))]


@pytest.mark.parametrize("name", ["vectors", "vectors_lockf", "syn1neg"])
def test_wrong_shape_is_rejected(name):
    model = Word2Vec(SENTENCES, **SMALL_OPTIONS)
    setattr(model if name == "syn1neg" else model.wv, name, np.ones((3, 12)))
    with pytest.raises(ValueError, match=name):
        train_again(model)


def test_read_only_model_trains_without_modifying_its_file(tmp_path):
    path, model = tmp_path / "model.fastvec", Word2Vec(SENTENCES, **SMALL_OPTIONS)
    model.save(path)
    saved, mapped = path.read_bytes(), Word2Vec.load(path, mmap="r")
    assert train_again(mapped) == train_again(model)
    assert (mapped.wv.vectors == model.wv.vectors).all() and path.read_bytes() == saved


@pytest.mark.parametrize("vectors", ["input", "sum"])
def test_callback_sees_current_vectors_and_can_stop(vectors):
    losses = []

    class Watcher(CallbackAny2Vec):
        def on_epoch_end(self, model):
            (word, cosine), *_ = model.wv.most_similar("w1")
            a, b = model.wv["w1"], model.wv[word]
            assert cosine == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b), abs=1e-5)
            losses.append(model.get_latest_training_loss())
            if len(losses) == 3:
                raise StopTraining

    model = Word2Vec(SENTENCES, callbacks=[Watcher()], compute_loss=True, vectors=vectors, **SMALL_OPTIONS)
    assert losses == pytest.approx(np.cumsum(model.epoch_losses)) and len(losses) == 3


def test_vectors_sum_is_w_plus_c():
    plain, summed = (Word2Vec(SENTENCES, vectors=which, **SMALL_OPTIONS) for which in ("input", "sum"))
    np.testing.assert_allclose(summed.wv.vectors, plain.wv.vectors + plain.syn1neg, atol=1e-4)


def test_explicit_option_overrides_the_preset_even_at_its_default():
    model = Word2Vec(SENTENCES, sg=1, preset="best", epochs=5, **SMALL_OPTIONS)
    assert model.epochs == 5 and model.alpha != 0.025


def test_extreme_window_is_rejected_only_for_long_sentences():
    assert np.isfinite(Word2Vec(SENTENCES, window=10**9, sg=1, **SMALL_OPTIONS).wv.vectors).all()
    with pytest.raises(ValueError, match="window must be at most 10,000"):
        Word2Vec([["a"] * 20_000], window=10**9)


def test_ctrl_c_ends_training():
    code = """
import fastvec, numpy
class Ready:
    def on_train_begin(self, model): print(flush=True)
fastvec.Word2Vec(numpy.arange(10**6).reshape(-1, 100) % 999, sg=1, epochs=10**6, callbacks=[Ready()])
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


@pytest.mark.parametrize("size", [20, 300])
def test_initial_skip_gram_norm_is_independent_of_vector_size(size):
    model = Word2Vec(sg=1, vector_size=size)
    model.build_vocab_from_freq(dict.fromkeys(range(5000), 20))
    assert np.linalg.norm(model.wv.vectors, axis=1).mean() == pytest.approx(0.8 / 3**0.5, rel=0.02)
