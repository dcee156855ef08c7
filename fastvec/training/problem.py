"""The kernel's inputs. They are validated here, because the kernel does no bounds checking."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from fastvec._utils.validation import ParameterError
from fastvec.data.offsets import validate_offsets
from fastvec.training.huffman import build_path_table

MAX_WINDOW = 10_000


@dataclass(frozen=True)
class KernelConfig:
    """The training objective. Doc2Vec can combine `skip_gram` and `dbow`."""

    skip_gram: bool = False
    bag_of_words: bool = False
    dbow: bool = False
    window: int = 5
    shrink_windows: bool = True
    negative: int = 5
    cbow_mean: bool = True
    exact: bool = False
    frozen: bool = False  # only document vectors are updated
    compute_loss: bool = False
    # The pool of negative samples that a step shares: its minimum size, its size as a fraction of the samples
    # that word2vec draws for one input, and the fraction of it that is replaced after each step.
    min_pool_size: int = 8
    pool_fraction: float = 1 / 4
    refresh_fraction: float = 1 / 2
    control_variate: bool = False  # the pool shrinks by the fraction of the variance that this removes

    @property
    def pairs_per_token(self) -> float:
        """The mean number of targets per centre word in a long sentence."""
        context_count = self.window + 1 if self.shrink_windows else 2 * self.window
        return context_count * self.skip_gram + self.bag_of_words + self.dbow


@dataclass(frozen=True)
class TrainableMatrix:
    """A weight matrix. Row `first_hot_row + i` refers to a worker's private copy of row `source_rows[i]`."""

    values: np.ndarray
    lock_factors: np.ndarray | None = None
    first_hot_row: int = 0
    source_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    curvatures: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))


@dataclass(frozen=True)
class InputLayer:
    """Item i is the mean of `item_weights[i]` and of its components (n-grams or tags).

    Those are the rows `component_rows[component_offsets[i] : component_offsets[i + 1]]` of
    `component_weights`.
    """

    item_weights: TrainableMatrix | None = None
    component_weights: TrainableMatrix | None = None
    component_offsets: np.ndarray | None = None
    component_rows: np.ndarray | None = None


