"""One vector for each text: a weighted mean of its word vectors."""

import os
import warnings
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, chain, compress, islice, repeat
from typing import Self, TypeAlias, cast

import numpy as np

from fastvec._native.search.pooling import count_documents, divide_by_norms
from fastvec._utils.threads import resolve_workers
from fastvec._utils.validation import ParameterError, validate_choice, validate_float, validate_int
from fastvec.counts.schemes import compute_idf
from fastvec.data.columns import is_columnar
from fastvec.data.corpus import Corpus, as_corpus
from fastvec.data.reading import Tokenize, reject_table
from fastvec.data.sources import has_native_path
from fastvec.data.text_options import TextOptions, split_string
from fastvec.io.migrations import State
from fastvec.io.serialization import Serializable
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.loading import HasVectors
from fastvec.models.option_state import get_options, validate_type
from fastvec.vectors.key_index import lookup_indices
from fastvec.vectors.normalization import normalize
from fastvec.vectors.pooling import (
    WeightedTable,
    compute_top_directions,
    compute_weighted_means,
    is_native_matrix,
    split_blocks,
)
from fastvec.vectors.protocols import is_sparse

Texts: TypeAlias = Iterable[str] | Iterable[Iterable[Hashable]]

SAVED_OPTIONS = ("weighting", "pre_normalize", "post_normalize", "smoothing", "components")
# Up to these sizes, looking up every token costs less than building a Corpus.
MAX_UNENCODED_TEXTS, MAX_UNENCODED_LENGTH = 4, 1000
FITTING_BATCH_SIZE = 1 << 15


@dataclass
class Pooled:
    """The result of pooling texts.

    Attributes
    ----------
    vectors : ndarray of float32, shape (text_count, vector_size)
        A text without known tokens has a row of zeros.
    known_tokens : ndarray of int64, shape (text_count,)
        The number of tokens of each text that have a vector.
    token_count : int
        The number of tokens in all texts.
    """

    vectors: np.ndarray
    known_tokens: np.ndarray
    token_count: int

    @property
    def coverage(self) -> float:
        """The fraction of tokens that have a vector."""
        return int(self.known_tokens.sum()) / (self.token_count or 1)


def _peek_texts(texts: Texts) -> tuple[Iterable, bool]:
    """Returns the same texts, and whether they are already tokenized."""
    if isinstance(texts, Corpus) or has_native_path(texts):
        return cast(Iterable, texts), True
    if is_columnar(texts):  # Its type decides, when it is read.
        return texts, False
    if isinstance(texts, str | bytes | os.PathLike):
        raise TypeError("texts must be a list of texts; pass [text] for one, or Corpus(path) for a file")
    reject_table("texts", texts)
    remaining = iter(texts)
    head = list(islice(remaining, 1))
    is_tokenized = bool(head) and isinstance(head[0], Iterable) and not isinstance(head[0], str)
    return chain(head, remaining) if remaining is texts else texts, is_tokenized


def as_documents(texts: Texts, tokenize: Tokenize = "whitespace", workers: int | None = None) -> Corpus:
    """Converts strings, which `tokenize` splits, or token lists to a `Corpus`."""
    documents, is_tokenized = _peek_texts(texts)
    if is_tokenized:
        return as_corpus(documents, tokenize=tokenize, workers=workers)
    return Corpus.from_texts(documents, tokenize=tokenize, workers=workers)


