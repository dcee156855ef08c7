"""Documents with tags, and their reading into a Corpus."""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple, Protocol, Self

import numpy as np

from fastvec.data.brown import BrownCorpus
from fastvec.data.corpus import Corpus, Sentence
from fastvec.data.reading import read_files
from fastvec.data.sources import LineSentence
from fastvec.data.text_files import TextFile
from fastvec.io.paths import PathLike


class Document(Protocol):
    """Any object with these attributes, such as gensim's TaggedDocument."""

    @property
    def words(self) -> Sentence: ...
    @property
    def tags(self) -> Iterable[Hashable]: ...


class TaggedDocument(NamedTuple):
    """A document for Doc2Vec.

    Attributes
    ----------
    words : list of str or int
        Its tokens.
    tags : list of str or int
        The keys of its vectors: usually one that no other document has.
    """

    words: Any
    tags: Any

    def __str__(self) -> str:
        return f"{type(self).__name__}<{self.words}, {self.tags}>"


class TaggedLineDocument:
    """Yields a TaggedDocument for each line, blank ones too, tagged with its index from 0.

    Parameters
    ----------
    source : path or file
        UTF-8 text, which is split on whitespace.
    """

    def __init__(self, source: PathLike | IO[str] | IO[bytes]) -> None:
        self.source = source

    def __iter__(self) -> Iterator[TaggedDocument]:
        for index, line in enumerate(LineSentence(self.source).iterate_lines()):
            yield TaggedDocument(line.split(), [index])


class TaggedBrownCorpus:
    """Yields the sentences of `BrownCorpus`, tagged with their file and line.

    Parameters
    ----------
    dirname : path
        The directory of the corpus.
    """

    def __init__(self, dirname: PathLike) -> None:
        self.dirname = dirname

    def __iter__(self) -> Iterator[TaggedDocument]:
        for path, index, words in BrownCorpus(self.dirname).enumerate_sentences():
            yield TaggedDocument(words, [f"{path}_SENT_{index}"])


class Tags(NamedTuple):
    """Document i has the tags `keys[k]` for k in `ids[offsets[i]:offsets[i + 1]]`."""

    keys: Sequence[Hashable]
    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_document_count(cls, count: int) -> Self:
        return cls(range(count), np.arange(count, dtype=np.int32), np.arange(count + 1))


class TaggedCorpus(Corpus):
    tags: Tags


def get_tags(corpus: Corpus) -> Tags:
    return corpus.tags if isinstance(corpus, TaggedCorpus) else Tags.from_document_count(len(corpus))


def _unpack_document(document: Document, index: int) -> tuple[Sentence, Iterable[Hashable]]:
    if not hasattr(document, "words") or not hasattr(document, "tags"):
        raise TypeError(
            f"document {index} is a {type(document).__name__}; pass TaggedDocument(words, tags), "
            "or a Corpus to have the documents numbered"
        )
    tags = document.tags
    if type(tags) is not list and (isinstance(tags, str | bytes) or not isinstance(tags, Iterable)):
        raise TypeError(f"the tags of document {index} must be a list, such as [{tags!r}]")
    return document.words, tags


def read_documents(documents: object, workers: int) -> Corpus:
    """Reads them once. The result is a plain Corpus where the tags are the line numbers."""
    if type(documents) is TaggedLineDocument and isinstance(documents.source, str | os.PathLike):
        return Corpus.from_encoded(
            read_files([TextFile(documents.source)], TextFile.read_chunks, "whitespace", "lf", workers)
        )
    if isinstance(documents, str | os.PathLike) or not isinstance(documents, Iterable):
        type_name = type(documents).__name__
        raise TypeError(
            f"documents must be an iterable of TaggedDocument, not {type_name}; a path is corpus_file="
        )
    tag_ids: dict[Hashable, int] = {}
    ids: list[int] = []
    offsets = [0]

    def iterate_words() -> Iterator[Sentence]:
        for index, document in enumerate(documents):
            words, tags = _unpack_document(document, index)
            for tag in tags:
                if tag is None or type(tag).__hash__ is None or (isinstance(tag, float) and tag != tag):
                    raise TypeError(f"document {index} has the tag {tag!r}; use strings or integers")
                ids.append(tag_ids.setdefault(tag, len(tag_ids)))
            offsets.append(len(ids))
            yield words

    corpus = TaggedCorpus(iterate_words(), workers=workers)
    keys = [tag.item() if isinstance(tag, np.generic) else tag for tag in tag_ids]
    corpus.tags = Tags(keys, np.array(ids, np.int32), np.array(offsets, np.int64))
    return corpus
