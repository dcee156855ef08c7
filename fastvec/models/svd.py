"""Dense word vectors from the truncated SVD of PPMI, or of tf-idf (latent semantic analysis)."""

from dataclasses import KW_ONLY, InitVar, dataclass, field
from typing import Self

import numpy as np

from fastvec._utils.threads import resolve_workers
from fastvec._utils.validation import ParameterError, validate_choice, validate_float, validate_int
from fastvec.counts.schemes import SCHEMES
from fastvec.counts.words import read_words
from fastvec.data.corpus import Corpus, CorpusFile, Sentence, Sentences, as_corpus
from fastvec.io.migrations import State
from fastvec.io.serialization import Serializable
from fastvec.models import ppmi
from fastvec.models.config import mark_default
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.option_state import (
    create_with_options,
    get_options,
    record_default_options,
    validate_type,
)
from fastvec.models.presets import WIDE_WINDOW_COUNT, apply_count_preset

WEIGHTING_OPTIONS = {"ppmi": ppmi.WEIGHTING_OPTIONS, "tfidf": ("scheme",)}
SAVED_OPTIONS = (*ppmi.SAVED_OPTIONS, "vector_size", "weighting", "power", "scheme", "preset")
WINDOW, WINDOW_WEIGHTING, SAMPLE = mark_default(2), mark_default("flat"), mark_default(0.0)
PRESET_OPTIONS: State = {"window": 10, "window_weighting": "harmonic"}


