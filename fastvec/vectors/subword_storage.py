"""Vector storage that composes each word's vector from its character n-grams."""

from collections.abc import Callable, Iterable
from typing import NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

from fastvec._native.text.ngrams import compose_vectors, hash_words, index_buckets
from fastvec._utils.threads import get_cpu_count, run_workers
from fastvec._utils.validation import validate_int
from fastvec.data.subwords import add_word_boundaries, compute_ngram_rows, validate_ngrams
from fastvec.io.migrations import State
from fastvec.vectors.growth import ensure_writable, resize_rows
from fastvec.vectors.initialization import draw_initial_rows, prep_vectors
from fastvec.vectors.key_index import argsort_descending
from fastvec.vectors.ngram_table import NgramTable
from fastvec.vectors.protocols import Key, Matrix
from fastvec.vectors.quantized_matrix import QuantizedMatrix
from fastvec.vectors.storage import Storage, decode_matrix, encode_matrix, select_matrix_rows

WORDS_PER_JOB = 4096


class SubwordStorage(Storage):
    """A row of `matrix` is the mean of the word's rows in `vectors_vocab` and `ngrams`.

    Quantized storage has no `vectors_vocab`, since only training and changes of rows read it.
    """

    def __init__(self, matrix: np.ndarray, min_n: int, max_n: int, bucket: int) -> None:
        super().__init__(matrix)
        self.min_n, self.max_n, self.bucket = validate_ngrams(min_n, max_n, bucket)
        self.vectors_vocab: Matrix = np.zeros(np.shape(matrix), np.float32)
        self.ngrams: NgramTable | None = None  # Until `initialize_rows`, or an assignment.

    @classmethod
    def from_matrix(cls, matrix: Matrix, dtype: DTypeLike = np.float32) -> NoReturn:
        raise TypeError("subword vectors need n-grams too; use KeyedVectors for keys and one matrix")

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        storage = cls(decode_matrix(state["vectors"]), state["min_n"], state["max_n"], state["bucket"])
        storage.vectors_vocab = state["vectors_vocab"]
        if (values := decode_matrix(state.get("vectors_ngrams"))) is not None:
            # Without n-grams, gensim and fastText store unused rows.
            storage.set_ngrams(values if storage.bucket else values[:0], state.get("ngram_buckets"))
        return storage

    def to_state_dict(self) -> State:
        fields = {"min_n": self.min_n, "max_n": self.max_n, "bucket": self.bucket} | super().to_state_dict()
        ngrams = self.ngrams and self.ngrams.drop_zero_rows()
        return fields | {
            "vectors_vocab": self.vectors_vocab,
            "vectors_ngrams": ngrams and encode_matrix(ngrams.values),
            "ngram_buckets": ngrams and ngrams.buckets,
        }

    def validate_arrays(self) -> None:
        super().validate_arrays()
        validate_ngrams(self.min_n, self.max_n, self.bucket)
        if not self.is_quantized:
            _validate_matrix("vectors_vocab", self.vectors_vocab, self.matrix.shape)
        self.get_ngram_table(self.matrix.shape[-1]).validate_buckets()

    def compute_ngram_rows(self, keys: Iterable[Key]) -> tuple[np.ndarray, np.ndarray]:
        return compute_ngram_rows(keys, self.min_n, self.max_n, self.bucket)

    def set_ngrams(self, values: np.ndarray | None, buckets: np.ndarray | None = None) -> None:
        """`values` has a row for each of `buckets`; by default for every bucket."""
        self.ngrams = None if values is None else NgramTable(values, buckets, self.bucket)

    def expand_ngrams(self, is_training: bool) -> np.ndarray | None:
        """Returns the rows of all buckets, and stores them from now on, so that writes to them take effect.

        If the compact rows are quantized, or the kernel trains them, the result is a read-only snapshot.
        """
        if (table := self.ngrams) is None or table.buckets is None:
            return None if table is None else table.values
        matrix, is_snapshot = table[:], is_training or self.is_quantized
        matrix.flags.writeable = not is_snapshot
        self.ngrams = table if is_snapshot else NgramTable(matrix, None, table.bucket_count)
        return matrix

    def get_ngram_table(self, vector_size: int) -> NgramTable:
        """Returns `ngrams` after a check of its shape, or zeros if there is none."""
        if (table := self.ngrams) is None:
            return NgramTable.create_zeros(self.bucket, vector_size)
        if table.bucket_count != self.bucket:  # `bucket` was assigned after the matrix.
            if table.buckets is not None:
                raise ValueError(f"vectors_ngrams has {table.bucket_count:,} rows; expected {self.bucket:,}")
            table = NgramTable(table.values, None, self.bucket)
        row_count = self.bucket if table.buckets is None else len(table.buckets)
        _validate_matrix("vectors_ngrams", table.values, (row_count, vector_size))
        return table

    def compute_means(self, word_vectors: np.ndarray, keys: Iterable[Key], vector_size: int) -> np.ndarray:
        """Returns the mean of each key's row in `word_vectors` and its n-grams' rows."""
        if word_vectors is None:
            self.require_writable()
        offsets, buckets = self.compute_ngram_rows(keys)
        _validate_matrix("vectors_vocab", word_vectors, (len(offsets) - 1, vector_size))
        word_vectors = np.require(word_vectors, np.float32, ["C", "A", "E"])
        table = self.get_ngram_table(vector_size)
        ngram_vectors, ngram_rows = (
            np.require(table.values, np.float32, ["C", "A", "E"]),
            table.lookup_rows(buckets),
        )
        means = np.empty_like(word_vectors)

        def compose_block(_: int, start: int) -> None:
            rows = slice(start, start + WORDS_PER_JOB)
            compose_vectors(word_vectors[rows], ngram_vectors, offsets[start:], ngram_rows, means[rows])

        starts = range(0, len(means), WORDS_PER_JOB)
        run_workers(compose_block, starts, get_cpu_count() if len(starts) > 1 else 1)
        return means

    def compose_unknown_word(self, word: str, vector_size: int) -> np.ndarray:
        """Returns the mean of the word's n-grams' rows, or zeros if it has no n-gram."""
        _, buckets = hash_words([add_word_boundaries(word)], self.min_n, self.max_n, self.bucket)
        table = self.get_ngram_table(vector_size)
        rows = table.lookup_rows(buckets)
        return np.add.reduce(table.values.take(rows[rows >= 0], axis=0)) / (len(buckets) or 1)

    def _solve_rows(self, vectors: np.ndarray, keys: list[Key]) -> np.ndarray:
        """Returns the rows of `vectors_vocab` from which composing gives `vectors`."""
        component_counts = np.diff(self.compute_ngram_rows(keys)[0]).astype(np.float32)[:, None] + 1
        ngram_means = self.compute_means(np.zeros_like(vectors), keys, vectors.shape[1])
        return (vectors - ngram_means) * component_counts

    def write_rows(self, rows: list[int], vectors: np.ndarray, keys: list[Key]) -> None:
        self.require_writable()
        word_vectors = self._solve_rows(vectors, [keys[row] for row in rows])
        self.vectors_vocab = ensure_writable(resize_rows(self.vectors_vocab, len(keys)))
        self.vectors_vocab[rows] = word_vectors
        super().write_rows(rows, vectors, keys)

    def initialize_rows(self, keys: list[Key], vector_size: int, seed: int) -> None:
        self.require_writable()
        self.vectors_vocab = prep_vectors((len(keys), vector_size), self.vectors_vocab, seed)
        if self.ngrams is None:  # The n-grams of later keys start at zero, so that no unseen word changes.
            buckets = index_buckets(self.compute_ngram_rows(keys)[1])[0]
            self.set_ngrams(draw_initial_rows(buckets, vector_size, seed + 1), buckets)
        self.matrix = self.compute_means(self.vectors_vocab, keys, vector_size)

    def select_rows(self, source_rows: np.ndarray) -> None:
        self.vectors_vocab = None if self.is_quantized else self.vectors_vocab[source_rows]
        super().select_rows(source_rows)

    def prune_ngrams(self, keys: list[Key], max_ngrams: int | None, drop_unused: bool) -> None:
        """Keeps the rows that `keys` use most. Without `drop_unused`, a compact table needs `max_ngrams`."""
        table = self.ngrams = self.get_ngram_table(self.matrix.shape[1])
        if max_ngrams is None and not drop_unused and table.buckets is not None:
            return
        rows = table.lookup_rows(self.compute_ngram_rows(keys)[1])
        word_counts = np.bincount(rows[rows >= 0])
        kept = np.flatnonzero(word_counts)
        if max_ngrams is not None:
            scores = word_counts[kept] * Storage(table.values).compute_norms()[kept]
            kept = kept[argsort_descending(scores)[: validate_int("max_ngrams", max_ngrams, 0)]]
        buckets = kept.astype(np.int32) if table.buckets is None else table.buckets[kept]
        self.set_ngrams(select_matrix_rows(table.values, kept), buckets)

    def convert_ngrams(self, convert: Callable[[Matrix], Matrix]) -> None:
        table = self.get_ngram_table(self.matrix.shape[1])
        self.set_ngrams(convert(table.values), np.array(table.buckets))

    def solve_word_rows(self, keys: list[Key]) -> None:
        self.vectors_vocab = None if self.is_quantized else self._solve_rows(self.matrix, keys)


def _validate_matrix(name: str, matrix: Matrix, shape: tuple[int, ...]) -> None:
    is_matrix = isinstance(matrix, np.ndarray | QuantizedMatrix)
    if not is_matrix or matrix.shape != shape or matrix.dtype.kind != "f":
        raise ValueError(f"{name} has shape {np.shape(matrix)}; expected floats of shape {shape}")
