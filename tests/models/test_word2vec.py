import numpy as np
import pytest
from models.topics import MORE, SENTENCES, SMALL, compute_word_purity

from fastvec import FastText, KeyedVectors, Word2Vec
from fastvec.models.word2vec import BrownCorpus
from fastvec.utils import RULE_DEFAULT, RULE_DISCARD, RULE_KEEP

COUNTS = {"a": 9, "b": 7, "c": 7, "d": 4, "e": 1}


@pytest.mark.parametrize("vectors", ["input", "sum"])
def test_keyed_vectors_combine_the_two_matrices(vectors):
    plain, model = Word2Vec(SENTENCES, **SMALL), Word2Vec(SENTENCES, vectors=vectors, **SMALL)
    words, contexts = plain.wv.vectors, plain.syn1neg
    expected = {
        "input": words,
        "output": contexts,
        "sum": words + contexts,
        "average": (words + contexts) / 2,
        "concatenate": np.hstack([words, contexts]),
    }
    for which, matrix in expected.items():
        result = model.keyed_vectors(which)
        np.testing.assert_allclose(result.vectors, matrix, atol=1e-3)
        assert result.index_to_key == model.wv.index_to_key
    np.testing.assert_allclose(model.wv.vectors, expected[vectors], atol=1e-3)


def test_keyed_vectors_share_nothing_with_the_model():
    model = Word2Vec(SENTENCES, **SMALL)
    result = model.keyed_vectors()
    result["boat0"] = result["new"] = np.zeros(12)
    assert model.wv["boat0"].any()
    assert "new" not in model.wv.index_to_key


def test_missing_weights_error_names_the_option():
    with pytest.raises(RuntimeError, match="negative"):
        Word2Vec(SENTENCES, hs=1, negative=0, **SMALL).keyed_vectors("sum")
    with pytest.raises(RuntimeError, match="hs=1"):
        Word2Vec(SENTENCES, **SMALL).score(SENTENCES)


@pytest.mark.parametrize(
    "model", [Word2Vec(**SMALL), FastText(bucket=50, **SMALL)], ids=["words", "subwords"]
)
def test_seed_from_sets_the_shared_words_and_training_starts_there(model):
    pretrained = KeyedVectors.from_arrays(["boat0", "elsewhere", "drum1"], np.eye(3, 12))
    model.build_vocab(SENTENCES)
    untouched = model.wv["apple0"].copy()
    assert model.seed_from(pretrained) == 2
    model.train(SENTENCES, total_examples=len(SENTENCES), epochs=1, start_alpha=0, end_alpha=0)
    np.testing.assert_allclose(model.wv[["boat0", "drum1"]], pretrained[["boat0", "drum1"]], atol=1e-6)
    np.testing.assert_array_equal(model.wv["apple0"], untouched)
    with pytest.raises(ValueError, match="size 3"):
        model.seed_from(KeyedVectors(3))


def test_intersected_words_stay_locked_through_an_update(tmp_path):
    KeyedVectors.from_arrays(["boat0"], np.eye(1, 12)).save_word2vec_format(tmp_path / "vectors.txt")
    model = Word2Vec(**SMALL)
    model.build_vocab(SENTENCES)
    model.wv.intersect_word2vec_format(tmp_path / "vectors.txt", lockf=0)
    model.build_vocab(MORE, update=True)
    first = model.wv["eel0"].copy()
    model.train(MORE, total_examples=len(MORE), epochs=1)
    np.testing.assert_array_equal(model.wv["boat0"], np.eye(1, 12)[0])
    assert (model.wv["eel0"] != first).all()


@pytest.mark.parametrize(
    "options, words",
    [
        ({}, "acb"),
        ({"min_count": 1}, "acbde"),
        ({"min_count": 1, "sorted_vocab": 0}, "abcde"),
        ({"min_count": 1, "max_final_vocab": 2}, "a"),
        ({"min_count": 1, "max_vocab_size": 4}, "acbd"),
        ({"min_count": 1, "max_vocab_size": 2}, "acb"),
        ({"null_word": 1}, "acb\0"),
        ({"trim_rule": lambda word, *_: {"a": RULE_DISCARD, "e": RULE_KEEP}.get(word, RULE_DEFAULT)}, "cbe"),
    ],
)
def test_words_chosen_from_counts(options, words):
    model = Word2Vec(**options)
    model.build_vocab_from_freq(COUNTS)
    assert model.wv.index_to_key == list(words)
    assert model.wv.vectors.shape == model.syn1neg.shape == (len(words), 100)


def test_an_update_counts_known_words_even_below_min_count():
    model = Word2Vec()
    model.build_vocab_from_freq(COUNTS)
    model.build_vocab_from_freq({"b": 1, "rare": 1, "new": 5}, update=True)
    assert {word: model.wv.get_vecattr(word, "count") for word in model.wv.index_to_key} == {
        "a": 9, "c": 7, "b": 8, "new": 5,
    }  # fmt: skip


def test_reset_from_shares_nothing():
    first, second = Word2Vec(SENTENCES, **SMALL), Word2Vec(sg=1, **SMALL | {"vector_size": 7})
    second.reset_from(first)
    second.build_vocab(MORE, update=True)
    second.train(MORE, total_examples=len(MORE), epochs=3)
    assert (len(first.wv), second.wv.vectors.shape) == (40, (50, 7))
    assert compute_word_purity(second.wv) == 1


def test_brown_corpus(tmp_path):
    (tmp_path / "ca01").write_text("\n\tThe/at Jury/nn-tl ,/, 1/2/cd said/vbd\n./.\n")
    assert list(BrownCorpus(tmp_path)) == [["the/at", "jury/nn", "said/vb"]]
