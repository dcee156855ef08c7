"""The kernel's mean update for a negligible learning rate, against word2vec's expected gradient."""

import heapq

import numpy as np
import pytest

from fastvec import Corpus, Word2Vec
from fastvec._native import simd
from fastvec._native.kernel.sampling_tables import build_huffman_tree
from fastvec.models.kernel_settings import build_kernel_config
from fastvec.models.problems import build_problem
from fastvec.training.huffman import get_tree_paths
from fastvec.training.problem import InputLayer, build_token_table
from fastvec.training.schedule import Schedule
from fastvec.training.trainer import Trainer

LEARNING_RATE = 1e-5


def compute_sigmoid(x):
    return 1 / (1 + np.exp(-x))


def create_model(length_repeats=1, **options):
    rng = np.random.default_rng(0)
    lengths = [1, 2, 3, 45, 5, 9, 0, 14] * length_repeats
    corpus = Corpus([[f"w{n}" for n in rng.zipf(1.3, length) % 9] for length in lengths])
    model = Word2Vec(min_count=1, sample=0, workers=1, **{"vector_size": 19} | options)
    model.build_vocab(corpus)
    for matrix in get_matrices(model):
        matrix[:] = rng.normal(0, 0.3, matrix.shape)
    return model, corpus


def get_matrices(model):
    return model.wv.vectors, model.syn1 if model.hs else model.syn1neg


def compute_output_gradients(model, hidden, target):
    """The derivative of the log-likelihood by each output row's dot product with `hidden`."""
    dots = get_matrices(model)[1] @ hidden
    one_hot = np.eye(len(dots))[target]
    if model.loss == "softmax":
        return one_hot - np.exp(dots) / np.exp(dots).sum()
    if model.hs:
        code, point = (part[target] for part in get_tree_paths(model._weights.tree))
        gradients = np.zeros(len(dots))
        gradients[point] = 1.0 - code - compute_sigmoid(dots[point])
        return gradients
    negative_weights = model.wv.expandos["count"] ** 0.75
    return one_hot * (1 - compute_sigmoid(dots)) - (
        1 - one_hot
    ) * model.negative * negative_weights / negative_weights.sum() * compute_sigmoid(dots)


def compute_reference_update(model, corpus):
    inputs, outputs = (matrix.astype(float) for matrix in get_matrices(model))
    input_update, output_update = np.zeros_like(inputs), np.zeros_like(outputs)
    radii = range(1 if model.shrink_windows else model.window, model.window + 1)
    for sentence in corpus:
        rows = [model.wv.key_to_index[word] for word in sentence]
        for index, centre in enumerate(rows):
            for radius in radii:
                context = rows[max(0, index - radius) : index] + rows[index + 1 : index + 1 + radius]
                examples = [([centre], word) for word in context] if model.sg else [(context, centre)]
                for members, target in examples if context else ():
                    hidden = inputs[members].sum(axis=0) / (len(members) if model.cbow_mean else 1)
                    gradients = compute_output_gradients(model, hidden, target) / len(radii)
                    output_update += np.outer(gradients, hidden)
                    np.add.at(
                        input_update, members, gradients @ outputs / (1 if model.cbow_mean else len(members))
                    )
    return input_update, output_update


def measure_mean_update(model, corpus, create_kernel, chunk_size, repeats):
    table = build_token_table(corpus.vocabulary.lookup_indices(model.wv.key_to_index), np.ones(len(model.wv)))
    # The pool of a large vocabulary, which shares more negative samples.
    config = build_kernel_config(model._config, 10**6)
    problem = build_problem(model._config, config, model._weights, corpus, table, InputLayer())
    trainer = Trainer(problem, 1, chunk_size, create_kernel)
    schedule = Schedule(corpus.token_count, chunk_size, repeats, LEARNING_RATE, LEARNING_RATE, (0,))
    before = [matrix.copy() for matrix in get_matrices(model)]
    totals = [np.zeros(matrix.shape) for matrix in before]
    for epoch in range(repeats):
        trainer.train(schedule.build_chunks(epoch))
        for matrix, old, total in zip(get_matrices(model), before, totals, strict=True):
            total += matrix - old
            matrix[:] = old
    return [total / repeats / LEARNING_RATE for total in totals]


