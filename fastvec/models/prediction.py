"""What a trained model computes from its weights: combined vectors, predictions and log-probabilities."""

from dataclasses import replace

import numpy as np

from fastvec._utils.validation import validate_choice
from fastvec.data.corpus import Corpus
from fastvec.models.config import Word2VecConfig
from fastvec.models.kernel_settings import build_kernel_config
from fastvec.models.problems import build_problem
from fastvec.models.weights import ModelWeights
from fastvec.training.problem import InputLayer, build_token_table
from fastvec.training.schedule import Chunks
from fastvec.training.trainer import Trainer

COMBINATIONS = ("input", "output", "sum", "average", "concatenate")


def get_outputs(weights: ModelWeights) -> np.ndarray:
    if weights.outputs is None:
        raise RuntimeError("the model has no output vectors: they need a vocabulary, and negative above 0")
    return weights.outputs


def _get_inputs(config: Word2VecConfig, weights: ModelWeights, rows: slice | list[int]) -> np.ndarray:
    vectors = weights.wv.vectors[rows]
    return vectors - get_outputs(weights)[rows] if config.vectors == "sum" else vectors


def combine_vectors(config: Word2VecConfig, weights: ModelWeights, which: str) -> np.ndarray:
    inputs = _get_inputs(config, weights, slice(None))
    if validate_choice("which", which, COMBINATIONS) == "concatenate":
        return np.hstack([inputs, get_outputs(weights)])
    if which in ("sum", "average"):
        return (inputs + get_outputs(weights)) / (2 if which == "average" else 1)
    return np.array(inputs if which == "input" else get_outputs(weights))


def predict_centers(config: Word2VecConfig, weights: ModelWeights, context_rows: list[int]) -> np.ndarray:
    """Each word's probability of being the centre of this context."""
    inputs = _get_inputs(config, weights, context_rows)
    logits = get_outputs(weights) @ (inputs.mean(axis=0) if config.cbow_mean else inputs.sum(axis=0))
    probabilities = np.exp(logits - logits.max())
    return probabilities / probabilities.sum()


def score_sentences(
    config: Word2VecConfig, weights: ModelWeights, corpus: Corpus, limit: int | None
) -> np.ndarray:
    kernel_config = replace(
        build_kernel_config(config, len(weights.wv)),
        skip_gram=bool(config.sg), dbow=False, negative=0, shrink_windows=False, frozen=True,
        compute_loss=True,
    )  # fmt: skip
    rows = corpus.vocabulary.lookup_indices(weights.wv.key_to_index)
    table = build_token_table(rows, np.ones(len(weights.wv)))
    problem = build_problem(config, kernel_config, weights, corpus, table, InputLayer())
    spans = np.column_stack([corpus.offsets[:-1], corpus.offsets[1:]])[:limit]
    chunks = Chunks(spans, np.zeros(spans.shape, np.float32), np.zeros(len(spans), np.uint64))
    trainer = Trainer(problem, config.workers, int(np.diff(spans).max(initial=1)))
    return -trainer.train(chunks).astype(np.float32)