class TextPooler(Serializable):
    """Learns word weights from one set of texts, and pools any texts with them.

    Strings are tokenized as the training text was, and its phrases are joined in texts of every kind.
    `save` writes the pooler and its word vectors as one file, which `fastvec.load` can memory-map.

    Parameters
    ----------
    vectors : KeyedVectors or model
        Dense word vectors. They are not copied or modified.
    weighting : {"mean", "tfidf", "sif"}
        "mean" needs no fitting, and equals `get_mean_vector`. "tfidf" weights each token by
        ln((1 + N) / (1 + df)) + 1. "sif" (Arora, Liang and Ma, 2017) weights it by
        smoothing / (smoothing + p(word)), and removes the top singular vectors of the fitted texts.
    tokenize : str or callable, optional
        How strings are split into tokens, as in `Corpus`. By default the tokenizer in the vectors'
        `text_options`, or "whitespace" if they have none. `save` does not store a function; assign it to
        `tokenize` after loading.
    pre_normalize : bool
        Scale each word vector to unit length before pooling.
    post_normalize : bool
        Scale each result to unit length.
    smoothing : float
        The smoothing term of "sif".
    components : int
        The number of singular vectors that "sif" removes.
    workers : int, optional
        The number of threads; all cores by default.

    Attributes
    ----------
    wv : KeyedVectors
        The word vectors.
    text_options : TextOptions
        The tokenizer and the phrase models that are applied.
    weights : dict or None
        The weight of each fitted word; None before fitting.
    unseen_weight : float
        The weight of a word that is not in `weights`.
    common_directions : ndarray of shape (components, vector_size) or None
        The singular vectors that are removed.

    Raises
    ------
    TypeError
        If `vectors` has no word vectors.
    ValueError
        If the vectors are sparse, or an option is invalid.
    """

    wv: KeyedVectors
    text_options: TextOptions
    weighting: str
    pre_normalize: bool
    post_normalize: bool
    smoothing: float
    components: int
    workers: int
    weights: dict[Hashable, float] | None
    unseen_weight: float
    common_directions: np.ndarray | None

    def __init__(
        self,
        vectors: HasVectors,
        weighting: str = "mean",
        *,
        tokenize: Tokenize | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        smoothing: float = 1e-3,
        components: int = 1,
        workers: int | None = None,
    ) -> None:
        self.wv = cast(KeyedVectors, getattr(vectors, "wv", vectors))  # gensim's KeyedVectors has no `wv`.
        if not hasattr(self.wv, "key_to_index"):
            raise TypeError(f"vectors must be a model or a KeyedVectors, not {type(vectors).__name__}")
        if is_sparse(self.wv.vectors):
            raise ValueError("pooling needs dense vectors; train SVD instead of PPMI")
        self.weighting = validate_choice("weighting", weighting, ("mean", "tfidf", "sif"))
        if weighting != "sif" and (smoothing, components) != (1e-3, 1):
            message = 'smoothing and components apply only to weighting="sif"'
            raise ParameterError(message, "smoothing", "components", "weighting")
        self.smoothing = validate_float("smoothing", smoothing, 0, above=True)
        self.components = validate_int("components", components, 0, max(1, self.wv.vector_size - 1))
        self.text_options = getattr(self.wv, "text_options", None) or TextOptions()
        if tokenize is not None:
            self.tokenize = tokenize
        self.pre_normalize, self.post_normalize = pre_normalize, post_normalize
        self.workers = resolve_workers(workers)
        self.weights = {} if weighting == "mean" else None
        self.unseen_weight, self.common_directions = 1.0, None

    @property
    def tokenize(self) -> Tokenize | None:
        """The tokenizer of strings; None if it is a function that was not saved. It can be assigned."""
        return self.text_options.tokenize

    @tokenize.setter
    def tokenize(self, tokenize: Tokenize) -> None:
        self.text_options = replace(self.text_options, tokenize=tokenize)

    def fit(self, texts: Texts) -> Self:
        """Learns the word weights, and for "sif" the common directions.

        Parameters
        ----------
        texts : iterable of str, iterable of token lists, or Corpus

        Returns
        -------
        TextPooler
            This object.

        Raises
        ------
        ValueError
            If "sif" has no more texts with known words than `components`.
        """
        if self.weighting != "mean":
            self._fit_weights(corpus := self._encode_texts(texts))
        if self.weighting == "sif" and self.components:
            table = self._build_table(corpus.vocabulary.keys())
            starts = range(0, len(corpus), FITTING_BATCH_SIZE)
            batches = (corpus.offsets[start : start + FITTING_BATCH_SIZE + 1] for start in starts)
            self._fit_directions(self._compute_means(table, corpus.ids, offsets) for offsets in batches)
        return self

    def fit_pool(self, texts: Texts) -> Pooled:
        """Fits on `texts` and pools them, in one pass over the input.

        Parameters
        ----------
        texts : iterable of str, iterable of token lists, or Corpus

        Returns
        -------
        Pooled

        Raises
        ------
        ValueError
            If "sif" has no more texts with known words than `components`.
        """
        if self.weighting == "mean":
            return self.pool(texts)
        self._fit_weights(corpus := self._encode_texts(texts))
        pooled = self._compute_means(self._build_table(corpus.vocabulary.keys()), corpus.ids, corpus.offsets)
        if self.weighting == "sif" and self.components:
            self._fit_directions([pooled])
        return self._postprocess_means(pooled)

    def pool(self, texts: Texts) -> Pooled:
        """Pools texts with the fitted weights.

        Parameters
        ----------
        texts : iterable of str, iterable of token lists, or Corpus

        Returns
        -------
        Pooled

        Raises
        ------
        ValueError
            If the weighting needs `fit`, and it was not called; or if `texts` are strings, and the tokenizer
            is a function that was not saved.
        """
        if self.weights is None:
            raise ValueError(f"{self.weighting} weights are learned from texts; call fit first")
        if (token_lists := self._split_short_texts(texts)) is None:
            corpus = self._encode_texts(texts)
            keys, ids, offsets = corpus.vocabulary.keys(), corpus.ids, corpus.offsets
        else:
            keys = list(chain(*token_lists))
            ids = np.arange(len(keys), dtype=np.int32)
            offsets = np.array([0, *accumulate(map(len, token_lists))])
        return self._postprocess_means(self._compute_means(self._build_table(keys), ids, offsets))

    def _encode_texts(self, texts: Texts) -> Corpus:
        documents, is_tokenized = _peek_texts(texts)
        if not is_tokenized and not is_columnar(documents):
            documents = Corpus.from_texts(documents, self.text_options.resolve_tokenizer(), self.workers)
        return as_corpus(documents, recorded=self.text_options, workers=self.workers)

    def _split_short_texts(self, texts: Texts) -> list[list[str]] | None:
        """The sentences of `_encode_texts(texts)`, or None unless `texts` is a few short texts."""
        if type(texts) is not list or len(texts) > MAX_UNENCODED_TEXTS:
            return None
        types = set(map(type, texts))
        if types not in ({str}, {list}) or sum(map(len, texts)) > MAX_UNENCODED_LENGTH:
            return None
        token_lists = texts
        if types == {str}:
            tokenize = self.text_options.resolve_tokenizer()
            token_lists = [
                tokenize(text) if callable(tokenize) else split_string(text, tokenize) for text in texts
            ]
        if {list} != set(map(type, token_lists)) or not {str}.issuperset(map(type, chain(*token_lists))):
            return None
        for model in self.text_options.phrases:
            token_lists = [model[tokens] for tokens in token_lists]
        return token_lists

    def _fit_weights(self, corpus: Corpus) -> None:
        (self._fit_idf if self.weighting == "tfidf" else self._fit_sif_weights)(corpus)

    def _fit_idf(self, corpus: Corpus) -> None:
        frequencies = count_documents(corpus.ids, corpus.offsets, len(corpus.vocabulary))
        *idf, self.unseen_weight = compute_idf(np.append(frequencies, 0), len(corpus), "sklearn").tolist()
        self.weights = dict(zip(corpus.vocabulary.keys(), idf, strict=True))

    def _fit_sif_weights(self, corpus: Corpus) -> None:
        keys, counts = self.wv.index_to_key, self.wv.expandos.get("count")
        # Vectors from a word2vec file have no counts, or the placeholders V, V - 1, and so on.
        if counts is None or not counts.any() or (np.diff(counts) == -1).all():
            keys, counts = corpus.vocabulary.keys(), corpus.vocabulary.counts
        weights = self.smoothing / (self.smoothing + counts / max(1, counts.sum()))
        self.weights = dict(zip(keys, weights.tolist(), strict=False))

    def _fit_directions(self, batches: Iterable[Pooled]) -> None:
        text_count = 0

        def generate_blocks() -> Iterator[np.ndarray]:
            nonlocal text_count
            for pooled in batches:
                text_count += int(np.count_nonzero(pooled.known_tokens))
                yield from split_blocks(pooled.vectors)

        directions = compute_top_directions(generate_blocks(), self.wv.vector_size, self.components)
        if text_count <= self.components:
            self.weights = None
            raise ParameterError(
                f"removing {self.components} singular vector(s) from {text_count} text(s) with known "
                "words would leave nothing; fit on more texts, or set components=0",
                "components",
            )
        self.common_directions = directions

    def _build_table(self, keys: list[Hashable]) -> WeightedTable:
        """The id of a token is its index in `keys`."""
        rows = lookup_indices(self.wv.key_to_index, keys, np.int32)
        vectors, has_subwords = self.wv.vectors, getattr(self.wv, "bucket", 0)
        if has_subwords or not is_native_matrix(vectors):
            (ids,) = (rows >= 0).nonzero()
            vectors = vectors.take(rows[ids], axis=0).astype(np.float32, copy=False)
            if has_subwords and len(ids) < len(rows):
                ids = np.append(ids, (rows < 0).nonzero())
                vectors = np.vstack([vectors, self.wv[list(compress(keys, rows < 0))]], dtype=np.float32)
            rows[ids] = np.arange(len(ids))
        weights = np.ones(len(keys))
        if self.weights:
            known_keys = compress(keys, (is_known := rows >= 0).tolist())
            weights[is_known] = list(map(self.weights.get, known_keys, repeat(self.unseen_weight)))
        divisors = np.ones(len(keys)) if self.weighting == "sif" else weights.copy()
        if self.pre_normalize:
            divide_by_norms(weights, rows, vectors)
        return WeightedTable(rows, vectors, weights, divisors)

    def _compute_means(self, table: WeightedTable, ids: np.ndarray, offsets: np.ndarray) -> Pooled:
        means, known_counts = compute_weighted_means(table, ids, offsets, self.workers)
        return Pooled(means, known_counts, int(offsets[-1] - offsets[0]))

    def _postprocess_means(self, pooled: Pooled) -> Pooled:
        for block in split_blocks(pooled.vectors):
            if self.common_directions is not None:
                block -= np.dot(block @ self.common_directions.T, self.common_directions)
            if self.post_normalize:
                normalize(block, block)
        return pooled

    def to_state_dict(self, include_code: bool = False) -> State:
        """Return the options, the word vectors and the fitted values; see `Serializable.to_state_dict`."""
        is_stored = include_code or isinstance(self.wv, KeyedVectors)
        state = {
            "wv": self.wv if is_stored else KeyedVectors.from_gensim(self.wv),
            "options": get_options(self, SAVED_OPTIONS) | {"workers": self.workers if include_code else None},
            "text_options": self.text_options,
            "keys": None if self.weights is None else list(self.weights),
            "weights": np.fromiter((self.weights or {}).values(), float),
            "unseen_weight": self.unseen_weight,
            "common_directions": self.common_directions,
        }
        if not include_code:
            TextPooler.from_state_dict(state)  # Raises now what loading would raise.
        return state

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        """Restore a pooler from the result of `to_state_dict`; see `Serializable.from_state_dict`."""
        pooler, keys, directions = cls.__new__(cls), state["keys"], state["common_directions"]
        TextPooler.__init__(pooler, state["wv"], **state["options"])
        if "text_options" in state:
            pooler.text_options = validate_type("text_options", state["text_options"], TextOptions)
        pooler.weights = None if keys is None else dict(zip(keys, state["weights"].tolist(), strict=True))
        pooler.unseen_weight = validate_float("unseen_weight", state["unseen_weight"])
        if directions is not None and directions.shape[1:] != (size := pooler.wv.vector_size,):
            raise ValueError(f"common_directions has shape {directions.shape}; expected (components, {size})")
        pooler.common_directions = directions
        return pooler


