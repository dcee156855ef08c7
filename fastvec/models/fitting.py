"""Connects a model to the training loop, on this machine or on a group of replicas."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from fastvec.data.corpus import Corpus, extract_paths
from fastvec.io.migrations import State, migrate_checkpoint_documents, migrate_checkpoint_subwords
from fastvec.io.paths import validate_outside_inputs
from fastvec.models.config import Word2VecConfig
from fastvec.models.kernel_settings import build_kernel_config
from fastvec.models.keyedvectors import FastTextKeyedVectors
from fastvec.models.presets import describe_choices, select_vectors
from fastvec.models.problems import build_problem, get_document_inputs, has_replaced_ngrams
from fastvec.models.weights import ModelWeights
from fastvec.training.checkpoint import DIGEST_PREFIX, CheckpointManager, compute_digest
from fastvec.training.history import TrainingHistory
from fastvec.training.local_backend import LocalBackend, LocalProblem
from fastvec.training.loop import get_named_matrices, get_trained_rows, run_training
from fastvec.training.problem import TrainingProblem, build_token_table
from fastvec.training.schedule import Schedule, compute_chunk_size
from fastvec.training.trainer import get_tokens_per_call

logger = logging.getLogger("fastvec")
# A resumed run may have other values of these. The corpus's digest covers the text options.
UNCHECKED_OPTIONS = (
    "workers",
    "comment",
    "preset",
    "tokenize",
    "encoding",
    "errors",
    "column",
    "format",
    "null_word",
    "sorted_vocab",
    "default_options",
)


class TrainableModel(Protocol):
    _config: Word2VecConfig
    _weights: ModelWeights
    _history: TrainingHistory


def validate_checkpoint_path(checkpoint: CheckpointManager | None, *sources: object) -> None:
    """Inside a directory of text, the checkpoint would be read as part of the corpus."""
    for source in sources:
        if checkpoint and (paths := extract_paths(source)):
            validate_outside_inputs(checkpoint.path, paths)


def start_checkpoint(
    checkpoint: CheckpointManager,
    config: Word2VecConfig,
    weights: ModelWeights,
    identity: State,
    choices: State,
) -> None:
    """Adds the model's options to the run's `identity` and `choices`. Raises if the file is another run's."""
    options = {name: value for name, value in config.to_state_dict().items() if name not in UNCHECKED_OPTIONS}
    subword_options = {name: getattr(weights.wv, name, None) for name in ("min_n", "max_n", "bucket")}
    defaults = Word2VecConfig().to_state_dict()
    if checkpoint.saved and isinstance(weights.wv, FastTextKeyedVectors):
        checkpoint.saved.unchecked += migrate_checkpoint_subwords(
            checkpoint.saved.matrices, weights.wv.compute_ngram_rows()[1], weights.wv.bucket
        )
    checkpoint.start_run(options | subword_options | identity, choices, defaults)


def get_saved_options(checkpoint: CheckpointManager | None) -> State:
    """The options of an interrupted run, which a preset adopts even if it would now choose others."""
    return checkpoint.saved.identity if checkpoint and checkpoint.saved else {}


def build_local_problem(config: Word2VecConfig, weights: ModelWeights, corpus: Corpus) -> LocalProblem:
    rows, sampling = (
        corpus.vocabulary.lookup_indices(weights.wv.key_to_index),
        weights.get_sampling_tables(config),
    )
    counts = np.bincount(rows[rows >= 0], corpus.vocabulary.counts[rows >= 0], len(weights.wv))
    problem = build_problem(
        config,
        build_kernel_config(config, len(weights.wv)),
        weights,
        corpus,
        build_token_table(rows, sampling.keep_probabilities),
        get_document_inputs(config, weights, corpus),
    )
    frequencies = counts * sampling.keep_probabilities / corpus.token_count
    uses_softmax = config.loss == "softmax"
    return LocalProblem(
        problem,
        frequencies,
        sampling.negative_distribution,
        config.workers,
        config.weight_decay,
        uses_softmax,
    )


