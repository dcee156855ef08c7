"""Keys and their vectors, with gensim's API. The state, search and files are in `fastvec.vectors`."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import compress
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastvec._native.search.pooling import sum_rows
from fastvec._utils.imports import import_extra
from fastvec._utils.validation import validate_choice, validate_float, validate_int
from fastvec.data.text_options import TextOptions, validate_text_options
from fastvec.io.atomic import atomic_write_all
from fastvec.io.facebook import FacebookModel
from fastvec.io.migrations import State
from fastvec.io.paths import PathLike, PathOrFile, get_display_name
from fastvec.io.serialization import Serializable
from fastvec.io.streams import open_read
from fastvec.io.vector_formats import get_keys_path
from fastvec.vectors import compression, filters, key_index, queries, table_search, table_state
from fastvec.vectors.growth import resize_rows
from fastvec.vectors.initialization import prep_vectors as prep_vectors
from fastvec.vectors.initialization import pseudorandom_weak_vector as pseudorandom_weak_vector
from fastvec.vectors.key_index import KeyIndex, convert_to_list
from fastvec.vectors.ngram_table import NgramTable
from fastvec.vectors.normalization import (
    compute_cosine,
    compute_cosines,
    compute_norms,
    normalize,
    widen_floats,
)
from fastvec.vectors.pooling import is_native_matrix
from fastvec.vectors.protocols import Indexer, Key, Matrix
from fastvec.vectors.quantized_matrix import Method
from fastvec.vectors.queries import DISTANCES, METRICS, Distance, Metric, Term, Terms
from fastvec.vectors.storage import Storage
from fastvec.vectors.subword_storage import SubwordStorage
from fastvec.vectors.table import Derivation, RowListener, VectorTable

if TYPE_CHECKING:  # Imported on first use, to keep start-up short.
    from fastvec.io.tables import Columns
    from fastvec.vectors.gensim_evaluation import Correlation, SectionResult

REAL = np.float32

Result: TypeAlias = Any  # Neighbours or arrays, depending on `topn` and `as_arrays`.
ForeignObject: TypeAlias = Any  # An object of an optional dependency.


def _delegate_attribute(owner: str, name: str) -> Any:
    """Returns a property that reads and assigns `self.<owner>.<name>`."""
    get_owner = attrgetter(owner)
    return property(attrgetter(f"{owner}.{name}"), lambda self, value: setattr(get_owner(self), name, value))


def _reject_attribute(name: str, replacement: str) -> property:
    def raise_error(*_: object) -> NoReturn:
        raise AttributeError(f"{name} was removed in gensim 4; use {replacement}")

    return property(raise_error, raise_error)


class KeyedVectors(Serializable):
    """A mapping from keys to vectors, with similarity queries.

    Methods may be called from several threads: each change is atomic, and each query sees one consistent
    state. Assignments to the attributes below are not synchronized with each other.

    Parameters
    ----------
    vector_size : int
        The number of dimensions.
    count : int
        The number of rows to reserve for `add_vector`. Reserved rows have the key None.
    dtype : dtype
        The type of the matrix.
    mapfile_path : None
        Not supported; `load` a saved file with `mmap="r+"`.

    Attributes
    ----------
    vectors : ndarray of shape (len(self), vector_size)
        One row for each key. After `quantize` it is a `QuantizedMatrix`, which decodes the indexed rows.
    index_to_key : list
        The keys, in row order.
    key_to_index : dict
        Each key's row. An additional entry for a row is an alias.
    expandos : dict of str to ndarray
        One array for each attribute of the keys, such as "count".
    norms : ndarray or None
        The cached norms of the rows.
    text_options : TextOptions or None
        The tokenizer and phrases of the training text, which pooling applies to strings; None if unknown.
    vectors_lockf : ndarray
        Only on a model's vectors: one factor for all training updates, or one for each row. 0 freezes a row.

    Examples
    --------
    >>> wv = KeyedVectors.from_arrays(["left", "right", "up"], [[-1, 0], [1, 0], [0, 1]])
    >>> wv.most_similar("left", topn=1)
    [('up', 0.0)]
    """

    _storage_type: ClassVar[type[Storage]] = Storage
    _input_lock_name: ClassVar[str] = "vectors_lockf"
    _overrides_lookup: ClassVar[bool] = False

    text_options: TextOptions | None = None
    vectors_lockf: np.ndarray
    vectors_vocab_lockf: np.ndarray
    vectors_ngrams_lockf: np.ndarray
    _table: VectorTable

    vector_size: int = _delegate_attribute("_table", "vector_size")
    norms: np.ndarray | None = _delegate_attribute("_table", "norms")
    key_to_index: dict[Key, int] = _delegate_attribute("_table.index", "key_to_index")
    expandos: dict[str, np.ndarray] = _delegate_attribute("_table.index", "attributes")
    next_index: int = _delegate_attribute("_table.index", "next_index")

    vocab = _reject_attribute("vocab", "key_to_index, get_vecattr and set_vecattr")
    index2word = _reject_attribute("index2word", "index_to_key")
    index2entity = _reject_attribute("index2entity", "index_to_key")
    syn0 = _reject_attribute("syn0", "vectors")
    vectors_norm = _reject_attribute("vectors_norm", "get_normed_vectors()")
    similarity_unseen_docs = _reject_attribute("similarity_unseen_docs", "Doc2Vec.similarity_unseen_docs")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Bulk lookups bypass these methods unless a user's subclass overrides one.
        methods = cls.get_index, cls.get_vector, cls.__contains__
        cls._overrides_lookup = any(method.__module__ != __name__ for method in methods)

    def __init__(
        self, vector_size: int, count: int = 0, dtype: DTypeLike = np.float32, mapfile_path: None = None
    ) -> None:
        if mapfile_path is not None:
            raise ValueError("mapfile_path is not supported; save the vectors, then load them with mmap='r+'")
        shape = validate_int("count", count, 0), validate_int("vector_size", vector_size)
        self._table = VectorTable(KeyIndex([None] * shape[0], {}), Storage(np.zeros(shape, dtype)))

    @classmethod
    def _from_table(cls, table: VectorTable) -> Self:
        vectors = cls.__new__(cls)  # A subclass's constructor may have any signature.
        vectors._table = table
        return vectors

    @classmethod
    def from_arrays(cls, keys: Iterable[Key], vectors: Matrix, counts: ArrayLike | None = None) -> Self:
        """Creates a table from keys and a matrix.

        Parameters
        ----------
        keys : iterable
            Distinct keys. A list is used without a copy.
        vectors : array_like of shape (len(keys), vector_size)
            A C-contiguous float32 array is used without a copy.
        counts : array_like of int, optional
            The keys' "count" attribute.

        Returns
        -------
        KeyedVectors

        Raises
        ------
        ValueError
            If a key repeats, or the lengths differ.
        """
        table = VectorTable(KeyIndex(convert_to_list(keys)), cls._storage_type.from_matrix(vectors))
        if counts is not None:
            table.index.attributes["count"] = np.asarray(counts, np.int64)
        table.validate_shapes(table.index.attributes)
        return cls._from_table(table)

    # Attributes, derived vectors and cached norms.

    @property
    def index_to_key(self) -> list[Key]:
        """The keys, in row order."""
        return self._table.index.keys

    @index_to_key.setter
    def index_to_key(self, keys: list[Key]) -> None:
        with self._table.lock:
            self._table.refresh_storage()
            self._table.index.set_keys(keys)

    @property
    def vectors(self) -> Matrix:
        """The matrix, with one row for each key. Assigning it updates `vector_size` and clears `norms`."""
        table = self._table
        return (table.refresh_storage() if table.compute_vectors else table.storage).matrix

    @vectors.setter
    def vectors(self, matrix: Matrix) -> None:
        self._table.set_matrix(matrix)

    @property
    def wv(self) -> Self:
        """This object, so that `.wv` works on a model and on its vectors alike."""
        return self

    def _track_updates(self, compute_vectors: Derivation | None = None) -> AbstractContextManager[None]:
        return self._table.track_updates(compute_vectors)

    def forget_norms(self) -> None:
        """Clears the cached norms. Call this after changing elements of `vectors` in place."""
        self._table.clear_norms()

    def fill_norms(self, force: bool = False) -> None:
        """Computes `norms` unless they are cached.

        Parameters
        ----------
        force : bool
            Recompute them in any case.
        """
        with self._table.lock.mutex:
            storage = self._table.refresh_storage()
            if force:
                self.norms = None
            self._table.get_norms(storage)

    # Lookups.

    def __len__(self) -> int:
        return len(self._table.index.keys)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self._table.refresh_storage().get_row, range(len(self)))

    def __str__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.vector_size}, {len(self)} keys>"

    def __contains__(self, key: Key) -> bool:
        return self._table.index.find_row(key) is not None

    def __getitem__(self, key_or_keys: Key | Iterable[Key]) -> np.ndarray:
        """Returns one key's vector as a read-only view, or several keys' vectors as a new matrix."""
        if type(key_or_keys) in (str, int) or self._table.index.is_one_key(key_or_keys):
            return self.get_vector(key_or_keys)
        return self._table.lock.run_reader(self._stack_vectors, convert_to_list(key_or_keys))

    def _is_one_key(self, value: object) -> bool:
        return self._table.index.is_one_key(value)

    def has_index_for(self, key: Key) -> bool:
        """Returns whether `key` has a row.

        Parameters
        ----------
        key : hashable
            A key, or a row index as for `get_index`.

        Returns
        -------
        bool
        """
        return self._table.index.find_row(key) is not None

    def get_index(self, key: Key, default: int | None = None) -> int:
        """Returns the row of `key`.

        Parameters
        ----------
        key : hashable
            A key. An integer is a row index unless a key is an integer or all keys are digit strings.
        default : int, optional
            The result for an unknown key.

        Returns
        -------
        int

        Raises
        ------
        KeyError
            If `key` is unknown and `default` is None.
        """
        index = self._table.index
        row = index.key_to_index.get(key)
        if row is None and (row := index.find_row(key)) is None:
            if default is None:
                raise index.create_key_error(key)
            return default
        return row

    def get_vector(self, key: Key, norm: bool = False) -> np.ndarray:
        """Returns the vector of `key`.

        Parameters
        ----------
        key : hashable
            A key, or a row index as for `get_index`.
        norm : bool
            Return a copy with norm 1, rather than a view of the row.

        Returns
        -------
        ndarray of shape (vector_size,)
            Read-only.

        Raises
        ------
        KeyError
            If `key` is unknown.
        """
        # `SequenceLock.run_reader`, inlined because programs call this once per token.
        table = self._table
        write_count, row = table.lock.finished_writes, self.get_index(key)
        try:
            vector = None if table.compute_vectors else table.storage.get_row(row)
        except IndexError:
            vector = None
        if vector is None or write_count != table.lock.started_writes:
            with table.lock.mutex:
                vector = table.refresh_storage().get_row(self.get_index(key))
        if norm:
            vector = normalize(vector)
        vector.setflags(False)  # type: ignore[call-arg]  # write=False, but the keyword doubles the cost.
        return vector

    def _get_term_vector(self, term: Term) -> np.ndarray:
        is_vector = isinstance(term, np.ndarray)
        return queries.validate_vector(term, self.vector_size) if is_vector else self.get_vector(term)

    def _stack_vectors(self, keys: list[Key]) -> np.ndarray:
        table = self._table
        storage = table.refresh_storage()
        if self._overrides_lookup and keys:
            return np.array([self.get_vector(key) for key in keys])
        try:
            return storage.get_rows(list(map(table.index.key_to_index.__getitem__, keys)))
        except KeyError:
            rows = zip(keys, map(table.index.find_row, keys), strict=True)
        return np.array([self.get_vector(key) if row is None else storage.get_row(row) for key, row in rows])

    def _stack_terms(self, terms: list[Term], normalize_keys: bool) -> np.ndarray:
        """Returns a row for each term, in float32 or wider. Terms that are vectors are never normalized."""
        keys = [term for term in terms if type(term) is str or not isinstance(term, np.ndarray)]
        vectors = (normalize if normalize_keys else widen_floats)(self._stack_vectors(keys))
        if len(keys) == len(terms):
            return vectors
        rows = iter(vectors)
        mixed = [self._get_term_vector(t) if isinstance(t, np.ndarray) else next(rows) for t in terms]
        return np.array(mixed, vectors.dtype)

    def get_normed_vectors(self) -> Matrix:
        """Returns a copy of `vectors` with each nonzero row scaled to norm 1.

        Returns
        -------
        ndarray of shape (len(self), vector_size)
        """
        return self._table.lock.run_reader(lambda: self._table.refresh_storage().compute_unit_matrix())

    def get_mean_vector(
        self,
        keys: Iterable[Term],
        weights: ArrayLike | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> np.ndarray:
        """Returns the weighted sum of vectors, divided by the sum of the weights' absolute values.

        Parameters
        ----------
        keys : iterable
            Keys, or vectors as NumPy arrays.
        weights : array_like, optional
            One for each item of `keys`; 1 by default.
        pre_normalize : bool
            Scale each key's vector to norm 1 first.
        post_normalize : bool
            Scale the result to norm 1.
        ignore_missing : bool
            Skip unknown keys. If all are unknown, the result is zero.

        Returns
        -------
        ndarray of shape (vector_size,)

        Raises
        ------
        ValueError
            If `keys` is empty, or `weights` has another length.
        KeyError
            If a key is unknown and `ignore_missing` is false.
        """
        if isinstance(keys, str):
            raise TypeError("keys is a string; pass a list of keys, such as text.split()")
        terms = list(keys)
        if not terms:
            raise ValueError("cannot compute a mean with no input")
        if weights is not None and np.shape(weights) != (len(terms),):
            raise ValueError(f"weights has shape {np.shape(weights)}; expected ({len(terms)},)")
        factors = np.ones(len(terms)) if weights is None else np.array(weights, np.float64)
        with self._table.lock.mutex:
            total, indices = self._sum_stored_rows(terms, factors, pre_normalize)
            if ignore_missing and indices:
                is_known = [isinstance(terms[index], np.ndarray) or terms[index] in self for index in indices]
                factors[indices] = np.where(is_known, factors[indices], 0)
                indices = list(compress(indices, is_known))
            if indices:
                others = [terms[index] for index in indices]
                total += queries.sum_terms(
                    self._stack_terms, others, factors[indices].tolist(), pre_normalize
                )
        mean = normalize(total) if post_normalize else total / (np.add.reduce(abs(factors)) or 1.0)
        return mean.astype(self._table.storage.matrix.dtype)

    def _sum_stored_rows(
        self, terms: list[Term], weights: np.ndarray, normalize_rows: bool
    ) -> tuple[np.ndarray, list[int]]:
        """Returns the weighted sum of the terms that the kernel can read, and the indices of the others."""
        if is_native_matrix(matrix := self.vectors) and not self._overrides_lookup:
            with suppress(TypeError):  # A term is a vector.
                rows = key_index.lookup_indices(self._table.index.key_to_index, terms, np.int32)
                return sum_rows(matrix, rows, weights, normalize_rows), (rows < 0).nonzero()[0].tolist()
        return np.zeros(self.vector_size), list(range(len(terms)))

    def get_vecattr(self, key: Key, attr: str) -> Any:
        """Returns an attribute of a key.

        Parameters
        ----------
        key : hashable
            A key, or a row index as for `get_index`.
        attr : str
            The attribute's name, such as "count".

        Returns
        -------
        object

        Raises
        ------
        KeyError
            If the key or the attribute is unknown.
        """
        table = self._table
        write_count = table.lock.finished_writes  # `run_reader`, inlined as in `get_vector`.
        try:
            value = table.index.attributes[attr][self.get_index(key)]
            if write_count == table.lock.started_writes:
                return value
        except LookupError:
            pass
        with table.lock.mutex:
            return table.index.attributes[attr][self.get_index(key)]

    # Changes.

    def _add_row_listener(self, listener: RowListener) -> None:
        self._table.add_listener(listener)

    def _select_rows(self, source_rows: np.ndarray) -> None:
        self._table.select_rows(source_rows, vars(self))

    def _replace_keys(self, keys: list[Key], attributes: dict[str, np.ndarray]) -> None:
        self._table.replace_keys(keys, attributes, vars(self))

    def _append_keys(self, keys: list[Key]) -> None:
        """Appends new keys, with 0 for each attribute. The caller then calls `resize_vectors`."""
        with self._table.change_rows(vars(self)) as storage:
            storage.require_writable()
            self._table.index.append_keys(keys)

    def add_vectors(
        self,
        keys: Key | Iterable[Key],
        weights: ArrayLike,
        extras: Mapping[str, Sequence[object]] | None = None,
        replace: bool = False,
    ) -> None:
        """Adds keys with their vectors, in amortized constant time per key.

        Parameters
        ----------
        keys : hashable or iterable
            One key or several.
        weights : array_like of shape (len(keys), vector_size)
            Their vectors.
        extras : mapping of str to sequence, optional
            Attributes, with one value for each key. Other attributes of new keys are 0.
        replace : bool
            Overwrite the keys that exist, which are otherwise skipped.

        Raises
        ------
        ValueError
            If a key is None, a shape is wrong, or the matrix is sparse or quantized. Nothing changes then.
        """
        table = self._table
        key_list = [keys] if table.index.is_one_key(keys) else convert_to_list(keys)
        vectors = np.asarray(weights, table.storage.matrix.dtype)
        table.add_rows(key_list, vectors, extras or {}, replace, vars(self))

    def add_vector(self, key: Key, vector: ArrayLike) -> int:
        """Adds or replaces one vector. A new key takes the next reserved row, if there is one.

        Parameters
        ----------
        key : hashable
            The key.
        vector : array_like of shape (vector_size,)
            Its vector.

        Returns
        -------
        int
            The key's row.
        """
        if (row := self._table.fill_reserved_row(key, vector)) is not None:
            return row
        with self._table.lock.mutex:
            self.add_vectors([key], vector, replace=True)
            return self.get_index(key)

    def __setitem__(self, keys: Key | Iterable[Key], weights: ArrayLike) -> None:
        """Adds or replaces the vectors of one key or several."""
        self.add_vectors(keys, weights, replace=True)

    def resize_vectors(self, seed: int = 0) -> None:
        """Gives random vectors to the keys that were appended to `index_to_key`.

        Parameters
        ----------
        seed : int
            The random seed.
        """
        with self._table.change_rows(vars(self)) as storage:
            storage.initialize_rows(self._table.index.keys, self.vector_size, seed)
            self.allocate_vecattrs()

    def sort_by_descending_frequency(self) -> None:
        """Sorts the rows by descending "count"; ties keep their order.

        Attributes, aliases, lock factors and the other weights of the model that owns the vectors follow.

        Raises
        ------
        KeyError
            If the keys have no "count".
        """
        with self._table.lock.mutex:
            if len(self):
                counts = self._table.index.align_array(self.expandos["count"])
                self._select_rows(key_index.argsort_descending(counts))

    def unit_normalize_all(self) -> None:
        """Scales every nonzero vector to norm 1, in place unless the matrix is read-only."""
        with self._table.change_rows(vars(self)) as storage:
            storage.normalize_rows()

    def allocate_vecattrs(
        self, attrs: Iterable[str] | None = None, types: Iterable[DTypeLike] | None = None
    ) -> None:
        """Gives attributes one element for each key; new elements are 0.

        Parameters
        ----------
        attrs : iterable of str, optional
            The names; by default all that exist.
        types : iterable of dtype, optional
            One for each name; by default the present ones. An existing attribute is widened if necessary.
        """
        with self._table.lock:
            names = list(self.expandos if attrs is None else attrs)
            dtypes = [self.expandos[name].dtype for name in names] if types is None else types
            for name, dtype in zip(names, dtypes, strict=True):
                self._table.index.allocate_attribute(name, dtype)

    def set_vecattr(self, key: Key, attr: str, val: object) -> None:
        """Sets an attribute of a key.

        Parameters
        ----------
        key : hashable
            A key, or a row index as for `get_index`.
        attr : str
            The attribute's name. A new attribute is 0 for all other keys.
        val : object
            The value. The attribute's type is widened if it cannot hold it.

        Raises
        ------
        KeyError
            If `key` is unknown.
        """
        with self._table.lock.mutex:
            self._table.index.set_attribute(self.get_index(key), attr, val)

    def vectors_for_all(
        self, keys: Iterable[Key], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> "KeyedVectors":
        """Returns a new table of those of `keys` that have a vector.

        Parameters
        ----------
        keys : iterable
            The keys, in the order of the result. Repeats are skipped.
        allow_inference : bool
            Include unknown words whose vectors can be composed from n-grams.
        copy_vecattrs : bool
            Copy the attributes. Otherwise "count" decreases with the row.

        Returns
        -------
        KeyedVectors
        """
        with self._table.lock.mutex:
            known = self if allow_inference else self.key_to_index
            selected = [key for key in dict.fromkeys(keys) if key in known]
            subset = KeyedVectors._from_ranked_rows(selected, self._stack_vectors(selected))
            subset.text_options = self.text_options
            if copy_vecattrs:
                rows = np.array([self.get_index(key, -1) for key in selected], np.intp)
                for name, values in self._table.index.get_aligned_attributes().items():
                    subset.expandos[name] = np.zeros(len(rows), values.dtype)
                    subset.expandos[name][rows >= 0] = values[rows[rows >= 0]]
        return subset

    # Compression. Each result has this object's attributes and text options, and shares no array with it.

    @property
    def quantization(self) -> Method | None:
        """The method of `quantize` that encoded the vectors, or None."""
        return getattr(self._table.storage.matrix, "method", None)

    def _derive_vectors(self, derive_table: Callable[..., VectorTable], *arguments: object) -> Self:
        with self._table.lock.mutex:
            result = self._from_table(derive_table(self._table, *arguments))
        vars(result).update(self._get_user_attributes(), text_options=self.text_options)
        return result

    def select_keys(
        self, keys: int | Iterable[Key], *, ignore_missing: bool = False, max_ngrams: int | None = None
    ) -> Self:
        """Returns a copy with only some of the keys, in the same kind of storage.

        Parameters
        ----------
        keys : int or iterable
            The keys, in the order of the result; repeats are skipped. An integer selects that many most
            frequent keys, or first keys if there is no "count". For subword vectors, a word that is not in
            the vocabulary gets no row, but its n-grams are kept.
        ignore_missing : bool
            Skip unknown keys.
        max_ngrams : int, optional
            For subword vectors, keep this many n-grams: those with the highest product of their norm and
            the number of words that use them. By default, those of the selected keys are kept.

        Returns
        -------
        KeyedVectors

        Raises
        ------
        KeyError
            If a key is unknown and `ignore_missing` is false.
        TypeError
            If `keys` is a string or a Boolean mask.
        ValueError
            If the count is negative, or `max_ngrams` is set for vectors without subwords.
        """
        if isinstance(keys, str | bytes):
            raise TypeError("keys is a string; pass a list of keys, or a number of keys")
        with self._table.lock.mutex:
            if isinstance(keys, Iterable):
                keys = key_index.reject_mask("select_keys", convert_to_list(keys))
                rows = key_index.lookup_indices(self.key_to_index, keys)
                for index in np.flatnonzero(rows < 0).tolist():
                    is_optional = ignore_missing or keys[index] in self
                    rows[index] = self.get_index(keys[index], -1 if is_optional else None)
                unseen_words = [key for key in compress(keys, rows < 0) if key in self]
                rows = np.fromiter(dict.fromkeys(rows[rows >= 0].tolist()), np.intp)
            else:
                rows, unseen_words = self._table.index.find_frequent_rows(validate_int("keys", keys, 0)), []
            return self._derive_vectors(compression.select_rows, rows, unseen_words, max_ngrams)

    def reduce_dimensions(self, vector_size: int, *, max_ngrams: int | None = None) -> Self:
        """Returns a copy that is projected onto the principal axes of the unit vectors (PCA).

        The vectors are not centred, so the cosines approximate the original ones. Quantized vectors are
        quantized again, by the same method.

        Parameters
        ----------
        vector_size : int
            The number of dimensions of the result.
        max_ngrams : int, optional
            As for `quantize`.

        Returns
        -------
        KeyedVectors

        Raises
        ------
        ValueError
            If `vector_size` exceeds the present size, or a value is not finite.
        """
        return self._derive_vectors(compression.reduce_dimensions, vector_size, max_ngrams)

    def quantize(
        self,
        method: Method = "int8",
        *,
        code_size: int | None = None,
        max_ngrams: int | None = None,
        ngram_code_size: int | None = None,
    ) -> Self:
        """Returns a copy that stores short codes, and decodes only the rows that a call reads.

        All queries work on it, and return float32. Adding or replacing a vector raises ValueError.

        Parameters
        ----------
        method : {"int8", "float16", "pq"}
            One or two bytes for each value, or product quantization. Each row also has a float32 scale.
        code_size : int, optional
            For "pq", the bytes of a row, from 1 to `vector_size`; by default half of `vector_size`.
        max_ngrams : int, optional
            For subword vectors, keep this many n-grams, as `select_keys` does. By default, all trained
            n-grams are kept.
        ngram_code_size : int, optional
            For subword vectors, encode the n-grams by "pq" with this many bytes, rather than as the words.

        Returns
        -------
        KeyedVectors

        Raises
        ------
        ValueError
            If a value is not finite, an option does not apply, or `method` is "pq" for sparse vectors.
        """
        options = method, code_size, max_ngrams, ngram_code_size
        return self._derive_vectors(compression.quantize_table, *options)

    def dequantize(self) -> Self:
        """Returns a copy with float32 vectors, which can be changed.

        Returns
        -------
        KeyedVectors
        """
        return self._derive_vectors(compression.dequantize_table)

    # Comparisons of given keys.

    def similarity(self, w1: Term, w2: Term) -> np.floating:
        """Returns the cosine of two vectors, or 0 if one is zero.

        Parameters
        ----------
        w1, w2 : hashable or ndarray
            Keys or vectors.

        Returns
        -------
        float

        Raises
        ------
        KeyError
            If a key is unknown.
        """
        get_vector = self._get_term_vector
        return self._table.lock.run_reader(lambda: compute_cosine(get_vector(w1), get_vector(w2)))

    def distance(self, w1: Term, w2: Term, *, metric: Distance = "cosine") -> np.floating:
        """Returns the distance between two vectors.

        Parameters
        ----------
        w1, w2 : hashable or ndarray
            Keys or vectors.
        metric : {"cosine", "euclidean"}
            The cosine distance is 1 - cosine.

        Returns
        -------
        float

        Raises
        ------
        KeyError
            If a key is unknown.
        """
        if validate_choice("metric", metric, DISTANCES) == "cosine":
            return 1 - self.similarity(w1, w2)
        first, second = self._table.lock.run_reader(self._stack_terms, [w1, w2], False)
        return np.linalg.norm(first - second)

    def n_similarity(self, ws1: Sequence[Key], ws2: Sequence[Key]) -> np.floating:
        """Returns the cosine between the mean vectors of two lists of keys.

        Parameters
        ----------
        ws1, ws2 : sequence
            Keys. Unknown ones are skipped.

        Returns
        -------
        float

        Raises
        ------
        ZeroDivisionError
            If a list is empty, as in gensim.
        """
        if not len(ws1) or not len(ws2):
            raise ZeroDivisionError("ws1 and ws2 each need at least one key")
        with self._table.lock.mutex:
            return compute_cosine(*(self.get_mean_vector(keys, pre_normalize=False) for keys in (ws1, ws2)))

    @staticmethod
    def cosine_similarities(vector_1: ArrayLike, vectors_all: ArrayLike) -> np.ndarray:
        """Returns the cosine of a vector with each row of a matrix.

        Parameters
        ----------
        vector_1 : array_like of shape (size,)
            The vector.
        vectors_all : array_like of shape (count, size)
            The matrix.

        Returns
        -------
        ndarray of shape (count,)
        """
        return compute_cosines(vector_1, vectors_all)

    def distances(
        self, word_or_vector: Term, other_words: Iterable[Key] = (), *, metric: Distance = "cosine"
    ) -> np.ndarray:
        """Returns the distances from one key or vector to other keys.

        Parameters
        ----------
        word_or_vector : hashable or ndarray
            The origin.
        other_words : iterable, optional
            The keys to measure to; by default all.
        metric : {"cosine", "euclidean"}
            The cosine distance is 1 - cosine.

        Returns
        -------
        ndarray
            One distance for each of `other_words`, or for each row.

        Raises
        ------
        KeyError
            If a key is unknown.
        """
        other_keys = [] if other_words is None else list(other_words)
        validate_choice("metric", metric, DISTANCES)
        return self._table.lock.run_reader(self._compute_distances, word_or_vector, other_keys, metric)

    def _compute_distances(self, term: Term, other_keys: list[Key], metric: Distance) -> np.ndarray:
        if not other_keys:
            scores = self._run_search(table_search.compute_scores, ([term], [1.0]), slice(None), metric)
            return 1 - scores if metric == "cosine" else scores
        vector, matrix = widen_floats(self._get_term_vector(term)), self._stack_vectors(other_keys)
        return 1 - compute_cosines(vector, matrix) if metric == "cosine" else compute_norms(matrix - vector)

    def most_similar_to_given(self, key1: Key, keys_list: Sequence[Key]) -> Key:
        """Returns the item of `keys_list` with the highest cosine to `key1`.

        Parameters
        ----------
        key1 : hashable
            The key to compare with.
        keys_list : sequence
            The candidate keys.

        Returns
        -------
        hashable

        Raises
        ------
        ValueError
            If `keys_list` is empty.
        """
        if not len(keys_list):
            raise ValueError("keys_list is empty")
        return keys_list[int(self.distances(key1, keys_list).argmin())]

    def _find_closer_rows(self, key1: Key, key2: Key) -> np.ndarray:
        distances = self._compute_distances(key1, [], "cosine")
        radius = distances[self.get_index(key2)]
        is_closer = self._table.index.mask_reserved_rows(distances, range(len(self))) < radius
        is_closer[self.get_index(key1)] = False
        return is_closer.nonzero()[0]

    def closer_than(self, key1: Key, key2: Key) -> list[Key]:
        """Returns the keys that are closer to `key1`, by cosine, than `key2` is.

        Parameters
        ----------
        key1, key2 : hashable
            Known keys.

        Returns
        -------
        list
            In row order.
        """
        return self._table.lock.run_reader(
            lambda: list(map(self._table.index.keys.__getitem__, self._find_closer_rows(key1, key2).tolist()))
        )

    def rank(self, key1: Key, key2: Key) -> int:
        """Returns the rank of `key2` among the neighbours of `key1`.

        Parameters
        ----------
        key1, key2 : hashable
            Known keys.

        Returns
        -------
        int
            1 for the nearest neighbour.
        """
        return len(self._table.lock.run_reader(self._find_closer_rows, key1, key2)) + 1

    def rank_by_centrality(self, words: Iterable[Key], use_norm: bool = True) -> list[tuple[np.float32, Key]]:
        """Ranks words by their similarity to their mean.

        Parameters
        ----------
        words : iterable
            Keys. Unknown ones are skipped.
        use_norm : bool
            Scale each vector to norm 1 first.

        Returns
        -------
        list of (float, key)
            The most central word first.

        Raises
        ------
        ValueError
            If no word is known.
        """
        known = [word for word in words if word in self]
        if not known:
            raise ValueError("none of the words has a vector")
        vectors = self._table.lock.run_reader(self._stack_terms, known, use_norm)
        scores = vectors.dot(normalize(np.add.reduce(vectors)))
        ranked = sorted(zip(scores.tolist(), map(str, known), range(len(known)), strict=True), reverse=True)
        return [(scores[index], known[index]) for _, _, index in ranked]

    def doesnt_match(self, words: Iterable[Key]) -> Key:
        """Returns the word that is least similar to the mean of `words`.

        Parameters
        ----------
        words : iterable
            Keys. Unknown ones are skipped.

        Returns
        -------
        hashable

        Raises
        ------
        ValueError
            If no word is known.
        """
        return self.rank_by_centrality(words)[-1][1]

    def wmdistance(self, document1: Iterable[Key], document2: Iterable[Key], norm: bool = True) -> float:
        """Returns the Word Mover's Distance between two documents. It needs the `wmd` extra.

        Parameters
        ----------
        document1, document2 : iterable
            Tokens. Unknown ones are skipped.
        norm : bool
            Scale each vector to norm 1 first.

        Returns
        -------
        float
            Infinity if a document has no known token.

        Raises
        ------
        TypeError
            If a document is a string.
        """
        if isinstance(document1, str) or isinstance(document2, str):
            raise TypeError("a document is a string; pass lists of tokens, such as text.split()")
        bags = [Counter(word for word in document if word in self) for document in (document1, document2)]
        if not all(bags):
            return math.inf
        from scipy.spatial.distance import cdist

        points = self._table.lock.run_reader(self._stack_terms, [*bags[0], *bags[1]], norm)
        masses = [np.array(list(bag.values())) / bag.total() for bag in bags]
        costs = cdist(points[: len(bags[0])], points[len(bags[0]) :])
        return float(import_extra("ot", "wmd").emd2(*masses, costs, center_dual=False))

    # Searches.

    def _run_search(self, search: Callable[..., Result], *arguments: object) -> Result:
        return self._table.lock.run_reader(search, self._table, self._stack_terms, *arguments)

    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: Indexer | None = None,
        *,
        metric: Metric = "cosine",
    ) -> Result:
        """Returns the nearest neighbours of the sum of `positive` minus the sum of `negative`.

        Parameters
        ----------
        positive, negative : key, ndarray or iterable, optional
            One key, one floating-point vector, or several keys, vectors and (key, weight) pairs. An integer
            array holds keys.
        topn : int or None
            The number of neighbours. None returns every row's score.
        clip_start, clip_end : int, optional
            Search only this range of rows.
        restrict_vocab : int, optional
            Search only this many first rows.
        indexer : object, optional
            An approximate index, with `most_similar(vector, num_neighbors)`.
        metric : {"cosine", "dot", "euclidean"}
            By cosine, the keys' unit vectors are summed. Otherwise the raw vectors are, and the result is
            divided by the sum of the weights. A Euclidean score is a distance.

        Returns
        -------
        list of (key, float), or ndarray if `topn` is None
            The nearest first, and the earlier row of a tie. The list omits the query's own keys.

        Raises
        ------
        KeyError
            If a key is unknown.
        ValueError
            If there is no input, a vector is invalid, or the options conflict.
        """
        query = queries.parse_query(self._table.index, positive, negative)
        row_range = queries.resolve_row_range(restrict_vocab, clip_start, clip_end)
        validate_choice("metric", metric, METRICS)
        if topn is None:
            return self._run_search(table_search.compute_scores, query, row_range, metric)
        options = table_search.SearchOptions(queries.validate_topn(topn), row_range, metric, indexer)
        return self._run_search(table_search.search_neighbours, [query], [[]], options)[0]

    def most_similar_batch(
        self,
        positives: Iterable[Terms],
        negatives: Iterable[Terms] | None = None,
        topn: int = 10,
        restrict_vocab: int | None = None,
        indexer: Indexer | None = None,
        *,
        metric: Metric = "cosine",
        exclude: Iterable[Key | Iterable[Key]] | None = None,
        allowed: Iterable[Key] | None = None,
        as_arrays: bool = False,
        ignore_missing: bool = False,
    ) -> Result:
        """Runs many `most_similar` queries in one pass over the matrix.

        The filters apply during the selection, so each query gets `topn` neighbours if that many are
        eligible. A key in a filter need not be in the vocabulary.

        Parameters
        ----------
        positives : iterable
            The `positive` argument of each query.
        negatives : iterable, optional
            The `negative` argument of each query.
        topn, restrict_vocab, indexer, metric
            As for `most_similar`, except that `topn` cannot be None.
        exclude : iterable, optional
            For each query, the keys to omit from its result besides its own: a collection, one key or None.
        allowed : iterable of keys, optional
            The only candidates, for all queries. It cannot be combined with `indexer`.
        as_arrays : bool
            Return two matrices instead of lists of pairs.
        ignore_missing : bool
            Drop unknown keys from the queries. A query with no positive term left has no neighbours.

        Returns
        -------
        list of list of (key, float), or (indices, scores) if `as_arrays`
            The neighbours of each query, nearest first. The matrices have shape (query_count, topn);
            `indices` refer to `index_to_key`. Missing neighbours have the index -1 and the score NaN.

        Raises
        ------
        KeyError
            If a query's key is unknown, or a filter has 7 for the key "7" or the reverse.
        ValueError
            If `negatives` or `exclude` differs in length from `positives`, or as for `most_similar`.
        """
        index, is_known = self._table.index, self.__contains__ if ignore_missing else None
        batch = queries.parse_batch(index, positives, negatives, is_known)
        excluded_keys, allowed_keys = filters.parse_filters(index, exclude, allowed, len(batch))
        topn, row_range = queries.validate_topn(topn), queries.resolve_row_range(restrict_vocab)
        validate_choice("metric", metric, METRICS)
        options = table_search.SearchOptions(topn, row_range, metric, indexer, allowed_keys, as_arrays)
        return self._run_search(table_search.search_neighbours, batch, excluded_keys, options)

    def similar_by_key(self, key: Key, topn: int | None = 10, restrict_vocab: int | None = None) -> Result:
        """Returns the nearest neighbours of one key, by cosine.

        Parameters
        ----------
        key : hashable
            The key.
        topn, restrict_vocab
            As for `most_similar`.

        Returns
        -------
        list of (key, float), or ndarray if `topn` is None
        """
        return self.most_similar([key], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_word(self, word: Key, topn: int | None = 10, restrict_vocab: int | None = None) -> Result:
        """The same as `similar_by_key`, whose `key` is called `word` here."""
        return self.similar_by_key(word, topn, restrict_vocab)

    def similar_by_vector(
        self, vector: ArrayLike, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Result:
        """Returns the nearest neighbours of a vector, by cosine.

        Parameters
        ----------
        vector : array_like of shape (vector_size,)
            The vector, of any numeric type.
        topn, restrict_vocab
            As for `most_similar`.

        Returns
        -------
        list of (key, float), or ndarray if `topn` is None
        """
        term = vector if self._is_one_key(vector) else np.asarray(vector)
        return self.similar_by_key(term, topn, restrict_vocab)

    def most_similar_cosmul(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Result:
        """Ranks keys by Levy and Goldberg's 3CosMul.

        A score is the product of the similarities to `positive`, divided by that to `negative`, where a
        similarity is (1 + cosine) / 2.

        Parameters
        ----------
        positive, negative, topn, restrict_vocab
            As for `most_similar`, without weights.

        Returns
        -------
        list of (key, float), or ndarray if `topn` is None

        Raises
        ------
        KeyError
            If a key is unknown.
        ValueError
            If `positive` is empty, or a term has a weight.
        """
        positive_terms, positive_weights = queries.parse_terms(self._table.index, positive, 1.0)
        negative_terms, negative_weights = queries.parse_terms(self._table.index, negative, 1.0)
        if not positive_terms:
            raise ValueError("cannot compute similarity with no input")
        if {*positive_weights, *negative_weights} != {1}:
            raise ValueError("most_similar_cosmul takes no weights")
        terms, row_range = positive_terms + negative_terms, queries.resolve_row_range(restrict_vocab)
        return self._run_search(table_search.search_by_cosmul, terms, len(positive_terms), topn, row_range)

    def relative_cosine_similarity(self, wa: Key, wb: Key, topn: int = 10) -> float:
        """Returns the cosine of two keys, divided by the sum of the cosines of the first key's neighbours.

        Parameters
        ----------
        wa, wb : hashable
            The keys.
        topn : int
            The number of neighbours of `wa`.

        Returns
        -------
        float

        Raises
        ------
        ValueError
            If `wa` has no neighbour.
        """
        neighbours = self.similar_by_key(wa, topn)
        if not neighbours:
            raise ValueError("relative cosine similarity needs at least one neighbour")
        return float(self.similarity(wa, wb)) / sum(score for _, score in neighbours)

    # Evaluation, and conversion to other libraries.

    def evaluate_word_pairs(
        self,
        pairs: PathLike,
        delimiter: str | None = "\t",
        encoding: str = "utf8",
        restrict_vocab: int | None = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        *,
        header: bool | None = None,
        columns: "Columns" = None,
    ) -> "tuple[Correlation, Correlation, float]":
        """Correlates the cosines of word pairs with their ratings.

        Parameters
        ----------
        pairs : path
            A file with two words and a rating on each line.
        delimiter : str or None
            The column separator. With the default, it is detected.
        encoding : str
            The file's encoding.
        restrict_vocab : int or None
            Only this many first keys count as known.
        case_insensitive : bool
            Match words in upper case; the earliest key stands for its variants.
        dummy4unknown : bool
            Give a pair with an unknown word the cosine 0, rather than skipping it.
        header : bool, optional
            Whether the first row holds column names; by default it is detected.
        columns : sequence of str or int, optional
            The columns of the two words and the rating, by name or by number from 1.

        Returns
        -------
        pearson, spearman : (statistic, pvalue)
        unknown_percentage : float

        Raises
        ------
        ValueError
            If the file is malformed, or fewer than two pairs are known.
        """
        from fastvec.vectors import gensim_evaluation

        options = delimiter, encoding, restrict_vocab, case_insensitive, dummy4unknown
        return gensim_evaluation.evaluate_word_pairs(self, pairs, *options, header, columns)

    def evaluate_word_analogies(
        self,
        analogies: PathLike,
        restrict_vocab: int | None = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
        *,
        header: bool | None = None,
        columns: "Columns" = None,
    ) -> "tuple[float, list[SectionResult]]":
        """Measures the accuracy on analogy questions.

        Parameters
        ----------
        analogies : path
            A file with four words on each line, under ": section" headings.
        restrict_vocab : int or None
            Only this many first keys count as known, and are candidates.
        case_insensitive : bool
            Match words in upper case; the earliest key stands for its variants.
        dummy4unknown : bool
            Count a question with an unknown word as wrong, rather than skipping it.
        similarity_function : {"most_similar", "most_similar_cosmul"}
            3CosAdd or 3CosMul.
        header : bool, optional
            For a table, whether the first row holds column names; by default it is detected.
        columns : sequence of str or int, optional
            For a table, the columns of the four words, by name or by number from 1.

        Returns
        -------
        accuracy : float
        sections : list of dict
            Each has "section", "correct" and "incorrect". The last one is the total.

        Raises
        ------
        ValueError
            If the file is malformed.
        """
        from fastvec.vectors import gensim_evaluation

        arguments = analogies, restrict_vocab, case_insensitive, dummy4unknown, similarity_function
        return gensim_evaluation.evaluate_word_analogies(self, *arguments, header, columns)

    def to_torch(self, trainable: bool = False, padding: bool = False) -> ForeignObject:
        """Copies the vectors into an embedding layer. It needs the `torch` extra.

        Parameters
        ----------
        trainable : bool
            Whether the layer's weights require gradients.
        padding : bool
            Add a last row of zeros, as the layer's `padding_idx`.

        Returns
        -------
        torch.nn.Embedding
            A key's index in it is `key_to_index[key]`.
        """
        matrix, torch = self._table.refresh_storage().get_dense_matrix(), import_extra("torch", "torch")
        weights = np.zeros((len(matrix) + bool(padding), matrix.shape[1]), np.float32)
        weights[: len(matrix)] = matrix
        return torch.nn.Embedding.from_pretrained(
            torch.from_numpy(weights), freeze=not trainable, padding_idx=len(matrix) if padding else None
        )

    def to_gensim(self) -> ForeignObject:
        """Returns a copy as gensim's class of the same name. It needs gensim.

        Returns
        -------
        gensim.models.KeyedVectors
        """
        import gensim.models

        return self._copy_to_gensim(gensim.models.KeyedVectors(self.vector_size))

    def _copy_to_gensim(self, target: ForeignObject) -> ForeignObject:
        with self._table.lock.mutex:
            self._table.storage.get_dense_matrix()  # Rejects a sparse matrix.
            fields = (self.dequantize() if self.quantization else self).to_state_dict(include_code=True)
            del fields["text_options"]
            target.index_to_key, target.key_to_index = fields.pop("keys"), fields.pop("key_to_index")
            fields |= fields.pop("locks") | self._get_public_attributes() | {"next_index": self.next_index}
            target.__dict__.update(copy.deepcopy(fields))
        return target

    # Names that gensim 4 deprecates but still provides.

    def word_vec(self, key: Key, norm: bool = False) -> np.ndarray:
        """The same as `get_vector`."""
        return self.get_vector(key, norm)

    def words_closer_than(self, word1: Key, word2: Key) -> list[Key]:
        """The same as `closer_than`."""
        return self.closer_than(word1, word2)

    def init_sims(self, replace: bool = False) -> None:
        """Calls `fill_norms`, after `unit_normalize_all` if `replace` is true."""
        if replace:
            self.unit_normalize_all()
        self.fill_norms()

    # Vector files.

    @classmethod
    def load_word2vec_format(
        cls,
        fname: PathOrFile,
        fvocab: PathOrFile | None = None,
        binary: bool | None = None,
        encoding: str = "utf8",
        unicode_errors: str | None = None,
        limit: int | None = None,
        datatype: DTypeLike = np.float32,
        no_header: bool = False,
        *,
        key_type: Callable[[str], Key] = str,
    ) -> Self:
        """Reads a word2vec text or binary file, a GloVe file, or fastText's `.vec`.

        Parameters
        ----------
        fname : path, URL or binary file
            The vectors; they may be compressed.
        fvocab : path, URL or binary file, optional
            A key and its count on each line. Without it, "count" decreases with the row.
        binary : bool, optional
            The format; by default it is detected.
        encoding : str
            The encoding of the keys.
        unicode_errors : str, optional
            A codec error handler. The default is strict, but warns of keys truncated inside a character.
        limit : int, optional
            Read only this many first vectors.
        datatype : dtype
            The floating-point type of the matrix.
        no_header : bool
            The first line is a vector, even if it looks like a header.
        key_type : callable
            Converts each key from its text, as `int` does for node ids.

        Returns
        -------
        KeyedVectors

        Raises
        ------
        ValueError
            If the file is malformed or truncated, `fvocab` lacks a key, or `key_type` rejects one.
        """
        from fastvec.io.word2vec import read_counts, read_word2vec

        with open_read(fname) as stream:
            table = read_word2vec(
                stream, get_display_name(fname), binary=binary, no_header=no_header, limit=limit,
                encoding=encoding, errors=unicode_errors, dtype=datatype,
            )  # fmt: skip
        if key_type is str:
            vectors = cls._from_ranked_rows(table.keys, table.vectors, table.key_to_index)
        else:
            vectors = cls._from_ranked_rows(key_index.convert_keys(table.keys, key_type), table.vectors)
        if fvocab is not None:
            counts, name = read_counts(fvocab, encoding, unicode_errors), get_display_name(fvocab)
            if missing := [key for key in table.keys if key not in counts]:
                raise ValueError(f"{name} lacks {len(missing):,} key(s), such as {missing[0]!r}")
            vectors.expandos["count"] = np.array([counts[key] for key in table.keys], np.int64)
        return vectors

    @classmethod
    def _from_ranked_rows(
        cls, keys: list[Key], matrix: np.ndarray, key_to_index: dict[Key, int] | None = None
    ) -> Self:
        """Keeps the matrix's type, and sets counts that decrease with the row, as gensim does."""
        storage = cls._storage_type.from_matrix(matrix, matrix.dtype)
        vectors = cls._from_table(VectorTable(KeyIndex(keys, key_to_index), storage))
        vectors.expandos["count"] = np.arange(len(keys), 0, -1)
        return vectors

    def save_word2vec_format(
        self,
        fname: PathOrFile,
        fvocab: PathOrFile | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str | None = "count",
    ) -> None:
        """Writes a word2vec text or binary file, atomically.

        Parameters
        ----------
        fname : path or binary file
            The output. An extension such as ".gz" compresses it.
        fvocab : path or binary file, optional
            A second output, with each key and its `sort_attr`.
        binary : bool
            Write float32 bytes rather than text.
        total_vec : int, optional
            The row count in the header, if more rows will be appended.
        write_header : bool
            Text without the header is GloVe's format.
        prefix : str
            Written before each key.
        append : bool
            Append to the files.
        sort_attr : str or None
            Rows are written by descending value of this attribute. None keeps their order.

        Raises
        ------
        ValueError
            If a key would not be read back, a value is not finite, or `sort_attr` is unknown.
        """
        from fastvec.io.vector_writers import format_keys, write_counts, write_word2vec

        if sort_attr not in self.expandos and (fvocab is not None or sort_attr not in ("count", None)):
            raise ValueError(f"sort_attr is {sort_attr!r}, and the keys have no such attribute")
        outputs = atomic_write_all([fname] if fvocab is None else [fname, fvocab], append=append)
        with self._table.export_rows(sort_attr) as (keys, rows, read_rows), outputs as streams:
            labels = format_keys(keys, prefix)
            count = (len(keys) if total_vec is None else total_vec) if write_header else None
            write_word2vec(streams[0], labels, read_rows, self.vector_size, binary=binary, header_count=count)
            if fvocab is not None:
                counts = self._table.index.align_array(self.expandos[str(sort_attr)])
                self._table.validate_shapes({str(sort_attr): counts})
                write_counts(streams[1], labels, counts[rows].tolist())

    def save_projector_format(self, fname: PathLike, labels: PathLike | None = None) -> None:
        """Writes the two TSV files of TensorBoard's projector. Either both are replaced or neither is.

        Parameters
        ----------
        fname : path
            The output for the vectors.
        labels : path, optional
            The output for the keys. For "name.tsv" the default is "name.labels.tsv".

        Raises
        ------
        ValueError
            If a key is blank or contains a tab or a line break, or a value is not finite.
        """
        from fastvec.io.vector_writers import format_keys, write_projector

        labels = labels or get_keys_path(fname, "projector")
        with self._table.export_rows(None) as (keys, _, read_rows):
            write_projector(fname, labels, format_keys(keys), read_rows, self.vector_size)

    def intersect_word2vec_format(
        self,
        fname: PathOrFile,
        lockf: float = 0.0,
        binary: bool | None = None,
        encoding: str = "utf8",
        unicode_errors: str | None = None,
    ) -> None:
        """Replaces the vectors of the keys that a word2vec file also has. No key is added.

        Parameters
        ----------
        fname, binary, encoding, unicode_errors
            As for `load_word2vec_format`. An integer key matches its digits in the file.
        lockf : float
            The factor for these rows' training updates: 0 freezes them, and 1 trains them normally.

        Raises
        ------
        ValueError
            If the file's vectors have another size.
        """
        lockf = validate_float("lockf", lockf)
        source = KeyedVectors.load_word2vec_format(fname, None, binary, encoding, unicode_errors)
        if source.vector_size != self.vector_size:
            name = get_display_name(fname)
            raise ValueError(f"{name} has vectors of size {source.vector_size}, not {self.vector_size}")
        with self._table.change_rows(vars(self)) as storage:
            keys = self.index_to_key
            labels = [str(key) if isinstance(key, key_index.INTEGER_TYPES) else key for key in keys]
            source_rows = key_index.lookup_indices(source.key_to_index, labels)
            rows = np.flatnonzero(source_rows >= 0)
            storage.write_rows(rows.tolist(), source.vectors[source_rows[rows]], keys)
            factors = self._table.get_lock_factors(vars(self)).get(self._input_lock_name, 1)
            locks = np.resize(np.asarray(factors, REAL), len(self))
            locks[rows] = lockf
            setattr(self, self._input_lock_name, locks)

    # Saved state.

    def _get_public_attributes(self) -> State:
        return {name: value for name, value in self._get_user_attributes().items() if name[0] != "_"}

    def to_state_dict(self, include_code: bool = False) -> State:
        """Returns the state that `save` and `pickle` store.

        Parameters
        ----------
        include_code : bool
            True for a pickle or a copy, which keeps `key_to_index` as it is, and may be taken while a user's
            edits have left the lengths inconsistent.

        Returns
        -------
        dict

        Raises
        ------
        ValueError
            If the state is for a file, and `load` would reject it.
        """
        state = table_state.encode_table(self._table, vars(self), include_code)
        state["text_options"] = validate_text_options(self.text_options)
        return state if include_code else state | {"attributes": self._get_public_attributes()}

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        """Creates a table from the result of `to_state_dict`.

        Parameters
        ----------
        state : dict
            Its arrays are used without a copy.

        Returns
        -------
        KeyedVectors

        Raises
        ------
        ValueError
            If the state of a file is inconsistent.
        """
        vectors = cls._from_table(table_state.decode_table(state, cls._storage_type))
        vectors.text_options = validate_text_options(state.get("text_options"))
        for name, value in (state.get("attributes", {}) | state.get("locks", {})).items():
            if name[0] != "_" and not callable(getattr(cls, name, None)):  # A file cannot shadow a method.
                vars(vectors).setdefault(name, value)
        return vectors

    @classmethod
    def _from_gensim_state(cls, state: State) -> Self:
        return cls.from_state_dict(table_state.convert_gensim_state(state))


