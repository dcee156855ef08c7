import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastvec
from fastvec import Corpus, KeyedVectors, Phrases
from fastvec.integrations.pooling import TextPooler, embed_texts
from fastvec.vectors import pooling

WORDS = ["aa", "bb", "cc", "dd", "ee"]
TEXTS = ["aa bb aa", "", "cc zz", "zz", "aa dd cc cc bb aa dd"]


@pytest.fixture(scope="module")
def vectors(random_vectors):
    return random_vectors(WORDS, counts=np.array([900, 70, 20, 9, 1]))


@given(
    st.lists(st.lists(st.sampled_from([*WORDS, "zz"]), min_size=1), min_size=1), st.booleans(), st.booleans()
)
def test_mean_equals_gensim(vectors, convert_to_gensim, texts, pre, post):
    options = {"pre_normalize": pre, "post_normalize": post}
    expected = [convert_to_gensim(vectors).get_mean_vector(text, **options) for text in texts]
    np.testing.assert_allclose(TextPooler(vectors, **options).pool(texts).vectors, expected, atol=1e-5)


def test_every_input_type_gives_a_row_for_each_text(vectors, write_file):
    expected, split = embed_texts(vectors, TEXTS), [text.split() for text in TEXTS]
    assert expected.any(axis=1).tolist() == [True, False, True, False, True]
    for texts in (
        iter(TEXTS),
        pd.Series(TEXTS),
        pd.Series(split),
        pd.DataFrame({"text": [text or None for text in TEXTS]}),
        np.array(TEXTS),
        split,
        iter(split),
        Corpus(write_file("\n".join(TEXTS))),
    ):
        np.testing.assert_array_equal(embed_texts(vectors, texts), expected)
    assert embed_texts(vectors, []).shape == (0, 8)


@pytest.mark.parametrize("pre_normalize", [True, False])
@pytest.mark.parametrize("weighting", ["mean", "tfidf", "sif"])
def test_list_and_corpus_give_identical_vectors(vectors, subword_vectors, weighting, pre_normalize):
    texts = [*TEXTS, "cat\xa0aa\ndogs " * 50]
    for model in (vectors, subword_vectors):
        pooler = TextPooler(model, weighting, pre_normalize=pre_normalize).fit(TEXTS)
        from_list, from_corpus = pooler.pool(texts), pooler.pool(Corpus.from_texts(texts))
        np.testing.assert_array_equal(from_list.vectors, from_corpus.vectors)
        assert (from_list.known_tokens.tolist(), from_list.coverage) == (
            from_corpus.known_tokens.tolist(),
            from_corpus.coverage,
        )


@given(
    st.text("aAb c,\n\xa0\ud800Éİ"),
    st.sampled_from(["whitespace", "words", "sklearn", "terms+fold", str.split]),
)
def test_list_and_iterator_are_tokenized_identically(subword_vectors, text, tokenize):
    pooler = TextPooler(subword_vectors, tokenize=tokenize)
    np.testing.assert_array_equal(pooler.pool([text]).vectors, pooler.pool(iter([text])).vectors)


def test_long_texts_keep_precision_across_threads(vectors, monkeypatch):
    monkeypatch.setattr(pooling, "TOKENS_PER_JOB", 1000)
    pooled = embed_texts(
        vectors, ["aa " * 300_000, "", "bb " * 256, "cc " * 1500], pre_normalize=False, workers=3
    )
    np.testing.assert_allclose(pooled[[0, 2, 3]], vectors.vectors[:3], rtol=1e-5)


def test_tfidf_equals_scikit_learn_on_new_texts(vectors):
    text = pytest.importorskip("sklearn.feature_extraction.text")
    new = ["aa ee cc cc", "dd bb"]
    weights = text.TfidfVectorizer(vocabulary=WORDS, norm="l1").fit(TEXTS).transform(new)
    pooler = TextPooler(vectors, "tfidf", pre_normalize=False).fit(TEXTS)
    np.testing.assert_allclose(pooler.pool(new).vectors, weights @ vectors.vectors, atol=1e-6)


