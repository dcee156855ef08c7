"""FastText stores only its vocabulary's n-gram rows, and behaves as if it stored all of them."""

import pickle
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.topics import SENTENCES, SMALL

import fastvec
from fastvec import Corpus, FastText
from fastvec.models.callbacks import CallbackAny2Vec
from fastvec.models.fasttext import FastTextKeyedVectors, ft_ngram_hashes, save_facebook_model
from fastvec.training.local_backend import LocalBackend
from fastvec.vectors.initialization import draw_initial_rows

BUCKET = 20_000
OPTIONS = SMALL | {"bucket": BUCKET, "epochs": 3}
CORPUS = Corpus(SENTENCES)
UNSEEN = ["boats", "čajník", "zzzzzz", ""]


def list_buckets(words):
    return sorted({bucket for word in words for bucket in ft_ngram_hashes(word, 3, 6, BUCKET)})


def count_stored_rows(wv):
    return len(wv._storage.ngrams.values)


def build_untrained_model(**options):
    model = FastText(**OPTIONS | options)
    model.build_vocab(CORPUS)
    return model


def draw_dense_matrix(shape, seed):
    return (np.random.default_rng(seed).random(shape, np.float32) * 2 - 1) / shape[1]


@given(st.lists(st.integers(0, 6999), unique=True), st.integers(1, 5))
def test_initial_rows_equal_those_of_the_whole_matrix(rows, vector_size):
    rows = np.array(rows, np.int32)
    expected = draw_dense_matrix((7000, vector_size), 3)[rows]
    np.testing.assert_array_equal(draw_initial_rows(rows, vector_size, 3), expected)


@pytest.mark.parametrize("sg", [0, 1])
def test_known_words_equal_those_of_a_model_with_every_bucket(sg):
    compact, dense = build_untrained_model(sg=sg), build_untrained_model(sg=sg)
    dense.wv.vectors_ngrams = matrix = draw_dense_matrix((BUCKET, dense.vector_size), dense.seed + 1)
    for model in (compact, dense):
        model.wv.vectors_ngrams_lockf = np.arange(BUCKET) % 3 / 2
        model.train(CORPUS)
    np.testing.assert_array_equal(compact.wv.vectors, dense.wv.vectors)
    buckets = list_buckets(compact.wv.index_to_key)
    assert count_stored_rows(compact.wv) == len(buckets)
    expected = np.zeros_like(matrix)
    expected[buckets] = matrix[buckets]
    means = [expected[ft_ngram_hashes(word, 3, 6, BUCKET)].mean(axis=0) for word in UNSEEN[:3]]
    np.testing.assert_allclose(compact.wv[UNSEEN[:3]], means, atol=1e-7)
    np.testing.assert_array_equal(compact.wv.vectors_ngrams, expected)


def test_default_buckets_are_not_allocated(tmp_path):
    tracemalloc.start()
    FastText(CORPUS, epochs=1, workers=1, checkpoint=tmp_path / "checkpoint").save(tmp_path / "model")
    fastvec.load(tmp_path / "model").refresh([["quokka", "boat1"]] * 5)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 40e6 and all(path.stat().st_size < 1e6 for path in tmp_path.iterdir())


@pytest.mark.parametrize("mmap", [None, "r"])
def test_writes_to_vectors_ngrams_are_used_and_saved_compactly(mmap, tmp_path):
    wv = FastText(CORPUS, **OPTIONS).wv
    wv.vectors_ngrams[list_buckets(["zzzzzz"]), 1:] = 2
    wv.save(tmp_path / "vectors")
    for other in (fastvec.load(tmp_path / "vectors", mmap=mmap), pickle.loads(pickle.dumps(wv))):
        assert count_stored_rows(other) == len(list_buckets([*wv.index_to_key, "zzzzzz"]))
        assert (other["zzzzzz"][1:] == 2).all()
        np.testing.assert_array_equal(other.vectors_ngrams, wv.vectors_ngrams)


