"""Fits vectors to new documents, with all other weights frozen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from operator import is_

import numpy as np

from fastvec._native.simd import core
from fastvec._utils.threads import run_workers
from fastvec.data.corpus import Corpus
from fastvec.data.documents import Tags
from fastvec.models.config import Word2VecConfig
from fastvec.models.kernel_settings import build_kernel_config
from fastvec.models.problems import build_problem
from fastvec.models.weights import ModelWeights
from fastvec.training.problem import InputLayer, TrainableMatrix, build_token_table
from fastvec.training.schedule import convert_learning_rates
from fastvec.vectors.key_index import lookup_indices
from fastvec.vectors.protocols import Key

TOKENS_PER_CALL = 50_000  # over all epochs
MAX_SHORT_TOKENS = 1024  # In a longer document, the setup is negligible beside the fit.
ONE, SHIFT, GOLDEN_RATIO, MULTIPLIER = (
    np.array(n, np.uint64) for n in (1, 31, 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9)
)


@lru_cache(maxsize=4)
def _plan_epochs(epochs: int, start_rate: float, end_rate: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and last learning rate, and the seed, of each pass over a document."""
    edges = convert_learning_rates(start_rate + (end_rate - start_rate) / epochs * np.arange(epochs + 1))
    seeds = np.arange(epochs, dtype=np.uint64) + np.uint64(seed * epochs % 2**63)
    return np.column_stack([edges[:-1], edges[1:]]), seeds


def _mix_bits(values: np.ndarray) -> np.ndarray:
    values = values * GOLDEN_RATIO
    return (values ^ (values >> SHIFT)) * MULTIPLIER


class DocumentFitter:
    """A frozen problem whose only trainable rows are `vectors`, one for each document of `corpus`."""

    def __init__(
        self, config: Word2VecConfig, weights: ModelWeights, corpus: Corpus, rows: np.ndarray
    ) -> None:
        self.vectors = np.zeros((len(corpus), config.vector_size), np.float32)
        tags = Tags.from_document_count(len(corpus))
        self.keep_probabilities = weights.get_sampling_tables(config, compare_counts=False).keep_probabilities
        kernel_config = replace(
            build_kernel_config(config, len(weights.wv)), skip_gram=False, frozen=True, compute_loss=False
        )
        inputs = InputLayer(None, TrainableMatrix(self.vectors), tags.offsets, tags.ids)
        table = build_token_table(rows, self.keep_probabilities)
        self.problem = build_problem(config, kernel_config, weights, corpus, table, inputs)
        self.max_length = max(1, int(np.diff(corpus.offsets).max()))
        self._kernels: dict[int, core.Kernel] = {}

    def fit_spans(self, config: Word2VecConfig, worker: int, spans: np.ndarray) -> None:
        learning_rates, epoch_seeds = _plan_epochs(config.epochs, config.alpha, config.min_alpha, config.seed)
        start, stop = int(spans[0, 0]), int(spans[-1, 1])
        # The sum of its words' hashes seeds a document, so the batch and the threads do not affect it.
        rows = self.problem.token_table[:, 0][self.problem.ids[start:stop]]
        prefix_sums = np.zeros(stop - start + 1, np.uint64)
        _mix_bits(rows.astype(np.uint64) + ONE).cumsum(out=prefix_sums[1:])
        sums = prefix_sums[spans - start]
        seeds = _mix_bits(sums[:, 1:] - sums[:, :1] + epoch_seeds).ravel()
        if worker not in self._kernels:
            self._kernels[worker] = core.Kernel(self.problem, self.max_length)
        learning_rates = learning_rates[None].repeat(len(spans), axis=0).reshape(-1, 2)
        self._kernels[worker].train(spans.repeat(config.epochs, axis=0), learning_rates, seeds)

    def fit_documents(self, config: Word2VecConfig, documents: np.ndarray) -> None:
        spans = self.problem.offsets[documents[:, None] + (0, 1)]
        batch_indices = spans[:, 0] // max(1, TOKENS_PER_CALL // config.epochs)
        bounds = [0, *(np.flatnonzero(np.diff(batch_indices)) + 1).tolist(), len(spans)]
        batches = [spans[start:stop] for start, stop in pairwise(bounds)]
        run_workers(partial(self.fit_spans, config), batches, min(config.workers, len(batches)))


def infer_documents(config: Word2VecConfig, weights: ModelWeights, corpus: Corpus) -> np.ndarray:
    if not corpus.token_count:
        return np.zeros((len(corpus), config.vector_size), np.float32)
    rows = corpus.vocabulary.lookup_indices(weights.wv.key_to_index)
    fitter = DocumentFitter(config, weights, corpus, rows)
    fitter.fit_documents(config, np.arange(len(corpus)))
    if len(untrained := np.flatnonzero(~fitter.vectors.any(axis=1))):
        # Subsampling may drop every token of a short document in every epoch.
        fitter.problem.token_table[:-1, 1] = np.iinfo(np.uint32).max
        fitter.fit_documents(config, untrained)
    return fitter.vectors


class FitterPool:
    """Reuses a fitter for one short document after another, since building it costs more than the fit.

    Its corpus has two documents, and a type for each token. A fit moves the end of the first document.
    """

    def __init__(self) -> None:
        self._idle: list[tuple[tuple[object, ...], DocumentFitter]] = []

    def infer_document(
        self,
        model_config: Word2VecConfig,
        config: Word2VecConfig,
        weights: ModelWeights,
        tokens: Sequence[Key],
    ) -> np.ndarray:
        """`config` is `model_config` with this call's epochs and learning rates."""
        tables = weights.get_sampling_tables(config, compare_counts=False)
        sources = (model_config, tables, weights.wv.vectors, weights.outputs, weights.nodes, weights.tree)
        try:
            previous_sources, fitter = self._idle.pop()  # Each thread takes its own.
        except IndexError:
            previous_sources = ()
        if not previous_sources or not all(map(is_, sources, previous_sources)):
            corpus = Corpus([range(MAX_SHORT_TOKENS), []], workers=1)
            fitter = DocumentFitter(config, weights, corpus, np.full(MAX_SHORT_TOKENS, -1))
        problem, rows = fitter.problem, lookup_indices(weights.wv.key_to_index, tokens)
        problem.token_table[: len(rows)] = build_token_table(rows, fitter.keep_probabilities)[:-1]
        problem.offsets[1], fitter.vectors[0] = len(rows), 0
        fitter.fit_spans(config, 0, problem.offsets[None, :2])
        vector = fitter.vectors[0].copy()
        self._idle.append((sources, fitter))  # Not after an error, which the kernel would remember.
        return vector