@pytest.mark.parametrize("counts", [[900, 70, 20, 9, 1], None, [5, 4, 3, 2, 1]])
def test_sif_follows_the_paper(random_vectors, counts):
    vectors = random_vectors(WORDS, counts=counts and np.array(counts))
    occurrences = np.array([[text.split().count(word) for word in WORDS] for text in TEXTS])
    has_real_counts = counts and counts[0] == 900
    frequency = (
        np.array(counts) / 1000 if has_real_counts else occurrences.sum(0) / len(" ".join(TEXTS).split())
    )
    means = occurrences * 0.01 / (0.01 + frequency) @ vectors.vectors / occurrences.sum(1).clip(1)[:, None]
    common = np.linalg.svd(means)[2][0]
    pooler = TextPooler(vectors, "sif", pre_normalize=False, smoothing=0.01)
    expected = means - np.outer(means @ common, common)
    np.testing.assert_allclose(pooler.fit_pool(TEXTS).vectors, expected, atol=1e-6)
    np.testing.assert_allclose(pooler.pool(TEXTS[:1]).vectors, expected[:1], atol=1e-6)


def test_pooling_does_not_modify_the_vectors(vectors):
    before = vectors.vectors.copy()
    embed_texts(vectors, TEXTS, "sif")
    np.testing.assert_array_equal(vectors.vectors, before)


def test_warns_when_the_tokens_do_not_match(vectors):
    with pytest.warns(UserWarning, match="only 0%"):
        embed_texts(vectors, ["Aa, Bb."])
    np.testing.assert_array_equal(
        embed_texts(vectors, ["Aa, Bb."], tokenize="words"), embed_texts(vectors, ["aa bb"])
    )


@pytest.mark.parametrize(
    ("texts", "options", "error", "message"),
    [
        ("aa bb", {}, TypeError, r"pass \[text\]"),
        (pd.DataFrame({"aa": TEXTS, "bb": TEXTS}), {}, ValueError, "column"),
        (["aa", float("nan")], {}, TypeError, "1"),
        (["aa"], {"weighting": "sif"}, ValueError, "would leave nothing"),
        (TEXTS, {"weighting": "max"}, ValueError, "weighting"),
        (TEXTS, {"components": 2}, ValueError, "only to"),
        ([["aa"]], {"tokenize": "words"}, ValueError, "already"),
    ],
)
def test_invalid_input_raises(vectors, texts, options, error, message):
    with pytest.raises(error, match=message):
        embed_texts(vectors, texts, **options)


def test_weights_must_be_fitted(vectors):
    with pytest.raises(ValueError, match="call fit first"):
        TextPooler(vectors, "tfidf").pool(TEXTS)


def test_subword_models_compose_unknown_words(subword_vectors):
    expected = np.mean([subword_vectors.get_vector(word, norm=True) for word in ("cat", "dogs")], axis=0)
    np.testing.assert_allclose(embed_texts(subword_vectors, ["cat dogs"])[0], expected, atol=1e-6)


@pytest.mark.parametrize("count", [1, 40])
def test_byte_order_mark_is_removed_at_any_batch_size(count):
    pooler = TextPooler(KeyedVectors.from_arrays(["a", "b"], np.eye(2)))
    assert pooler.pool(["\ufeffa b"] * count).known_tokens.tolist() == [2] * count


PROSE = ["War with Germany.", "War with Japan.", "New York, New York!", "I love New York"]


@pytest.fixture(scope="module")
def phrased_vectors():
    corpus = Corpus.from_texts(PROSE, "words")
    phrases = Phrases(corpus).freeze()
    phrases.phrasegrams["new_york"] = 100.0
    vectors = KeyedVectors.from_arrays(["germany", "japan", "new", "york", "new_york"], np.eye(5))
    vectors.text_options = phrases[corpus].text_options
    return vectors


@pytest.mark.parametrize("repeats", [1, 10])
def test_recorded_tokenizer_and_phrases_are_the_default(phrased_vectors, tmp_path, repeats):
    phrased_vectors.save(tmp_path / "vectors.fastvec")
    pooler = TextPooler(fastvec.load(tmp_path / "vectors.fastvec"))
    expected = np.eye(5)[[0, 1, 4, 4] * repeats]
    np.testing.assert_array_equal(pooler.pool(PROSE * repeats).vectors, expected)
    corpus = Corpus.from_texts(PROSE * repeats, "words")
    for tokenized in (corpus, list(corpus), phrased_vectors.text_options.phrases[0][corpus]):
        np.testing.assert_array_equal(pooler.pool(tokenized).vectors, expected)