def assert_close(actual, expected, tolerance):
    for actual_update, expected_update in zip(actual, expected, strict=True):
        assert np.linalg.norm(actual_update - expected_update) < tolerance * np.linalg.norm(expected_update)


@pytest.mark.parametrize("level", simd.AVAILABLE)
@pytest.mark.parametrize(
    "options",
    [
        {"sg": 1},
        {"sg": 1, "exact": True},
        {"sg": 1, "window": 20, "negative": 15, "shrink_windows": False},
        {"sg": 1, "hs": 1, "negative": 0},
        {"sg": 0},
        {"sg": 0, "exact": True, "negative": 40},
        {"sg": 0, "cbow_mean": 0, "window": 3},
        {"sg": 0, "hs": 1, "negative": 0},
    ],
    ids=str,
)
def test_expected_gradient_matches_the_reference(level, options):
    model, corpus = create_model(**options)
    # Chunks of 13 split sentences, which must lose no pair.
    update = measure_mean_update(model, corpus, simd.load_level(level).Kernel, 13, 600)
    assert_close(update, compute_reference_update(model, corpus), 0.03)


@pytest.mark.parametrize("level", simd.AVAILABLE)
@pytest.mark.parametrize("options", [{"sg": 1}, {"sg": 0}], ids=str)
def test_control_variate_preserves_the_expected_gradient(level, options):
    # It is active only after the first steps of a chunk.
    model, corpus = create_model(length_repeats=12, **options)
    for matrix in get_matrices(model):
        matrix += 0.1  # With means of zero, omitting their terms would go unnoticed.
    update = measure_mean_update(model, corpus, simd.load_level(level).Kernel, corpus.token_count, 600)
    assert_close(update, compute_reference_update(model, corpus), 0.03)


@pytest.mark.parametrize("level", simd.AVAILABLE)
@pytest.mark.parametrize("vector_size", [*range(3, 140, 12), 16, 64, 128, 300])
def test_cbow_sliding_sums_match_the_reference_at_any_vector_size(level, vector_size):
    model, corpus = create_model(vector_size=vector_size, hs=1, negative=0, shrink_windows=False)
    update = measure_mean_update(model, corpus, simd.load_level(level).Kernel, corpus.token_count, 1)
    assert_close(update, compute_reference_update(model, corpus), 0.02)


@pytest.mark.parametrize("sg", [0, 1])
def test_paths_longer_than_the_path_table_match_the_reference(sg):
    words = [f"w{n}" for n in range(45)]
    model = Word2Vec(min_count=1, sample=0, vector_size=19, sg=sg, hs=1, negative=0, shrink_windows=False)
    model.build_vocab_from_freq({word: 2**n for n, word in enumerate(words)})
    for matrix in get_matrices(model):
        matrix[:] = np.random.default_rng(len(matrix)).normal(0, 0.3, matrix.shape)
    assert max(map(len, get_tree_paths(model._weights.tree)[0])) == 44
    corpus = Corpus([words])
    update = measure_mean_update(model, corpus, simd.core.Kernel, corpus.token_count, 1)
    assert_close(update, compute_reference_update(model, corpus), 0.02)


@pytest.mark.parametrize("options", [{"sg": 1}, {"sg": 0}, {"sg": 0, "cbow_mean": 0}], ids=str)
def test_softmax_gradient_matches_the_reference(options):
    from fastvec.training.softmax import SoftmaxKernel

    model, corpus = create_model(loss="softmax", shrink_windows=False, **options)
    assert_close(
        measure_mean_update(model, corpus, SoftmaxKernel, 13, 1),
        compute_reference_update(model, corpus),
        0.02,
    )


@pytest.mark.parametrize("vocabulary_size", [1, 2, 3, 50, 1000])
def test_huffman_codes_have_optimal_length(vocabulary_size):
    counts = np.random.default_rng(vocabulary_size).zipf(1.5, vocabulary_size)
    heap, optimal_length = sorted(counts.tolist()), 0
    while len(heap) > 1:
        merged = heapq.heappop(heap) + heapq.heappop(heap)
        optimal_length += merged
        heapq.heappush(heap, merged)
    codes, _ = get_tree_paths(build_huffman_tree(counts))
    assert (
        sum(count * len(code) for count, code in zip(counts.tolist(), codes, strict=True)) == optimal_length
    )
    assert len({code.tobytes() for code in codes}) == vocabulary_size
