"""The large arrays here are sparse files, so only the pages in use are allocated."""

import tempfile
from dataclasses import replace

import numpy as np
import pytest

from fastvec import Word2Vec
from fastvec._native import simd
from fastvec._native.kernel.sampling_tables import build_alias_table
from fastvec.training.problem import (
    InputLayer,
    KernelConfig,
    TrainableMatrix,
    TrainingProblem,
    build_token_table,
)
from fastvec.training.schedule import Chunks, Schedule
from fastvec.training.trainer import Trainer

WORD_COUNT, VECTOR_SIZE, TOKEN_COUNT = 8, 2048, 60
LARGE_ROW_INDEX = 2**32 // VECTOR_SIZE + 5  # This row starts after element 2^32 of its matrix.
IDS = np.random.default_rng(0).integers(0, WORD_COUNT, TOKEN_COUNT, np.int32)


def create_sparse_array(shape, dtype):
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def create_weights(first_row, seed):
    matrix = create_sparse_array((first_row + WORD_COUNT, VECTOR_SIZE), np.float32)
    matrix[first_row:] = np.random.default_rng(seed).normal(0, 0.02, (WORD_COUNT, VECTOR_SIZE))
    return matrix


def create_problem(config, first_row=0):
    """The corpus uses the last rows, and every negative sample is the very last row."""
    vocabulary_size = first_row + WORD_COUNT
    negative_distribution = np.zeros(vocabulary_size)
    negative_distribution[-1] = 1
    return TrainingProblem(
        vector_size=VECTOR_SIZE,
        vocabulary_size=vocabulary_size,
        config=replace(config, compute_loss=True),
        ids=IDS,
        offsets=np.array([0, 25, TOKEN_COUNT]),
        token_table=build_token_table(np.arange(first_row, vocabulary_size), np.ones(vocabulary_size)),
        word_inputs=InputLayer(TrainableMatrix(create_weights(first_row, 1))),
        output_weights=TrainableMatrix(create_weights(first_row, 2)),
        negative_table=build_alias_table(negative_distribution),
    )


def run_kernel(problem, level, first_token=0):
    spans = np.array([[0, 40], [40, TOKEN_COUNT]]) + first_token
    chunks = Chunks(spans, np.full((2, 2), 0.05, np.float32), np.array([1, 2], np.uint64))
    losses = Trainer(problem, 1, TOKEN_COUNT, simd.load_level(level).Kernel).train(chunks)
    assert (losses > 0).all()
    return losses.tolist(), [matrix.values[-WORD_COUNT:].tobytes() for matrix in problem.get_matrices()]


each_level = pytest.mark.parametrize("level", simd.AVAILABLE)
each_config = pytest.mark.parametrize(
    "config", [KernelConfig(skip_gram=True), KernelConfig(bag_of_words=True)]
)


@each_level
@each_config
def test_tokens_past_2_to_the_32(config, level):
    first = 2**32 + 7
    ids = create_sparse_array(first + TOKEN_COUNT, np.int32)
    ids[first:] = IDS
    shifted = replace(
        create_problem(config), ids=ids, offsets=np.array([0, first, first + 25, first + TOKEN_COUNT])
    )
    assert run_kernel(shifted, level, first) == run_kernel(create_problem(config), level)


@each_level
@each_config
def test_word_rows_past_2_to_the_32(config, level):
    assert run_kernel(create_problem(config, LARGE_ROW_INDEX), level) == run_kernel(
        create_problem(config), level
    )


@each_level
@pytest.mark.parametrize("kind", ["n-grams", "hot n-grams", "tags"])
def test_component_rows_past_2_to_the_32(kind, level):
    def create_variant(first_row):
        plain, components = (
            create_problem(KernelConfig(bag_of_words=True)),
            TrainableMatrix(create_weights(first_row, 3)),
        )
        rows = np.arange(first_row, first_row + WORD_COUNT, dtype=np.int32)
        if kind == "tags":
            return replace(
                plain, document_inputs=InputLayer(None, components, np.array([0, 3, WORD_COUNT]), rows)
            )
        if kind == "hot n-grams":
            components = replace(
                components,
                first_hot_row=first_row + WORD_COUNT,
                source_rows=rows,
                curvatures=np.ones(WORD_COUNT, np.float32),
            )
            rows = rows + WORD_COUNT
        return replace(
            plain,
            word_inputs=InputLayer(
                plain.word_inputs.item_weights, components, np.arange(WORD_COUNT + 1), rows
            ),
        )

    assert run_kernel(create_variant(LARGE_ROW_INDEX), level) == run_kernel(create_variant(0), level)


def test_schedule_covers_tokens_past_2_to_the_32():
    tokens = 2**34 + 3
    chunks = Schedule(tokens, 2**20, 2, 0.025, 0.0, (1,)).build_chunks(1)
    spans = chunks.spans[np.argsort(chunks.spans[:, 0])]
    assert (spans[0, 0], spans[-1, 1], chunks.token_count) == (0, tokens, tokens)
    assert np.array_equal(spans[1:, 0], spans[:-1, 1])
    assert (chunks.learning_rates[0, 0], chunks.learning_rates[-1, 1]) == pytest.approx((0.0125, 0))


def test_counts_past_2_to_the_32_train_like_their_proportions(corpus, tmp_path):
    def train_model(factor):
        model = Word2Vec(vector_size=8, workers=1, epochs=1, hs=1, min_count=1)
        counts = corpus.vocabulary.counts * factor
        model.build_vocab_from_freq(dict(zip(corpus.vocabulary.keys(), counts.tolist(), strict=True)))
        model.train(corpus)
        model.save(tmp_path / "model")
        return Word2Vec.load(tmp_path / "model")

    small, large = train_model(1), train_model(2**33)
    assert np.array_equal(large.wv.expandos["count"], small.wv.expandos["count"] << 33)
    assert np.array_equal(large._weights.tree, small._weights.tree)
    actual, expected = (model._weights.get_sampling_tables(model._config) for model in (large, small))
    assert np.allclose(actual.keep_probabilities, expected.keep_probabilities)
    assert np.allclose(actual.negative_distribution, expected.negative_distribution)
