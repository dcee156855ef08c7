"""Text that has been read once: token ids, sentence offsets and a vocabulary."""

import hashlib
import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Self, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from fastvec._native.text.token_lists import decode_sentences
from fastvec._utils.threads import resolve_workers
from fastvec._utils.validation import ParameterError
from fastvec.data import reading
from fastvec.data.columns import Columnar, is_columnar, read_column
from fastvec.data.encoding import EncodedCorpus, concatenate_corpora
from fastvec.data.offsets import validate_offsets
from fastvec.data.reading import ReadingOptions, Tokenize
from fastvec.data.sources import has_native_path
from fastvec.data.text_options import TextOptions, validate_text_options
from fastvec.data.tokenizers import reject_unsegmented
from fastvec.data.vocabulary import Token, Vocabulary
from fastvec.io.migrations import State
from fastvec.io.paths import PathLike, expand_path, is_url
from fastvec.io.serialization import Serializable
from fastvec.io.streams import open_read
from fastvec.io.tensors import is_tensor_file

# A token is a string or an integer. Integer arrays are sentences too.
Sentence: TypeAlias = Iterable[str | int] | np.ndarray
# What `sentences=` takes: a Corpus, a reader such as LineSentence, or any iterable of sentences.
Sentences: TypeAlias = Iterable[Sentence]

# Passes over the ids run in blocks, so that Ctrl-C can interrupt them.
BLOCK_SIZE = 1 << 24
SPLIT_HINT = "pass lists of tokens, such as text.split(), or use Corpus.from_texts(texts)"


def extract_paths(source: object) -> Sequence[PathLike] | None:
    """`source` as a sequence of paths, or None if it is neither a path nor a list of paths."""
    if isinstance(source, str | os.PathLike):
        return [source]
    if isinstance(source, list | tuple) and source and all(isinstance(x, str | os.PathLike) for x in source):
        return source
    return None


def is_saved(path: PathLike) -> bool:
    """Whether `path` is a file that `save` wrote."""
    if not os.path.isfile(expand_path(path)):  # Peeking would consume a pipe.
        return False
    with open_read(path) as stream:
        return is_tensor_file(stream.peek(16))


def validate_texts(texts: Iterable[Token] | Columnar) -> Iterable[Token]:
    if isinstance(texts, str | bytes):
        raise TypeError("texts must be an iterable of strings; for one text, pass [text]")
    if is_columnar(texts):
        return (text for records in read_column(texts) for text in records.to_list())
    reading.reject_table("texts", texts)
    return cast(Iterable[Token], texts)


def _reject_text_options(options: ReadingOptions, reason: str = "is already tokenized") -> None:
    for name, value in vars(options).items():
        if value != getattr(ReadingOptions, name):
            raise ParameterError(f"{name}= applies to text files, but this input {reason}", name)


def join_corpora(parts: Sequence["Corpus"]) -> "Corpus":
    """Their concatenation. It keeps the names and the text options only if all `parts` have them."""
    first, *rest = parts
    if not rest:
        return first
    options = [part.text_options for part in parts]
    steps = [
        x and (x.tokenize, [getattr(model, "phrasegrams", None) for model in x.phrases]) for x in options
    ]
    names = [name for part in parts for name in part.names or ()]
    return Corpus.from_encoded(
        concatenate_corpora(EncodedCorpus(part.ids, part.offsets, part.vocabulary) for part in parts),
        None if any(part.names is None for part in parts) else names,
        first.text_options if steps.count(steps[0]) == len(steps) else None,
    )


