import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastvec import Corpus, Word2Vec
from fastvec._native.kernel.sampling_tables import build_alias_table
from fastvec.data.sampling import compute_keep_probabilities
from fastvec.training.schedule import Schedule


@given(st.lists(st.integers(1, 2**40), min_size=1, max_size=200))
def test_alias_table_represents_the_distribution(counts):
    weights = np.array(counts) ** 0.75
    thresholds, aliases = build_alias_table(weights).T
    keep_probabilities = thresholds / 2**32
    probabilities = (keep_probabilities + np.bincount(aliases, 1 - keep_probabilities, len(counts))) / len(
        counts
    )
    np.testing.assert_allclose(probabilities, weights / weights.sum(), atol=1e-8)


@pytest.mark.parametrize("sample", [1e-3, 0.05, 30])
def test_keep_probability_matches_gensim(sample):
    gensim = pytest.importorskip("gensim")
    gensim_model = gensim.models.Word2Vec(sample=sample, min_count=1, vector_size=1)
    gensim_model.build_vocab_from_freq({f"w{rank}": 5000 // rank for rank in range(1, 300)})
    expandos = gensim_model.wv.expandos
    np.testing.assert_allclose(
        compute_keep_probabilities(expandos["count"], sample), expandos["sample_int"] / 2**32, atol=1e-6
    )


def test_kernel_subsamples_with_the_keep_probability():
    # At zero weights each pair costs (1 + negative) ln 2, so the loss counts the kept pairs.
    corpus = Corpus([["often", f"rare{n}"] for n in range(40_000)])
    model = Word2Vec(sg=1, min_count=1, sample=0.02, alpha=0, min_alpha=0, epochs=1, compute_loss=True)
    model.build_vocab(corpus)
    model.wv.vectors[:] = 0
    model.train(corpus)
    kept = model.epoch_losses[0] / (2 * 6 * np.log(2)) / 40_000
    assert kept == pytest.approx(0.04**0.5 + 0.04, rel=0.04)


@given(token_count=st.integers(1, 5000), size=st.integers(1, 700), epochs=st.integers(1, 3))
def test_chunks_cover_each_token_once_with_a_decreasing_learning_rate(token_count, size, epochs):
    schedule = Schedule(token_count, size, epochs, 0.5, 0.1, (1,))
    epoch_chunks = [schedule.build_chunks(epoch) for epoch in range(epochs)]
    for chunks in epoch_chunks:
        assert sorted(token for span in chunks.spans for token in range(*span)) == list(range(token_count))
    learning_rates = np.concatenate([chunks.learning_rates for chunks in epoch_chunks]).ravel()
    assert (np.diff(learning_rates) <= 0).all()
    assert (learning_rates[0], learning_rates[-1]) == pytest.approx((0.5, 0.1))
