"""Conversion of models between gensim and fastvec, with gensim as the oracle."""

import numpy as np
import pytest
from models.topics import MORE, NEW_TOPIC, SENTENCES, SMALL, TOPICS, compute_word_purity, tag_sentences

import fastvec

gensim = pytest.importorskip("gensim")
LOSSES = {"ns": {}, "hs": {"hs": 1, "negative": 0}}


@pytest.fixture(params=["Word2Vec", "FastText", "Doc2Vec"])
def name(request):
    return request.param


@pytest.fixture(params=LOSSES.values(), ids=LOSSES)
def options(request, name):
    return SMALL | request.param | ({"bucket": 500} if name == "FastText" else {})


def build_corpus(name, sentences=SENTENCES):
    return tag_sentences(sentences) if name == "Doc2Vec" else sentences


def assert_same_weights(model, gensim_model):
    assert model.wv.index_to_key == gensim_model.wv.index_to_key
    np.testing.assert_allclose(model.wv.vectors, gensim_model.wv.vectors, atol=1e-6)
    output = "syn1" if gensim_model.hs else "syn1neg"
    np.testing.assert_array_equal(getattr(model, output), getattr(gensim_model, output))
    if hasattr(gensim_model, "dv"):
        np.testing.assert_array_equal(model.dv[7], gensim_model.dv[7])
    if hasattr(gensim_model.wv, "bucket"):
        np.testing.assert_allclose(model.wv["boats"], gensim_model.wv["boats"], atol=1e-6)


def assert_training_continues(model, name):
    """Outputs that were paired with the wrong words or nodes would move the vectors far more."""
    before = model.wv.vectors.copy()
    model.train(build_corpus(name), total_examples=len(SENTENCES), epochs=1, start_alpha=0.005)
    assert 0 < np.linalg.norm(model.wv.vectors - before) < 0.1 * np.linalg.norm(before)
    assert compute_word_purity(model.wv) == 1


def test_gensim_file_loads_and_training_continues(name, options, tmp_path):
    gensim_model = getattr(gensim.models, name)(build_corpus(name), **options)
    gensim_model.save(str(tmp_path / "saved.model"), sep_limit=100)
    model = fastvec.load(tmp_path / "saved.model")
    assert type(model) is getattr(fastvec, name)
    assert_same_weights(model, gensim_model)
    assert_training_continues(model, name)
    model.build_vocab(build_corpus(name, MORE), update=True)
    model.train(build_corpus(name, MORE), total_examples=len(MORE), epochs=5)
    assert compute_word_purity(model.wv, [*TOPICS, NEW_TOPIC]) > 0.95


def test_from_gensim_is_a_copy(name, options):
    gensim_model = getattr(gensim.models, name)(build_corpus(name), **options)
    model, before = getattr(fastvec, name).from_gensim(gensim_model), gensim_model.wv.vectors.copy()
    assert_same_weights(model, gensim_model)
    assert_training_continues(model, name)
    np.testing.assert_array_equal(gensim_model.wv.vectors, before)


def test_gensim_trains_and_saves_the_result_of_to_gensim(name, options, tmp_path):
    model = getattr(fastvec, name)(build_corpus(name), **options)
    model.to_gensim().save(str(tmp_path / "model"))
    gensim_model = getattr(gensim.models, name).load(str(tmp_path / "model"))
    assert_same_weights(model, gensim_model)
    assert_training_continues(gensim_model, name)
    assert_training_continues(model.to_gensim(), name)
    if name == "Doc2Vec":
        assert not np.array_equal(gensim_model.dv.vectors, model.dv.vectors)


@pytest.mark.parametrize("dm", [0, 1])
@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_inference_matches_gensim_on_the_same_weights(dm, loss):
    model = fastvec.Doc2Vec(tag_sentences(SENTENCES), dm=dm, **SMALL | loss)
    # Many small steps average out gensim's random initialization and the sampling noise.
    actual, expected = (
        instance.infer_vector(TOPICS[1] * 3 + TOPICS[2], alpha=0.005, epochs=300)
        for instance in (model, model.to_gensim())
    )
    assert np.linalg.norm(actual - expected) < 0.25 * np.linalg.norm(expected)