class Corpus(Serializable):
    """Sentences as token ids, read once and usable by any number of models.

    Iterating and indexing give lists of tokens.

    Parameters
    ----------
    source : path, list of paths, column, table, or iterable of sentences
        A file of text or records (optionally compressed), a directory, a URL, "-" for standard input, a
        list of those, or the paths of saved corpora. Or a column or a table of pyarrow, pandas, polars or
        Hugging Face datasets. Or an iterable of token lists or integer arrays, which is read once.
    tokenize : str or callable, default "whitespace"
        How text is split: "whitespace", as by `str.split`; "words", into lower-case runs of letters, digits
        and underscores; "terms", those of two or more characters; "sklearn", as by scikit-learn's default
        pattern; or by a function from a string to tokens. A name can have modifiers, as in "words+fold":
        "segment" splits Chinese, Japanese and Thai into words, "unsegmented" accepts them unsplit, "fold"
        removes accents and vowel marks, "turkish" lowercases I to ı, and "cased" preserves case.
    documents : {"lines", "files"}, default "lines"
        Whether each line or each file is a sentence.
    encoding : str, default "utf-8"
        The encoding of text files.
    errors : str, default "strict"
        The handler for undecodable bytes, as for `bytes.decode`.
    column : str, optional
        The field of records that has the strings, or the lists of tokens or integer ids; by default
        "text", or else the only string column. Record i is sentence i, and a null is an empty sentence.
    format : {"text", "jsonl", "csv", "tsv", "unquoted-tsv", "parquet"}, optional
        The format of all files; by default that of each file's extension.
    workers : int, optional
        The number of threads; by default all usable cores. The result does not depend on it.

    Attributes
    ----------
    ids : ndarray of int32
        Every token. Ids are assigned in order of first occurrence.
    offsets : ndarray of int64
        Sentence i is `ids[offsets[i]:offsets[i + 1]]`.
    vocabulary : Vocabulary
        The key and the count of each id.
    names : list of str or None
        The file name of each sentence, with `documents="files"`.
    text_options : TextOptions or None
        The tokenizer and the phrase models that produced the tokens; None for token lists.

    Raises
    ------
    TypeError
        If a sentence is a string, or a token is neither a string nor an integer.
    ValueError
        If a file is not text in `encoding`, a record is malformed, `column` is not found, an option
        does not apply to the input, or the text needs segmenting.
    OSError
        If a file is missing or truncated, or changes while it is read.
    """

    ids: np.ndarray
    offsets: np.ndarray
    vocabulary: Vocabulary
    names: list[str] | None = None
    text_options: TextOptions | None = None

    def __init__(
        self,
        source: "CorpusFile | Sentences",
        *,
        tokenize: Tokenize = "whitespace",
        documents: str = "lines",
        encoding: str = "utf-8",
        errors: str = "strict",
        column: str | None = None,
        format: str | None = None,
        workers: int | None = None,
    ) -> None:
        options = ReadingOptions(tokenize, documents, encoding, errors, column, format)
        self._read_source(source, options, tokenize, resolve_workers(workers))

    def _read_source(self, source: object, options: ReadingOptions, tokenize: Tokenize, workers: int) -> None:
        """`tokenize` splits strings. Unlike `options.tokenize`, it is no error for tokenized input."""
        reader = reading.FileReader(options)
        if is_columnar(source):
            _reject_text_options(replace(options, tokenize="whitespace", column=None), "is in memory")
            records = map(reader.validate_records, read_column(source, options.column))
            encoded = reading.encode_parts([records], tokenize, "lf", workers)
        elif (paths := extract_paths(source)) is None:
            _reject_text_options(options)
            return self._read_sentences(source, workers)  # type: ignore[arg-type]
        else:
            try:
                files = reading.list_files(paths, options)
            except OSError as error:
                if paths is source and isinstance(paths[0], str) and " " in paths[0]:
                    error.add_note(f"A list of strings is interpreted as paths. For sentences, {SPLIT_HINT}.")
                raise
            if is_saved(files[0].path):
                saved = join_corpora(
                    [Corpus.load(file.path, mmap=None if file.is_compressed else "c") for file in files]
                )
                _reject_text_options(options if saved.names is None else replace(options, documents="lines"))
                return self._read_sentences(saved, workers)
            encoded = reading.read_files(files, reader.read_parts, tokenize, options.newline, workers)
            self.names = [file.label for file in files] if options.documents == "files" else None
        self.ids, self.offsets, self.vocabulary = encoded
        self.text_options = None if reader.has_token_lists else TextOptions(tokenize)
        reject_unsegmented(self.ids, self.vocabulary, self.text_options and tokenize)

    def _read_sentences(self, source: Iterable[object], workers: int) -> None:
        if has_native_path(source):
            source = source._encode_corpus(workers)
            if isinstance(source, EncodedCorpus):  # gensim's readers split at whitespace.
                source = Corpus.from_encoded(source, None, TextOptions())
        if isinstance(source, Corpus):
            self.ids, self.offsets, self.vocabulary = source.ids, source.offsets, source.vocabulary
            self.names, self.text_options = source.names, source.text_options
        else:
            self.ids, self.offsets, self.vocabulary = reading.read_token_lists(source, workers)

    @classmethod
    def from_encoded(
        cls, encoded: EncodedCorpus, names: list[str] | None = None, text_options: TextOptions | None = None
    ) -> Self:
        """Wraps the output of fastvec's encoder without validation. For other arrays use `from_ids`."""
        corpus = cls.__new__(cls)
        corpus.ids, corpus.offsets, corpus.vocabulary = encoded
        corpus.names, corpus.text_options = names, text_options
        return corpus

    @classmethod
    def from_texts(
        cls, texts: Iterable[str] | Columnar, tokenize: Tokenize = "whitespace", workers: int | None = None
    ) -> Self:
        """Creates a corpus with one sentence, or document, for each string.

        Parameters
        ----------
        texts : iterable of str, column or table
            Read once. A table supplies its column "text", or else its only string column.
        tokenize : str or callable, default "whitespace"
            As for `Corpus`.
        workers : int, optional
            The number of threads; by default all usable cores.

        Returns
        -------
        Corpus

        Raises
        ------
        TypeError
            If `texts` is a string or a mapping, or contains anything but strings.
        """
        if is_columnar(texts):
            return cls(texts, tokenize=tokenize, workers=workers)
        reading.validate_tokenize(tokenize)
        encoded = reading.read_texts(validate_texts(texts), tokenize, resolve_workers(workers))
        reject_unsegmented(encoded.ids, encoded.vocabulary, tokenize)
        return cls.from_encoded(encoded, None, TextOptions(tokenize))

    @classmethod
    def from_ids(cls, ids: ArrayLike, offsets: ArrayLike, vocabulary: Vocabulary) -> Self:
        """Creates a corpus from arrays of token ids.

        Parameters
        ----------
        ids : array_like of int, shape (token_count,)
            Indices into `vocabulary`. An int32 array is used without a copy.
        offsets : array_like of int, shape (sentence_count + 1,)
            Non-decreasing, from 0 to `len(ids)`. An int64 array is used without a copy.
        vocabulary : Vocabulary
            The keys and their counts; see `Vocabulary.from_counts`.

        Returns
        -------
        Corpus

        Raises
        ------
        ValueError
            If an id or an offset is out of range, or is not an integer.
        """
        ids, offsets = np.asarray(ids), np.asarray(offsets)
        if not isinstance(vocabulary, Vocabulary):
            raise TypeError(f"vocabulary must be a Vocabulary, not {type(vocabulary).__name__}")
        if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu") or offsets.dtype.kind not in "iu":
            raise ValueError("ids and offsets must be one-dimensional arrays of integers")
        validate_offsets("offsets", offsets, len(ids))
        for start in range(0, len(ids), BLOCK_SIZE):
            block = ids[start : start + BLOCK_SIZE]
            if block.min() < 0 or block.max() >= len(vocabulary):
                raise ValueError(f"ids must be from 0 to len(vocabulary) - 1 = {len(vocabulary) - 1}")
        ids, offsets = np.ascontiguousarray(ids, np.int32), np.ascontiguousarray(offsets, np.int64)
        return cls.from_encoded(EncodedCorpus(ids, offsets, vocabulary))

    @property
    def token_count(self) -> int:
        """The number of tokens in all sentences."""
        return len(self.ids)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[list[Token]]:
        return decode_sentences(self.vocabulary.keys(), self.ids, self.offsets)

    def __getitem__(self, index: int) -> list[Token]:
        index = range(len(self))[operator.index(index)]
        return self.vocabulary.keys_of(self.ids[self.offsets[index] : self.offsets[index + 1]])

    def __repr__(self) -> str:
        return f"Corpus({len(self):,} sentences, {self.token_count:,} tokens, {len(self.vocabulary):,} keys)"

    def fingerprint(self) -> str:
        """Computes a hash of the sentences.

        Returns
        -------
        str
            A SHA-256 digest in hexadecimal. Equal sentences give equal digests, from any kind of source.
        """
        digest = hashlib.sha256()
        for array in (self.ids, self.offsets, self.vocabulary.text, self.vocabulary.starts):
            digest.update(len(array).to_bytes(8, "little"))
            for start in range(0, len(array), BLOCK_SIZE):
                digest.update(array[start : start + BLOCK_SIZE].data)
        return digest.hexdigest()

    def to_state_dict(self, include_code: bool = False) -> State:
        state = {"ids": self.ids, "offsets": self.offsets, "vocabulary": self.vocabulary, "names": self.names}
        state["text_options"] = self.text_options
        Corpus.from_state_dict(state)  # Raises now what loading would raise.
        return state

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        corpus = cls.from_ids(state["ids"], state["offsets"], state["vocabulary"])
        corpus.names = state.get("names")
        corpus.text_options = validate_text_options(state.get("text_options"))
        if corpus.names is not None and len(corpus.names) != len(corpus):
            raise ValueError(f"names has {len(corpus.names)} entries; expected {len(corpus)}")
        return corpus


