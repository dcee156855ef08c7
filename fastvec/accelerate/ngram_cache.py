"""Trains the used rows of gensim's `vectors_ngrams` in a compact copy, which is a quarter faster."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from fastvec._native.text.ngrams import find_rows, index_buckets
from fastvec._utils.aligned_arrays import allocate_aligned
from fastvec.training.local_backend import LocalProblem
from fastvec.training.problem import TrainableMatrix

# The copy must be worth its memory, and two passes over it in each epoch.
MAX_USED_FRACTION, MIN_TOKENS_PER_ROW = 1 / 2, 4
# By gensim's `wv`. Writing a copy back would discard the updates of another thread's call.
_locks: WeakKeyDictionary[object, threading.Lock] = WeakKeyDictionary()


class NgramCache:
    def __init__(self, local: LocalProblem, wv: object) -> None:
        self._local, self._lock = local, _locks.setdefault(wv, threading.Lock())
        self._buckets: np.ndarray | None = None
        inputs = local.problem.word_inputs
        ngrams, buckets = inputs.component_weights, inputs.component_rows
        assert ngrams is not None and buckets is not None
        used, slots = index_buckets(buckets)
        if len(used) > min(
            MAX_USED_FRACTION * len(ngrams.values), len(local.problem.ids) / MIN_TOKENS_PER_ROW
        ):
            return
        self._buckets, self._ngrams = used, ngrams.values
        self._copy = allocate_aligned((len(used), local.problem.vector_size))
        matrix = TrainableMatrix(
            self._copy, None if ngrams.lock_factors is None else ngrams.lock_factors[used]
        )
        inputs = replace(inputs, component_weights=matrix, component_rows=find_rows(slots, used, buckets))
        self._local = local._replace(problem=replace(local.problem, word_inputs=inputs))

    @contextmanager
    def open_problem(self) -> Iterator[LocalProblem]:
        """One epoch. Afterwards `vectors_ngrams` is current, even if the epoch was interrupted."""
        with self._lock:
            if self._buckets is not None:
                np.take(self._ngrams, self._buckets, axis=0, out=self._copy, mode="clip")  # "raise" buffers.
            try:
                yield self._local
            finally:
                if self._buckets is not None:
                    self._ngrams[self._buckets] = self._copy
