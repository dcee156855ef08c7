import json
import pickle
import tarfile
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction import text as sklearn_text
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fastvec
from fastvec import Corpus, TfidfVectorizer
from fastvec.cli.main import main
from fastvec.counts.stop_words import ENGLISH_STOP_WORDS

TEXTS = [
    "The cat sat on the mat. The CAT!",
    "",
    "A dog's life in New York,\nnew york",
    "Café naïve Istanbul ΟΔΟΣ 日本語 x_1 42",
    "the dog and the cat and the cafe",
    "mat",
]
NEW_TEXTS = ["unseen words only", "the the cat in new york", ""]


def assert_matches_sklearn(texts, **options):
    vectorizer, reference = TfidfVectorizer(**options), sklearn_text.TfidfVectorizer(**options)
    actual, expected = vectorizer.fit_transform(iter(texts)), reference.fit_transform(texts)
    assert vectorizer.vocabulary_ == reference.vocabulary_ and actual.dtype == expected.dtype
    assert vectorizer.get_feature_names_out().tolist() == reference.get_feature_names_out().tolist()
    np.testing.assert_allclose(actual.toarray(), expected.toarray(), atol=1e-6)
    np.testing.assert_allclose(
        vectorizer.transform(NEW_TEXTS).toarray(), reference.transform(NEW_TEXTS).toarray(), atol=1e-6
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_df": 2},
        {"min_df": 0.3, "max_df": 0.5},
        {"max_df": 1},
        {"max_features": 6},
        {"max_features": 4, "binary": True},
        {"stop_words": "english", "ngram_range": (1, 2)},
        {"stop_words": ["cat"]},
        {"ngram_range": (2, 30), "max_features": 9},
        {"sublinear_tf": True, "norm": "l1", "dtype": np.float32},
        {"norm": None, "smooth_idf": False},
        {"use_idf": False},
        {"lowercase": False, "strip_accents": "unicode"},
        {"strip_accents": "ascii", "token_pattern": r"(\w)\w*"},
        {"preprocessor": str.upper},
        {"analyzer": str.split},
        {"tokenizer": lambda text: [*text.split(), "new york"], "token_pattern": None, "ngram_range": (1, 2)},
        {"vocabulary": ["mat", "absent", "new york"], "ngram_range": (1, 2)},
        {"vocabulary": {"cat": 1, "dog": 0}},
    ],
    ids=lambda options: "+".join(options),
)
def test_options_match_sklearn(options):
    assert_matches_sklearn(TEXTS, **options)


@given(st.lists(st.text("abÉß_1 \n.", max_size=25), max_size=6), st.integers(1, 3), st.integers(0, 2))
def test_arbitrary_text_matches_sklearn(texts, min_n, extra_orders):
    with mock.patch("fastvec.counts.ngrams.TERMS_PER_JOB", 4):
        assert_matches_sklearn([*texts, "aa bb cc", ""], ngram_range=(min_n, min_n + extra_orders))


def test_result_behaves_as_sklearns_csr_matrix():
    actual = TfidfVectorizer().fit_transform(TEXTS)
    expected = sklearn_text.TfidfVectorizer().fit_transform(TEXTS)
    assert isinstance(actual, sparse.csr_matrix)
    for evaluate in (
        lambda X: X[0].toarray()[0],
        lambda X: (X[0] * X[4].T).toarray(),
        lambda X: cosine_similarity(X[0], X),
        lambda X: X.sum(axis=0).A1,
        lambda X: np.vstack([row.toarray() for row in X]),
    ):
        np.testing.assert_allclose(evaluate(actual), evaluate(expected), strict=True)
    assert actual[0].row_labels is None and actual[0].column_labels is None


def test_sorting_column_labels_does_not_affect_the_vectorizer(tmp_path):
    vectorizer = TfidfVectorizer().fit(TEXTS)
    terms, matrix = vectorizer.get_feature_names_out().tolist(), vectorizer.transform(TEXTS)
    matrix.column_labels.sort(reverse=True)
    assert pickle.loads(pickle.dumps(matrix)).column_labels == terms[::-1]
    vectorizer.save(tmp_path / "v")
    for restored in (vectorizer, fastvec.load(tmp_path / "v")):
        assert restored.transform(TEXTS).column_labels == terms
        assert restored.vocabulary_ == vectorizer.vocabulary_


