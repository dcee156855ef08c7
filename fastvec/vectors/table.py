"""The mutable state behind `KeyedVectors`: a key index, a storage, and what must change with them."""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeAlias

import numpy as np

from fastvec.io.migrations import State
from fastvec.vectors.key_index import KeyIndex
from fastvec.vectors.normalization import compute_reciprocals
from fastvec.vectors.protocols import Key, Matrix
from fastvec.vectors.sequence_lock import SequenceLock
from fastvec.vectors.storage import Storage

ROW_LOCK_NAMES = ("vectors_lockf", "vectors_vocab_lockf")
LOCK_NAMES = (*ROW_LOCK_NAMES, "vectors_ngrams_lockf")

Derivation: TypeAlias = Callable[[], np.ndarray]
RowReader: TypeAlias = Callable[[slice], np.ndarray]


class RowListener(Protocol):
    def remap_rows(self, source_rows: np.ndarray) -> None:
        """Called after rows are reordered or removed; row i was row `source_rows[i]`."""


class VectorTable:
    """Keeps keys, attributes, vectors and norms consistent. Readers run under `lock.run_reader`.

    Lock factors are plain attributes of the owner, as in gensim. The methods that read or resize them take
    the owner's `__dict__` as `namespace`.
    """

    def __init__(self, index: KeyIndex, storage: Storage) -> None:
        self.index, self.storage, self.lock = index, storage, SequenceLock()
        self.vector_size: int = storage.matrix.shape[-1]
        self.norms: np.ndarray | None = None
        self.compute_vectors: Derivation | None = None  # Set while the matrix is out of date.
        self._inverse_norms: tuple[np.ndarray, np.ndarray] | None = None  # The norms, and their reciprocals.
        self._listeners: list[weakref.ref[RowListener]] = []
        self._updater_count = 0  # The threads inside `track_updates`.

    def validate_shapes(self, attributes: Mapping[str, np.ndarray] | None = None) -> None:
        shape, key_count = self.storage.matrix.shape, len(self.index.keys)
        if len(shape) != 2 or shape[0] != key_count or not shape[1]:
            raise ValueError(f"there are {key_count:,} keys, and vectors has shape {shape}")
        for name, values in attributes.items() if attributes else ():
            if np.shape(values) != (key_count,):
                raise ValueError(f"there are {key_count:,} keys, and {name!r} has shape {np.shape(values)}")

    def set_matrix(self, matrix: Matrix) -> None:
        with self.lock:
            self.storage.matrix = matrix
            if np.ndim(matrix) == 2:
                self.vector_size = np.shape(matrix)[1]
            self._mark_current()

    def _mark_current(self) -> None:
        self.norms = self._inverse_norms = None
        if not self._updater_count:
            self.compute_vectors = None

    def refresh_storage(self) -> Storage:
        """Returns the storage, after recomputing derived vectors that are out of date."""
        if self.compute_vectors:
            with self.lock.mutex:
                if self.compute_vectors is not None:  # Another thread may have finished meanwhile.
                    self.storage.matrix = self.compute_vectors()
                    self._mark_current()
        return self.storage

    @contextmanager
    def track_updates(self, compute_vectors: Derivation | None) -> Iterator[None]:
        """Marks a block in which the kernel changes the weights in place, so that nothing is cached.

        `compute_vectors()` derives the matrix from the weights. It is called at each read inside the block,
        and once at the first read after it.
        """
        with self.lock:
            self._updater_count += 1
            self.compute_vectors = compute_vectors or self.compute_vectors
            self.clear_norms()
        try:
            yield
        finally:
            with self.lock:
                self._updater_count -= 1
                self.clear_norms()

    def clear_norms(self) -> None:
        with self.lock.mutex:
            self.norms = self._inverse_norms = None

    def get_norms(self, storage: Storage) -> tuple[np.ndarray, np.ndarray]:
        """Returns the norms of the refreshed `storage`, and their reciprocals."""
        cached = self._inverse_norms
        if cached and cached[0] is self.norms:
            return cached
        with self.lock.mutex:
            norms = self.norms
            if norms is None or self._updater_count or len(norms) != storage.matrix.shape[0]:
                norms = self.norms = storage.compute_norms()
            cached = norms, compute_reciprocals(norms)
            self._inverse_norms = None if self._updater_count else cached
        return cached

    @contextmanager
    def change_rows(self, namespace: State) -> Iterator[Storage]:
        """Wraps every change of the index or the storage.

        The change is atomic for other threads, starts from current derived vectors, clears the norms, and
        leaves the attributes and lock factors with one element for each key.
        """
        with self.lock:
            storage = self.refresh_storage()
            try:
                yield storage
            finally:
                self._mark_current()
            if self.index.attributes:
                self.index.attributes.update(self.index.get_aligned_attributes())
            namespace.update(self._get_row_locks(namespace))

    def _get_row_locks(self, namespace: State) -> dict[str, np.ndarray]:
        """Returns the lock factors that have an element for each row. New rows are unlocked."""
        return {
            name: self.index.align_array(np.asarray(namespace[name]), 1)
            for name in ROW_LOCK_NAMES
            if name in namespace and np.size(namespace[name]) > 1
        }

    def get_lock_factors(self, namespace: State) -> dict[str, np.ndarray]:
        factors = {name: namespace[name] for name in LOCK_NAMES if name in namespace}
        return factors | self._get_row_locks(namespace)

    @contextmanager
    def export_rows(self, sort_attr: str | None) -> Iterator[tuple[list[Key], np.ndarray, RowReader]]:
        """Blocks changes, and yields the keys to write, their rows, and a reader of their vectors."""
        with self.lock.mutex:
            matrix, rows = self.refresh_storage().get_dense_matrix(), self.index.get_export_order(sort_attr)
            self.validate_shapes()
            self.vector_size, keys = matrix.shape[1], self.index.keys
            if np.array_equal(rows, np.arange(len(keys))):
                yield keys, rows, matrix.__getitem__
            else:
                yield [keys[row] for row in rows.tolist()], rows, lambda block: matrix[rows[block]]

    def add_listener(self, listener: RowListener) -> None:
        """Registers `listener` for reorders and removals. It is held weakly, and never saved or copied."""
        with self.lock.mutex:
            others = [ref for ref in self._listeners if ref() is not None and ref() is not listener]
            self._listeners = [*others, weakref.ref(listener)]

    def _reject_during_training(self) -> None:
        if self._updater_count:
            raise RuntimeError("rows cannot be added or reordered while an epoch is running")

    def select_rows(self, source_rows: np.ndarray, namespace: State) -> None:
        """Reorders or removes rows: row i becomes what row `source_rows[i]` was."""
        with self.change_rows(namespace) as storage:
            self._reject_during_training()
            row_locks = self._get_row_locks(namespace)
            self.validate_shapes(self.index.get_aligned_attributes() | row_locks)
            index = self.index.select_rows(source_rows)
            storage.select_rows(source_rows)
            self.index = index
            namespace.update({name: locks[source_rows] for name, locks in row_locks.items()})
            for reference in self._listeners:
                if (listener := reference()) is not None:
                    listener.remap_rows(source_rows)

    def replace_keys(self, keys: list[Key], attributes: dict[str, np.ndarray], namespace: State) -> None:
        """Replaces all keys and attributes. The caller then assigns the vectors; no listener is called."""
        with self.lock:
            self._mark_current()  # Derived vectors of the old keys are of no use.
            with self.change_rows(namespace):
                self.index = KeyIndex(keys)
                self.index.attributes = attributes

    def add_rows(
        self,
        keys: list[Key],
        vectors: np.ndarray,
        extras: Mapping[str, Sequence[object]],
        replace: bool,
        namespace: State,
    ) -> None:
        shape = len(keys), self.vector_size
        vectors = vectors.reshape(-1, shape[1]) if vectors.size in (0, shape[1]) else vectors
        if vectors.shape != shape:
            raise ValueError(f"expected vectors of shape {shape}, not {vectors.shape}")
        if extras and any(len(values) != shape[0] for values in extras.values()):
            raise ValueError(f"each item of extras needs {shape[0]:,} values, one for each key")
        with self.change_rows(namespace) as storage, self.index.assign_rows(keys, replace) as source_indices:
            if len(self.index.keys) != storage.matrix.shape[0]:
                self._reject_during_training()
            if len(source_indices) < len(keys):
                vectors = vectors[list(source_indices.values())]
            storage.write_rows(list(source_indices), vectors, self.index.keys)
            for name, values in extras.items():
                for row, source_index in source_indices.items():
                    self.index.set_attribute(row, name, values[source_index])

    def fill_reserved_row(self, key: Key, vector: Matrix) -> int | None:
        """Returns the row that a new key takes, or None if the addition needs `add_rows`.

        gensim's way to build a table is a loop of these calls, which resize nothing.
        """
        with self.lock:
            index, matrix = self.index, self.storage.matrix
            is_new = index.has_reserved_rows() and key is not None and key not in index.key_to_index
            is_array = type(self.storage) is Storage and isinstance(matrix, np.ndarray)
            is_plain = is_array and not self.compute_vectors and matrix.flags.writeable
            if not (is_new and is_plain and getattr(vector, "shape", None) == (self.vector_size,)):
                return None
            row = index.next_index
            matrix[row], self.norms = vector, None
            index.keys[row], index.key_to_index[key], index.next_index = key, row, row + 1
            return row
