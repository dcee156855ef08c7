"""Freezes a model's existing vectors during further training, and measures how far they move."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from fastvec._utils.validation import ParameterError
from fastvec.data.text_options import TextOptions
from fastvec.models.keyedvectors import FastTextKeyedVectors, KeyedVectors
from fastvec.vectors.normalization import normalize
from fastvec.vectors.protocols import Key


class RefreshReport(NamedTuple):
    """The result of `Word2Vec.refresh`.

    Attributes
    ----------
    added_keys : list
        The new words.
    mean_drift, max_drift : float
        The cosine distance between an existing word's vector before and after, over all existing words.
    """

    added_keys: list[Key]
    mean_drift: float
    max_drift: float


def validate_tokenizer(corpus_options: TextOptions | None, model_options: TextOptions | None) -> None:
    actual, expected = (options and options.tokenize for options in (corpus_options, model_options))
    if isinstance(actual, str) and isinstance(expected, str) and actual != expected:
        raise ParameterError(
            f"the model was trained with tokenize={expected!r}, and this text has tokenize={actual!r}",
            "tokenize",
        )


def build_report(previous: np.ndarray, wv: KeyedVectors) -> RefreshReport:
    # Half the squared distance of unit vectors is the cosine distance, and is exactly 0 for equal ones.
    differences = normalize(previous) - normalize(wv.vectors[: len(previous)])
    drift = np.vecdot(differences, differences) / 2
    return RefreshReport(wv.index_to_key[len(previous) :], float(drift.mean()), float(drift.max()))


@contextmanager
def freeze_rows(wv: KeyedVectors, previous: np.ndarray) -> Iterator[None]:
    """Inside, training changes only the rows after those of `previous`, and no n-gram."""
    factors = (np.arange(len(wv)) >= len(previous)).astype(np.float32)
    locks = {"vectors_lockf": factors}
    if isinstance(wv, FastTextKeyedVectors):
        # A word is the mean of its own row and its frozen n-grams, so that row has to move for all of them.
        factors *= 1 + np.diff(wv.compute_ngram_rows()[0])
        locks = {"vectors_vocab_lockf": factors, "vectors_ngrams_lockf": np.zeros(1, np.float32)}
    previous_locks = {name: getattr(wv, name, np.ones(1, np.float32)) for name in locks}
    vars(wv).update(locks)
    try:
        yield
    finally:
        vars(wv).update(previous_locks)
        wv.vectors[: len(previous)] = previous  # Vectors that the user set are recomposed with rounding.
        wv.forget_norms()