def test_assigned_vocabulary_without_idf_round_trips(tmp_path):
    vectorizer = TfidfVectorizer(use_idf=False, norm=None)
    vectorizer.vocabulary_ = {"mat": 1, "cat": 0}
    vectorizer.save(tmp_path / "v")
    for restored in (fastvec.load(tmp_path / "v"), pickle.loads(pickle.dumps(vectorizer))):
        assert restored.transform(TEXTS[:1]).toarray().tolist() == [[2, 1]]


def test_english_stop_words_match_sklearn():
    assert ENGLISH_STOP_WORDS == sklearn_text.ENGLISH_STOP_WORDS


def test_pipeline_supports_grid_search():
    texts, labels = ["not good", "good not", "not good film", "good not film"] * 3, [0, 1, 0, 1] * 3
    grid = {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)]}
    search = GridSearchCV(make_pipeline(TfidfVectorizer(), LogisticRegression()), grid, cv=2).fit(
        texts, labels
    )
    assert search.best_params_ == {"tfidfvectorizer__ngram_range": (1, 2)}
    assert pickle.loads(pickle.dumps(search)).predict(["good not"]).tolist() == [1]
    assert "TfidfVectorizer(ngram_range=(1, 2))" in repr(search.best_estimator_)


def test_save_and_load_round_trip(tmp_path):
    vectorizer = TfidfVectorizer(stop_words=frozenset(["on"]), ngram_range=(1, 2), dtype=np.float32).fit(
        TEXTS
    )
    vectorizer.save(tmp_path / "v")
    loaded = fastvec.load(tmp_path / "v")
    assert (loaded.transform(TEXTS) != vectorizer.transform(TEXTS)).nnz == 0
    with pytest.raises(TypeError, match="tokenizer is a function"):
        TfidfVectorizer(tokenizer=str.split).fit(TEXTS).save(tmp_path / "v")


def rename_term(vectorizer):
    vectorizer.vocabulary_["unseen"] = vectorizer.vocabulary_.pop("dog")


def swap_columns(vectorizer):
    columns = vectorizer.vocabulary_
    columns.update(cat=columns["the"], the=columns["cat"])


def replace_vocabulary(vectorizer):
    vectorizer.vocabulary_ = {term: column for column, term in enumerate(reversed(vectorizer.vocabulary_))}


@pytest.mark.parametrize("edit", [rename_term, swap_columns, replace_vocabulary])
def test_edited_vocabulary_matches_sklearn(edit, tmp_path):
    vectorizer, reference = TfidfVectorizer().fit(TEXTS), sklearn_text.TfidfVectorizer().fit(TEXTS)
    reference.vocabulary_ = dict(vectorizer.vocabulary_)
    edit(vectorizer), edit(reference)
    vectorizer.save(tmp_path / "v")
    for restored in (vectorizer, fastvec.load(tmp_path / "v"), pickle.loads(pickle.dumps(vectorizer))):
        actual = restored.transform(NEW_TEXTS)
        np.testing.assert_allclose(actual.toarray(), reference.transform(NEW_TEXTS).toarray())
        assert list(actual.column_labels) == reference.get_feature_names_out().tolist()


@pytest.mark.parametrize("column", [-1, -(10**6), 10**12, 0, 1.5, "1", None, [1]])
def test_invalid_vocabulary_column_is_rejected(column):
    vectorizer = TfidfVectorizer().fit(TEXTS)
    vectorizer.vocabulary_["cat"] = column
    with pytest.raises(ValueError, match="vocabulary_ must number"):
        vectorizer.transform(["cat"])


def test_a_longer_vocabulary_needs_a_longer_idf():
    vectorizer = TfidfVectorizer(norm=None).fit(TEXTS)
    vectorizer.vocabulary_["bird"] = len(vectorizer.vocabulary_)
    with pytest.raises(ValueError, match="idf_ is float64 of shape"):
        vectorizer.transform(["bird"])
    vectorizer.idf_ = [*vectorizer.idf_, 2]
    assert vectorizer.transform(["bird bird"]).toarray()[0, -1] == 4


