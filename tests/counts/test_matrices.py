"""term_document and cooccurrence against reference loops."""

import collections
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastvec import Corpus, TfidfVectorizer, cooccurrence, term_document
from fastvec.counts import matrix
from fastvec.counts.term_document import count_terms
from fastvec.data.vocabulary import Vocabulary

corpora = st.lists(st.lists(st.sampled_from("abcdefg"), max_size=12), max_size=8).map(
    lambda sentences: [*sentences, ["a", "a"]]
)
WEIGHTS = {"flat": lambda d, m: 1, "harmonic": lambda d, m: 1 / d, "word2vec": lambda d, m: (m + 1 - d) / m}


def count_reference_pairs(sentences, keys, window, weighting="flat", sides="both"):
    row = {key: number for number, key in enumerate(keys)}
    counts = np.zeros((len(keys), len(keys)))
    for sentence in sentences:
        kept = [row[word] for word in sentence if word in row]
        for i, word in enumerate(kept):
            for j, context in enumerate(kept):
                if 0 < abs(i - j) <= window and sides in ("both", "left" if j < i else "right"):
                    counts[word, context] += WEIGHTS[weighting](abs(i - j), window)
    return counts


def create_zipf_corpus(tokens, words, sentence_length=50):
    ids = (np.random.default_rng(0).zipf(1.2, tokens) - 1) % words
    return Corpus(np.array_split(ids, max(1, tokens // sentence_length)))


def is_on_disk(array):
    while array is not None and not isinstance(array, memoryview):
        array = getattr(array, "base", None)
    return array is not None


@given(
    corpora, st.integers(1, 14), st.sampled_from(list(WEIGHTS)), st.sampled_from(["both", "left", "right"])
)
def test_cooccurrence_matches_reference_loops(sentences, window, weighting, sides):
    counts = cooccurrence(sentences, window, weighting=weighting, sides=sides, min_count=2)
    expected = count_reference_pairs(sentences, counts.row_labels, window, weighting, sides)
    np.testing.assert_allclose(counts.toarray(), expected)
    assert counts.has_canonical_format and counts.nnz == np.count_nonzero(expected)


@given(corpora, st.integers(1, 6), st.integers(1, 600))
def test_shard_boundaries_inside_sentences_preserve_counts(sentences, window, memory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix, "MIN_MEMORY", 1)
        counts = cooccurrence(sentences, window, weighting="harmonic", min_count=2, memory=memory, workers=1)
    np.testing.assert_allclose(
        counts.toarray(), count_reference_pairs(sentences, counts.row_labels, window, "harmonic")
    )


@pytest.mark.parametrize("sample", [0, 1e-3])
def test_counts_are_independent_of_spilling_and_workers(monkeypatch, sample):
    monkeypatch.setattr(matrix, "MIN_MEMORY", 1)
    corpus = create_zipf_corpus(200_000, 900)
    expected_result = cooccurrence(corpus, 3, sample=sample, workers=1)
    threaded = cooccurrence(corpus, 3, sample=sample, workers=3)
    spilled = cooccurrence(corpus, 3, sample=sample, workers=2, memory=1 << 20)
    assert is_on_disk(spilled.data) and not is_on_disk(expected_result.data)
    assert (expected_result != threaded).nnz == (expected_result != spilled).nnz == 0


def test_subsampling_keeps_words_at_word2vecs_rate():
    # Pairs survive only if both words do, and sqrt(r) + r is 0.3125 for r = 1 / 16.
    sentences = [["a", "b"]] * 20_000
    counts = cooccurrence(sentences, sample=0.5 / 16)
    assert counts[0, 1] / 20_000 == pytest.approx(0.3125**2, rel=0.06)
    assert counts[0, 1] != cooccurrence(sentences, sample=0.5 / 16, seed=2)[0, 1]


def test_a_count_above_2_to_the_24_is_exact():
    tokens = 2**21 + 5
    corpus = Corpus.from_ids(np.zeros(tokens, np.int32), [0, tokens], Vocabulary.from_counts({"a": tokens}))
    assert cooccurrence(corpus, 9, sides="left")[0, 0] == 9 * tokens - 45 > 2**24


def test_shape_may_exceed_2_to_the_31_entries():
    words = 300_000
    counts = cooccurrence([np.arange(words)], 1, sides="right")
    labels, (rows, columns) = np.array(counts.row_labels), counts.nonzero()
    assert counts.shape == (words, words) and counts.nnz == words - 1
    assert (labels[columns] == labels[rows] + 1).all()
    document = term_document([np.arange(words)])
    assert (document.indices == np.arange(words)).all() and (document.data == 1).all()


def test_indices_become_int64_when_nonzeros_exceed_int32(monkeypatch):
    corpus = create_zipf_corpus(3000, 40)
    int32_counts = cooccurrence(corpus)
    monkeypatch.setattr(matrix, "MAX_INT32", int32_counts.nnz - 1)
    int64_counts = cooccurrence(corpus)
    assert int64_counts.indices.dtype == int64_counts.indptr.dtype == np.int64
    assert (int64_counts != int32_counts).nnz == 0


@given(corpora)
def test_term_document_equals_a_counter(sentences):
    counts = term_document(sentences, min_count=2)
    expected = [
        [collections.Counter(sentence)[word] for word in counts.column_labels] for sentence in sentences
    ]
    assert counts.toarray().tolist() == expected
    assert counts.has_canonical_format and list(counts.row_labels) == list(range(len(sentences)))


def test_multithreaded_term_counts_match_scipy():
    corpus = create_zipf_corpus(200_000, 500)
    words = len(corpus.vocabulary)
    counts = count_terms(corpus, np.arange(words, dtype=np.int32), words, workers=3, dtype=np.int64)
    expected = sparse.csr_array((np.ones(corpus.token_count), corpus.ids.copy(), corpus.offsets.copy()))
    expected.sum_duplicates()
    assert (counts != expected).nnz == 0


def test_file_labels_survive_pickling(tmp_path):
    (tmp_path / "one.txt").write_text("a b\nb\n")
    (tmp_path / "two.txt").write_text("")
    counts = pickle.loads(pickle.dumps(term_document(Corpus(tmp_path, documents="files"))))
    assert (counts.row_labels, counts.column_labels) == (["one.txt", "two.txt"], ["b", "a"])
    assert counts.toarray().tolist() == [[2, 1], [0, 0]]
    assert counts[[1, 0]].row_labels is None


def test_labels_are_not_aliased(tmp_path):
    for name in ("one.txt", "two.txt"):
        (tmp_path / name).write_text("a a b")
    corpus = Corpus(tmp_path, documents="files")
    term_document(corpus).row_labels.reverse()
    TfidfVectorizer().fit_transform(corpus).row_labels.clear()
    assert corpus.names == ["one.txt", "two.txt"]
    counts = cooccurrence(corpus)
    counts.row_labels.reverse()
    assert counts.column_labels == ["a", "b"]


def test_words_with_no_neighbours_give_zeros():
    assert cooccurrence([["a"], [], ["b"]]).toarray().tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize(
    "option",
    [{"window": 0}, {"weighting": "x"}, {"sides": "up"}, {"sample": -1}, {"memory": 10}, {"min_count": -1}],
)
def test_invalid_options_are_rejected_before_reading(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        cooccurrence(corpus_file="missing.txt", **option)
