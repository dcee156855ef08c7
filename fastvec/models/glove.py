"""GloVe (Pennington, Socher and Manning, 2014): vectors whose dot products fit log co-occurrence counts."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, InitVar, dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from fastvec._utils.progress import track_progress
from fastvec._utils.validation import validate_choice, validate_float, validate_int
from fastvec.counts.glove import GloVeWeights, create_empty_weights
from fastvec.counts.words import Words, read_words, validate_vocabulary_limits
from fastvec.data.corpus import Corpus, CorpusFile, Sentences, as_corpus
from fastvec.io.migrations import State
from fastvec.io.serialization import Serializable
from fastvec.models.callbacks import CallbackAny2Vec
from fastvec.models.config import mark_default
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.option_state import (
    create_with_options,
    get_options,
    record_default_options,
    validate_type,
)
from fastvec.models.presets import LONG_TAIL_COUNT, apply_count_preset
from fastvec.training.callbacks import run_epochs, validate_callbacks

if TYPE_CHECKING:
    from fastvec.counts.cooccurrence import CooccurrenceCounter

COUNTING_OPTIONS = ("window", "min_count", "max_final_vocab", "sample", "seed", "workers", "memory")
SAVED_OPTIONS = (*COUNTING_OPTIONS, "vector_size", "epochs", "alpha", "x_max", "exponent", "preset")
WINDOW, EPOCHS = map(mark_default, (10, 15))
ALPHA, X_MAX, SAMPLE = map(mark_default, (0.05, 100.0, 0.0))
PRESET_OPTIONS: State = {"window": 20, "epochs": 8, "alpha": 0.1, "x_max": 10.0}


@dataclass(eq=False, repr=False)
class GloVe(Serializable):
    """GloVe word vectors.

    AdaGrad minimizes the sum of f(x) (w.c + b + b' - ln x)^2, where x is a co-occurrence count in which a
    pair at distance d counts 1 / d, and f(x) = min(1, (x / x_max) ** exponent).

    Parameters
    ----------
    sentences : iterable of token lists or Corpus, optional
        The text. Without it and `corpus_file`, call `build_vocab` and `train`.
    corpus_file : path or list of paths, optional
        Text with one sentence per line, or records, instead of `sentences`.
    column, format : str, optional
        The field and the format of the records in `corpus_file`; see `Corpus`.
    vector_size : int, default 100
        The number of dimensions.
    window : int, default 10
        The maximum distance between a word and a context.
    min_count : int, default 5
        Words with a lower total count are removed.
    max_final_vocab : int, optional
        The maximum number of words.
    epochs : int, default 15
        The number of passes over the co-occurrence matrix.
    alpha : float, default 0.05
        AdaGrad's learning rate.
    x_max : float, default 100
        The count at which the weighting function f saturates.
    exponent : float, default 0.75
        The exponent of f.
    sample : float, default 0
        word2vec's threshold for subsampling frequent words; 0 disables it.
    preset : {None, "best"}
        Chooses `window`, `epochs`, `alpha`, `x_max` and `sample` from the corpus, except those that are
        passed or assigned.
    seed : int, default 1
        The random seed. With `workers=1`, the result is reproducible bit for bit.
    workers : int, optional
        The number of threads; all cores by default.
    memory : int, optional
        The budget in bytes for the counts, 4 GiB by default. The excess is spilled to temporary files.
    callbacks : iterable of CallbackAny2Vec, optional
        Called during the training that the constructor runs.

    Attributes
    ----------
    epoch_losses : list of float
        The mean of half the weighted squared error, for each epoch.
    default_options : frozenset of str
        The options that are left to the preset.

    Raises
    ------
    ValueError
        If an option is invalid, or the text has no word pair to train on.
    """

    sentences: InitVar[Sentences | None] = None
    corpus_file: InitVar["CorpusFile | None"] = None
    vector_size: int = 100
    _: KW_ONLY
    column: InitVar[str | None] = None
    format: InitVar[str | None] = None
    window: int = WINDOW
    min_count: int = 5
    max_final_vocab: int | None = None
    epochs: int = EPOCHS
    alpha: float = ALPHA
    x_max: float = X_MAX
    exponent: float = 0.75
    sample: float = SAMPLE
    preset: str | None = None
    seed: int = 1
    workers: int | None = None
    memory: int | None = None
    callbacks: InitVar[Iterable[CallbackAny2Vec]] = ()
    epoch_losses: list[float] = field(default_factory=list, init=False)
    default_options: frozenset[str] = field(default=frozenset(), init=False)
    _wv: KeyedVectors = field(init=False)
    _weights: GloVeWeights = field(init=False)

    def __post_init__(
        self,
        sentences: Sentences | None,
        corpus_file: "CorpusFile | None",
        column: str | None,
        format: str | None,
        callbacks: Iterable[CallbackAny2Vec],
    ) -> None:
        record_default_options(self)
        workers, callbacks = self._validate_options().workers, list(callbacks or ())
        validate_callbacks(callbacks)
        self._attach_weights(KeyedVectors(self.vector_size), create_empty_weights(self.vector_size))
        if sentences is not None or corpus_file is not None:
            corpus = as_corpus(sentences, corpus_file, column=column, format=format, workers=workers)
            self.build_vocab(corpus)
            self.train(corpus, callbacks=callbacks)
        elif callbacks:
            raise ValueError("callbacks require sentences or corpus_file; otherwise pass them to train()")

    def __setattr__(self, name: str, value: object) -> None:
        vars(self)["default_options"] = self.default_options - {name}
        super().__setattr__(name, value)

    def _validate_options(self) -> "CooccurrenceCounter":
        # Deferred, so that loading a saved model does not import Numba.
        from fastvec.counts.cooccurrence import CooccurrenceCounter

        self.vector_size = validate_int("vector_size", self.vector_size)
        validate_vocabulary_limits(self.min_count, self.max_final_vocab)
        validate_choice("preset", self.preset, (None, "best"))
        validate_int("epochs", self.epochs)
        validate_float("alpha", self.alpha, 0, above=True)
        validate_float("x_max", self.x_max, 0, above=True)
        validate_float("exponent", self.exponent, 0)
        return CooccurrenceCounter(
            self.window, "harmonic", "both", self.sample, self.seed, self.workers, self.memory
        )

    def _attach_weights(self, wv: KeyedVectors, weights: GloVeWeights) -> None:
        self._wv, self._weights = wv, weights
        wv._add_row_listener(weights)

    @property
    def wv(self) -> KeyedVectors:
        """W + C, which training overwrites. On assignment, each key keeps its weights."""
        return self._wv

    @wv.setter
    def wv(self, wv: KeyedVectors) -> None:
        weights = GloVeWeights(self._weights.arrays)
        weights.remap_rows(np.array([self._wv.key_to_index.get(key, -1) for key in wv.index_to_key], int))
        self._attach_weights(wv, weights)

    @property
    def word_vectors(self) -> np.ndarray:
        """W, of shape (words, vector_size). Training continues from edits to this array."""
        return self._weights.arrays["word_vectors"]

    @property
    def context_vectors(self) -> np.ndarray:
        """C, of shape (words, vector_size)."""
        return self._weights.arrays["context_vectors"]

    @property
    def word_biases(self) -> np.ndarray:
        """b, of shape (words,)."""
        return self._weights.arrays["word_biases"]

    @property
    def context_biases(self) -> np.ndarray:
        """b', of shape (words,)."""
        return self._weights.arrays["context_biases"]

    def build_vocab(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: "CorpusFile | None" = None,
        update: bool = False,
        *,
        column: str | None = None,
        format: str | None = None,
    ) -> None:
        """Select the words, and initialize their weights.

        Parameters
        ----------
        corpus_iterable : iterable of token lists or Corpus, optional
            The text.
        corpus_file : path or list of paths, optional
            Text or records, instead of `corpus_iterable`. They are tokenized as `wv.text_options` specifies.
        column, format : str, optional
            The field and the format of the records in `corpus_file`; see `Corpus`.
        update : bool, default False
            Adds the new words to an existing vocabulary. The known words keep their weights.

        Raises
        ------
        ValueError
            If the model has a vocabulary and `update` is false, or no word is selected.
        """
        counter = self._validate_options()
        if not len(self.wv):
            self._attach_weights(KeyedVectors(self.vector_size), create_empty_weights(self.vector_size))
        elif not update:
            raise ValueError("this model already has a vocabulary; pass update=True to extend it")
        self._validate_weights()
        corpus = self._read_corpus(corpus_iterable, corpus_file, column, format)
        corpus, words = read_words(corpus, None, self.min_count, self.max_final_vocab, counter.workers)
        new_keys = [key for key in words.keys if key not in self.wv.key_to_index]
        known_count = len(self.wv.vectors)  # The read completes a pending W + C, before the weights grow.
        self._weights.initialize_rows(known_count + len(new_keys), counter.seed)
        self.wv.add_vectors(new_keys, self._weights.compute_vectors()[known_count:])
        if not known_count:
            self.wv.text_options = corpus.text_options
            apply_count_preset(self, PRESET_OPTIONS, LONG_TAIL_COUNT, corpus.vocabulary.counts)
        self.wv.expandos["count"] = self.wv.expandos.get("count", 0) + self._count_words(corpus).counts

    def train(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: "CorpusFile | None" = None,
        *,
        column: str | None = None,
        format: str | None = None,
        epochs: int | None = None,
        callbacks: Iterable[CallbackAny2Vec] = (),
    ) -> None:
        """Count the co-occurrences of the known words, and continue training from the current weights.

        Parameters
        ----------
        corpus_iterable : iterable of token lists or Corpus, optional
            The text.
        corpus_file : path or list of paths, optional
            Text or records, instead of `corpus_iterable`. They are tokenized as `wv.text_options` specifies.
        column, format : str, optional
            The field and the format of the records in `corpus_file`; see `Corpus`.
        epochs : int, optional
            The number of passes; the model's `epochs` by default.
        callbacks : iterable of CallbackAny2Vec, optional
            Called before and after the training and each epoch.

        Raises
        ------
        ValueError
            If the model has no vocabulary, `wv` has keys without weights, or no sentence has two known words.
        FloatingPointError
            If training diverges.
        """
        from fastvec.counts.tiles import TiledMatrix

        counter, valid_callbacks = self._validate_options(), validate_callbacks(callbacks)
        epochs = validate_int("epochs", self.epochs if epochs is None else epochs)
        if not len(self.wv):
            raise ValueError("this model has no vocabulary; call build_vocab first")
        self._validate_weights()
        corpus = self._read_corpus(corpus_iterable, corpus_file, column, format)

        def build_matrix() -> TiledMatrix:
            parameters, words = self._weights.pack_parameters(), self._count_words(corpus)
            return TiledMatrix(counter, corpus, words, parameters, self.x_max, self.exponent)

        matrix, first_epoch = build_matrix(), len(self.epoch_losses)

        def train_epoch(epoch: int) -> None:
            nonlocal matrix
            self._validate_weights()
            if matrix.parameters is not self._weights.pack_parameters():  # A callback changed the rows.
                matrix = build_matrix()
            with self.wv._track_updates(self._weights.compute_vectors):
                loss = matrix.train_epoch(self.vector_size, self.alpha, epoch, report_progress)
            if not np.isfinite(self.wv.vectors).all():
                raise FloatingPointError(f"training diverged; use an alpha below {self.alpha:g}")
            self.epoch_losses.append(loss)

        with track_progress("GloVe", epochs * matrix.entries.size, "entries") as report_progress:
            run_epochs(self, range(first_epoch, first_epoch + epochs), valid_callbacks, train_epoch)

    def _read_corpus(
        self, sentences: Sentences | None, path: "CorpusFile | None", column: str | None, format: str | None
    ) -> Corpus:
        recorded = self.wv.text_options
        return as_corpus(
            sentences, path, column=column, format=format, recorded=recorded, workers=self.workers
        )

    def _count_words(self, corpus: Corpus) -> Words:
        """The model's words, with their counts in `corpus`."""
        row_by_id = corpus.vocabulary.lookup_indices(self.wv.key_to_index)
        counts = np.zeros(len(self.wv), np.int64)
        np.add.at(counts, row_by_id[row_by_id >= 0], corpus.vocabulary.counts[row_by_id >= 0])
        return Words(self.wv.index_to_key, counts, row_by_id)

    def _validate_weights(self) -> None:
        if self.vector_size != self._weights.vector_size:
            raise ValueError(f"vector_size is {self.vector_size}; expected {self._weights.vector_size}")
        if len(self._weights) != len(self.wv) or np.isnan(self.word_biases).any():
            raise ValueError("wv has keys without valid weights; add words with build_vocab(update=True)")
        if np.any(getattr(self.wv, "vectors_lockf", 1) != 1):
            raise ValueError("GloVe does not support vectors_lockf, because it recomputes wv as W + C")

    def __str__(self) -> str:
        return f"{type(self).__name__}<vocab={len(self.wv)}, vector_size={self.wv.vector_size}>"

    def to_state_dict(self, include_code: bool = False) -> State:
        """Return the options, `wv`, the weights and `epoch_losses`; see `Serializable.to_state_dict`."""
        fields = {"wv": self.wv, "weights": self._weights.arrays, "epoch_losses": list(self.epoch_losses)}
        return fields | {
            "options": get_options(self, SAVED_OPTIONS),
            "default_options": sorted(self.default_options),
        }

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        """Restore a model from the result of `to_state_dict`; see `Serializable.from_state_dict`."""
        model = create_with_options(cls, state["options"], SAVED_OPTIONS)
        model._attach_weights(validate_type("wv", state["wv"], KeyedVectors), GloVeWeights(state["weights"]))
        model.epoch_losses = validate_type("epoch_losses", state.get("epoch_losses", []), list)
        model.default_options = frozenset(state.get("default_options", ()))
        return model
