"""Reads the inputs of gensim's models into a Corpus, with the tokens that gensim would see."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from itertools import count

import numpy as np
from gensim.models import doc2vec, word2vec

from fastvec.data import documents, sources
from fastvec.data.corpus import Corpus
from fastvec.data.reading import read_token_lists
from fastvec.data.vocabulary import Vocabulary

READERS: dict[type, Callable[..., Iterable]] = {
    word2vec.LineSentence: sources.LineSentence,
    word2vec.PathLineSentences: sources.PathLineSentences,
    word2vec.Text8Corpus: sources.Text8Corpus,
    doc2vec.TaggedLineDocument: documents.TaggedLineDocument,
}


class InternedVocabulary(Vocabulary):
    """Its keys are any hashable objects, which were numbered before they were encoded."""

    def __init__(self, encoded: Vocabulary, tokens: list[Hashable]) -> None:
        super().__init__(encoded.text, encoded.starts, encoded.counts)
        self._tokens = tokens

    def keys(self) -> list[Hashable]:
        return self._tokens

    def lookup_indices(self, key_to_index: Mapping[Hashable, int]) -> np.ndarray:
        return np.array([key_to_index.get(token, -1) for token in self._tokens], np.int32)


def is_file(path: object) -> bool:
    return isinstance(path, str | os.PathLike) and os.path.isfile(path)


def _convert_reader(source: object) -> Iterable | None:
    """fastvec's equivalent of one of gensim's readers of local files. A subclass may read otherwise."""
    if (reader_class := READERS.get(type(source))) is None:
        return None
    attributes = vars(source)
    paths = attributes.get("input_files") or [attributes.get("source", attributes.get("fname"))]
    if not all(map(is_file, paths)):
        return None
    options = {name: attributes[name] for name in ("max_sentence_length", "limit") if name in attributes}
    reader = reader_class(paths[0], **options)
    if isinstance(reader, sources.PathLineSentences):
        reader.input_files = paths  # gensim's list includes hidden files.
    return reader


def is_static(source: object) -> bool:
    """Whether each pass over `source` is known to give the same sentences."""
    return type(source) in (list, tuple, np.ndarray) or type(source) in READERS


def read_natively(source: Iterable, is_tagged: bool, workers: int) -> Corpus:
    """Raises TypeError or ValueError for some inputs that gensim accepts, such as tuples as tokens."""
    reader = _convert_reader(source)
    if is_tagged:
        return documents.read_documents(source if reader is None else reader, workers)
    if reader is None:  # `Corpus` would take a list of strings for paths, and split a column of strings.
        return Corpus.from_encoded(read_token_lists(source, workers))
    return Corpus(reader, workers=workers)


def read_corpus(source: Iterable, is_tagged: bool, workers: int) -> Corpus:
    """Reads any input that gensim accepts. An iterator gets no second attempt, so it is read in Python."""
    if not isinstance(source, Iterator):
        try:
            return read_natively(source, is_tagged, workers)
        except (TypeError, ValueError):
            pass  # An error of the iterable itself is raised again below.
    token_ids: dict[Hashable, int] = defaultdict(count().__next__)

    def intern_tokens(tokens: Iterable[Hashable]) -> list[int]:
        return list(map(token_ids.__getitem__, tokens))

    def intern_document(document: documents.Document) -> documents.Document:
        return documents.TaggedDocument(intern_tokens(document.words), list(document.tags))

    examples = map(intern_document, source) if is_tagged else map(intern_tokens, source)
    corpus = read_natively(examples, is_tagged, workers)
    corpus.vocabulary = InternedVocabulary(corpus.vocabulary, list(token_ids))
    return corpus


def have_equal_contents(first: Corpus, second: Corpus) -> bool:
    first_parts, second_parts = (
        (corpus.ids, corpus.offsets, *documents.get_tags(corpus)[1:]) for corpus in (first, second)
    )
    return (
        all(map(np.array_equal, first_parts, second_parts))
        and first.vocabulary.keys() == second.vocabulary.keys()
        and documents.get_tags(first).keys == documents.get_tags(second).keys
    )
