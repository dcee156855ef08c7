"""Selects the frequent rows of which each worker trains a private copy (see _native/kernel/rows.pxi)."""

from dataclasses import dataclass, replace

import numpy as np

from fastvec._native.simd import core
from fastvec.training.problem import InputLayer, TrainableMatrix, TrainingProblem
from fastvec.training.schedule import Schedule
from fastvec.training.trainer import get_chunks_per_call

MAX_HOT_ROWS = 4096
# Workers see each other's updates only at merges, so a run with fewer chunks than this has no hot rows.
MIN_MERGES = 400
# The curvature of one pair's loss along a row: the sigmoid's maximum slope, for a partner of unit norm.
PAIR_CURVATURE = 0.25
# Merging damps a row's updates. That is harmless at a merge weight near 1, or if enough updates remain.
MIN_MERGE_WEIGHT, MIN_EFFECTIVE_UPDATES = 0.7, 20_000


@dataclass(frozen=True)
class _HotRowSelector:
    """Frequencies and curvatures are per corpus token."""

    peer_count: int
    tokens_per_merge: int
    learning_rate: float
    total_tokens: int

    def count_hot_rows(self, frequencies: np.ndarray, curvatures: np.ndarray) -> int:
        """Returns the number of leading rows to make hot."""
        cumulative_curvatures = self.learning_rate * self.tokens_per_merge * curvatures
        weights = core.compute_merge_weights(cumulative_curvatures, self.peer_count)
        effective_updates = weights * frequencies * self.total_tokens
        is_harmless = (weights >= MIN_MERGE_WEIGHT) | (effective_updates >= MIN_EFFECTIVE_UPDATES)
        # A merge costs about four uses of a row that peers have written, which is likelier with more peers.
        is_used = frequencies * self.tokens_per_merge >= min(4, self.peer_count)
        return int(np.argmin(np.append(is_harmless & is_used, False)))

    def select_leading_rows(
        self, matrix: TrainableMatrix | None, frequencies: np.ndarray, curvatures: np.ndarray
    ) -> TrainableMatrix | None:
        if matrix is None:
            return None
        count = self.count_hot_rows(frequencies[:MAX_HOT_ROWS], curvatures[:MAX_HOT_ROWS])
        source_rows = np.arange(count, dtype=np.int32)
        return replace(matrix, source_rows=source_rows, curvatures=curvatures[:count].astype(np.float32))

    def select_top_nodes(
        self, nodes: TrainableMatrix | None, kept_fraction: float, pair_count: float
    ) -> TrainableMatrix | None:
        """The root is the last inner node, and the nth node from it is on about 1/n of all paths."""
        if nodes is None:
            return None
        node_count = len(nodes.values) - 1
        frequencies = kept_fraction / np.arange(1, min(MAX_HOT_ROWS, node_count) + 1)
        curvatures = PAIR_CURVATURE * pair_count * frequencies
        count = self.count_hot_rows(frequencies, curvatures)
        return replace(
            nodes,
            first_hot_row=node_count - count,
            source_rows=np.arange(node_count - count, node_count, dtype=np.int32),
            curvatures=curvatures[:count][::-1].astype(np.float32),
        )

    def select_inputs(self, layer: InputLayer, frequencies: np.ndarray, curvature: float) -> InputLayer:
        words = self.select_leading_rows(layer.item_weights, frequencies, curvature * frequencies)
        ngrams, offsets, rows = layer.component_weights, layer.component_offsets, layer.component_rows
        if ngrams is None or ngrams.lock_factors is not None:
            return replace(layer, item_weights=words)
        assert offsets is not None and rows is not None
        # Hashing scatters the frequent n-grams, so they are renumbered after the last bucket.
        bucket_count = len(ngrams.values)
        frequencies = np.bincount(rows, np.repeat(frequencies, np.diff(offsets)), bucket_count)
        used = np.flatnonzero(frequencies * self.tokens_per_merge >= 1)
        hot = used[np.argsort(-frequencies[used])[:MAX_HOT_ROWS]].astype(np.int32)
        hot = hot[: self.count_hot_rows(frequencies[hot], curvature * frequencies[hot])]
        new_rows = np.arange(bucket_count, dtype=np.int32)
        new_rows[hot] = bucket_count + np.arange(len(hot))
        curvatures = (curvature * frequencies[hot]).astype(np.float32)
        ngrams = replace(ngrams, first_hot_row=bucket_count, source_rows=hot, curvatures=curvatures)
        return InputLayer(words, ngrams, offsets, new_rows[rows])


def assign_hot_rows(
    problem: TrainingProblem,
    schedule: Schedule,
    workers: int,
    token_frequencies: np.ndarray,
    negative_distribution: np.ndarray,
) -> TrainingProblem:
    """Returns `problem` with hot rows. `token_frequencies` are per corpus token, after subsampling."""
    chunk_count = schedule.token_count // schedule.chunk_size
    if workers == 1 or chunk_count * schedule.epochs < MIN_MERGES:
        return problem
    # More peers lower the merge weights, which shorter intervals offset. Each call ends with a merge.
    merge_interval = min(
        get_chunks_per_call(problem, schedule.chunk_size, chunk_count, workers),
        max(2, 32 // workers),
        chunk_count * schedule.epochs // MIN_MERGES,
    )
    selector = _HotRowSelector(
        workers - 1,
        merge_interval * schedule.chunk_size,
        max(schedule.start_learning_rate, schedule.end_learning_rate),
        schedule.token_count * schedule.epochs,
    )
    negative, kept_fraction = problem.config.negative, float(token_frequencies.sum())
    pair_count = min(problem.config.pairs_per_token, len(problem.ids) / (len(problem.offsets) - 1))
    path_length = 0 if problem.node_weights is None else np.log2(problem.vocabulary_size) / 2
    input_curvature = PAIR_CURVATURE * pair_count * (negative + 1 + path_length)
    output_frequencies = token_frequencies + negative * kept_fraction * negative_distribution
    output_curvatures = PAIR_CURVATURE * pair_count * output_frequencies
    return replace(
        problem,
        word_inputs=selector.select_inputs(problem.word_inputs, token_frequencies, input_curvature),
        output_weights=selector.select_leading_rows(
            problem.output_weights, token_frequencies, output_curvatures
        ),
        node_weights=selector.select_top_nodes(problem.node_weights, kept_fraction, pair_count),
        peer_count=workers - 1,
        merge_interval=merge_interval,
    )