def test_short_documents_with_large_vocabulary_match_sklearn():
    assert_matches_sklearn([*TEXTS, " ".join(f"w{number}" for number in range(1000))], ngram_range=(1, 2))


def test_search_ranks_by_cosine():
    vectorizer = TfidfVectorizer(norm=None)
    matrix = vectorizer.fit_transform(TEXTS)
    cosines = cosine_similarity(vectorizer.transform(["Cat mat"]), matrix)[0]
    rows, scores = zip(*vectorizer.search("Cat mat", matrix), strict=True)
    assert list(rows) == np.argsort(-cosines)[:3].tolist()
    np.testing.assert_allclose(scores, cosines[list(rows)], rtol=1e-6)
    assert vectorizer.search("unseen", matrix) == []
    assert vectorizer.inverse_transform(matrix)[5].tolist() == ["mat"]


@pytest.mark.parametrize(
    ("options", "texts", "error", "message"),
    [
        ({}, "one string", TypeError, "iterable of strings"),
        ({}, ["fine", float("nan")], TypeError, "text 1"),
        ({"lowercase": False}, ["fine", float("nan")], TypeError, "text 1"),
        ({}, ["a", ""], ValueError, "empty vocabulary"),
        ({"min_df": 1.5}, TEXTS, ValueError, "min_df"),
        ({"min_df": 5}, TEXTS, ValueError, "no term remains"),
        ({"min_df": 3, "max_df": 2}, TEXTS, ValueError, "fewer than"),
        ({"ngram_range": (2, 1)}, TEXTS, ValueError, "ngram_range"),
        ({"stop_words": "german"}, TEXTS, ValueError, "stop_words"),
        ({"stop_words": iter(["the"])}, TEXTS, ValueError, "stop_words"),
        ({"ngram_range": (1, 2)}, Corpus([[1, 2]]), TypeError, "string tokens"),
        ({"analyzer": "char"}, TEXTS, ValueError, "analyzer"),
        ({"scheme": "log1p", "sublinear_tf": True}, TEXTS, ValueError, "sublinear_tf"),
        ({"vocabulary": ["cat"], "min_df": 2}, TEXTS, ValueError, "not pruned"),
        ({"lowercase": False}, Corpus([["a"]]), ValueError, "lowercase applies to strings"),
    ],
)
def test_invalid_input_raises(options, texts, error, message):
    with pytest.raises(error, match=message):
        TfidfVectorizer(**options).fit(texts)


def test_a_stop_word_that_cannot_match_warns_as_in_sklearn():
    with pytest.warns(UserWarning, match="'The' never matches"):
        TfidfVectorizer(stop_words=["The"]).fit(TEXTS)


def test_transform_before_fit_raises():
    with pytest.raises(ValueError, match="not fitted"):
        TfidfVectorizer().transform(TEXTS)


def run_command(*arguments):
    result = CliRunner().invoke(main, ["tfidf", *map(str, arguments), "--json"])
    return json.loads(result.stdout) if result.exit_code == 0 else result.stderr


def test_command_prints_terms_and_ranks_documents(tmp_path):
    path = tmp_path / "lines.txt"
    path.write_text("The Cat, the cat.\nthe dog\n")
    top = run_command(path, "-n", 1)
    assert [(row["document"], row["term"]) for row in top] == [(1, "cat"), (2, "dog")]
    assert top[0]["weight"] == pytest.approx(np.log10(3) * np.log10(2))
    assert run_command(path, "-q", "Dog!") == [{"document": 2, "cosine": pytest.approx(1)}]
    assert "no word of the query" in run_command(path, "-q", "bird")
    assert "only one document" in run_command(path, "--documents", "files")
    Corpus(path, tokenize="words").save(tmp_path / "saved")
    assert run_command(tmp_path / "saved", "-n", 1) == top


def test_romeo_is_in_one_of_37_plays(shared_data, tmp_path):
    with tarfile.open(shared_data / "shakespeare" / "shakespeare.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert run_command(tmp_path / "shakespeare", "-t", "Romeo") == [
        {"term": "romeo", "idf": pytest.approx(1.57, abs=5e-3)}
    ]
    assert run_command(tmp_path / "shakespeare", "-q", "Romeo")[0]["document"].startswith("romeo")