# What `corpus_file=` takes: a file, a directory, a URL, "-", a list of those, a table or a Corpus.
CorpusFile: TypeAlias = PathLike | Sequence[PathLike] | Columnar | Corpus


def validate_source(sentences: object, corpus_file: object) -> object:
    """Returns the one that is not None, without reading it. Only `corpus_file` takes strings as paths."""
    source = corpus_file if sentences is None else sentences
    if source is None or (sentences is not None and corpus_file is not None):
        suffix = "" if source is None else ", not both"
        raise TypeError(f"pass either sentences (an iterable of token lists) or corpus_file (a path){suffix}")
    paths = extract_paths(source)
    if isinstance(sentences, str):
        is_path = os.path.exists(sentences) or is_url(sentences)
        raise TypeError(f"sentences is a string; {'pass a path as corpus_file=' if is_path else SPLIT_HINT}")
    if sentences is not None and paths is not None and isinstance(paths[0], str):
        raise TypeError(f"sentence 0 is a string; {SPLIT_HINT}")
    if paths is None and not isinstance(source, Corpus) and not is_columnar(source):
        if sentences is None:
            raise TypeError(f"corpus_file must be a path or a list of paths, not {type(source).__name__}")
        if not isinstance(source, Iterable) and not hasattr(source, "__getitem__"):
            raise TypeError(f"sentences must be an iterable of token lists, not {type(source).__name__}")
    return source