def test_vocabulary_update_changes_no_vector_and_trains_the_new_buckets():
    compact, dense = FastText(CORPUS, **OPTIONS), FastText(CORPUS, **OPTIONS)
    matrix, words = dense.wv.vectors_ngrams, [*compact.wv.index_to_key, *UNSEEN, "quokkas"]
    before, corpus = compact.wv[words], Corpus([["quokka", "boat1", "boat2"]] * 50)
    for model in (compact, dense):
        model.build_vocab(corpus, update=True)
        np.testing.assert_array_equal(model.wv[words], before)
        model.train(corpus)
    assert matrix[list_buckets(["quokka"])].any(axis=1).all()
    np.testing.assert_array_equal(compact.wv.vectors_ngrams, matrix)


def test_exports_have_every_bucket_and_leave_the_model_compact(tmp_path):
    gensim = pytest.importorskip("gensim")
    model = FastText(CORPUS, **OPTIONS)
    save_facebook_model(model, path := str(tmp_path / "model.bin"))
    exported = [model.to_gensim().wv, gensim.models.fasttext.load_facebook_vectors(path), fastvec.load(path)]
    assert count_stored_rows(model.wv) == count_stored_rows(exported[-1]) < BUCKET / 10
    for wv in exported:
        np.testing.assert_allclose(wv[UNSEEN], model.wv[UNSEEN], atol=1e-7)
        np.testing.assert_array_equal(wv.vectors_ngrams, model.wv.vectors_ngrams)


class NgramReader(CallbackAny2Vec):
    def __init__(self, last_epoch):
        self.remaining_epochs = last_epoch

    def on_epoch_end(self, model):
        assert len(model.wv.vectors_ngrams) == BUCKET
        self.remaining_epochs -= 1
        if not self.remaining_epochs:
            raise InterruptedError


@pytest.mark.parametrize("last_epoch", [1, 2])
def test_checkpoint_resumes_whether_or_not_the_buckets_were_expanded(last_epoch, tmp_path):
    interrupted, fresh, expected = models = [build_untrained_model() for _ in range(3)]
    for model in models:
        model.wv.vectors_ngrams_lockf = np.arange(BUCKET) % 2
    expected.train(CORPUS)
    for model in (interrupted, fresh):
        options = {"checkpoint": tmp_path / str(id(model)), "checkpoint_every": 0}
        with pytest.raises(InterruptedError):
            first = model if model is interrupted else pickle.loads(pickle.dumps(model))
            first.train(CORPUS, callbacks=[NgramReader(last_epoch)], **options)
        model.train(CORPUS, **options)
        np.testing.assert_array_equal(model.wv.vectors, expected.wv.vectors)


@pytest.mark.parametrize("method", ["open_problem", "train_step"])
def test_read_from_another_thread_loses_no_update(method, monkeypatch):
    model, expected = build_untrained_model(), FastText(CORPUS, **OPTIONS)
    original = getattr(LocalBackend, method)

    def read_and_continue(*arguments):
        thread = threading.Thread(target=lambda: model.wv.vectors_ngrams)
        thread.start()
        thread.join()
        return original(*arguments)

    monkeypatch.setattr(LocalBackend, method, read_and_continue)
    model.train(CORPUS)
    np.testing.assert_array_equal(model.wv.vectors_ngrams, expected.wv.vectors_ngrams)


def test_words_that_are_too_short_for_ngrams_train():
    wv = FastText(CORPUS, min_n=30, max_n=30, **OPTIONS).wv
    assert count_stored_rows(wv) == 0 and not wv["z" * 40].any()
    np.testing.assert_array_equal(wv.vectors, wv.vectors_vocab)


@pytest.mark.parametrize(
    "corrupt",
    [np.negative, np.float32, np.zeros_like, lambda buckets: buckets[1:], lambda buckets: buckets + BUCKET],
)
def test_corrupt_buckets_are_rejected(corrupt):
    state = build_untrained_model().wv.to_state_dict()
    with pytest.raises(ValueError, match="ngram"):
        FastTextKeyedVectors.from_state_dict(state | {"ngram_buckets": corrupt(state["ngram_buckets"])})
