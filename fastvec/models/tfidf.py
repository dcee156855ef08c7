"""A TfidfVectorizer with scikit-learn's interface and results, which does not import scikit-learn."""

import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from itertools import repeat
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from fastvec._utils.observed_dict import ObservedDict
from fastvec._utils.threads import resolve_workers
from fastvec._utils.validation import validate_choice, validate_int
from fastvec.counts.analyzer import TOKENIZATION_DEFAULTS, Documents, extract_terms
from fastvec.counts.marginals import compute_marginals
from fastvec.counts.matrix import MatrixLike, TfidfMatrix
from fastvec.counts.ngrams import Terms
from fastvec.counts.schemes import SCHEMES, SKLEARN_SUBLINEAR, compute_idf
from fastvec.counts.term_document import count_terms
from fastvec.counts.tfidf import apply_weights
from fastvec.counts.words import invert_indices
from fastvec.data.corpus import Corpus
from fastvec.io.migrations import State
from fastvec.io.serialization import Serializable
from fastvec.models.option_state import create_with_options, get_options
from fastvec.vectors.key_index import build_key_index
from fastvec.vectors.normalization import compute_reciprocals, normalize
from fastvec.vectors.protocols import Key
from fastvec.vectors.sparse_storage import SparseStorage
from fastvec.vectors.top_k import search_by_product

TERM_OPTIONS = ("stop_words", "ngram_range", "max_df", "min_df", "max_features", "vocabulary")
WEIGHT_OPTIONS = ("binary", "dtype", "norm", "use_idf", "smooth_idf", "sublinear_tf", "scheme")
SAVED_OPTIONS = (*TOKENIZATION_DEFAULTS, *TERM_OPTIONS, *WEIGHT_OPTIONS, "workers")


