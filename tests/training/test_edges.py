"""Boundary cases of the kernel's buffers. `make sanitize` runs these too."""

import numpy as np
import pytest

from fastvec import Doc2Vec, FastText, Word2Vec
from fastvec.models.doc2vec import TaggedDocument

LOSSES = [{}, {"exact": True}, {"hs": 1, "negative": 0}, {"hs": 1}]
DOCUMENT_MODES = [{"dm": 1}, {"dm": 1, "dm_mean": 0}, {"dm": 0}, {"dm": 0, "dbow_words": 1}]
SMALL_OPTIONS = {"vector_size": 5, "min_count": 1, "sample": 0, "epochs": 2, "workers": 1}


def make_sentences(lengths, vocabulary_size=30):
    rng = np.random.default_rng(0)
    return [[f"w{n}" for n in rng.integers(0, vocabulary_size, length)] for length in lengths]


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("sg", [0, 1])
def test_single_word_vocabulary_has_no_negatives_or_tree_nodes(sg, loss):
    text = [[], ["a"] * 9, [], ["a"], []]
    model = Word2Vec(sg=sg, **SMALL_OPTIONS, **loss)
    model.build_vocab(text)
    initial = model.wv["a"].copy()
    model.train(text, total_examples=5, epochs=2)
    if model.negative:
        assert model.wv["a"] @ model.syn1neg[0] > 0
    else:
        np.testing.assert_array_equal(model.wv["a"], initial)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("sg", [0, 1])
def test_empty_sentences_change_nothing(sg, loss):
    text = make_sentences([1, 7, 2, 40])
    padded = [[], *(part for sentence in text for part in (sentence, [], []))]
    plain, other = (
        Word2Vec(source, sg=sg, batch_words=5, **SMALL_OPTIONS, **loss) for source in (text, padded)
    )
    np.testing.assert_array_equal(plain.wv.vectors, other.wv.vectors)


@pytest.mark.parametrize("model_class, options", [(Word2Vec, {}), (FastText, {"bucket": 7})])
@pytest.mark.parametrize("sg", [0, 1])
def test_window_is_clipped_to_the_sentence(model_class, options, sg):
    text, options = (
        make_sentences([70, 3, 1]),
        {"sg": sg, "shrink_windows": False, **SMALL_OPTIONS, **options},
    )
    whole, huge = (model_class(text, window=window, **options) for window in (69, 2**62))
    np.testing.assert_array_equal(whole.wv.vectors, huge.wv.vectors)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("sg", [0, 1])
def test_initial_loss_counts_each_negative_at_the_maximum(sg, exact):
    text = [[f"w{n}" for n in range(40)]]
    options = SMALL_OPTIONS | {"sg": sg, "exact": exact, "epochs": 1, "alpha": 0, "min_alpha": 0}
    model = Word2Vec(text, negative=10_000, window=40, shrink_windows=False, compute_loss=True, **options)
    # Outputs are zero, so each pair costs ln 2. One negative in 40 equals the target and is dropped.
    expected = 40 * (39 if sg else 1) * (1 + 10_000 * 39 / 40) * np.log(2)
    assert model.epoch_losses[0] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("sg", [0, 1])
def test_locked_hot_rows_are_unchanged(sg):
    text = make_sentences([50] * 1000)
    model = FastText(sg=sg, bucket=20, batch_words=100, **SMALL_OPTIONS | {"workers": 2, "epochs": 1})
    model.build_vocab(text)
    wv = model.wv
    wv.vectors_vocab_lockf, wv.vectors_ngrams_lockf = np.arange(30) % 2, np.arange(20) % 2
    before = wv.vectors_vocab.copy(), wv.vectors_ngrams.copy()
    model.train(text, total_examples=len(text), epochs=1)
    for old, new in zip(before, (wv.vectors_vocab, wv.vectors_ngrams), strict=True):
        np.testing.assert_array_equal(old[::2], new[::2])
        assert (old[1::2] != new[1::2]).any()


@pytest.mark.parametrize("mode", DOCUMENT_MODES, ids=str)
@pytest.mark.parametrize("tags", [[], ["one"]], ids=str)
def test_documents_without_tags_train_and_inference_leaves_weights_unchanged(mode, tags):
    first, *others = make_sentences([9, 0, 30, 1])
    documents = [TaggedDocument(first, tags), *(TaggedDocument(words, []) for words in others)]
    model = Doc2Vec(documents, hs=1, **SMALL_OPTIONS, **mode)
    assert model.dv.index_to_key == tags
    weights = model.wv.vectors, model.syn1neg, model.syn1, model.dv.vectors
    before = [matrix.copy() for matrix in weights]
    inferred = model.infer_vectors([[], first, ["unknown"]])
    assert np.isfinite(inferred).all() and not inferred[[0, 2]].any()
    for old, new in zip(before, weights, strict=True):
        np.testing.assert_array_equal(old, new)


@pytest.mark.parametrize("mode", DOCUMENT_MODES, ids=str)
@pytest.mark.parametrize("alpha", [1e30, 1e300])
@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_inference_at_extreme_alpha_is_finite_or_raises(mode, alpha, loss):
    model = Doc2Vec([TaggedDocument(["a", "b", "c"] * 9, [0])], **SMALL_OPTIONS, **mode, **loss)
    try:
        assert np.isfinite(model.infer_vector(["a"], alpha=alpha, epochs=1)).all()
    except FloatingPointError as error:
        assert "lower alpha" in str(error)


@pytest.mark.parametrize("exponent, expected_row", [(1e308, 0), (-1e308, 2)])
def test_extreme_ns_exponent_samples_a_single_word(exponent, expected_row):
    model = Word2Vec([["a"] * 30 + ["b"] * 20 + ["c"] * 10], ns_exponent=exponent, **SMALL_OPTIONS)
    assert np.diff(model.cum_table, prepend=0).argmax() == expected_row
    assert model._weights.get_sampling_tables(model._config).negative_distribution[expected_row] == 1


@pytest.mark.parametrize("sg", [0, 1])
def test_score_reads_only_the_tree_and_leaves_weights_unchanged(sg):
    text = make_sentences([9, 0, 30, 1])
    model = Word2Vec(text, sg=sg, hs=1, negative=5, **SMALL_OPTIONS)
    weights = model.wv.vectors, model.syn1neg, model.syn1
    before = [matrix.copy() for matrix in weights]
    scores = model.score(text)
    model.negative = 0
    np.testing.assert_array_equal(scores, model.score(text))
    for old, new in zip(before, weights, strict=True):
        np.testing.assert_array_equal(old, new)