def test_pooler_pickled_with_the_previous_words_rule_keeps_it():
    path = Path(__file__).parents[1] / "stored/version1/pooler_sif.pickle"
    assert pickle.loads(path.read_bytes()).tokenize == "words-v1"


def test_explicit_tokenizer_overrides_the_recorded_one(phrased_vectors):
    pooled = TextPooler(phrased_vectors, tokenize="whitespace").pool(["Japan.", "new york"])
    np.testing.assert_array_equal(pooled.vectors, [np.zeros(5), np.eye(5)[4]])


def test_text_embedder_uses_the_recorded_tokenizer(phrased_vectors):
    pytest.importorskip("sklearn")
    from fastvec.integrations.scikit_learn import TextEmbedder

    texts = ["Germany.", "New York!"]
    np.testing.assert_array_equal(TextEmbedder(phrased_vectors).fit_transform(texts), np.eye(5)[[0, 4]])


def test_pooler_with_tokenizer_fits_on_a_corpus(vectors):
    pooler = TextPooler(vectors, "sif", tokenize="words").fit(Corpus.from_texts(TEXTS))
    expected = TextPooler(vectors, "sif").fit(TEXTS).pool(["aa bb"]).vectors
    np.testing.assert_array_equal(pooler.pool(["Aa, Bb."]).vectors, expected)


def test_sif_fit_in_batches_equals_fit_pool(vectors, monkeypatch):
    monkeypatch.setattr("fastvec.integrations.pooling.FITTING_BATCH_SIZE", 2)
    pooled = TextPooler(vectors, "sif").fit(TEXTS).pool(TEXTS)
    np.testing.assert_allclose(pooled.vectors, TextPooler(vectors, "sif").fit_pool(TEXTS).vectors, atol=1e-6)


@pytest.mark.parametrize("weighting", ["mean", "tfidf", "sif"])
def test_saved_pooler_is_memory_mapped_and_gives_identical_vectors(phrased_vectors, tmp_path, weighting):
    pooler = TextPooler(phrased_vectors, weighting, post_normalize=True).fit(PROSE)
    pooler.save(tmp_path / "pooler.fastvec")
    loaded = fastvec.load(tmp_path / "pooler.fastvec", mmap="r")
    assert isinstance(loaded, TextPooler) and not loaded.wv.vectors.flags.writeable
    texts = [*PROSE, "York, Japan and new Germany"]
    np.testing.assert_array_equal(loaded.pool(texts).vectors, pooler.pool(texts).vectors)


def test_pooler_of_gensim_vectors_can_be_saved(vectors, convert_to_gensim, tmp_path):
    TextPooler(convert_to_gensim(vectors)).save(tmp_path / "pooler.fastvec")
    pooled = TextPooler.load(tmp_path / "pooler.fastvec").pool(TEXTS)
    np.testing.assert_array_equal(pooled.vectors, embed_texts(vectors, TEXTS))


@pytest.mark.parametrize("texts", [["aa"], ["aa"] * 10])
def test_unsaved_function_tokenizer_is_required_again(vectors, tmp_path, texts):
    TextPooler(vectors, tokenize=str.split).save(tmp_path / "pooler.fastvec")
    pooler = fastvec.load(tmp_path / "pooler.fastvec")
    with pytest.raises(ValueError, match="tokenized by a function"):
        pooler.pool(texts)
    assert pooler.pool([["aa"]]).coverage == 1
    pooler.tokenize = str.split
    assert pooler.pool(texts).coverage == 1


@pytest.mark.parametrize("convert", [np.float16, np.float64, np.asfortranarray])
def test_matrix_of_another_layout_is_pooled(convert):
    vectors = KeyedVectors.from_arrays(["a", "b"], np.eye(2))
    vectors.vectors = convert(vectors.vectors * 3)
    np.testing.assert_array_equal(embed_texts(vectors, ["b c", "a b"]), [[0, 1], [0.5, 0.5]])


def test_truncated_matrix_raises():
    vectors = KeyedVectors.from_arrays(["a", "b"], np.eye(2))
    vectors.vectors = vectors.vectors[:1]
    with pytest.raises(IndexError, match="only 1 rows"):
        embed_texts(vectors, ["b"])
