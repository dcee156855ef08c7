"""Quality against gensim with equal arguments, on small synthetic data that is unlike text."""

import numpy as np
import pytest

from fastvec import Corpus, Word2Vec

gensim = pytest.importorskip("gensim")
CATEGORY_COUNT = 16


def sample_baskets(item_count, basket_count, mean_run_length=1):
    """Zipf-distributed items. Most items of a basket have the same category, `item % CATEGORY_COUNT`."""
    rng = np.random.default_rng(0)
    weights = np.arange(1, item_count // CATEGORY_COUNT + 1) ** -0.8
    shape = (basket_count, 8)
    ranks = rng.choice(len(weights), shape, p=weights / weights.sum())
    categories = rng.integers(CATEGORY_COUNT, size=(basket_count, 1))
    categories = np.where(rng.random(shape) < 0.85, categories, rng.integers(CATEGORY_COUNT, size=shape))
    run_lengths = rng.geometric(1 / mean_run_length, shape)
    items = ranks * CATEGORY_COUNT + categories
    return [row.repeat(lengths).astype(str).tolist() for row, lengths in zip(items, run_lengths, strict=True)]


def compute_precision(wv):
    """Returns the fraction of an item's 10 nearest neighbours that have its category."""
    unit, categories = wv.get_normed_vectors(), np.array(wv.index_to_key, int) % CATEGORY_COUNT
    queries = np.arange(0, len(unit), len(unit) // 500)
    cosines = unit[queries] @ unit.T
    cosines[np.arange(len(queries)), queries] = -1
    neighbours = np.argpartition(-cosines, 10, axis=1)[:, :10]
    return (categories[neighbours] == categories[queries, None]).mean()


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ((12_000, 10_000), {"sg": 1}),
        ((12_000, 10_000), {"sg": 0, "alpha": 0.1}),
        ((640, 1500, 15), {"sg": 1, "epochs": 2}),
        ((640, 1500, 15), {"sg": 0, "epochs": 2}),
    ],
    ids=["long tail", "long tail, CBOW at alpha=0.1", "repeats", "repeats, CBOW"],
)
def test_precision_matches_gensim(data, options):
    baskets = sample_baskets(*data)
    options = {"vector_size": 24, "min_count": 1, "workers": 1} | options
    actual, expected = (
        np.mean([compute_precision(model_class(source, seed=seed, **options).wv) for seed in (1, 2)])
        for model_class, source in ((Word2Vec, Corpus(baskets)), (gensim.models.Word2Vec, baskets))
    )
    assert actual > expected - 0.04
