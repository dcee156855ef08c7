"""A model's matrices, keys and saved files stay consistent under edits, signals and odd options."""

import copy
import gc
import io
import pickle
import signal
import weakref

import numpy as np
import pytest
from models.topics import SENTENCES, SMALL, TOPICS, compute_word_purity, tag_sentences

from fastvec import Corpus, Doc2Vec, FastText, KeyedVectors, Word2Vec
from fastvec.models.callbacks import CallbackAny2Vec
from fastvec.models.doc2vec import TaggedDocument
from fastvec.training.trainer import Trainer

CORPUS = Corpus(SENTENCES)


def save_and_load(model):
    stream = io.BytesIO()
    model.save(stream)
    return type(model).load(io.BytesIO(stream.getvalue()))


@pytest.mark.parametrize("copy_model", [lambda model: model, save_and_load, copy.deepcopy])
@pytest.mark.parametrize("model_class, options", [(Word2Vec, {}), (FastText, {"bucket": 99}), (Doc2Vec, {})])
def test_sorting_moves_output_rows_and_tree_paths(model_class, options, copy_model):
    model = copy_model(model_class(CORPUS, sorted_vocab=0, hs=1, **SMALL, **options))
    keys, scores = list(model.wv.index_to_key), model.score(SENTENCES[:9])
    expected = dict(zip(keys, model.syn1neg.tolist(), strict=True))
    model.wv.sort_by_descending_frequency()
    assert model.wv.index_to_key != keys
    assert dict(zip(model.wv.index_to_key, model.syn1neg.tolist(), strict=True)) == expected
    np.testing.assert_allclose(model.score(SENTENCES[:9]), scores, rtol=1e-5)


@pytest.mark.parametrize("vectors", ["input", "sum"])
def test_sorting_from_a_callback_does_not_corrupt_training(vectors):
    class SortOnce(CallbackAny2Vec):
        def on_epoch_end(self, model):
            model.wv.sort_by_descending_frequency()

    options = SMALL | {"sorted_vocab": 0, "vectors": vectors, "compute_loss": True}
    model, expected = Word2Vec(CORPUS, callbacks=[SortOnce()], **options), Word2Vec(CORPUS, **options)
    assert model.epoch_losses == pytest.approx(expected.epoch_losses, rel=0.05)
    assert compute_word_purity(model.wv) == 1


def test_replaced_vectors_no_longer_reorder_the_model():
    model = Word2Vec(CORPUS, sorted_vocab=0, **SMALL)
    previous, expected = model.wv, model.syn1neg.copy()
    model.wv = copy.deepcopy(previous)
    previous.sort_by_descending_frequency()
    np.testing.assert_array_equal(model.syn1neg, expected)


@pytest.mark.parametrize("options", [{}, {"hs": 1}, {"vectors": "sum"}], ids=str)
def test_keys_added_to_wv_can_be_trained(options):
    model = Word2Vec(CORPUS, **SMALL, **options)
    model.wv["added"] = np.full(12, 0.01)
    assert model.syn1neg.shape == (41, 12)
    model = save_and_load(model)
    model.train(Corpus([[word.replace("apple0", "added") for word in words] for words in SENTENCES]))
    assert model.wv.most_similar("added")[0][0] in TOPICS[0]


@pytest.mark.parametrize("model_class, options", [(Word2Vec, {"vectors": "sum"}), (FastText, {"bucket": 99})])
def test_save_from_a_signal_handler_stores_the_current_vectors(model_class, options, monkeypatch):
    model, saved, train = model_class(**SMALL, **options), [], Trainer.train
    model.build_vocab(CORPUS)

    def train_then_signal(*arguments):
        losses = train(*arguments)
        signal.raise_signal(signal.SIGUSR1)
        return losses

    monkeypatch.setattr(Trainer, "train", train_then_signal)
    previous = signal.signal(signal.SIGUSR1, lambda *_: saved.append(save_and_load(model)))
    try:
        model.train(CORPUS, epochs=2)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    np.testing.assert_array_equal(saved[-1].wv.vectors, model.wv.vectors)
    np.testing.assert_array_equal(saved[-1].syn1neg, model.syn1neg)
    assert not np.array_equal(saved[0].wv.vectors, model.wv.vectors)


@pytest.mark.parametrize("callbacks", [[], [CallbackAny2Vec()]], ids=["plain", "callback"])
def test_preset_model_keeps_locked_rows_exactly(callbacks):
    model = Word2Vec(CORPUS, preset="best", **SMALL)
    model.wv.vectors_lockf, before = np.arange(40) % 2, model.wv.vectors.copy()
    model.train(CORPUS, callbacks=callbacks)
    assert (model.wv.vectors != before).any(axis=1).tolist() == [row % 2 for row in range(40)]
    assert compute_word_purity(model.wv) == 1


def test_new_words_learn_from_locked_pretrained_words_under_the_preset():
    pretrained = Word2Vec(CORPUS, sg=1, **SMALL).wv
    known = [word for topic in TOPICS for word in topic[1:]]
    model = Word2Vec(preset="best", sg=1, **SMALL)
    model.build_vocab(CORPUS)
    model.seed_from(KeyedVectors.from_arrays(known, pretrained[known]))
    model.wv.vectors_lockf = np.float32([word not in known for word in model.wv.index_to_key])
    model.train(CORPUS)
    np.testing.assert_array_equal(model.wv[known], pretrained[known])
    assert all(model.wv.most_similar(topic[0])[0][0] in topic for topic in TOPICS)


