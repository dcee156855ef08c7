"""Skip-gram and CBOW over words and their character n-grams, with gensim's API."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Self

import numpy as np

from fastvec._utils.validation import ParameterError, validate_int
from fastvec.data.corpus import CorpusFile, Sentences
from fastvec.data.reading import Tokenize
from fastvec.data.subwords import compute_ngrams, compute_ngrams_bytes, ft_hash_bytes, ft_ngram_hashes
from fastvec.io import facebook
from fastvec.io.paths import PathLike, PathOrFile, get_display_name
from fastvec.io.streams import open_read
from fastvec.models.config import Word2VecConfig, mark_default
from fastvec.models.keyedvectors import FastTextKeyedVectors
from fastvec.models.weights import ModelWeights, reset_locks
from fastvec.models.word2vec import (
    ALPHA,
    EPOCHS,
    MAX_WORDS_IN_BATCH,
    NEGATIVE,
    NS_EXPONENT,
    SAMPLE,
    WEIGHT_DECAY,
    WINDOW,
    Word2Vec,
)
from fastvec.training.huffman import build_fasttext_tree
from fastvec.utils import TrimRule

__all__ = [
    "FastText", "FastTextKeyedVectors", "compute_ngrams", "compute_ngrams_bytes", "ft_hash_bytes",
    "ft_ngram_hashes", "load_facebook_model", "load_facebook_vectors", "save_facebook_model",
]  # fmt: skip

MAX_INT32 = 2**31 - 1
SG = mark_default(0)


class UnsupportedOptionError(ParameterError, NotImplementedError):
    """gensim raises NotImplementedError for it."""


def _validate_word_ngrams(word_ngrams: int) -> None:
    if word_ngrams != 1:
        raise UnsupportedOptionError(
            "word_ngrams must be 1; use Phrases for pairs, or max_n=0 for no n-grams"
        )


class FastText(Word2Vec):
    """Word vectors composed from character n-grams. Trains at once if given `sentences` or `corpus_file`.

    Parameters
    ----------
    min_n, max_n : int
        The minimum and the maximum length of an n-gram, in characters. `max_n=0` disables n-grams.
    bucket : int
        The number of buckets that n-grams are hashed into. Only those of the vocabulary take memory.
    word_ngrams : int
        Must be 1.
    preset : {None, "best"}
        Chooses `sg`, `epochs`, `sample`, `alpha`, `window`, `negative`, `ns_exponent` and `weight_decay`
        from the corpus, except those that are passed or assigned.

    Other Parameters
    ----------------
    sentences, corpus_file, sg, hs, vector_size, alpha, window, min_count, max_vocab_size, sample, seed
    workers, min_alpha, negative, ns_exponent, cbow_mean, hashfxn, epochs, null_word, sorted_vocab
    trim_rule, batch_words, callbacks, max_final_vocab, shrink_windows, compute_loss, exact, tokenize
    encoding, errors, column, format, checkpoint, checkpoint_every, weight_decay
        As for `Word2Vec`.

    Attributes
    ----------
    wv : FastTextKeyedVectors
        The word vectors, which also serve unseen words.

    Raises
    ------
    ValueError
        As for `Word2Vec`.
    """

    _config: Word2VecConfig = Word2VecConfig("FastText")
    word_ngrams = 1
    if TYPE_CHECKING:
        wv: FastTextKeyedVectors

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: CorpusFile | None = None,
        sg: int = SG,
        hs: int = 0,
        vector_size: int = 100,
        alpha: float = ALPHA,
        window: int = WINDOW,
        min_count: float = 5,
        max_vocab_size: int | None = None,
        word_ngrams: int = 1,
        sample: float = SAMPLE,
        seed: int | None = 1,
        workers: int | None = None,
        min_alpha: float = 0.0001,
        negative: int = NEGATIVE,
        ns_exponent: float = NS_EXPONENT,
        cbow_mean: int = 1,
        hashfxn: Callable[[str], int] = hash,
        epochs: int = EPOCHS,
        null_word: int = 0,
        min_n: int = 3,
        max_n: int = 6,
        sorted_vocab: int = 1,
        bucket: int = 2_000_000,
        trim_rule: TrimRule | None = None,
        batch_words: int = MAX_WORDS_IN_BATCH,
        callbacks: Iterable[object] = (),
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        compute_loss: bool = False,
        exact: bool = False,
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
        _validate_word_ngrams(word_ngrams)
        self._configure_model(locals())
        self._weights = ModelWeights(FastTextKeyedVectors(self.vector_size, min_n, max_n, bucket))
        self._fit_initial_corpus(sentences, corpus_file, callbacks, checkpoint, checkpoint_every)

    @classmethod
    def load_fasttext_format(cls, model_file: PathOrFile, encoding: str = "utf8") -> Self:
        """Return `load_facebook_model(model_file, encoding)`; this is gensim's earlier name for it."""
        contents = _read_facebook_file(model_file, encoding, with_output=True)
        arguments, outputs = contents.arguments, contents.output
        uses_tree = arguments.loss == facebook.HIERARCHICAL_SOFTMAX
        model = cls()
        # Assigned, so that an option that training would refuse does not block the vectors.
        model.sg, model.hs = int(arguments.model == facebook.SKIP_GRAM), int(uses_tree)
        model.vector_size, model.window, model.negative = arguments.dim, arguments.ws, arguments.neg
        model.min_count, model.sample, model.epochs = arguments.min_count, arguments.t, arguments.epoch
        model.corpus_total_words, model.effective_min_count = contents.token_count, arguments.min_count
        model.wv = FastTextKeyedVectors.from_facebook(contents)
        reset_locks(model.wv)
        assert outputs is not None
        if uses_tree:
            model._weights.tree, model.syn1 = build_fasttext_tree(model._weights.get_counts()), outputs
        if model.negative:
            model.syn1neg = np.zeros_like(outputs) if uses_tree else outputs
        return model


