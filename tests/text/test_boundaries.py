"""Compares every kind of input with plain Python, using buffers so small that all boundaries are crossed."""

import gzip
import io
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastvec import Corpus, Phrases
from fastvec.data import sources

pytestmark = pytest.mark.usefixtures("tiny_buffers")

FRAGMENTS = [*"ab_1.'éΣσİȺ日😀\x00\x1f\x85\xa0\u2003\u3000\u0301 \t\r\n", "\r\n", " ", "abcdefgh" * 3]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=80).map("".join)
workers = st.sampled_from([1, 2, 3])
ORACLES = {"whitespace": str.split, "sklearn": lambda text: re.findall(r"(?u)\b\w\w+\b", text.lower())}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "text.txt"


def assert_corpus_equals(corpus, sentences):
    counts = Counter(token for sentence in sentences for token in sentence)
    assert list(corpus) == sentences
    assert corpus.vocabulary.keys() == list(counts)
    assert corpus.vocabulary.counts.tolist() == list(counts.values())


@settings(max_examples=100)
@given(texts, workers, st.sampled_from(list(ORACLES)), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_file_tokenization_matches_python(path, text, workers, rule, file_encoding):
    path.write_bytes(text.encode(file_encoding))
    options = {"encoding": file_encoding.removesuffix("-sig"), "workers": workers}
    lines = [ORACLES[rule](line) for line in io.StringIO(text or "\n" * (file_encoding == "utf-8-sig"), None)]
    for tokenize in (rule, ORACLES[rule]):
        assert_corpus_equals(Corpus(path, tokenize=tokenize, **options), lines)
        assert_corpus_equals(
            Corpus(path, tokenize=tokenize, documents="files", **options), [ORACLES[rule](text)]
        )


@settings(max_examples=40)
@given(
    st.lists(texts, min_size=1, max_size=8),
    workers,
    st.sampled_from(["", ".gz"]),
    st.sampled_from(list(ORACLES)),
)
def test_many_files_match_python_for_any_worker_count(tmp_path_factory, documents, workers, extension, rule):
    directory = tmp_path_factory.mktemp("files")
    for index, text in enumerate(documents):
        (directory / f"{index}{extension}").write_bytes(
            gzip.compress(text.encode()) if extension else text.encode()
        )
    lines = [ORACLES[rule](line) for text in documents for line in io.StringIO(text, None)]
    assert_corpus_equals(Corpus(directory, tokenize=rule, workers=workers), lines)
    corpus = Corpus(directory, tokenize=rule, documents="files", workers=workers)
    assert_corpus_equals(corpus, list(map(ORACLES[rule], documents)))


@given(st.lists(texts | st.just("a\ud800b c"), max_size=5), workers, st.sampled_from(list(ORACLES)))
def test_from_texts_creates_one_sentence_per_text(documents, workers, rule):
    assert_corpus_equals(
        Corpus.from_texts(iter(documents), rule, workers), list(map(ORACLES[rule], documents))
    )


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(list(b"a \n\x80\x90\xa0\xbf\xc0\xc2\xe0\xe2\xed\xf0\xf4\xf5\xff"))).map(bytes)
)
def test_invalid_utf8_handling_matches_python(path, data):
    path.write_bytes(data)
    for errors in ("replace", "ignore", "surrogateescape"):
        assert list(Corpus(path, errors=errors, documents="files")) == [data.decode("utf-8", errors).split()]
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        with pytest.raises(ValueError, match=f"text.txt, line {line}:"):
            Corpus(path, workers=2)


@given(texts, st.integers(1, 5), st.none() | st.integers(0, 6))
def test_readers_match_gensim_when_iterated_and_encoded(gensim, path, text, max_length, limit):
    gensim_sources = gensim.models.word2vec
    path.write_bytes(text.encode())
    for name, arguments in [
        ("LineSentence", (str(path), max_length, limit)),
        ("PathLineSentences", (str(path.parent), max_length, limit)),
        ("Text8Corpus", (str(path), max_length)),
    ]:
        actual, expected = getattr(sources, name)(*arguments), list(getattr(gensim_sources, name)(*arguments))
        if name == "Text8Corpus":  # gensim does not split what follows the file's last space.
            tokens = text.split()
            expected = [tokens[start : start + max_length] for start in range(0, len(tokens), max_length)]
        assert list(actual) == list(actual) == expected
        assert_corpus_equals(Corpus(actual), expected)
    for file in (io.BytesIO(text.encode()), io.StringIO(text, newline="")):
        actual, expected = (
            module.LineSentence(file, max_length, limit) for module in (sources, gensim_sources)
        )
        assert list(actual) == list(expected)
        assert_corpus_equals(Corpus(actual), list(expected))


def test_words_differing_in_one_byte_or_length_get_distinct_ids(path):
    words = [
        "a" * index + end + "a" * rest for index in range(34) for rest in (0, 1, 8) for end in "b\0é"
    ] * 3
    path.write_text(" ".join(words), encoding="utf-8")
    assert list(sources.LineSentence(path)) == [words]
    assert_corpus_equals(Corpus(path), [words])


WORDS = ["a", "b", "a_b", "b_a", "é" * 9, "of", "of", "the"]


def compute_bounded_npmi(worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count):
    from gensim.models.phrases import npmi_scorer

    pair_count = min(worda_count, wordb_count, bigram_count)
    if pair_count >= corpus_word_count:
        return 1
    counts = worda_count, wordb_count, pair_count
    return min(1, npmi_scorer(*counts, len_vocab, min_count, corpus_word_count))


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(WORDS), max_size=25), min_size=1, max_size=6),
    st.sampled_from([{"threshold": 0.1}, {"threshold": 1}, {"scoring": "npmi", "threshold": 0.05}]),
    st.sampled_from([(), ("of", "the")]),
    st.sampled_from(["_", "", "<>"]),
    workers,
)
def test_phrases_match_gensim_for_every_input_type(
    gensim, sentences, scoring, connectors, delimiter, workers
):
    options = {"min_count": 1, "connector_words": connectors, "delimiter": delimiter, **scoring}
    gensim_model = gensim.models.Phrases(sentences, **options)
    if "scoring" in scoring:
        gensim_model.scoring = compute_bounded_npmi
    actual, incremental = Phrases(Corpus(sentences), workers=workers, **options), Phrases(**options)
    for sentence in sentences:
        incremental.add_vocab([sentence])
    assert dict(actual.vocab) == dict(incremental.vocab) == gensim_model.vocab
    assert actual.corpus_word_count == incremental.corpus_word_count == gensim_model.corpus_word_count
    expected = [gensim_model[sentence] for sentence in sentences]
    assert [actual[sentence] for sentence in sentences] == expected
    assert list(actual.freeze()[sentences * 4]) == expected * 4
    assert_corpus_equals(actual[Corpus(sentences)], expected)
    assert_corpus_equals(Corpus(actual[sentences]), expected)
    assert actual.find_phrases(sentences) == gensim_model.find_phrases(sentences)


def test_open_file_is_rewound_when_iteration_starts():
    sentences = sources.LineSentence(io.BytesIO(b"a b\nc\n"))
    first, second = iter(sentences), iter(sentences)
    assert list(first) == list(second) == [["a", "b"], ["c"]]