@dataclass
class TrainingProblem:
    """A corpus, an objective, and the matrices that the kernel trains in place."""

    vector_size: int
    vocabulary_size: int
    config: KernelConfig
    ids: np.ndarray
    offsets: np.ndarray
    token_table: np.ndarray
    word_inputs: InputLayer
    document_inputs: InputLayer = InputLayer()  # one item per sentence
    output_weights: TrainableMatrix | None = None
    negative_table: np.ndarray | None = None
    node_weights: TrainableMatrix | None = None
    tree: np.ndarray | None = None
    path_table: np.ndarray | None = None  # derived from `tree`
    peer_count: int = 0  # the other workers that merge their hot rows
    merge_interval: int = 1  # in chunks
    max_window: int = field(init=False)  # the largest distance between a word and its context

    def __post_init__(self) -> None:
        _validate_array("the token ids", self.ids, np.int32, (len(self.ids),))
        _validate_array("the sentence offsets", self.offsets, np.int64, (len(self.offsets),))
        max_sentence_length = validate_offsets("the sentence offsets", self.offsets, len(self.ids))
        self.max_window = max(1, min(self.config.window, max_sentence_length - 1))
        if self.max_window > MAX_WINDOW:
            raise ParameterError(
                f"window must be at most {MAX_WINDOW:,} on sentences that are longer than that", "window"
            )
        _validate_array("token_table", self.token_table, np.uint32, (len(self.token_table), 2))
        _validate_range("token_table's rows", self.token_table[:, 0].view(np.int32), -1, self.vocabulary_size)
        frozen = self.config.frozen
        self._validate_inputs("word", self.word_inputs, self.vocabulary_size, frozen)
        self._validate_inputs("document", self.document_inputs, len(self.offsets) - 1, False)
        if self.output_weights is not None:
            self._validate_matrix("syn1neg", self.output_weights, self.vocabulary_size, frozen)
            _validate_array("negative_table", self.negative_table, np.uint32, (self.vocabulary_size, 2))
        if self.node_weights is not None:
            self._validate_matrix("syn1", self.node_weights, self.vocabulary_size, frozen)
            _validate_array("the Huffman tree", self.tree, np.int32, (2 * self.vocabulary_size - 1,))
            if self.tree is not None and self.path_table is None:
                self.path_table = build_path_table(self.tree)

    def get_matrices(self) -> list[TrainableMatrix]:
        """Returns those present of: words, n-grams, tags, output weights and tree nodes, in that order."""
        matrices = (
            self.word_inputs.item_weights,
            self.word_inputs.component_weights,
            self.document_inputs.component_weights,
            self.output_weights,
            self.node_weights,
        )
        return [matrix for matrix in matrices if matrix is not None]

    def _validate_matrix(self, name: str, matrix: TrainableMatrix, row_count: int, frozen: bool) -> None:
        _validate_array(name, matrix.values, np.float32, (row_count, self.vector_size))
        if not frozen and not matrix.values.flags.writeable:
            raise ValueError(f"{name} is read-only")
        if matrix.lock_factors is not None:
            _validate_array(f"the lock factors of {name}", matrix.lock_factors, np.float32, (row_count,))

    def _validate_inputs(self, kind: str, layer: InputLayer, item_count: int, frozen: bool) -> None:
        if layer.item_weights is not None:
            self._validate_matrix(f"the {kind} vectors", layer.item_weights, item_count, frozen)
        components, offsets, rows = layer.component_weights, layer.component_offsets, layer.component_rows
        if components is not None:
            assert offsets is not None and rows is not None
            self._validate_matrix(f"the {kind} vectors", components, len(components.values), frozen)
            _validate_array(f"the {kind} offsets", offsets, np.int64, (item_count + 1,))
            _validate_array(f"the {kind} rows", rows, np.int32, (len(rows),))
            validate_offsets(f"the {kind} offsets", offsets, len(rows))
            _validate_range(f"the {kind} rows", rows, 0, len(components.values) + len(components.source_rows))


def build_token_table(rows: np.ndarray, keep_probabilities: np.ndarray) -> np.ndarray:
    """Returns (row, subsampling threshold) for each token id, then an entry that drops the token."""
    table = np.zeros((len(rows) + 1, 2), np.uint32)
    table[:, 0] = np.append(rows, -1).astype(np.int32).view(np.uint32)
    table[:-1, 1] = keep_probabilities[rows] * (2.0**32 - 1)
    return table


def convert_to_trainable(
    name: str, array: ArrayLike | None, shape: tuple[int, int], *, writable: bool = True
) -> np.ndarray:
    """Returns `array` if the kernel can use it, else a converted copy, since users can assign any array."""
    if array is None or np.shape(array) != shape:
        raise ValueError(
            f"{name} must have the shape {shape}, not {None if array is None else np.shape(array)}"
        )
    return np.require(array, np.float32, ["C", "A", "W"] if writable else ["C", "A"])


def get_lock_factors(name: str, locks: ArrayLike | None, row_count: int) -> np.ndarray | None:
    """Broadcasts `locks` to one update factor per row. Returns None if all are 1."""
    factors = np.asarray(1 if locks is None else locks, np.float32)
    if factors.shape not in ((), (1,), (row_count,)) or not np.isfinite(factors).all():
        raise ValueError(
            f"{name} must be one finite number or {row_count:,} of them, not the shape {factors.shape}"
        )
    return None if (factors == 1).all() else np.broadcast_to(factors, row_count).copy()


def _validate_array(name: str, array: np.ndarray | None, dtype: type, shape: tuple[int, ...]) -> None:
    if array is None or array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {getattr(array, 'shape', None)}")
    if array.dtype != dtype or not array.flags.c_contiguous or not array.flags.aligned:
        raise ValueError(f"{name} must be a contiguous array of {np.dtype(dtype)}")


def _validate_range(name: str, values: np.ndarray, start: int, stop: int) -> None:
    if len(values) and (values.min() < start or values.max() >= stop):
        raise ValueError(f"{name} must be in the range [{start}, {stop})")