def _read_facebook_file(path: PathOrFile, encoding: str, with_output: bool) -> facebook.FacebookModel:
    with open_read(path) as stream:
        return facebook.read_facebook(stream, get_display_name(path), encoding, with_output=with_output)


def load_facebook_model(path: PathOrFile, encoding: str = "utf-8") -> FastText:
    """Open a .bin file of the fastText program as a model that can be trained further.

    Parameters
    ----------
    path : path or binary file
        The file, which may be compressed.
    encoding : str
        The encoding of its words.

    Returns
    -------
    FastText

    Raises
    ------
    ValueError
        If the file is damaged, supervised or quantized.
    """
    return FastText.load_fasttext_format(path, encoding)


def load_facebook_vectors(path: PathOrFile, encoding: str = "utf-8") -> FastTextKeyedVectors:
    """Return only the word and n-gram vectors of a .bin file. The rest is as for `load_facebook_model`."""
    return FastTextKeyedVectors.from_facebook(_read_facebook_file(path, encoding, with_output=False))


def save_facebook_model(
    model: FastText,
    path: PathOrFile,
    encoding: str = "utf-8",
    lr_update_rate: int = 100,
    word_ngrams: int = 1,
) -> None:
    """Write a .bin file for the fastText program. It holds one output matrix: with `hs=1`, `syn1`.

    Parameters
    ----------
    model : FastText
        The model.
    path : path or binary file
        The output.
    encoding : str
        The encoding of the words.
    lr_update_rate : int
        The value of the program's argument `-lrUpdateRate`.
    word_ngrams : int
        Must be 1.

    Raises
    ------
    TypeError
        If `model` is not a FastText.
    ValueError
        If it has no vocabulary.
    """
    if not isinstance(model, FastText):
        raise TypeError(f"a fastText file holds a FastText model, not a {type(model).__name__}")
    _validate_word_ngrams(word_ngrams)
    wv, weights = model.wv.dequantize() if model.wv.quantization else model.wv, model._weights
    if not len(wv):
        raise ValueError("the model has no vocabulary; train it before saving it for fastText")
    loss, outputs = facebook.NEGATIVE_SAMPLING, weights.outputs
    if model.hs:  # The nodes of another tree, such as gensim's, would mean nothing to the file's reader.
        is_same_tree = weights.tree is not None and np.array_equal(
            weights.tree, build_fasttext_tree(weights.get_counts())
        )
        loss, outputs = facebook.HIERARCHICAL_SOFTMAX, weights.nodes if is_same_tree else None
    window, epochs, min_count = (
        min(max(0, math.ceil(value)), MAX_INT32) for value in (model.window, model.epochs, model.min_count)
    )
    arguments = facebook.Arguments(
        model.vector_size, window, epochs, min_count, model.negative, word_ngrams, loss,
        facebook.SKIP_GRAM if model.sg else facebook.CBOW, wv.bucket, wv.min_n, wv.max_n if wv.bucket else 0,
        validate_int("lr_update_rate", lr_update_rate, 1, MAX_INT32), model.sample,
    )  # fmt: skip
    contents = facebook.FacebookModel(
        arguments, wv.index_to_key, weights.get_counts(), model.corpus_total_words, wv.vectors_vocab,
        wv._storage.get_ngram_table(wv.vector_size), outputs,
    )  # fmt: skip
    facebook.write_facebook(path, contents, encoding)
