"""The matrices of a predictive model, kept in step with the rows of its vectors."""

import copy
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import numpy as np

from fastvec._native.kernel.sampling_tables import build_huffman_tree
from fastvec._utils.aligned_arrays import allocate_aligned
from fastvec.io.migrations import State
from fastvec.models.config import Word2VecConfig
from fastvec.models.kernel_settings import create_output_weights, get_input_scale
from fastvec.models.keyedvectors import FastTextKeyedVectors, KeyedVectors
from fastvec.models.summed_vectors import SummedVectors
from fastvec.training.huffman import build_fasttext_tree, validate_tree
from fastvec.training.sampling import SamplingTables
from fastvec.vectors.table import LOCK_NAMES

TAG_SEED_OFFSET = 7919  # gensim's, so that one seed gives the same initial vectors


def reset_locks(vectors: KeyedVectors) -> None:
    for name in LOCK_NAMES if isinstance(vectors, FastTextKeyedVectors) else LOCK_NAMES[:1]:
        setattr(vectors, name, np.ones(1, np.float32))


def _clear_vectors(vectors: KeyedVectors, vector_size: int) -> None:
    vectors.vector_size, vectors.vectors = vector_size, np.empty((0, vector_size), np.float32)
    if isinstance(vectors, FastTextKeyedVectors):
        vectors.vectors_vocab, vectors.vectors_ngrams = np.empty((0, vector_size), np.float32), None
    reset_locks(vectors)


