"""Skip-gram and CBOW, with gensim's API."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from fastvec._utils.validation import ParameterError, validate_float, validate_int
from fastvec.data.brown import BrownCorpus
from fastvec.data.corpus import (
    Corpus,
    CorpusFile,
    Sentences,
    apply_recorded_phrases,
    as_corpus,
    validate_source,
)
from fastvec.data.reading import Tokenize
from fastvec.data.sources import LineSentence, PathLineSentences, Text8Corpus
from fastvec.data.text_options import TextOptions
from fastvec.data.vocabulary import NoWordsError, Vocabulary
from fastvec.io.migrations import State
from fastvec.io.paths import PathLike
from fastvec.io.serialization import Serializable
from fastvec.models import gensim_conversion, prediction, vocabulary
from fastvec.models.config import (
    OPTION_NAMES,
    Option,
    Word2VecConfig,
    find_default_options,
    mark_default,
    unmark_defaults,
)
from fastvec.models.corpus_reader import CorpusReader, Examples, read_corpus
from fastvec.models.fitting import train_locally, validate_checkpoint_path
from fastvec.models.keyedvectors import REAL, KeyedVectors
from fastvec.models.presets import resolve_preset
from fastvec.models.refresh import RefreshReport, build_report, freeze_rows, validate_tokenizer
from fastvec.models.weights import MatrixAttribute, ModelWeights
from fastvec.training.callbacks import validate_callbacks
from fastvec.training.checkpoint import open_checkpoint
from fastvec.training.history import HistoryField, TrainingHistory
from fastvec.utils import TrimRule
from fastvec.vectors.initialization import pseudorandom_weak_vector
from fastvec.vectors.protocols import Key

__all__ = [
    "FAST_VERSION",
    "REAL",
    "BrownCorpus",
    "LineSentence",
    "PathLineSentences",
    "Text8Corpus",
    "Word2Vec",
]

logger = logging.getLogger("fastvec")
logger.addHandler(logging.NullHandler())  # Silent, as gensim is, until the program configures logging.
FAST_VERSION = 1  # Programs test this to see that training is compiled.
MAX_WORDS_IN_BATCH = 10_000
CUM_TABLE_DOMAIN = 2**31 - 1
NULL_WORD = "\0"
ALPHA, SAMPLE, NS_EXPONENT, WEIGHT_DECAY = map(mark_default, (0.025, 1e-3, 0.75, 0.0))
WINDOW, NEGATIVE, EPOCHS = map(mark_default, (5, 5, 5))
VECTORS = mark_default("input")


class Word2Vec(Serializable):
    """Word vectors from skip-gram or CBOW. Trains at once if given `sentences` or `corpus_file`.

    The options are attributes too. An assigned value is validated when it is next used.

    Parameters
    ----------
    sentences : iterable of token lists, integer array or Corpus, optional
        The training text. It is read once, so a generator works. Tokens are strings or integers.
    corpus_file : path, list of paths or Corpus, optional
        Text files with one sentence a line, files of records, or directories, in place of `sentences`.
    vector_size : int
        The number of dimensions, up to 100,000.
    alpha, min_alpha : float
        The first and the last learning rate. It falls linearly over all epochs.
    window : int
        The maximum distance between a word and its context words.
    min_count : float
        Words with a lower count are dropped.
    max_vocab_size : int, optional
        Keeps this many of the most frequent words, and those that tie with the last.
    sample : float
        The subsampling threshold for frequent words; 0 keeps every token.
    seed : int or None
        With `workers=1`, one seed gives the same vectors at one SIMD level. None draws a seed.
    workers : int, optional
        The number of threads. None and -1 mean all usable cores.
    sg : {0, 1}
        1 for skip-gram, 0 for CBOW.
    hs : {0, 1}
        1 trains hierarchical softmax, alone if `negative=0`.
    negative : int
        The number of negative samples for each pair, up to 10,000.
    ns_exponent : float
        Negative samples are drawn in proportion to their count to this power.
    cbow_mean : {0, 1}
        1 averages CBOW's context vectors, 0 sums them.
    hashfxn : callable
        The hash function of `seeded_vector`. It does not affect training.
    epochs : int
        The number of passes over the corpus.
    null_word : {0, 1}
        1 adds gensim's padding word to the vocabulary.
    trim_rule : callable, optional
        `trim_rule(word, count, min_count)` overrules `min_count` with `RULE_KEEP` or `RULE_DISCARD`.
    sorted_vocab : {0, 1}
        1 orders the words by descending count, 0 by first occurrence.
    batch_words : int
        The maximum number of tokens in one chunk of work.
    compute_loss : bool
        Whether to record each epoch's summed loss in `epoch_losses`.
    callbacks : iterable of CallbackAny2Vec
        Called before and after training and each epoch. They need a corpus; otherwise pass them to `train`.
    comment : str, optional
        A note that is saved with the model.
    max_final_vocab : int, optional
        Raises `min_count` until at most this many words remain.
    shrink_windows : bool
        Whether each window's radius is drawn from 1 to `window`.
    exact : bool
        Whether to train one pair at a time with its own negative samples, which is several times slower.
    loss : {"sampled", "softmax"}
        "softmax" is the full softmax, for up to 100,000 words.
    vectors : {"input", "sum"}
        "sum" makes `wv` the sum of the input and the output vectors.
    weight_decay : float
        Before each epoch but the first, all weights shrink by exp(-weight_decay * learning rate).
    preset : {None, "best", "fast"}
        Chooses `epochs`, `sample`, `alpha`, `window`, `negative`, `ns_exponent`, `weight_decay` and `vectors`
        from the corpus, except those that are passed or assigned: "best" for quality, "fast" for a short run.
    tokenize : str or callable
        How `corpus_file` is split into tokens, as for `Corpus`. It is recorded in `wv.text_options`.
    encoding, errors : str
        How `corpus_file` is decoded, as for `open`.
    column, format : str, optional
        For records in `corpus_file`: the field with the text, and the file format, as for `Corpus`.
    checkpoint : path, optional
        A file to save progress in. The same call resumes from it.
    checkpoint_every : float, optional
        The seconds between saves; 300 by default.

    Attributes
    ----------
    wv : KeyedVectors
        The word vectors.
    syn1neg, syn1 : ndarray
        The output vectors of negative sampling, and the node vectors of hierarchical softmax.
    epoch_losses : list of float
        Each epoch's summed loss, if `compute_loss` is on.
    corpus_count, corpus_total_words : int
        The numbers of sentences and tokens that `build_vocab` last read.

    Raises
    ------
    ValueError
        If an option is invalid, no word reaches `min_count`, or `checkpoint` belongs to another run.
    TypeError
        If a sentence is a string, or both `sentences` and `corpus_file` are given.
    FloatingPointError
        If training diverges.

    Examples
    --------
    >>> model = Word2Vec(corpus_file="corpus.txt", sg=1)
    >>> model.wv.most_similar("king", topn=3)
    """

    _config: Word2VecConfig = Word2VecConfig()
    _weights: ModelWeights
    _history: TrainingHistory
    if not TYPE_CHECKING:  # Placeholders, since a subclass may assign `wv` or a count before `__init__` runs.
        _weights = cached_property(lambda self: ModelWeights(KeyedVectors(self._config.vector_size)))
        _history = cached_property(lambda self: TrainingHistory())
    # Functions, which are not saved.
    trim_rule: TrimRule | None = None
    hashfxn: Callable[[str], int] = hash
    _reader: CorpusReader
    _raw_vocabulary: Vocabulary | None = None
    _raw_text_options: TextOptions | None = None
    _cum_table_domain: int = CUM_TABLE_DOMAIN

    vector_size, window, negative, epochs = Option[int](), Option[int](), Option[int](), Option[int]()
    alpha, min_alpha, sample = Option[float](), Option[float](), Option[float]()
    min_count, ns_exponent, weight_decay = Option[float](), Option[float](), Option[float]()
    max_vocab_size, max_final_vocab = Option[int | None](), Option[int | None]()
    seed, workers, batch_words = Option[int](), Option[int](), Option[int]()
    sg, hs, cbow_mean = Option[int](), Option[int](), Option[int]()
    null_word, sorted_vocab = Option[int](), Option[int]()
    compute_loss, shrink_windows, exact = Option[bool](), Option[bool](), Option[bool]()
    loss, vectors, preset, comment = Option[str](), Option[str](), Option[str | None](), Option[str | None]()

    corpus_count, corpus_total_words = HistoryField[int](), HistoryField[int]()
    effective_min_count, train_count = HistoryField[float](), HistoryField[int]()
    total_train_time, min_alpha_yet_reached = HistoryField[float](), HistoryField[float]()
    running_training_loss, epoch_losses = HistoryField[float](), HistoryField[list[float]]()
    lifecycle_events = HistoryField[list[State] | None]()

    syn1neg, syn1 = MatrixAttribute("outputs"), MatrixAttribute("nodes")

    def __init_subclass__(cls) -> None:
        """A subclass's constant with an option's name becomes that option's initial value."""
        super().__init_subclass__()
        for name in vars(cls).keys() & set(OPTION_NAMES):
            if isinstance(vars(Word2Vec).get(name), Option) and not hasattr(vars(cls)[name], "__get__"):
                cls._config = cls._config.set_options({name: vars(cls)[name]})
                delattr(cls, name)  # It would hide later assignments from training.

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: CorpusFile | None = None,
        vector_size: int = 100,
        alpha: float = ALPHA,
        window: int = WINDOW,
        min_count: float = 5,
        max_vocab_size: int | None = None,
        sample: float = SAMPLE,
        seed: int | None = 1,
        workers: int | None = None,
        min_alpha: float = 0.0001,
        sg: int = 0,
        hs: int = 0,
        negative: int = NEGATIVE,
        ns_exponent: float = NS_EXPONENT,
        cbow_mean: int = 1,
        hashfxn: Callable[[str], int] = hash,
        epochs: int = EPOCHS,
        null_word: int = 0,
        trim_rule: TrimRule | None = None,
        sorted_vocab: int = 1,
        batch_words: int = MAX_WORDS_IN_BATCH,
        compute_loss: bool = False,
        callbacks: Iterable[object] = (),
        comment: str | None = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        exact: bool = False,
        loss: Literal["sampled", "softmax"] = "sampled",
        vectors: str = VECTORS,
        weight_decay: float = WEIGHT_DECAY,
        preset: str | None = None,
        tokenize: Tokenize = "whitespace",
        encoding: str = "utf-8",
        errors: str = "strict",
        column: str | None = None,
        format: str | None = None,
        checkpoint: PathLike | None = None,
        checkpoint_every: float | None = None,
    ) -> None:
        self._configure_model(locals())
        self._weights = ModelWeights(KeyedVectors(self.vector_size))
        self._fit_initial_corpus(sentences, corpus_file, callbacks, checkpoint, checkpoint_every)

    def _configure_model(self, arguments: State) -> None:
        """Takes the options from a constructor's `arguments`."""
        options = {name: arguments[name] for name in OPTION_NAMES if name in arguments}
        self._config = replace(
            self._config, default_options=find_default_options(options), **unmark_defaults(options)
        ).validated
        self.trim_rule, self.hashfxn = arguments["trim_rule"], arguments["hashfxn"]
        self._history, self._reader = TrainingHistory(), CorpusReader()
        if self.hs and "negative" in self._config.default_options:
            logger.warning("hs=1 trains beside the default negative=5; pass negative=0 for hs alone")

    def _fit_initial_corpus(
        self,
        examples: Examples | None,
        corpus_file: CorpusFile | None,
        callbacks: Iterable[object],
        checkpoint: PathLike | None,
        checkpoint_every: float | None,
    ) -> None:
        callbacks, manager = validate_callbacks(callbacks), open_checkpoint(checkpoint, checkpoint_every)
        if examples is None and corpus_file is None:
            if callbacks or manager:
                name = "callbacks" if callbacks else "checkpoint"
                raise ValueError(f"there is no corpus to train on yet; pass {name} to train()")
            return
        validate_checkpoint_path(manager, examples, corpus_file)
        corpus = read_corpus(self._config, examples, corpus_file, None)
        self.build_vocab(corpus)
        self.train(corpus, callbacks=callbacks, checkpoint=checkpoint, checkpoint_every=checkpoint_every)
        # As in gensim, a rule that is passed with a corpus applies to that corpus only.
        self.trim_rule = None

    def __str__(self) -> str:
        return (
            f"{type(self).__name__}<vocab={len(self.wv)}, vector_size={self.vector_size}, alpha={self.alpha}>"
        )

    @property
    def wv(self) -> KeyedVectors:
        """The word vectors."""
        return self._weights.wv

    @wv.setter
    def wv(self, vectors: KeyedVectors) -> None:
        self._weights.set_word_vectors(vectors)

    @property
    def layer1_size(self) -> int:
        """The width of the hidden layer, which equals `vector_size`."""
        return self.vector_size

    @property
    def raw_vocab(self) -> Mapping[Key, int]:
        """The counts of all scanned words, until `prepare_vocab` or with `keep_raw_vocab`."""
        raw = self._raw_vocabulary
        return {} if raw is None else dict(zip(raw.keys(), raw.counts.tolist(), strict=True))

    @raw_vocab.setter
    def raw_vocab(self, counts: Mapping[Key, int] | None) -> None:
        self._raw_vocabulary = None if counts is None else Vocabulary.from_counts(counts)
        self._raw_text_options = None

    @property
    def cum_table(self) -> np.ndarray | None:
        """The cumulative negative distribution, which follows the counts and `ns_exponent`."""
        if not len(self.wv):
            return None
        distribution = self._weights.get_sampling_tables(self._config).negative_distribution
        return np.round(distribution.cumsum() * self._cum_table_domain).astype(np.uint32)

    def build_vocab(
        self,
        corpus_iterable: Examples | None = None,
        corpus_file: CorpusFile | None = None,
        update: bool = False,
        progress_per: int = 10000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        *,
        min_count: float | None = None,
        sample: float | None = None,
        dry_run: bool = False,
    ) -> None:
        """Count a corpus, select its words and initialize their weights.

        Parameters
        ----------
        corpus_iterable, corpus_file
            The text, as for the constructor's `sentences` and `corpus_file`. Pass one of them.
        update : bool
            Whether to add to the existing words, whose vectors keep their values.
        progress_per : int
            Accepted for gensim's sake, and unused.
        keep_raw_vocab, trim_rule, min_count, sample, dry_run
            As for `prepare_vocab`.

        Raises
        ------
        ValueError
            If no word remains, or `update` is true and the model has no vocabulary.
        MemoryError
            If the matrices do not fit in memory. The model is unchanged.
        """
        self.scan_vocab(corpus_iterable, corpus_file)
        self.prepare_vocab(update, keep_raw_vocab, trim_rule, min_count, sample, dry_run)
        if not dry_run:
            self.prepare_weights(update)

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[Key, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule | None = None,
        update: bool = False,
    ) -> None:
        """Do what `build_vocab` does, from counts in place of a corpus.

        Parameters
        ----------
        word_freq : mapping
            Each word's count.
        keep_raw_vocab, trim_rule, update
            As for `prepare_vocab`.
        corpus_count : int, optional
            The number of sentences, for the attribute of that name.
        """
        self.raw_vocab, self.corpus_count = word_freq, corpus_count or 0
        self.prepare_vocab(update, keep_raw_vocab, trim_rule)
        self.prepare_weights(update)

    def scan_vocab(
        self,
        corpus_iterable: Examples | None = None,
        corpus_file: CorpusFile | None = None,
        progress_per: int = 10000,
        workers: int | None = None,
        trim_rule: TrimRule | None = None,
    ) -> tuple[int, int]:
        """Count every word of a corpus exactly, into `raw_vocab`.

        Parameters
        ----------
        corpus_iterable, corpus_file
            The text, as for `build_vocab`.
        progress_per, workers, trim_rule
            Accepted for gensim's sake, and unused.

        Returns
        -------
        tuple of int
            The numbers of tokens and of sentences.
        """
        self._record_counts(self._reader.read(self._config.validated, self.wv, corpus_iterable, corpus_file))
        return self.corpus_total_words, self.corpus_count

    def _record_counts(self, corpus: Corpus) -> None:
        self._raw_vocabulary, self._raw_text_options = corpus.vocabulary, corpus.text_options
        self.corpus_total_words, self.corpus_count = corpus.token_count, len(corpus)

    def prepare_vocab(
        self,
        update: bool = False,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        min_count: float | None = None,
        sample: float | None = None,
        dry_run: bool = False,
    ) -> dict[str, int]:
        """Select the words from `raw_vocab`, and resolve the preset.

        Parameters
        ----------
        update : bool
            Whether to add to the existing words and their counts.
        keep_raw_vocab : bool
            Whether `raw_vocab` stays available.
        trim_rule, min_count, sample : optional
            Replace the model's options of these names; `trim_rule` for this call only.
        dry_run : bool
            Whether to report without changing the vocabulary.

        Returns
        -------
        dict
            The numbers of words and tokens that are kept, dropped and subsampled, under gensim's names.

        Raises
        ------
        ValueError
            If nothing was scanned, no word remains, or there is no vocabulary to update.
        """
        if (raw := self._raw_vocabulary) is None:
            raise NoWordsError("no words have been counted; call scan_vocab first")
        if update and not len(self.wv):
            raise NoWordsError("there is no vocabulary to update; call build_vocab without update first")
        config = self._config.override_options(min_count=min_count, sample=sample).validated
        if not update and not dry_run:
            config = resolve_preset(config, raw.counts)
        ids, self.effective_min_count, report = vocabulary.select_words(
            raw, config, trim_rule or self.trim_rule, update
        )
        if not dry_run:
            self._add_keys(config, raw, ids, update)
            self._config, self._raw_vocabulary = config, raw if keep_raw_vocab else None
            logger.info("kept %s of %s distinct words", f"{len(ids):,}", f"{len(raw):,}")
        return report

    def _add_keys(self, config: Word2VecConfig, raw: Vocabulary, ids: np.ndarray, update: bool) -> None:
        vocabulary.add_words(config, self._weights, raw, ids, update)
        if not update:
            self.wv.text_options = self._raw_text_options
        if config.null_word and NULL_WORD not in self.wv.key_to_index:
            self.add_null_word()

    def add_null_word(self) -> None:
        """Append gensim's padding word, with a count of 1, before the weights are initialized."""
        counts = np.append(self._weights.get_counts(), 1)
        self.wv._append_keys([NULL_WORD])
        self.wv.expandos["count"] = counts

    def prepare_weights(self, update: bool = False) -> None:
        """Call `update_weights` if `update` is true, and otherwise `init_weights`.

        Parameters
        ----------
        update : bool
            Whether the existing words keep their weights.
        """
        if update:
            self.update_weights()
        else:
            self.init_weights()

    def init_weights(self) -> None:
        """Discard all weights, and initialize them for the current vocabulary."""
        self._weights.initialize(self._config.validated)

    def update_weights(self) -> None:
        """Initialize the weights of the keys that have none."""
        self._weights.initialize_new_rows(self._config.validated)

    def create_binary_tree(self) -> None:
        """Build the Huffman tree from the counts. If it changes, `syn1` is reset to zero."""
        self._weights.update_tree(self._config)

    def make_cum_table(self, domain: int = CUM_TABLE_DOMAIN) -> None:
        """Set the last value of `cum_table` to `domain`, which is at most 2**32 - 1."""
        self._cum_table_domain = validate_int("domain", domain, 1, 2**32 - 1)

    def reset_from(self, other_model: Word2Vec) -> None:
        """Copy the vocabulary of `other_model`, and its tags for Doc2Vec, and initialize all weights.

        Parameters
        ----------
        other_model : Word2Vec
            A model with a vocabulary. It is unchanged.
        """
        self._weights.copy_keys(other_model._weights)
        self.wv.text_options = other_model.wv.text_options
        self.corpus_count, self.corpus_total_words = other_model.corpus_count, other_model.corpus_total_words
        self.init_weights()

    def seed_from(self, vectors: KeyedVectors) -> int:
        """Initialize the words that both know from pretrained vectors.

        Parameters
        ----------
        vectors : KeyedVectors
            Vectors of the model's `vector_size`.

        Returns
        -------
        int
            The number of words that were set.

        Raises
        ------
        RuntimeError
            If the model has no vocabulary.
        ValueError
            If the sizes differ, or no word is shared.
        """
        if not len(self.wv):
            raise RuntimeError("the model has no vocabulary; call build_vocab before seed_from")
        if vectors.vector_size != self.vector_size:
            raise ValueError(f"the vectors have size {vectors.vector_size}; expected {self.vector_size}")
        shared_keys = [key for key in self.wv.index_to_key if key in vectors.key_to_index]
        if not shared_keys:
            raise ValueError("the vectors have none of the model's words")
        self.wv.add_vectors(shared_keys, vectors[shared_keys], replace=True)
        return len(shared_keys)

    def estimate_memory(
        self, vocab_size: int | None = None, report: dict[str, int] | None = None
    ) -> dict[str, int]:
        """Estimate the memory that training needs.

        Parameters
        ----------
        vocab_size : int, optional
            The number of words; by default the model's.
        report : dict, optional
            Further parts to include.

        Returns
        -------
        dict
            The bytes of each part, and their sum under "total".
        """
        report = (report or {}) | vocabulary.estimate_bytes(
            self._config, self._weights, vocab_size or len(self.wv)
        )
        return report | {"total": sum(report.values())}

    def train(
        self,
        corpus_iterable: Examples | None = None,
        corpus_file: CorpusFile | None = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = 1.0,
        compute_loss: bool | None = None,
        callbacks: Iterable[object] = (),
        *,
        checkpoint: PathLike | None = None,
        checkpoint_every: float | None = None,
    ) -> tuple[int, int]:
        """Train the current weights on a corpus. Unknown words are skipped.

        Parameters
        ----------
        corpus_iterable, corpus_file
            The text, as for `build_vocab`.
        total_examples, total_words : int, optional
            The number of sentences, or of tokens. As in gensim, one of them and `epochs` are required,
            except with a Corpus. The learning rate follows the true size.
        epochs, start_alpha, end_alpha : optional
            Replace the model's `epochs`, `alpha` and `min_alpha` for this call.
        word_count : int
            Must be 0.
        queue_factor, report_delay
            Accepted for gensim's sake, and unused.
        compute_loss : bool, optional
            Sets the model's option of that name.
        callbacks, checkpoint, checkpoint_every
            As for the constructor.

        Returns
        -------
        tuple of int
            The expected number of tokens trained after subsampling, and the number read, over all epochs.

        Raises
        ------
        ValueError
            If an option or an assigned array is invalid, the model has no vocabulary, the corpus is empty,
            or `checkpoint` belongs to another run.
        FloatingPointError
            If training diverges.
        """
        overrides: State = {
            "epochs": epochs,
            "alpha": None if start_alpha is None else validate_float("start_alpha", start_alpha, 0),
            "min_alpha": None if end_alpha is None else validate_float("end_alpha", end_alpha, 0),
        }
        config = self._config.override_options(**overrides).validated
        if not len(self.wv):
            raise NoWordsError("the model has no vocabulary; call build_vocab before train")
        validate_source(corpus_iterable, corpus_file)
        has_total = total_examples is not None or total_words is not None
        if not isinstance(corpus_iterable, Corpus) and (epochs is None or not has_total):
            raise ValueError("pass total_examples=model.corpus_count and epochs=model.epochs, or a Corpus")
        if word_count:
            raise ParameterError("word_count is not supported; set the first learning rate with start_alpha")
        callbacks, manager = validate_callbacks(callbacks), open_checkpoint(checkpoint, checkpoint_every)
        validate_checkpoint_path(manager, corpus_iterable, corpus_file)
        if compute_loss is not None:
            self.compute_loss = bool(compute_loss)

        corpus = self._reader.read(config, self.wv, corpus_iterable, corpus_file)
        if not corpus.token_count:
            raise NoWordsError("the corpus is empty: it has no tokens")
        if total_examples not in (None, len(corpus)) or total_words not in (None, corpus.token_count):
            logger.warning("total_examples or total_words differs from %r, whose true size is used", corpus)
        if config.alpha > self.min_alpha_yet_reached and not self._history.interrupted_run_digest:
            logger.warning("Effective 'alpha' higher than previous training cycles")
        return train_locally(self, corpus, overrides, callbacks, manager)

    def refresh(
        self,
        sentences: Sentences | None = None,
        corpus_file: CorpusFile | None = None,
        *,
        freeze_existing: bool = False,
        epochs: int | None = None,
        column: str | None = None,
        format: str | None = None,
        callbacks: Iterable[object] = (),
        checkpoint: PathLike | None = None,
        checkpoint_every: float | None = None,
    ) -> RefreshReport:
        """Add the new words of a corpus, and continue training on it, with the model's tokenizer and phrases.

        Parameters
        ----------
        sentences, corpus_file
            The new text, as for the constructor. A new word needs `min_count` occurrences in it.
        freeze_existing : bool
            Whether the existing words, and FastText's n-grams, keep their vectors bit for bit.
        epochs : int, optional
            Replaces the model's option for this call.
        column, format : str, optional
            If either is passed, the two replace the model's options of these names for this call.
        callbacks, checkpoint, checkpoint_every
            As for the constructor. To resume, load the earlier model again and repeat the call.

        Returns
        -------
        RefreshReport
            The words that were added, and how far the existing ones moved.

        Raises
        ------
        ValueError
            If the model has no vocabulary, the corpus is empty, or it was read with another tokenizer.
        TypeError
            For Doc2Vec, whose `build_vocab(update=True)` and `train` take tagged documents.
        """
        if self._config.model_type == "Doc2Vec":
            raise TypeError("refresh is for Word2Vec and FastText; call build_vocab(update=True), then train")
        if not len(self.wv):
            raise NoWordsError("the model has no vocabulary to refresh; train it first")
        config = self._config.override_options(epochs=epochs).validated
        if column is not None or format is not None:
            config = replace(config, column=column, format=format)
        callbacks = validate_callbacks(callbacks)
        validate_checkpoint_path(open_checkpoint(checkpoint, checkpoint_every), sentences, corpus_file)
        corpus = self._reader.read(config, self.wv, sentences, corpus_file)
        validate_tokenizer(corpus.text_options, self.wv.text_options)
        corpus, previous = apply_recorded_phrases(corpus, self.wv.text_options), np.array(self.wv.vectors)
        if not corpus.token_count:
            raise NoWordsError("the corpus is empty: it has no tokens")
        self.build_vocab(corpus, update=True)
        self.min_alpha_yet_reached = math.inf  # The new words need the learning rate to start again.
        with freeze_rows(self.wv, previous) if freeze_existing else nullcontext():
            self.train(
                corpus,
                epochs=epochs,
                callbacks=callbacks,
                checkpoint=checkpoint,
                checkpoint_every=checkpoint_every,
            )
        return build_report(previous, self.wv)

    def get_latest_training_loss(self) -> float:
        """Return the loss summed over the latest call of `train` so far, or 0 without `compute_loss`."""
        return self.running_training_loss

    def keyed_vectors(self, which: str = "input") -> KeyedVectors:
        """Copy the input vectors W, the output vectors C, or a combination.

        Parameters
        ----------
        which : {"input", "output", "sum", "average", "concatenate"}
            The matrix to return.

        Returns
        -------
        KeyedVectors
            The model's words and counts, sharing no memory with the model.

        Raises
        ------
        RuntimeError
            If C is needed and the model has none.
        """
        matrix = prediction.combine_vectors(self._config, self._weights, which)
        vectors = KeyedVectors.from_arrays(
            list(self.wv.index_to_key), matrix, self._weights.get_counts().copy()
        )
        vectors.text_options = self.wv.text_options
        return vectors

    def predict_output_word(
        self, context_words_list: Iterable[Key], topn: int = 10
    ) -> list[tuple[Key, float]] | None:
        """Predict the centre word of a context.

        Parameters
        ----------
        context_words_list : iterable of words
            The context. Unknown words are skipped.
        topn : int
            The number of words to return.

        Returns
        -------
        list of (word, probability) or None
            The most probable words first; None if no context word is known.

        Raises
        ------
        RuntimeError
            If the model was not trained with negative sampling or the full softmax.
        """
        prediction.get_outputs(self._weights)
        rows = [self.wv.get_index(word) for word in context_words_list if self.wv.has_index_for(word)]
        if not rows:
            return None
        probabilities = prediction.predict_centers(self._config, self._weights, rows)
        count = min(validate_int("topn", topn), len(probabilities))
        best = np.argpartition(-probabilities, count - 1)[:count]
        return [
            (self.wv.index_to_key[row], probabilities[row]) for row in best[np.argsort(-probabilities[best])]
        ]

    def score(
        self,
        sentences: Sentences,
        total_sentences: int | None = None,
        chunksize: int = 100,
        queue_factor: int = 2,
        report_delay: float = 1,
    ) -> np.ndarray:
        """Compute the log-probability of each sentence under hierarchical softmax, over whole windows.

        Parameters
        ----------
        sentences : iterable of token lists or Corpus
            The text. Unknown words are skipped.
        total_sentences : int, optional
            Scores only the first so many.
        chunksize, queue_factor, report_delay
            Accepted for gensim's sake, and unused.

        Returns
        -------
        ndarray of shape (sentence_count,)

        Raises
        ------
        RuntimeError
            Unless the model was trained with `hs=1` and `vectors="input"`.
        """
        if not self.hs or not len(self.wv) or self.vectors != "input":
            raise RuntimeError('score needs a model that was trained with hs=1 and vectors="input"')
        config = self._config.override_options(alpha=0, min_alpha=0).validated
        return prediction.score_sentences(
            config, self._weights, as_corpus(sentences, workers=config.workers), total_sentences
        )

    def seeded_vector(self, seed_string: str, vector_size: int) -> np.ndarray:
        """Return small random values that depend on `hashfxn(seed_string)` only.

        Parameters
        ----------
        seed_string : str
            Its hash seeds the generator.
        vector_size : int
            The number of values.

        Returns
        -------
        ndarray of shape (vector_size,)
        """
        return pseudorandom_weak_vector(vector_size, seed_string, self.hashfxn)

    def add_lifecycle_event(self, event_name: str, log_level: int = logging.INFO, **event: object) -> None:
        """Log an event, and append it to `lifecycle_events`, which is saved with the model.

        Parameters
        ----------
        event_name : str
            The event's name.
        log_level : int
            The level to log at; 0 does not log.
        **event
            Further data to record.
        """
        event |= {"datetime": datetime.now().isoformat(), "event": event_name}
        if log_level:
            logger.log(log_level, "%s: %s", type(self).__name__, event)
        if self.lifecycle_events is not None:
            self.lifecycle_events.append(event)

    def init_sims(self, replace: bool = False) -> None:
        """Compute the norms of `wv`; with `replace`, scale its vectors to length 1."""
        self.wv.init_sims(replace)

    def to_gensim(self) -> Any:
        """Copy the model into gensim's class of the same name, which gensim can train further.

        With `vectors="sum"`, gensim's `wv` is the sum too, and gensim trains on from that.

        Raises
        ------
        ValueError
            With `loss="softmax"`, which gensim lacks.
        """
        return gensim_conversion.build_gensim_model(self._config, self._weights, self._history)

    def to_state_dict(self, include_code: bool = False) -> State:
        return {
            "config": self._config.to_state_dict(include_code),
            "weights": self._weights.to_state_dict(),
            "history": self._history.to_state_dict(),
            "raw_vocabulary": self._raw_vocabulary,
            "raw_text_options": self._raw_vocabulary and self._raw_text_options,
            "cum_table_domain": self._cum_table_domain,
            "attributes": {} if include_code else self._get_user_attributes(),
        }

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        model = cls.__new__(cls)
        vars(model).update(
            {
                name: value
                for name, value in state.get("attributes", {}).items()
                if not callable(getattr(cls, name, None))
            }
        )
        model._config = Word2VecConfig.from_state_dict(cls._config.model_type, state["config"])
        model._weights = ModelWeights.from_state_dict(state["weights"])
        model._history, model._reader = TrainingHistory.from_state_dict(state["history"]), CorpusReader()
        model._raw_vocabulary, model._raw_text_options = (
            state.get("raw_vocabulary"),
            state.get("raw_text_options"),
        )
        model._cum_table_domain = state.get("cum_table_domain", CUM_TABLE_DOMAIN)
        return model

    @classmethod
    def _from_gensim_state(cls, state: State) -> Self:
        return cls.from_state_dict(gensim_conversion.convert_gensim_attributes(state))