def _describe_run(model: TrainableModel, corpus: Corpus, problem: TrainingProblem, is_resumed: bool) -> State:
    wv, documents, history = model._weights.wv, problem.document_inputs, model._history
    buckets = wv.compute_ngram_rows()[1] if isinstance(wv, FastTextKeyedVectors) and wv.bucket else None
    trained = get_trained_rows(problem).values()
    locks = (None if matrix.lock_factors is None else matrix.lock_factors[rows] for matrix, rows in trained)
    previous_digest = history.interrupted_run_digest if is_resumed else None
    return {
        "corpus": DIGEST_PREFIX + corpus.fingerprint(),
        "train_count": history.train_count,
        "vocabulary": compute_digest(
            problem.token_table[:, 0], model._weights.get_counts(), problem.tree, buckets
        ),
        "tags": compute_digest(documents.component_offsets, documents.component_rows),
        "locks": compute_digest(*locks),
        "initial_weights": previous_digest or compute_digest(*get_named_matrices(problem).values()),
    }


def _resolve_config(
    model: TrainableModel, overrides: State, checkpoint: CheckpointManager | None
) -> tuple[Word2VecConfig, bool]:
    """The model's options for this run, and whether a preset trains from the initial weights."""
    config, history = model._config, model._history
    if history.interrupted_run_digest:
        is_initial = not history.train_count
    elif not (is_initial := bool(config.preset) and model._weights.has_initial_inputs(config)):
        # Weight decay would shrink what was learned from other text.
        config = config.apply_preset_options({"weight_decay": 0.0})
    saved = {
        name: value for name, value in get_saved_options(checkpoint).items() if overrides.get(name) is None
    }
    choices = checkpoint.choices if checkpoint else {}
    return config.apply_preset_options(saved), choices.get("is_initial", is_initial)


def train_locally(
    model: TrainableModel,
    corpus: Corpus,
    overrides: State,
    callbacks: Sequence[object],
    checkpoint: CheckpointManager | None,
) -> tuple[int, int]:
    """`overrides` holds this call's options. Returns the numbers of tokens trained and read."""
    weights, history, token_count = model._weights, model._history, corpus.token_count
    model_config, is_initial = _resolve_config(model, overrides, checkpoint)
    config = model_config.override_options(**overrides).validated
    local: LocalProblem

    @contextmanager
    def open_local_problem() -> Iterator[LocalProblem]:
        nonlocal local
        if callbacks:  # A callback may have changed any option, key or array.
            local = build_local_problem(
                model._config.override_options(**overrides).validated, weights, corpus
            )
        with weights.track_updates():
            if has_replaced_ngrams(weights, local.problem):
                local = build_local_problem(config, weights, corpus)
            yield local

    def finalize_model() -> None:
        if is_initial:
            model._config = select_vectors(model._config, weights)

    with weights.open_run(config):
        local = build_local_problem(config, weights, corpus)
        if not local.token_frequencies.any():
            warnings.warn("no word of the corpus is known; see build_vocab(update=True)", stacklevel=3)
        chunk_size = compute_chunk_size(
            token_count, min(config.batch_words, get_tokens_per_call(local.problem))
        )
        initial_digest = None
        if checkpoint:
            chunk_size = checkpoint.choices.get("chunk_size", chunk_size)
            identity = _describe_run(model, corpus, local.problem, checkpoint.saved is not None)
            if checkpoint.saved and weights.dv is not None:
                checkpoint.saved.unchecked += migrate_checkpoint_documents(
                    checkpoint.saved.matrices, weights.dv.index_to_key
                )
            choices = {"chunk_size": chunk_size, "is_initial": is_initial}
            start_checkpoint(checkpoint, config, weights, identity, choices)
            initial_digest = identity["initial_weights"]
        seed = (config.seed, history.train_count)
        schedule = Schedule(token_count, chunk_size, config.epochs, config.alpha, config.min_alpha, seed)
        model._config, history.train_count = model_config, history.train_count + 1
        if config.preset:
            logger.info(describe_choices(config))
        try:
            backend = LocalBackend(open_local_problem, schedule, history)
            position = run_training(backend, history, checkpoint, callbacks, model, finalize_model)
        except BaseException:
            if checkpoint:  # So that the same call also resumes on this object.
                history.train_count, history.interrupted_run_digest = history.train_count - 1, initial_digest
            raise
    history.interrupted_run_digest = None
    return round(local.token_frequencies.sum() * token_count) * position.step, token_count * position.step