def embed_texts(
    vectors: HasVectors,
    texts: Texts,
    weighting: str = "mean",
    *,
    tokenize: Tokenize | None = None,
    pre_normalize: bool = True,
    post_normalize: bool = False,
    smoothing: float = 1e-3,
    components: int = 1,
    workers: int | None = None,
) -> np.ndarray:
    """Pools word vectors into one vector for each text, with weights learned from these texts.

    Parameters
    ----------
    vectors : KeyedVectors or model
        Dense word vectors.
    texts : iterable of str, iterable of token lists, or Corpus
    weighting, tokenize, pre_normalize, post_normalize, smoothing, components, workers
        See `TextPooler`.

    Returns
    -------
    ndarray of float32, shape (text_count, vector_size)

    Raises
    ------
    ValueError
        If `tokenize` is set for texts that are already tokenized, or if the vectors' tokenizer is a
        function that was not saved, `texts` are strings, and `tokenize` is not set.

    Warns
    -----
    UserWarning
        If fewer than half of the tokens have a vector.
    """
    texts, is_tokenized = _peek_texts(texts)
    if is_tokenized and tokenize not in (None, "whitespace"):
        raise ParameterError("tokenize= applies to strings, but texts are already tokenized", "tokenize")
    pooled = TextPooler(
        vectors, weighting, tokenize=tokenize, pre_normalize=pre_normalize, post_normalize=post_normalize,
        smoothing=smoothing, components=components, workers=workers,
    ).fit_pool(texts)  # fmt: skip
    warn_if_mostly_unknown(pooled.coverage, pooled.token_count)
    return pooled.vectors


def warn_if_mostly_unknown(coverage: float, token_count: int) -> None:
    if token_count and coverage < 0.5:
        warnings.warn(
            f"only {coverage:.0%} of the tokens have a vector; "
            "set `tokenize` to the tokenizer of the training corpus",
            stacklevel=3,
        )