def as_corpus(
    sentences: Sentences | None = None,
    corpus_file: CorpusFile | None = None,
    *,
    tokenize: Tokenize = "whitespace",
    documents: str = "lines",
    encoding: str = "utf-8",
    errors: str = "strict",
    column: str | None = None,
    format: str | None = None,
    workers: int | None = None,
    recorded: TextOptions | None = None,
) -> Corpus:
    """The Corpus for a model's `sentences` or `corpus_file`.

    `recorded` supplies the phrases, and the tokenizer for strings if `tokenize` is the default.
    """
    source = validate_source(sentences, corpus_file)
    options = ReadingOptions(tokenize, documents, encoding, errors, column, format)
    if isinstance(source, Corpus):
        _reject_text_options(options)
        return apply_recorded_phrases(source, recorded, workers)
    if recorded and tokenize == "whitespace":
        tokenize = recorded.resolve_tokenizer()
    corpus = Corpus.__new__(Corpus)
    corpus._read_source(source, options, tokenize, resolve_workers(workers))
    return apply_recorded_phrases(corpus, recorded, workers)


def apply_recorded_phrases(corpus: Corpus, options: TextOptions | None, workers: int | None = None) -> Corpus:
    """Applies the phrase models of `options`, except for as many as `corpus` has already been through."""
    applied_count = len(corpus.text_options.phrases) if corpus.text_options else 0
    for model in options.phrases[applied_count:] if options else ():
        corpus = model._join_corpus(corpus, resolve_workers(workers))
    return corpus