@dataclass(eq=False, repr=False)
class SVD(Serializable):
    """Dense word vectors from the truncated SVD of a weighted count matrix.

    Parameters
    ----------
    sentences : iterable of token lists or Corpus, optional
        The text. With `weighting="tfidf"`, each sentence is a document.
    corpus_file : path or list of paths, optional
        Text with one sentence per line, or records, instead of `sentences`.
    column, format : str, optional
        The field and the format of the records in `corpus_file`; see `Corpus`.
    vector_size : int, default 100
        The number of components. Those beyond the rank of the matrix are zero.
    weighting : {"ppmi", "tfidf"}, default "ppmi"
        Factorizes the word-context PPMI matrix, or the document-term tf-idf matrix (LSA).
    power : float, default 0.5
        Word vectors are the singular vectors times `singular_values ** power`. From 0 to 2.
    min_count : int, default 5
        Words with a lower total count are removed.
    max_final_vocab : int, optional
        The maximum number of words.
    window, sample, window_weighting, alpha, add_k, shift, memory
        As in `PPMI`; only for `weighting="ppmi"`.
    scheme : {"log1p", "sublinear", "sklearn"}, default "log1p"
        As in `fastvec.tfidf`; only for `weighting="tfidf"`.
    preset : {None, "best"}
        Chooses `window`, `window_weighting` and `sample` from the corpus, except those that are passed.
        With `weighting="tfidf"` it keeps the defaults.
    seed : int, default 1
        The seed of the solver's initial vector, and of the subsampling.
    workers : int, optional
        The number of threads; all cores by default.

    Attributes
    ----------
    wv : KeyedVectors
        The word vectors.
    singular_values : ndarray of shape (vector_size,)
        In descending order.
    dv : KeyedVectors or None
        With `weighting="tfidf"`, the document vectors, by file name or index.
    idf : ndarray or None
        With `weighting="tfidf"`, the idf of each word.
    default_options : frozenset of str
        The options that were left to the preset.

    Raises
    ------
    ValueError
        If an option is invalid or belongs to the other weighting, or all weights are zero.
    """

    sentences: InitVar[Sentences | None] = None
    corpus_file: InitVar["CorpusFile | None"] = None
    vector_size: int = 100
    _: KW_ONLY
    column: InitVar[str | None] = None
    format: InitVar[str | None] = None
    weighting: str = "ppmi"
    power: float = 0.5
    window: int = WINDOW
    min_count: int = 5
    max_final_vocab: int | None = None
    sample: float = SAMPLE
    window_weighting: str = WINDOW_WEIGHTING
    alpha: float = 0.75
    add_k: float = 0
    shift: float = 1
    scheme: str = "log1p"
    preset: str | None = None
    seed: int = 1
    workers: int | None = None
    memory: int | None = None
    wv: KeyedVectors = field(init=False)
    singular_values: np.ndarray = field(init=False)
    dv: KeyedVectors | None = field(default=None, init=False)
    idf: np.ndarray | None = field(default=None, init=False)
    default_options: frozenset[str] = field(default=frozenset(), init=False)
    # Separate from wv, so that editing wv does not change inference.
    _term_basis: KeyedVectors | None = field(default=None, init=False)

    def __post_init__(
        self,
        sentences: Sentences | None,
        corpus_file: "CorpusFile | None",
        column: str | None,
        format: str | None,
    ) -> None:
        record_default_options(self)
        validate_choice("preset", self.preset, (None, "best"))
        self.vector_size = validate_int("vector_size", self.vector_size)
        if validate_float("power", self.power, 0) > 2:
            raise ParameterError(f"power must be from 0 to 2, not {self.power!r}", "power")
        validate_choice("scheme", self.scheme, SCHEMES)
        self.seed, self.workers = validate_int("seed", self.seed, 0), resolve_workers(self.workers)
        validate_choice("weighting", self.weighting, WEIGHTING_OPTIONS)
        other = "tfidf" if self.weighting == "ppmi" else "ppmi"
        for name in WEIGHTING_OPTIONS[other]:
            if getattr(self, name) != getattr(SVD, name):
                raise ParameterError(f"{name} applies only to weighting={other!r}", name, "weighting")
        ppmi.validate_options(get_options(self, ppmi.SAVED_OPTIONS))
        corpus = as_corpus(sentences, corpus_file, column=column, format=format, workers=self.workers)
        self.default_options = self.default_options.intersection(WEIGHTING_OPTIONS[self.weighting])
        apply_count_preset(self, PRESET_OPTIONS, WIDE_WINDOW_COUNT, corpus.vocabulary.counts)
        factorize = self._factorize_ppmi if self.weighting == "ppmi" else self._factorize_tfidf
        factorize(corpus, self.workers)

    def _factorize_ppmi(self, corpus: Corpus, workers: int) -> None:
        # Deferred, so that loading a saved model does not import Numba.
        from fastvec.counts.svd import compute_truncated_svd

        sparse = ppmi.PPMI(corpus, **get_options(self, ppmi.SAVED_OPTIONS)).wv
        if not sparse.vectors.nnz:
            raise ValueError("no word pair has a positive PMI, so all vectors would be zero")
        left, values, _ = compute_truncated_svd(sparse.vectors, self.vector_size, self.seed, workers)
        left *= values**self.power
        self.singular_values = values
        self.wv = KeyedVectors.from_arrays(sparse.index_to_key, left, sparse.expandos["count"])
        self.wv.text_options = sparse.text_options

    def _factorize_tfidf(self, corpus: Corpus, workers: int) -> None:
        from fastvec.counts.svd import compute_truncated_svd
        from fastvec.counts.term_document import count_terms
        from fastvec.counts.tfidf import inverse_document_frequency, tfidf

        corpus, words = read_words(corpus, None, self.min_count, self.max_final_vocab, workers)
        matrix = count_terms(corpus, words.row_by_id, len(words.keys), workers, np.float32)
        self.idf = inverse_document_frequency(matrix, self.scheme)
        matrix = tfidf(matrix, self.scheme, idf=self.idf, workers=workers)
        if not matrix.nnz:
            raise ValueError("every word is in every document, so every idf is 0; pass several documents")
        documents, values, terms = compute_truncated_svd(matrix, self.vector_size, self.seed, workers)
        documents *= values
        self.singular_values = values
        names = list(dict.fromkeys(corpus.names or ()))
        tags = names if len(names) == len(corpus) else range(len(corpus))
        self.dv = KeyedVectors.from_arrays(tags, documents)
        self.wv = KeyedVectors.from_arrays(words.keys, terms * values**self.power, words.counts)
        self.wv.text_options = corpus.text_options
        self._term_basis = KeyedVectors.from_arrays(list(words.keys), terms)

    def infer_vectors(self, documents: Sentences) -> np.ndarray:
        """Project documents into the space of `dv`.

        Parameters
        ----------
        documents : iterable of token lists or Corpus
            Unknown words are ignored.

        Returns
        -------
        ndarray of shape (documents, vector_size)

        Raises
        ------
        ValueError
            If `weighting` is not "tfidf".
        """
        from fastvec.counts.svd import project_rows
        from fastvec.counts.term_document import count_terms
        from fastvec.counts.tfidf import tfidf

        basis, workers = self._term_basis, resolve_workers(self.workers)
        if basis is None:
            raise ValueError('only a model with weighting="tfidf" infers document vectors')
        corpus = as_corpus(documents, recorded=self.wv.text_options, workers=workers)
        columns = corpus.vocabulary.lookup_indices(basis.key_to_index)
        counts = count_terms(corpus, columns, len(basis), workers, np.float32)
        weights = tfidf(counts, self.scheme, idf=self.idf, workers=workers)
        return project_rows(weights, np.ascontiguousarray(basis.vectors, np.float32), workers)

    def infer_vector(self, doc_words: Sentence) -> np.ndarray:
        """Project one document into the space of `dv`, as `infer_vectors` does.

        Parameters
        ----------
        doc_words : list of tokens
            Unknown words are ignored.

        Returns
        -------
        ndarray of shape (vector_size,)
        """
        return self.infer_vectors([doc_words])[0]

    def __str__(self) -> str:
        return f"{type(self).__name__}<vocab={len(self.wv)}, vector_size={self.wv.vector_size}>"

    def _validate_state(self) -> None:
        validate_type("wv", self.wv, KeyedVectors)
        if self._term_basis is not None and np.asarray(self.idf).shape != (len(self._term_basis),):
            raise ValueError(f"idf must have shape ({len(self._term_basis)},), one value per term")

    def to_state_dict(self, include_code: bool = False) -> State:
        """Return the options, the vectors and the factors; see `Serializable.to_state_dict`."""
        self._validate_state()
        factors = {"singular_values": self.singular_values, "idf": self.idf, "term_basis": self._term_basis}
        options = {
            "options": get_options(self, SAVED_OPTIONS),
            "default_options": sorted(self.default_options),
        }
        return {**options, "wv": self.wv, "dv": self.dv, **factors}

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        """Restore a model from the result of `to_state_dict`; see `Serializable.from_state_dict`."""
        model = create_with_options(cls, state["options"], SAVED_OPTIONS)
        model.wv, model.singular_values = state["wv"], state["singular_values"]
        model.dv, model.idf, model._term_basis = state.get("dv"), state.get("idf"), state.get("term_basis")
        model.default_options = frozenset(state.get("default_options", ()))
        model._validate_state()
        return model
