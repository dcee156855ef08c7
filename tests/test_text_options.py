import copy
import pickle

import numpy as np
import pyarrow as pa
import pytest

import fastvec
from fastvec import Corpus, KeyedVectors, Phrases
from fastvec.data.corpus import apply_recorded_phrases, as_corpus
from fastvec.data.text_options import TextOptions
from fastvec.models.word2vec import LineSentence

TEXTS = ["New York, New York!", "I love New York.", "new shoes"]


def encode_texts(texts, options):
    return as_corpus(pa.array(texts), recorded=options)


def create_phrased_corpus():
    corpus = Corpus.from_texts(TEXTS, "words")
    return Phrases(corpus, min_count=2, threshold=0.5)[corpus]


def test_saved_corpus_keeps_tokenizer_and_phrases(tmp_path):
    create_phrased_corpus().save(tmp_path / "corpus.fastvec")
    options = Corpus(tmp_path / "corpus.fastvec").text_options
    assert list(encode_texts(["In NEW York."], options)) == [["in", "new_york"]]


def test_token_lists_have_no_text_options():
    assert Corpus([["a"]]).text_options is None


def test_lazy_phrases_are_recorded_in_order_as_snapshots(tmp_path):
    (path := tmp_path / "text.txt").write_text("a b c\n" * 5)
    bigrams = Phrases(LineSentence(path), min_count=1, threshold=0.1).freeze()
    trigrams = Phrases(bigrams[LineSentence(path)], min_count=1, threshold=0.1)
    options = Corpus(trigrams[bigrams[LineSentence(path)]]).text_options
    bigrams.phrasegrams.clear()
    assert list(encode_texts(["a b c d"], options)) == [["a_b_c", "d"]]


def test_edited_phrases_invalidate_the_cached_tables():
    corpus, phrases = Corpus.from_texts(["a b c"]), Phrases().freeze()
    assert list(phrases[corpus]) == [["a", "b", "c"]]
    phrases.phrasegrams["b_c"] = 20.0
    assert list(encode_texts(["a b c"], phrases[corpus].text_options)) == [["a", "b_c"]]
    phrases.threshold = 30.0
    assert list(phrases[corpus]) == [["a", "b", "c"]]


def test_phrases_are_not_applied_twice():
    corpus = create_phrased_corpus()
    assert apply_recorded_phrases(corpus, corpus.text_options) is corpus


def test_function_tokenizer_is_pickled_but_not_saved(tmp_path):
    corpus = Corpus.from_texts(TEXTS, str.split)
    assert pickle.loads(pickle.dumps(corpus)).text_options.tokenize is str.split
    corpus.save(tmp_path / "corpus.fastvec")
    with pytest.raises(ValueError, match="tokenized by a function"):
        encode_texts(TEXTS, Corpus.load(tmp_path / "corpus.fastvec").text_options)


def test_lambda_tokenizer_does_not_prevent_pickling():
    corpus = Corpus.from_texts(TEXTS, lambda text: text.split())
    assert callable(copy.deepcopy(corpus).text_options.tokenize)
    assert pickle.loads(pickle.dumps(corpus)).text_options == TextOptions(None)


def test_derived_vectors_keep_text_options(tmp_path):
    vectors = KeyedVectors.from_arrays(["a", "b"], np.eye(2))
    vectors.text_options = TextOptions("words")
    vectors.save(path := tmp_path / "vectors.fastvec")
    for derived in (fastvec.load(path), fastvec.load(path, limit=1), vectors.vectors_for_all(["a"])):
        assert derived.text_options == TextOptions("words")
