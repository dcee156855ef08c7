"""The vectors recover structure that is planted in a corpus."""

import numpy as np
import pytest

from fastvec import Corpus, Word2Vec
from fastvec._native.simd import core


def sample_walks(node_count=40, count=3000, length=40):
    """Random walks that mostly stay within a community of ten node_count."""
    rng = np.random.default_rng(0)
    is_jump = rng.random((count, length)) < 0.05
    is_jump[:, 0] = True
    jumps = rng.integers(0, node_count // 10, (count, length))
    latest = np.maximum.accumulate(np.where(is_jump, np.arange(length), 0), axis=1)
    return 10 * np.take_along_axis(jumps, latest, axis=1) + rng.integers(0, 10, (count, length))


def compute_contrast(wv):
    """Returns the mean cosine within communities minus that between them, which is clipped at 0."""
    unit, group = wv.get_normed_vectors(), np.array(wv.index_to_key, int) // 10
    cosines, same = unit @ unit.T, group[:, None] == group
    return cosines[same & ~np.eye(len(group), dtype=bool)].mean() - max(0, cosines[~same].mean())


@pytest.mark.parametrize(
    "options",
    [
        {"sg": 1},
        {"sg": 0},
        {"sg": 1, "exact": True, "epochs": 2},
        {"sg": 1, "hs": 1, "negative": 0},
        {"sg": 0, "hs": 1},
        {"sg": 1, "loss": "softmax", "epochs": 1},
        {"sg": 1, "workers": 6},
        {"sg": 1, "preset": "best"},
    ],
    ids=str,
)
@pytest.mark.parametrize("node_count", [40, 500])
def test_communities_separate(options, node_count):
    model = Word2Vec(sample_walks(node_count), vector_size=24, compute_loss=True, **options)
    assert compute_contrast(model.wv) > 0.4
    assert len(model.epoch_losses) == 1 or model.epoch_losses[-1] < model.epoch_losses[0]


HIGH_LEARNING_RATE = {
    "vector_size": 32,
    "window": 10,
    "negative": 20,
    "alpha": 0.05,
    "sample": 0,
    "epochs": 1,
}


def compute_median_contrast(model_class, corpus, run_count, **options):
    """Thread scheduling changes the result of a single short run by 0.1, in gensim too."""
    models = [model_class(corpus, seed=seed, **HIGH_LEARNING_RATE, **options) for seed in range(run_count)]
    assert all(np.linalg.norm(model.wv.vectors, axis=1).max() < 20 for model in models)
    return np.median([compute_contrast(model.wv) for model in models])


@pytest.mark.parametrize("workers", [1, 2, 4])
@pytest.mark.parametrize("sg", [0, 1])
def test_small_vocabulary_at_high_learning_rate_matches_gensim(sg, workers):
    gensim = pytest.importorskip("gensim")
    corpus = sample_walks(count=2000).tolist()
    gensim_contrast = compute_median_contrast(
        gensim.models.Word2Vec, corpus, 1 if workers == 1 else 3, sg=sg, workers=workers
    )
    assert compute_median_contrast(Word2Vec, corpus, 9, sg=sg, workers=workers) > gensim_contrast - 0.1


@pytest.mark.parametrize("count", [2000, 20_000])
def test_two_workers_match_one_on_a_short_run(count):
    corpus = Corpus(sample_walks(500, count))
    single_worker_contrast = compute_median_contrast(Word2Vec, corpus, 1, workers=1)
    assert compute_median_contrast(Word2Vec, corpus, 7, workers=2) > single_worker_contrast - 0.09


@pytest.mark.parametrize("workers", [2, 3, 4, 16, 64])
def test_hot_row_merge_converges_with_stale_copies(workers):
    """Each worker's copy converges to 0 from the row's value at that worker's last merge."""
    merge_weight, row = core.compute_merge_weights(np.array([1e6]), workers - 1)[0], [1.0] * workers
    for _ in range(300 * workers):
        row.append(row[-1] - merge_weight * row[-workers])
    assert np.abs(row[-4 * workers :]).max() < 0.01
