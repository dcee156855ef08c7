import numpy as np
import pytest
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import normalize
from threadpoolctl import ThreadpoolController

from fastvec import analysis
from fastvec.analysis.lexicon import PENALTIES


def test_extension_matches_scikit_learn(vectors):
    features, rng = normalize(vectors.vectors.astype(float)), np.random.default_rng(1)
    scores = features[:200, :2] + rng.normal(size=(200, 2)) * [0.05, 0.6]
    lexicon = analysis.Lexicon(
        [*vectors.index_to_key[:200], "unknown"], ["a", "b"], np.vstack([scores, [0, 0]])
    )
    result = analysis.extend_lexicon(vectors, lexicon)
    features = Nystroem(gamma=0.5, n_components=200).fit(features[:200]).transform(features)
    oracle = RidgeCV(PENALTIES, alpha_per_target=True).fit(features[:200], scores)
    expected = oracle.predict(features[200:]).clip(scores.min(axis=0), scores.max(axis=0))
    assert result.predicted.words == vectors.index_to_key[200:]
    assert np.allclose(result.predicted.scores, expected, atol=1e-4)
    assert result.pearson["a"] > 0.95 > result.pearson["b"] and result.coverage == 200 / 201


def test_case_variants_do_not_leak_across_folds(vectors):
    noise = dict(zip(vectors.index_to_key[:20], np.random.default_rng(2).normal(size=20), strict=True))
    result = analysis.extend_lexicon(vectors, noise | {word.upper(): score for word, score in noise.items()})
    assert result.known == 20 and result.pearson["score"] < 0.3


def test_extension_limits_lapack_to_one_thread(vectors, monkeypatch):
    blas, eigh, threads = ThreadpoolController().select(user_api="blas"), np.linalg.eigh, set()

    def record_threads(matrix):
        threads.update(pool["num_threads"] for pool in blas.info())
        return eigh(matrix)

    monkeypatch.setattr(np.linalg, "eigh", record_threads)
    with blas.limit(limits=2):
        analysis.extend_lexicon(vectors, {word: n for n, word in enumerate(vectors.index_to_key[:30])})
    assert max(threads, default=1) == 1


def test_extension_rejects_too_few_or_constant_ratings(vectors):
    with pytest.raises(ValueError, match="contains 1 of the 2"):
        analysis.extend_lexicon(vectors, {"w0": 1, "unknown": 2})
    with pytest.raises(ValueError, match="same score"):
        analysis.extend_lexicon(vectors, dict.fromkeys(vectors.index_to_key, 1))
