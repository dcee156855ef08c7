"""Trains a new Word2Vec or FastText on a group of replicas."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
from threadpoolctl import threadpool_limits

from fastvec._utils.validation import ParameterError
from fastvec.data.corpus import Corpus
from fastvec.data.reading import ReadingOptions
from fastvec.data.text_options import TextOptions
from fastvec.distributed.coordinator import Coordinator
from fastvec.distributed.replica import ShardStatistics
from fastvec.distributed.replica_group import ReplicaGroup
from fastvec.distributed.rounds import Pace, complete_pace, fit_pace
from fastvec.distributed.sharding import Source, assign_shards, merge_vocabularies
from fastvec.models.config import Word2VecConfig
from fastvec.models.fitting import get_saved_options, start_checkpoint
from fastvec.models.kernel_settings import build_kernel_config
from fastvec.models.presets import describe_choices, select_vectors
from fastvec.models.problems import build_problem
from fastvec.models.word2vec import Word2Vec
from fastvec.training.checkpoint import DIGEST_PREFIX, CheckpointManager, compute_digest
from fastvec.training.loop import run_training
from fastvec.training.problem import InputLayer, TrainingProblem, build_token_table
from fastvec.training.schedule import Schedule, compute_chunk_size
from fastvec.training.trainer import get_tokens_per_call


def validate_replicable(config: Word2VecConfig) -> None:
    if config.hs or config.loss == "softmax":
        raise ParameterError('replicas train by negative sampling only, without hs or loss="softmax"', "hs")
    if config.weight_decay:
        raise ParameterError("replicas train without weight_decay; omit it", "weight_decay")


def _build_vocabulary(
    model: Word2Vec, shards: Sequence[ShardStatistics], checkpoint: CheckpointManager | None
) -> None:
    model._raw_vocabulary = merge_vocabularies([shard.vocabulary for shard in shards])[0]
    model._raw_text_options = TextOptions(model._config.tokenize)
    model.corpus_total_words = sum(shard.token_count for shard in shards)
    model.corpus_count = sum(shard.sentence_count for shard in shards)
    model.prepare_vocab()
    # Merging slows the learning that would balance weight decay.
    options = {"weight_decay": 0.0} | get_saved_options(checkpoint)
    model._config = model._config.apply_preset_options(options)
    if model.preset:
        logging.getLogger("fastvec").info(describe_choices(model._config))
    model.init_weights()


def _build_schedules(
    config: Word2VecConfig, problem: TrainingProblem, shards: Sequence[ShardStatistics]
) -> list[Schedule]:
    max_tokens, problem = max(shard.token_count for shard in shards), replace(problem)
    problem.max_window = min(config.window, max_tokens)  # Without text, its windows are empty.
    chunk_size = compute_chunk_size(max_tokens, min(config.batch_words, get_tokens_per_call(problem)))
    options = chunk_size, config.epochs, config.alpha, config.min_alpha
    return [Schedule(shard.token_count, *options, (config.seed, 0, i)) for i, shard in enumerate(shards)]


def train_replicated(
    model: Word2Vec,
    group: ReplicaGroup,
    sources: Sequence[Source],
    replica_count: int,
    pace: Pace,
    checkpoint: CheckpointManager | None = None,
    reading: ReadingOptions | None = None,
) -> None:
    validate_replicable(model._config)
    text_options = reading or ReadingOptions(**model._config.reading_options)
    shards = group.read_shards(assign_shards(sources, replica_count, text_options))
    _build_vocabulary(model, shards, checkpoint)
    config, weights, history = model._config, model._weights, model._history
    total_tokens = history.corpus_total_words * config.epochs
    if replica_count > (max_count := max(1, total_tokens // pace.least_tokens)):
        warnings.warn(
            f"using {max_count} of {replica_count} replicas: with {history.corpus_total_words:,} tokens and "
            f"{config.epochs} epochs, more would give worse vectors",
            stacklevel=3,
        )
        shards = group.read_shards(assign_shards(sources, max_count, text_options))
    if checkpoint:
        pace = complete_pace(pace, Pace(**checkpoint.choices.get("pace", {})))
    pace = fit_pace(pace, total_tokens, len(shards), len(model.wv))
    sampling = weights.get_sampling_tables(config)
    if checkpoint:
        digest = DIGEST_PREFIX + " ".join(shard.fingerprint for shard in shards)
        identity = {"replicas": len(shards), "corpus": digest, "vocabulary": compute_digest(sampling.counts)}
        choices = {"pace": asdict(pace)}
        start_checkpoint(checkpoint, config, weights, identity | choices, choices)
    rows = (shard.vocabulary.lookup_indices(model.wv.key_to_index) for shard in shards)
    token_tables = [build_token_table(shard_rows, sampling.keep_probabilities) for shard_rows in rows]

    # Idle BLAS threads spin, and would take the cores from a replica on this machine.
    with weights.open_run(config), threadpool_limits(1, "blas"):
        kernel_config = build_kernel_config(config, len(model.wv))
        table = build_token_table(np.empty(0, int), np.empty(0))
        problem = build_problem(config, kernel_config, weights, Corpus([]), table, InputLayer())
        with weights.track_updates():
            schedules = _build_schedules(config, problem, shards)
            coordinator = Coordinator(group, problem, sampling, token_tables, schedules, pace, history)
            position = run_training(coordinator, history, checkpoint)
    model._config = select_vectors(config, weights)
    history.train_count, history.min_alpha_yet_reached, model.trim_rule = 1, config.min_alpha, None
    summary = {"replicas": len(shards), "rounds": position.step, "seconds": history.total_train_time}
    model.add_lifecycle_event("replicated", logging.INFO, **summary, **position.metrics)
