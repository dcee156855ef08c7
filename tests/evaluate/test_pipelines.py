import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from fastvec.integrations.pooling import embed_texts
from fastvec.integrations.scikit_learn import TextEmbedder

TEXTS = ["good film", "bad film", "good plot", "bad plot"] * 3
# scikit-learn's other checks pass numeric matrices; the tests below cover the same behavior with texts.
CHECKS = [
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_get_params_invariance",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_set_params",
    "check_transformers_unfitted",
    "check_valid_tag_types",
]


@pytest.fixture(scope="module")
def vectors(random_vectors):
    return random_vectors(["good", "bad", "film", "plot"])


@pytest.mark.parametrize("check", CHECKS)
def test_passes_estimator_checks(vectors, check):
    assert getattr(estimator_checks, check)("TextEmbedder", TextEmbedder(vectors)) is None


@pytest.mark.parametrize("weighting", ["mean", "tfidf", "sif"])
def test_fitted_transformer_survives_pickling(vectors, weighting):
    embedder = TextEmbedder(vectors, weighting)
    expected = embed_texts(vectors, TEXTS, weighting)
    np.testing.assert_array_equal(embedder.fit_transform(TEXTS), expected)
    restored = pickle.loads(pickle.dumps(embedder.fit(TEXTS)))
    np.testing.assert_allclose(restored.transform(TEXTS[2::-1]), expected[2::-1], atol=1e-6)


def test_clones_share_the_vectors_and_not_the_fit(vectors):
    copy = clone(TextEmbedder(vectors, "sif").fit(TEXTS))
    assert copy.vectors is vectors and copy.weighting == "sif"
    with pytest.raises(NotFittedError):
        copy.transform(TEXTS)


def test_grid_search_accepts_a_path(vectors, tmp_path):
    vectors.save_word2vec_format(tmp_path / "v.bin", binary=True)
    pipeline = make_pipeline(TextEmbedder(tmp_path / "v.bin"), LogisticRegression())
    search = GridSearchCV(pipeline, {"textembedder__weighting": ["mean", "tfidf"]}, cv=3)
    assert search.fit(TEXTS, [1, 0] * 6).predict(["bad", "good"]).tolist() == [0, 1]


@pytest.mark.parametrize("column", ["text", ["text"]])
def test_column_transformer_accepts_and_returns_data_frames(vectors, column):
    columns = make_column_transformer((TextEmbedder(vectors), column)).set_output(transform="pandas")
    frame = columns.fit_transform(pd.DataFrame({"text": TEXTS}))
    assert frame.columns[-1] == "textembedder__textembedder7"
    np.testing.assert_array_equal(frame, embed_texts(vectors, TEXTS))


def test_only_an_unversioned_pickle_gets_the_previous_words_rule():
    path = Path(__file__).parents[1] / "stored/version1/pipeline_embedder.pickle"
    assert pickle.loads(path.read_bytes())[0].tokenize == "words-v1"
    assert pickle.loads(pickle.dumps(TextEmbedder(tokenize="words"))).tokenize == "words"