def compute_log_probability(model, words):
    wv, total = model.wv, 0
    words = [word for word in words if word in wv]
    for index, word in enumerate(words):
        context = wv[
            words[max(0, index - model.window) : index] + words[index + 1 : index + model.window + 1]
        ]
        inputs = context if model.sg else context.mean(axis=0)
        logits = inputs @ model.syn1[wv.get_vecattr(word, "point")].T
        total -= np.logaddexp(0, logits * (2.0 * wv.get_vecattr(word, "code") - 1)).sum()
    return total


@pytest.mark.parametrize("sg", [0, 1])
def test_score_matches_gensim_on_the_same_weights(sg):
    gensim_model = gensim.models.Word2Vec(SENTENCES, sg=sg, **SMALL | LOSSES["hs"] | {"epochs": 2})
    sentences = [*SENTENCES[:20], ["boat1", "unknown", "boat2"], [], TOPICS[0] + TOPICS[1]]
    actual = fastvec.Word2Vec.from_gensim(gensim_model).score(sentences)
    # gensim's table of logarithms is off by a few percent; the formula is not.
    np.testing.assert_allclose(actual, gensim_model.score(sentences, len(sentences)), rtol=0.06)
    np.testing.assert_allclose(
        actual, [compute_log_probability(gensim_model, words) for words in sentences], rtol=1e-3
    )


@pytest.mark.parametrize("cbow_mean", [0, 1])
def test_predict_output_word_matches_gensim_on_the_same_weights(cbow_mean):
    model = fastvec.Word2Vec(SENTENCES, cbow_mean=cbow_mean, **SMALL)
    context = ["boat1", "unknown", "drum2", "boat5"]
    actual, expected = (
        dict(instance.predict_output_word(context, 7)) for instance in (model, model.to_gensim())
    )
    assert list(actual) == list(expected)
    assert actual == pytest.approx(expected, rel=1e-4)
    assert model.predict_output_word(["unknown"]) is None


def test_vocabulary_and_initial_vectors_match_gensim(name, options):
    model, gensim_model = (getattr(library, name)(**options) for library in (fastvec, gensim.models))
    for instance in (model, gensim_model):
        instance.build_vocab(build_corpus(name))
    if name == "FastText":  # gensim also initializes the unused buckets.
        wv = gensim_model.wv
        wv.vectors_ngrams[np.setdiff1d(np.arange(wv.bucket), np.concatenate(wv.buckets_word))] = 0
    assert_same_weights(model, gensim_model)
    for instance in (model, gensim_model):
        instance.make_cum_table()
    np.testing.assert_allclose(model.cum_table, gensim_model.cum_table, rtol=1e-6)


def test_every_public_method_of_gensim_exists(name):
    missing = {
        item for item in dir(getattr(gensim.models, name)) if not hasattr(getattr(fastvec, name), item)
    }
    assert {item for item in missing if item[0] != "_"} <= {"load_binary_data"}


def test_node2vec_finds_communities(monkeypatch):
    node2vec, networkx = pytest.importorskip("node2vec"), pytest.importorskip("networkx")
    monkeypatch.setattr(gensim.models, "Word2Vec", fastvec.Word2Vec)
    graph = networkx.connected_caveman_graph(4, 8)
    walks = node2vec.Node2Vec(graph, dimensions=16, walk_length=12, num_walks=20, quiet=True, seed=1)
    model = walks.fit(window=5, min_count=1, batch_words=4)
    assert type(model) is fastvec.Word2Vec
    caves = [[str(node) for node in range(first, first + 8)] for first in range(0, 32, 8)]
    assert compute_word_purity(model.wv, caves) > 0.9
    edges = node2vec.edges.HadamardEmbedder(keyed_vectors=model.wv, quiet=True)
    np.testing.assert_array_equal(edges["1", "2"], model.wv["1"] * model.wv["2"])
