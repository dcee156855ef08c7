"""The patched `build_vocab` against gensim's own."""

import gzip

import numpy as np
import pytest
from models.topics import MORE, SENTENCES

import fastvec

TEXT = "a b c a\n\n b  é\tc d e f a \r\nb </s> a"
ZIPF = (np.random.default_rng(0).zipf(1.3, (300, 20)) % 500).astype(str).tolist()


def run_both(create_model):
    """Returns the results with the patch and without it."""
    actual = create_model()
    fastvec.unpatch_gensim()
    return actual, create_model()


def build_vocabulary(model, *arguments, **keywords):
    model.build_vocab(*arguments, **keywords)
    return model


def assert_equal_keys(actual, expected):
    assert actual.index_to_key == expected.index_to_key and actual.key_to_index == expected.key_to_index
    assert vars(actual).keys() == vars(expected).keys() and actual.expandos.keys() == expected.expandos.keys()
    for name in expected.expandos.keys() - {"code", "point"}:
        assert actual.expandos[name].dtype == expected.expandos[name].dtype
        np.testing.assert_allclose(actual.expandos[name], expected.expandos[name], rtol=1e-8)
    np.testing.assert_allclose(actual.vectors, expected.vectors, atol=1e-7)


def assert_equal_models(actual, expected):
    assert vars(actual).keys() == vars(expected).keys()
    for name, value in vars(expected).items():
        if isinstance(value, int | float | dict | None):
            assert getattr(actual, name) == value, name
    assert_equal_keys(actual.wv, expected.wv)
    np.testing.assert_allclose(actual.cum_table, expected.cum_table, rtol=0, atol=1)


def discard_sevens(word, count, min_count):
    return {"7": 1, "49": 2}.get(word, 0)


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ({}, {}),
        ({"min_count": 0, "sample": 0, "ns_exponent": -0.5}, {"keep_raw_vocab": True}),
        ({"sample": 20, "sorted_vocab": 0}, {"min_count": 3}),
        ({"max_final_vocab": 40}, {"sample": 0.01}),
        ({"max_final_vocab": 4000, "min_count": 0}, {}),
        ({"null_word": 1}, {}),
        ({}, {"trim_rule": discard_sevens}),
    ],
)
def test_vocabulary_equals_gensims(accelerated, options, keywords):
    assert_equal_models(
        *run_both(lambda: build_vocabulary(accelerated.Word2Vec(**options), ZIPF, **keywords))
    )


def test_updated_vocabulary_equals_gensims(accelerated):
    def create_model():
        return build_vocabulary(build_vocabulary(accelerated.Word2Vec(), SENTENCES), MORE, update=True)

    assert_equal_models(*run_both(create_model))


def test_report_equals_gensims(accelerated):
    def prepare_vocabulary():
        model = accelerated.Word2Vec()
        return model.scan_vocab(ZIPF), model.prepare_vocab()

    actual, expected = run_both(prepare_vocabulary)
    assert actual == expected


def test_huffman_code_is_as_short_as_gensims(accelerated):
    actual, expected = run_both(lambda: build_vocabulary(accelerated.Word2Vec(hs=1), ZIPF).wv.expandos)
    assert actual["count"] @ list(map(len, actual["code"])) == expected["count"] @ list(
        map(len, expected["code"])
    )
    for name in ("code", "point"):
        assert actual[name][0].dtype == expected[name][0].dtype
    assert {point[0] for point in actual["point"]} == {point[0] for point in expected["point"]}


SOURCES = {
    "corpus_file": lambda readers, path: {"corpus_file": str(path)},
    "LineSentence": lambda readers, path: {"corpus_iterable": readers.LineSentence(path, 3, limit=3)},
    "gzip": lambda readers, path: {"corpus_iterable": readers.LineSentence(f"{path}.gz")},
    "directory": lambda readers, path: {"corpus_iterable": readers.PathLineSentences(str(path.parent))},
    "Text8Corpus": lambda readers, path: {"corpus_iterable": readers.Text8Corpus(str(path), 4)},
    "integers": lambda readers, path: {"corpus_iterable": np.arange(12).reshape(3, 4) % 5},
    "generator": lambda readers, path: {"corpus_iterable": (each for each in [["a"], [("b", 1), 2.5, "a"]])},
}


@pytest.mark.parametrize("source", SOURCES)
def test_source_gives_gensims_tokens(accelerated, source, tmp_path):
    path = tmp_path / "corpus.csv"  # gensim reads any extension as text.
    path.write_bytes(TEXT.encode())
    (tmp_path / "corpus.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    (tmp_path / ".hidden").write_text("hidden words")

    def create_model():
        return build_vocabulary(
            accelerated.Word2Vec(min_count=1), **SOURCES[source](accelerated.word2vec, path)
        )

    assert_equal_models(*run_both(create_model))


@pytest.mark.parametrize("tags", [[[3], ["x"], [1, "y"], ["x", np.int64(5)], []], None])
def test_tags_equal_gensims(accelerated, tags, tmp_path):
    (path := tmp_path / "corpus.txt").write_bytes(TEXT.encode())
    documents = tags and list(map(accelerated.doc2vec.TaggedDocument, SENTENCES, tags))
    source = {"corpus_iterable": documents} if tags else {"corpus_file": str(path)}
    actual, expected = run_both(lambda: build_vocabulary(accelerated.Doc2Vec(min_count=1), **source))
    assert_equal_models(actual, expected)
    assert_equal_keys(actual.dv, expected.dv)


@pytest.mark.parametrize("options", [{"bucket": 500}, {"bucket": 50, "min_n": 1, "max_n": 2}, {"max_n": 0}])
def test_subwords_equal_gensims(accelerated, options):
    sentences = [TEXT.split(), *SENTENCES]
    actual, expected = run_both(
        lambda: build_vocabulary(accelerated.FastText(min_count=1, **options), sentences)
    )
    assert_equal_models(actual, expected)
    np.testing.assert_array_equal(actual.wv.vectors_ngrams, expected.wv.vectors_ngrams)
    assert list(map(list, actual.wv.buckets_word)) == list(map(list, expected.wv.buckets_word))