class FastTextKeyedVectors(KeyedVectors):
    """`KeyedVectors` composed from character n-grams, so that unknown words have vectors too.

    A known word's vector is the mean of its row in `vectors_vocab` and its n-grams' rows in
    `vectors_ngrams`. An unknown word's is the mean of its n-grams' rows, so `word in wv` is true for every
    string; `has_index_for` tells whether a word is in the vocabulary.

    Parameters
    ----------
    vector_size : int
        The number of dimensions.
    min_n, max_n : int
        The shortest and longest n-gram, in characters. With `max_n < min_n` there are none.
    bucket : int
        The number of rows that n-grams are hashed to.
    count : int
        The number of rows to reserve for `add_vector`.
    dtype : dtype
        Must be float32.

    Attributes
    ----------
    vectors_vocab : ndarray of shape (len(self), vector_size)
        The words' own rows, or None if quantized. Call `adjust_vectors` after changing them.
    vectors_ngrams : ndarray of shape (bucket, vector_size), or None
        The rows of all buckets, which the first read allocates; until then only the vocabulary's buckets
        take memory. Call `adjust_vectors` after changing them.
    vectors_vocab_lockf, vectors_ngrams_lockf : ndarray
        Only on a model's vectors: the factors for the training updates of those two matrices.
    """

    _storage_type = SubwordStorage
    _input_lock_name = "vectors_vocab_lockf"
    compatible_hash = True

    _storage: SubwordStorage = _delegate_attribute("_table", "storage")
    _buckets_word: tuple[KeyIndex, list[np.ndarray]] | None = None  # With the index that they are for.

    min_n: int = _delegate_attribute("_table.storage", "min_n")
    max_n: int = _delegate_attribute("_table.storage", "max_n")
    bucket: int = _delegate_attribute("_table.storage", "bucket")
    vectors_vocab: np.ndarray = _delegate_attribute("_table.storage", "vectors_vocab")

    def __init__(
        self, vector_size: int, min_n: int, max_n: int, bucket: int, count: int = 0, dtype: DTypeLike = REAL
    ) -> None:
        if np.dtype(dtype) != np.float32:
            raise ValueError(f"subword vectors are float32, not {np.dtype(dtype)}")
        super().__init__(vector_size, count)
        self._storage = SubwordStorage(self.vectors, min_n, max_n, bucket)

    @classmethod
    def from_facebook(cls, model: FacebookModel) -> Self:
        """Creates a table from a parsed fastText file.

        Parameters
        ----------
        model : FacebookModel
            The result of `read_facebook`. Its arrays are used without a copy.

        Returns
        -------
        FastTextKeyedVectors
        """
        arguments, word_vectors = model.arguments, model.word_vectors
        storage = SubwordStorage(word_vectors, arguments.minn, arguments.maxn, arguments.bucket)
        storage.vectors_vocab = word_vectors
        storage.set_ngrams(model.ngram_vectors[: storage.bucket])
        storage.ngrams = storage.get_ngram_table(arguments.dim).drop_zero_rows()
        vectors = cls._from_table(VectorTable(KeyIndex(list(model.words)), storage))
        vectors.expandos["count"] = model.counts
        vectors.adjust_vectors()
        if model.raw_words:  # fastText hashed other bytes than these words' UTF-8.
            rows = list(model.raw_words)
            means = storage.compute_means(word_vectors[rows], model.raw_words.values(), vectors.vector_size)
            storage.write_rows(rows, means, vectors.index_to_key)
        return vectors

    @property
    def vectors_ngrams(self) -> Matrix:
        """The rows of all buckets. One that was never trained is zero."""
        with self._table.lock.mutex:
            return self._storage.expand_ngrams(is_training=self._table._updater_count > 0)

    @vectors_ngrams.setter
    def vectors_ngrams(self, matrix: Matrix) -> None:
        self._storage.set_ngrams(matrix)

    @property
    def buckets_word(self) -> list[np.ndarray]:
        """The buckets of each key's n-grams."""
        cached, index = self._buckets_word, self._table.index
        if cached is None or cached[0] is not index or len(cached[1]) != len(self):
            offsets, buckets = self.compute_ngram_rows()
            cached = self._buckets_word = index, np.split(buckets.astype(np.uint32), offsets[1:])[:-1]
        return cached[1]

    def recalc_char_ngram_buckets(self) -> None:
        """Makes the next read of `buckets_word` recompute it."""
        self._buckets_word = None

    def compute_ngram_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Hashes the n-grams of all keys.

        Returns
        -------
        offsets, buckets : ndarray
            The key in row i has the buckets `buckets[offsets[i]:offsets[i + 1]]`.
        """
        return self._storage.compute_ngram_rows(self._table.index.keys)

    def _create_composer(self) -> Derivation:
        """Returns a function that derives `vectors` from these matrices, even if others get assigned."""
        storage = copy.copy(self._storage)
        return partial(storage.compute_means, storage.vectors_vocab, self._table.index.keys, self.vector_size)

    def _track_updates(self, compute_vectors: Derivation | None = None) -> AbstractContextManager[None]:
        return self._table.track_updates(compute_vectors or self._create_composer())

    def adjust_vectors(self) -> None:
        """Recomputes `vectors` from `vectors_vocab` and `vectors_ngrams`.

        Raises
        ------
        ValueError
            If one of them has the wrong shape.
        """
        with self._table.lock:
            self.vectors = self._create_composer()()

    def init_post_load(self, fb_vectors: np.ndarray) -> None:
        """Splits fastText's input matrix into `vectors_vocab` and `vectors_ngrams`.

        Parameters
        ----------
        fb_vectors : ndarray of shape (len(self) + bucket, vector_size)
            The words' rows, then the buckets'.

        Raises
        ------
        ValueError
            If the shape is wrong.
        """
        if fb_vectors.shape != (shape := (len(self) + self.bucket, self.vector_size)):
            raise ValueError(f"fb_vectors has shape {fb_vectors.shape}; expected {shape}")
        with self._table.lock:
            self.vectors_vocab, self.vectors_ngrams = np.split(np.array(fb_vectors, REAL), [len(self)])
            self.adjust_vectors()

    def __contains__(self, word: Key) -> bool:
        return (isinstance(word, str) and self.bucket > 0) or self._table.index.find_row(word) is not None

    def get_vector(self, word: Key, norm: bool = False) -> np.ndarray:
        """Returns the vector of a known or unknown word.

        Parameters
        ----------
        word : hashable
            A key or any string. An unknown word that is too short to have n-grams gets zeros.
        norm : bool
            Scale the vector to norm 1.

        Returns
        -------
        ndarray of shape (vector_size,)

        Raises
        ------
        KeyError
            If `word` is unknown and is not a string, or `bucket` is 0.
        """
        if word in self._table.index.key_to_index or not isinstance(word, str) or not self._storage.bucket:
            return KeyedVectors.get_vector(self, word, norm)
        vector = self._storage.compose_unknown_word(word, self.vector_size)
        return normalize(vector) if norm else vector

    def get_sentence_vector(self, sentence: Iterable[Key]) -> np.ndarray:
        """Returns the mean of the words' unit vectors.

        Parameters
        ----------
        sentence : iterable of str
            The tokens.

        Returns
        -------
        ndarray of shape (vector_size,)
        """
        return self.get_mean_vector(sentence)

    @classmethod
    def _from_gensim_state(cls, state: State) -> Self:
        if not state.get("compatible_hash", True):
            raise ValueError("it uses the faulty n-gram hash of old gensim versions")
        word_vectors, means = state["vectors_vocab"], state.get("vectors")
        if means is None:  # gensim does not save them.
            vectors = super()._from_gensim_state(state | {"vectors": word_vectors})
            vectors.adjust_vectors()
            return vectors
        # gensim's add_vectors extends only `vectors`.
        vectors = super()._from_gensim_state(state | {"vectors_vocab": resize_rows(word_vectors, len(means))})
        if rows := list(range(len(word_vectors), len(means))):
            vectors._storage.write_rows(rows, means[rows], vectors.index_to_key)
        return vectors

    def to_gensim(self) -> ForeignObject:
        """Returns a copy as gensim's class of the same name. It needs gensim.

        Returns
        -------
        gensim.models.fasttext.FastTextKeyedVectors
        """
        from gensim.models import fasttext

        target = fasttext.FastTextKeyedVectors(self.vector_size, self.min_n, self.max_n, self.bucket)
        buckets = self._copy_to_gensim(target).__dict__.pop("ngram_buckets")
        if buckets is not None:
            target.vectors_ngrams = NgramTable(target.vectors_ngrams, buckets, self.bucket)[:]
        target.recalc_char_ngram_buckets()
        return target


load_word2vec_format = KeyedVectors.load_word2vec_format
Word2VecKeyedVectors = Doc2VecKeyedVectors = EuclideanKeyedVectors = KeyedVectors