def test_preset_model_converts_to_gensim():
    pytest.importorskip("gensim")
    model = Word2Vec(CORPUS, preset="best", **SMALL)
    gensim_model = model.to_gensim()
    np.testing.assert_array_equal(gensim_model.wv.vectors, model.wv.vectors)
    gensim_model.train(SENTENCES, total_examples=len(SENTENCES), epochs=1)
    assert compute_word_purity(gensim_model.wv) == 1


@pytest.mark.parametrize("name, value", [("alpha", -0.002), ("window", 0), ("dm_concat", 1)])
def test_invalid_option_blocks_only_training(name, value, tmp_path):
    gensim = pytest.importorskip("gensim")
    options = {name: value} if name == "dm_concat" else {}
    gensim_model = gensim.models.Doc2Vec(tag_sentences(SENTENCES), **SMALL, **options)
    setattr(gensim_model, name, value)
    gensim_model.save(str(tmp_path / "model"))
    model = pickle.loads(pickle.dumps(save_and_load(Doc2Vec.load(tmp_path / "model"))))
    assert getattr(model, name) == value
    assert model.dv.most_similar(0)[0][0] == gensim_model.dv.most_similar(0)[0][0]
    with pytest.raises(ValueError, match=name):
        model.train(CORPUS)


def test_call_options_replace_an_invalid_alpha():
    model = Doc2Vec(CORPUS, **SMALL)
    expected, model.alpha = model.infer_vector(TOPICS[0]), -1
    np.testing.assert_array_equal(model.infer_vector(TOPICS[0], alpha=0.025), expected)
    assert model.train(CORPUS, epochs=1, start_alpha=0.01)[1] == CORPUS.token_count


@pytest.mark.parametrize("dbow_words", [0, 1])
def test_dbow_accepts_window_zero(dbow_words):
    model = Doc2Vec(CORPUS, dm=0, window=0, dbow_words=dbow_words, **SMALL)
    np.testing.assert_array_equal(model.dv.vectors, Doc2Vec(CORPUS, dm=0, window=1, **SMALL).dv.vectors)


def test_integer_tags_with_gaps_get_no_other_rows():
    tags = np.random.default_rng(0).choice(90_000, len(SENTENCES), replace=False).tolist()
    model = Doc2Vec([TaggedDocument(*pair) for pair in zip(SENTENCES, zip(tags), strict=True)], **SMALL)
    assert model.dv.index_to_key == tags
    assert {tag for tag, _ in model.dv.most_similar(tags[0], topn=len(tags))} == set(tags[1:])


@pytest.mark.parametrize("dm", [0, 1])
def test_inference_trains_a_document_whose_words_are_all_subsampled(dm):
    model = Doc2Vec(CORPUS, dm=dm, **SMALL)
    model.sample = 1e-9
    documents = [[word] for word in model.wv.index_to_key]
    vectors = model.infer_vectors([["unknown"], *documents])
    assert not vectors[0].any() and vectors[1:].any(axis=1).all()
    np.testing.assert_array_equal(vectors[5], model.infer_vector(documents[4]))


def test_state_without_an_option_loads_with_its_default():
    state = Word2Vec(CORPUS, ns_exponent=0.5, **SMALL).to_state_dict()
    del state["config"]["ns_exponent"], state["history"]["total_train_time"]
    model = Word2Vec.from_state_dict(state)
    assert (model.ns_exponent, model.total_train_time, model.vector_size) == (0.75, 0, 12)


@pytest.mark.parametrize("vectors", ["input", "sum"])
def test_deleting_a_model_frees_its_matrices_without_the_garbage_collector(vectors):
    gc.disable()
    try:
        model = Word2Vec(CORPUS, vectors=vectors, **SMALL)
        wv, outputs = model.wv, weakref.ref(model.syn1neg)
        del model
        assert outputs() is None and len(wv) == 40
    finally:
        gc.enable()


@pytest.mark.parametrize("model_class", [Word2Vec, FastText, Doc2Vec])
def test_subclass_assigns_attributes_before_init(model_class):
    class Subclass(model_class):
        def __init__(self):
            self.corpus_count, self.epoch_losses, self.wv = 3, [], KeyedVectors(2)
            super().__init__(vector_size=4)

    assert Subclass().wv.vector_size == 4


@pytest.mark.parametrize(
    "method, arguments", [("score", [SENTENCES[:2]]), ("infer_vector", [SENTENCES[0]]), ("to_gensim", [])]
)
def test_query_after_adding_a_key_does_not_reset_syn1(method, arguments):
    if method == "to_gensim":
        pytest.importorskip("gensim")
    model = (Word2Vec if method == "score" else Doc2Vec)(CORPUS, hs=1, negative=0, vector_size=8, epochs=1)
    expected = model.syn1.copy()
    model.wv["<pad>"] = np.zeros(8)
    with pytest.raises(RuntimeError, match="call train first"):
        getattr(model, method)(*arguments)
    np.testing.assert_array_equal(model.syn1, expected)
    model.train(CORPUS)
    getattr(model, method)(*arguments)


def test_save_refuses_doc2vec_without_document_vectors():
    model = Doc2Vec()
    model.dv = None
    with pytest.raises(ValueError, match="dv must be a KeyedVectors"):
        model.save(io.BytesIO())


def test_subclass_may_use_common_attribute_names():
    class Custom(Word2Vec):
        epochs = 2

        def __init__(self):
            self.config, self.weights = {"name": "custom"}, [1.0]
            super().__init__(CORPUS, **SMALL | {"epochs": self.epochs})

    model = Custom()
    model.history, model.epochs = [0.5], 3
    assert model.train(CORPUS)[1] == 3 * CORPUS.token_count
    loaded = save_and_load(model)
    assert (loaded.config, loaded.weights, loaded.history) == ({"name": "custom"}, [1.0], [0.5])
