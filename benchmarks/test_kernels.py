"""The kernels alone, on one thread: pytest benchmarks/test_kernels.py"""

import numpy as np
import pytest

import fastvec
from fastvec._native import simd
from fastvec.models.kernel_settings import build_kernel_config
from fastvec.models.problems import build_problem
from fastvec.training.problem import InputLayer, build_token_table
from fastvec.training.schedule import Schedule
from fastvec.training.trainer import Trainer

MODELS = {
    "skipgram": ("Word2Vec", {"sg": 1}),
    "cbow": ("Word2Vec", {"sg": 0}),
    "exact": ("Word2Vec", {"sg": 1, "exact": True}),
    "hs": ("Word2Vec", {"sg": 1, "hs": 1, "negative": 0}),
    "fasttext": ("FastText", {"sg": 1, "bucket": 200_000}),
}


@pytest.fixture(scope="module")
def corpus():
    ranks = np.exp(np.random.default_rng(0).uniform(0, np.log(50_000), (2000, 50))).astype(int)
    return fastvec.Corpus([[f"w{rank}" for rank in row] for row in ranks.tolist()])


@pytest.mark.parametrize("level", simd.AVAILABLE)
@pytest.mark.parametrize("size", [50, 100, 128, 300])
@pytest.mark.parametrize("name", MODELS)
def test_training(benchmark, corpus, name, size, level):
    model = getattr(fastvec, MODELS[name][0])(vector_size=size, min_count=1, **MODELS[name][1])
    model.build_vocab(corpus)
    table = build_token_table(
        corpus.vocabulary.lookup_indices(model.wv.key_to_index),
        model._weights.get_sampling_tables(model._config).keep_probabilities,
    )
    config = build_kernel_config(model._config, len(model.wv))
    problem = build_problem(model._config, config, model._weights, corpus, table, InputLayer())
    trainer = Trainer(problem, 1, 10_000, simd.load_level(level).Kernel)
    chunks = Schedule(corpus.token_count, 10_000, 1, 0.025, 0.025, (0,)).build_chunks(0)
    benchmark.group = f"{name}, {size} dimensions"
    assert len(benchmark.pedantic(trainer.train, [chunks], rounds=3)) == len(chunks)


def test_cooccurrence(benchmark, corpus):
    assert benchmark(fastvec.cooccurrence, corpus, window=10).nnz


@pytest.mark.parametrize("weighting", ["ppmi", "tfidf"])
def test_weighting(benchmark, corpus, weighting):
    assert benchmark(getattr(fastvec, weighting), fastvec.term_document(corpus)).nnz