@dataclass(eq=False, repr=False, kw_only=True)
class TfidfVectorizer(Serializable):
    """Converts strings, or a Corpus, to a tf-idf matrix.

    As in scikit-learn, `fit` validates the options, so that `clone` and `set_params` work.

    Parameters
    ----------
    strip_accents : {"unicode", "ascii"} or callable, optional
        Removes combining marks, or all non-ASCII characters, after NFKD normalization.
    lowercase : bool, default True
        Lowercases the text before tokenizing.
    preprocessor : callable, optional
        Maps a document to a string, instead of `lowercase` and `strip_accents`.
    tokenizer : callable, optional
        Maps a string to its tokens, instead of `token_pattern`.
    analyzer : "word" or callable, default "word"
        A callable maps a document to its terms, instead of all other text options.
    stop_words : "english" or collection of str, optional
        Tokens to remove before n-grams are formed.
    token_pattern : str, optional
        A regular expression for a token, with at most one capturing group. By default, a token has two
        or more word characters or combining marks, as with `tokenize="terms"`. scikit-learn's pattern,
        ``r"(?u)\\b\\w\\w+\\b"``, gives its tokens, which end at a combining mark.
    ngram_range : (int, int), default (1, 1)
        The minimum and maximum number of words in a term.
    max_df, min_df : int or float, default 1.0 and 1
        The bounds of a term's document frequency: an int is a count, and a float a fraction.
    max_features : int, optional
        Keeps only this many terms, those with the highest total counts.
    vocabulary : mapping or iterable of terms, optional
        Fixed columns, instead of `min_df`, `max_df` and `max_features`.
    binary : bool, default False
        Replaces each nonzero count by 1.
    dtype : {float32, float64}, default float64
        The type of the result.
    norm : {"l2", "l1", None}, default "l2"
        The norm by which each row is divided.
    use_idf : bool, default True
        Multiplies by the idf.
    smooth_idf : bool, default True
        Adds one document that contains every term. Only for `scheme="sklearn"`.
    sublinear_tf : bool, default False
        Replaces a count by 1 + ln(count). Only for `scheme="sklearn"`.
    scheme : {"sklearn", "log1p", "sublinear"}, default "sklearn"
        The tf and idf formulas; see `fastvec.tfidf`.
    workers : int, optional
        The number of threads; all cores by default.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each term. It may be edited or assigned.
    idf_ : ndarray of shape (terms,)
        The idf of each column. It may be edited or assigned.
    """

    strip_accents: str | Callable[[str], str] | None = None
    lowercase: bool = True
    preprocessor: Callable[[str], str] | None = None
    tokenizer: Callable[[str], list[str]] | None = None
    analyzer: str | Callable[[str], list[str]] = "word"
    stop_words: str | Collection[str] | None = None
    token_pattern: str | None = None
    ngram_range: tuple[int, int] = (1, 1)
    max_df: float = 1.0
    min_df: float = 1
    max_features: int | None = None
    vocabulary: Mapping[str, int] | Iterable[str] | None = None
    binary: bool = False
    dtype: DTypeLike = np.float64
    norm: str | None = "l2"
    use_idf: bool = True
    smooth_idf: bool = True
    sublinear_tf: bool = False
    scheme: str = "sklearn"
    workers: int | None = None
    vocabulary_: dict[Key, int] = field(init=False)
    idf_: np.ndarray = field(init=False)

    def fit(self, raw_documents: Documents, y: object = None) -> Self:
        """Learn the vocabulary and the idf.

        Parameters
        ----------
        raw_documents : iterable of str or Corpus
            A Corpus keeps its own tokenization.
        y : ignored

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If an option is invalid, two options conflict, or no term remains.
        """
        self._fit_counts(raw_documents, self._validate_options())
        return self

    def fit_transform(self, raw_documents: Documents, y: object = None) -> TfidfMatrix:
        """Call `fit` and `transform`, reading the documents once.

        Parameters
        ----------
        raw_documents : iterable of str or Corpus
        y : ignored

        Returns
        -------
        TfidfMatrix of shape (documents, terms)
            A SciPy `csr_matrix` with `row_labels` and `column_labels`.
        """
        workers = self._validate_options()
        return self._weight_counts(self._fit_counts(raw_documents, workers), raw_documents, workers)

    def transform(self, raw_documents: Documents) -> TfidfMatrix:
        """Compute the tf-idf weights of documents.

        Parameters
        ----------
        raw_documents : iterable of str or Corpus
            Unknown terms are ignored.

        Returns
        -------
        TfidfMatrix of shape (documents, terms)
            A SciPy `csr_matrix` with `row_labels` and `column_labels`.

        Raises
        ------
        ValueError
            If the vectorizer is not fitted, or `vocabulary_` and `idf_` are inconsistent.
        """
        self._get_terms()
        workers = self._validate_options()
        terms = extract_terms(raw_documents, get_options(self, SAVED_OPTIONS), workers)
        counts = self._count_known(terms, self.vocabulary_, workers)
        return self._weight_counts(counts, raw_documents, workers)

    def search(self, query: str | list[str], matrix: MatrixLike, topn: int = 10) -> list[tuple[Key, float]]:
        """Rank documents by their cosine similarity with a query.

        Parameters
        ----------
        query : str or list of tokens
        matrix : sparse matrix of shape (documents, terms)
            A result of `transform`.
        topn : int, default 10
            The maximum number of results.

        Returns
        -------
        list of (row label or index, cosine)
            Best first. Rows that share no weighted term with the query are omitted.

        Raises
        ------
        ValueError
            If `matrix` has a different number of columns than the vocabulary.
        """
        topn, labels = validate_int("topn", topn), getattr(matrix, "row_labels", None)
        vector = self.transform([query] if isinstance(query, str) else Corpus([query])).toarray()
        rows = csr_array(matrix, dtype=self.dtype)
        if rows.shape[1:] != vector.shape[1:]:
            raise ValueError(f"matrix has shape {rows.shape}; expected {vector.shape[1]:,} columns")
        inverse_norms = compute_reciprocals(SparseStorage(rows).compute_norms())
        ranking = search_by_product(normalize(vector), rows, inverse_norms, topn)
        (pairs,) = ranking.get_pairs(range(rows.shape[0]) if labels is None else labels)
        return [(label, cosine) for label, cosine in pairs if cosine > 0]

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Return the term of each column.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of object, of shape (terms,)
        """
        return np.array(self._get_terms(), object)

    def inverse_transform(self, X: MatrixLike) -> list[np.ndarray]:
        """List the terms with a nonzero weight in each row.

        Parameters
        ----------
        X : dense or sparse matrix of shape (documents, terms)

        Returns
        -------
        list of ndarray
        """
        names, matrix = self.get_feature_names_out(), csr_array(X)
        return [names[matrix[[row]].nonzero()[1]] for row in range(matrix.shape[0])]

    def _validate_options(self) -> int:
        """Returns the number of workers."""
        validate_choice("norm", self.norm, (None, "l1", "l2"))
        validate_choice("dtype", np.dtype(self.dtype).name, ("float32", "float64"))
        validate_choice("scheme", self.scheme, SCHEMES)
        if self.scheme != "sklearn" and (self.sublinear_tf or not self.smooth_idf):
            raise ValueError(f'sublinear_tf and smooth_idf apply to scheme="sklearn", not {self.scheme!r}')
        for name, value in (("min_df", self.min_df), ("max_df", self.max_df)):
            is_count = isinstance(value, numbers.Integral) and int(value) >= 0
            if not is_count and not (isinstance(value, numbers.Real) and 0 <= value <= 1):
                raise ValueError(f"{name} must be a document count or a fraction from 0 to 1, not {value!r}")
        if self.max_features is not None:
            validate_int("max_features", self.max_features)
        if self.vocabulary is not None and self._has_term_limits():
            raise ValueError("a fixed vocabulary is not pruned; omit min_df, max_df and max_features")
        return resolve_workers(self.workers)

    def _has_term_limits(self) -> bool:
        keeps_rare = self.min_df == 0 or (isinstance(self.min_df, numbers.Integral) and self.min_df == 1)
        keeps_common = self.max_df == 1 and not isinstance(self.max_df, numbers.Integral)
        return not keeps_rare or not keeps_common or self.max_features is not None

    def _fit_counts(self, documents: Documents, workers: int) -> csr_array:
        """Sets `vocabulary_` and `idf_`, and returns the counts."""
        terms = extract_terms(documents, get_options(self, SAVED_OPTIONS), workers)
        if self.vocabulary is None:
            ids = self._select_terms(terms, workers)
            vocabulary = _build_vocabulary(list(map(terms.keys.__getitem__, ids.tolist())))
            columns = invert_indices(ids, len(terms.keys))
            counts = count_terms(terms, columns, len(ids), workers, self.dtype)
        else:
            vocabulary = _build_vocabulary(_list_terms("vocabulary", self.vocabulary))
            counts = self._count_known(terms, vocabulary, workers)
        frequencies = compute_marginals(counts, workers, binary=True).column_sums
        self.vocabulary_ = vocabulary
        self.idf_ = compute_idf(frequencies, counts.shape[0], self.scheme, self.smooth_idf).astype(self.dtype)
        return counts

    def _select_terms(self, terms: Terms, workers: int) -> np.ndarray:
        """The ids of the terms that get a column, in lexicographic order."""
        if not len(terms.ids):
            raise ValueError("empty vocabulary: the documents contain no words, or only stop words")
        ids: np.ndarray = np.arange(len(terms.keys), dtype=np.int32)
        if self._has_term_limits() or self.stop_words is not None:
            counts = count_terms(terms, ids, len(ids), workers, self.dtype)
            frequencies = compute_marginals(counts, workers, binary=True).column_sums
            minimum, maximum = (
                limit if isinstance(limit, numbers.Integral) else limit * counts.shape[0]
                for limit in (self.min_df, self.max_df)
            )
            if maximum < minimum:
                raise ValueError(f"max_df allows {maximum:g} documents, fewer than the {minimum:g} of min_df")
            ids = np.flatnonzero((frequencies >= max(minimum, 1)) & (frequencies <= maximum))
            if not len(ids):
                raise ValueError("no term remains; lower min_df or raise max_df")
        ids = np.array(sorted(ids.tolist(), key=terms.keys.__getitem__))
        if self.max_features is not None and len(ids) > self.max_features:
            totals = frequencies if self.binary else compute_marginals(counts, workers).column_sums
            # The same unstable sort as scikit-learn's, so that ties are broken identically.
            ids = ids[np.sort(np.argsort(-totals[ids].astype(self.dtype))[: int(self.max_features)])]
        return ids

    def _count_known(self, terms: Terms, vocabulary: dict[Key, int], workers: int) -> csr_array:
        columns = np.fromiter(map(vocabulary.get, terms.keys, repeat(-1)), np.int32, len(terms.keys))
        return count_terms(terms, columns, len(vocabulary), workers, self.dtype)

    def _weight_counts(self, counts: csr_array, documents: Documents, workers: int) -> TfidfMatrix:
        if self.binary:
            counts.data.fill(1)
        tf = SKLEARN_SUBLINEAR if self.sublinear_tf else SCHEMES[self.scheme]
        idf = self._get_idf() if self.use_idf else np.empty(0)
        apply_weights(counts, counts, tf, idf.astype(self.dtype, copy=False), self.norm, workers)
        matrix, names = TfidfMatrix(counts), documents.names if isinstance(documents, Corpus) else None
        matrix.row_labels, matrix.terms = copy(names) or range(counts.shape[0]), self._get_terms()
        return matrix

    def _get_terms(self) -> tuple[Key, ...]:
        """The terms by column. Validates an edited `vocabulary_`, since the kernels do no bounds checks."""
        if not self.__sklearn_is_fitted__():
            raise ValueError("this TfidfVectorizer is not fitted; call fit or fit_transform first")
        vocabulary = self.vocabulary_
        if not isinstance(vocabulary, Mapping):
            raise TypeError(f"vocabulary_ must map terms to columns, and is a {type(vocabulary).__name__}")
        if not isinstance(vocabulary, ObservedDict):
            vocabulary = self.vocabulary_ = ObservedDict(vocabulary)
        if vocabulary.derived is None:
            vocabulary.derived = tuple(_list_terms("vocabulary_", vocabulary))
        return vocabulary.derived

    def _get_idf(self) -> np.ndarray:
        idf, term_count = np.asarray(getattr(self, "idf_", ())), len(self.vocabulary_)
        if idf.shape != (term_count,) or idf.dtype.kind not in "iuf":
            raise ValueError(f"idf_ is {idf.dtype} of shape {idf.shape}; expected numbers, ({term_count},)")
        return idf

    def get_params(self, deep: bool = True) -> State:
        """Return the options, for scikit-learn.

        Parameters
        ----------
        deep : ignored

        Returns
        -------
        dict
        """
        return get_options(self, SAVED_OPTIONS)

    def set_params(self, **params: object) -> Self:
        """Set options, for scikit-learn.

        Parameters
        ----------
        **params
            Any of the constructor's options.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a name is not an option.
        """
        for name in params:
            validate_choice("an option of TfidfVectorizer", name, SAVED_OPTIONS)
        vars(self).update(params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "vocabulary_")

    def __sklearn_tags__(self) -> object:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(two_d_array=False, string=True)
        return Tags(None, TargetTags(required=False), TransformerTags(preserves_dtype=[]), input_tags=inputs)

    def __repr__(self) -> str:
        options = get_options(self, SAVED_OPTIONS).items()
        changed = [(name, value) for name, value in options if repr(value) != repr(getattr(type(self), name))]
        return f"TfidfVectorizer({', '.join(f'{name}={value!r:.80}' for name, value in changed)})"

    def to_state_dict(self, include_code: bool = False) -> State:
        """Return the fields `options`, `terms` and `idf`; see `Serializable.to_state_dict`."""
        options = get_options(self, SAVED_OPTIONS)
        state: State = {"options": options}
        if self.__sklearn_is_fitted__() or not include_code:
            state["terms"] = list(self._get_terms())
        if hasattr(self, "idf_"):
            state["idf"] = self._get_idf() if "terms" in state else self.idf_
        if not include_code:
            options["dtype"] = np.dtype(self.dtype).name
            if functions := [name for name, value in options.items() if callable(value)]:
                raise TypeError(f"{functions[0]} is a function, which save cannot store; use pickle")
            if self.vocabulary is not None:
                options["vocabulary"] = state["terms"]
            if self.stop_words is not None and not isinstance(self.stop_words, str):
                options["stop_words"] = sorted(self.stop_words)
        return state

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        """Restore a vectorizer from the result of `to_state_dict`; see `Serializable.from_state_dict`."""
        vectorizer = create_with_options(cls, state["options"], SAVED_OPTIONS)
        if isinstance(vectorizer.dtype, str):
            vectorizer.dtype = np.dtype(vectorizer.dtype).type
        if "terms" in state:
            vectorizer.vocabulary_ = _build_vocabulary(state["terms"])
        if "idf" in state:
            vectorizer.idf_ = state["idf"]
        return vectorizer


def _build_vocabulary(terms: list[Key]) -> ObservedDict:
    vocabulary = ObservedDict(build_key_index(terms))
    vocabulary.derived = tuple(terms)
    return vocabulary


def _list_terms(name: str, vocabulary: Mapping[str, int] | Iterable[str]) -> list[str]:
    """The terms of a user's vocabulary, by column."""
    if isinstance(vocabulary, str):
        raise TypeError("vocabulary is a string; pass a list of terms")
    if isinstance(vocabulary, Mapping):
        columns = (column for column in vocabulary.values() if isinstance(column, int | float | np.number))
        if missing := set(range(len(vocabulary))).difference(columns):
            raise ValueError(
                f"{name} must number its {len(vocabulary):,} terms from 0, without gaps or duplicates, "
                f"and no term has column {min(missing)}"
            )
        terms = sorted(vocabulary, key=vocabulary.__getitem__)
    else:
        terms = sorted(vocabulary) if isinstance(vocabulary, set | frozenset) else list(vocabulary)
    if not terms:
        raise ValueError(f"{name} is empty")
    return terms