class ModelWeights:
    """`wv` and `dv` hold the inputs, `outputs` is gensim's `syn1neg`, and `nodes` its `syn1`."""

    def __init__(self, wv: KeyedVectors, dv: KeyedVectors | None = None) -> None:
        self.dv = dv
        self.nodes: np.ndarray | None = None
        self.tree: np.ndarray | None = None
        self.summed: SummedVectors | None = None  # Only during `train`.
        self._outputs: np.ndarray | None = None
        self._row_count = 0  # of `wv`, when `_outputs` last matched it
        self._sampling: SamplingTables | None = None
        self._sum_lock = threading.Lock()
        self.set_word_vectors(wv)

    def set_word_vectors(self, wv: KeyedVectors) -> None:
        self.wv, self._sampling = wv, None
        # The listener is held weakly, so the earlier vectors stop calling it once it is replaced.
        self._listener = _RowListener(self)
        wv._add_row_listener(self._listener)

    @property
    def outputs(self) -> np.ndarray | None:
        """Keys that were added to `wv` get rows of zeros."""
        if self._outputs is not None and len(self._outputs) == self._row_count < len(self.wv):
            self.outputs = np.pad(self._outputs, [(0, len(self.wv) - self._row_count), (0, 0)])
        return self._outputs

    @outputs.setter
    def outputs(self, outputs: np.ndarray | None) -> None:
        self._outputs, self._row_count = outputs, len(self.wv)

    def remap_rows(self, source_rows: np.ndarray) -> None:
        """Follows a reordering or removal of the rows of `wv`."""
        self._sampling, word_count = None, len(source_rows)
        if self._outputs is not None:
            outputs = allocate_aligned((word_count, np.shape(self._outputs)[1]))
            has_output = source_rows < len(self._outputs)
            outputs[has_output] = np.asarray(self._outputs)[source_rows[has_output]]
            self._outputs, self._row_count = outputs, word_count
        if self.tree is not None:
            if len(self.tree) == 2 * word_count - 1 and source_rows.max() < word_count:
                self.tree = np.concatenate([self.tree[source_rows], self.tree[word_count:]])
            else:  # The next call of `train` builds the tree of the remaining words.
                self.tree = None

    def get_counts(self) -> np.ndarray:
        counts = np.asarray(self.wv.expandos.get("count", ()), np.int64)
        if counts.shape != (len(self.wv),):
            raise ValueError("the vectors have no count for each word; call build_vocab first")
        return counts

    def get_sampling_tables(self, config: Word2VecConfig, compare_counts: bool = True) -> SamplingTables:
        """Cached. `compare_counts` costs a pass over the vocabulary, and detects edited counts."""
        tables, options = self._sampling, (config.sample, config.ns_exponent)
        if tables is not None and tables.options == options and len(tables.counts) == len(self.wv):
            is_edited = compare_counts and not np.array_equal(tables.counts, self.get_counts())
            if not is_edited:
                return tables
        self._sampling = tables = SamplingTables.from_counts(self.get_counts(), *options)
        return tables

    def copy_keys(self, other: "ModelWeights") -> None:
        self.wv._replace_keys(list(other.wv.index_to_key), {"count": other.get_counts().copy()})
        if self.dv is not None and other.dv is not None:
            self.dv._replace_keys(list(other.dv.index_to_key), copy.deepcopy(other.dv.expandos))

    def initialize(self, config: Word2VecConfig) -> None:
        """Discards all weights, and gives each key its initial ones."""
        for vectors in (self.wv, self.dv):
            if vectors is not None:
                _clear_vectors(vectors, config.vector_size)
        self.outputs = self.nodes = None
        self.initialize_new_rows(config)
        if (scale := get_input_scale(config, self.get_counts())) is not None:
            self.wv.vectors *= scale

    def initialize_new_rows(self, config: Word2VecConfig) -> None:
        """Gives initial weights to the keys that have none."""
        wv, first_new_row, self._sampling = self.wv, len(self.wv.vectors), None
        wv.resize_vectors(config.seed)
        if config.uses_outputs:
            outputs = create_output_weights(config, self.get_counts())
            if self._outputs is not None:
                outputs[: len(self._outputs)] = self._outputs
            self.outputs = outputs
            if config.vectors == "sum" and first_new_row < len(wv):
                wv.vectors[first_new_row:] += outputs[first_new_row:]
        if config.hs:
            self.update_tree(config)
        self.initialize_new_tags(config)

    def initialize_new_tags(self, config: Word2VecConfig) -> None:
        if self.dv is not None:
            self.dv.resize_vectors(config.seed + TAG_SEED_OFFSET)

    def has_initial_inputs(self, config: Word2VecConfig) -> bool:
        """Whether `dv`, or else the words' own rows, equal what `initialize` gives."""
        initial = ModelWeights(KeyedVectors(1), None if self.dv is None else KeyedVectors(1))
        initial.copy_keys(self)
        initial.initialize(config)
        if initial.dv is not None and self.dv is not None:  # PV-DBOW leaves `wv` untrained.
            return np.array_equal(initial.dv.vectors, self.dv.vectors)
        own_rows = self.wv.vectors_vocab if isinstance(self.wv, FastTextKeyedVectors) else self.wv.vectors
        return np.array_equal(initial.wv.vectors, own_rows)

    def subtract_outputs(self) -> None:
        """Turns `wv` from W + C into W."""
        self.wv.vectors -= self.outputs
        self.summed = None

    def update_tree(self, config: Word2VecConfig) -> None:
        """The rows of `nodes` belong to one tree, so another tree resets them to zero."""
        # fastText's files hold the nodes' vectors and no tree, so FastText builds that program's tree.
        build_tree = build_fasttext_tree if config.model_type == "FastText" else build_huffman_tree
        tree = build_tree(self.get_counts())
        if self.tree is None or self.nodes is None or not np.array_equal(tree, self.tree):
            self.tree, self.nodes = tree, allocate_aligned((len(self.wv), config.vector_size))

    @contextmanager
    def open_run(self, config: Word2VecConfig) -> Iterator[None]:
        """One call of `train`. Afterwards `wv.vectors` is a plain matrix that the user may edit."""
        is_sum = config.vectors == "sum"
        if is_sum and not self._sum_lock.acquire(blocking=False):
            raise RuntimeError('another thread is training this model, which vectors="sum" does not support')
        try:
            yield
        finally:
            self.summed = None
            if is_sum:
                self._sum_lock.release()
            # Computes derived vectors now, so that later edits of their parts are explicit.
            _ = self.wv.vectors

    @contextmanager
    def track_updates(self) -> Iterator[None]:
        """Inside, the kernel changes the matrices, and a read of `wv` or `dv` sees their current values."""
        with ExitStack() as stack:
            stack.enter_context(self.wv._track_updates(self.summed.compute_vectors if self.summed else None))
            if self.dv is not None:
                stack.enter_context(self.dv._track_updates())
            yield

    def to_state_dict(self) -> State:
        state = {name: getattr(self, name) for name in ("wv", "dv", "outputs", "nodes", "tree")}
        return {name: value for name, value in state.items() if value is not None}

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        if not isinstance(state.get("wv"), KeyedVectors):
            raise ValueError("the model has no word vectors")
        weights = cls(state["wv"], state.get("dv"))
        weights.outputs, weights.nodes = state.get("outputs"), state.get("nodes")
        if (tree := state.get("tree")) is not None:
            weights.tree = validate_tree(tree, (len(tree) + 1) // 2)
        return weights


class _RowListener:
    def __init__(self, weights: ModelWeights) -> None:
        self._weights = weakref.proxy(weights)  # A cycle would keep the matrices in memory after `del model`.

    def remap_rows(self, source_rows: np.ndarray) -> None:
        self._weights.remap_rows(source_rows)


class MatrixAttribute:
    """A model attribute for a matrix of `model._weights`. As in gensim, it is absent until it is set."""

    def __init__(self, field: str) -> None:
        self.field = field

    def __get__(self, model: Any, owner: object = None) -> np.ndarray:
        if model is None or (matrix := getattr(model._weights, self.field)) is None:
            raise AttributeError(
                f"the model has no {self.field} matrix: it needs a vocabulary and that objective"
            )
        return matrix

    def __set__(self, model: Any, matrix: np.ndarray | None) -> None:
        setattr(model._weights, self.field, matrix)

    def __delete__(self, model: Any) -> None:
        self.__set__(model, None)
