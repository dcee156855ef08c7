"""Reads the input of a model's `build_vocab` and `train` into a Corpus."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias, cast

from fastvec.data.corpus import Corpus, CorpusFile, Sentences, as_corpus
from fastvec.data.documents import Document, read_documents
from fastvec.data.text_options import TextOptions
from fastvec.models.config import Word2VecConfig
from fastvec.models.keyedvectors import KeyedVectors

Examples: TypeAlias = Sentences | Iterable[Document]


def read_corpus(
    config: Word2VecConfig,
    examples: Examples | None,
    corpus_file: CorpusFile | None,
    recorded: TextOptions | None,
) -> Corpus:
    """`recorded` holds the model's tokenizer and phrases, for `corpus_file`.

    None stands for the constructor's input, where an option that cannot apply to it is refused.
    """
    if config.model_type == "Doc2Vec" and corpus_file is None and not isinstance(examples, Corpus | None):
        examples = read_documents(examples, config.workers)
    options = config.reading_options
    if recorded is not None:
        is_read = corpus_file is None or isinstance(corpus_file, Corpus)
        options = {} if is_read else options | {"tokenize": "whitespace", "recorded": recorded}
    return as_corpus(cast(Sentences | None, examples), corpus_file, workers=config.workers, **options)


class CorpusReader:
    """Keeps what a generator or standard input gave, so that `train` can follow `build_vocab`."""

    def __init__(self) -> None:
        self._consumed: tuple[object, Corpus] | None = None

    def read(
        self,
        config: Word2VecConfig,
        wv: KeyedVectors,
        examples: Examples | None,
        corpus_file: CorpusFile | None,
    ) -> Corpus:
        source = corpus_file if examples is None else examples
        if self._consumed is not None and self._consumed[0] is source:
            return self._consumed[1]
        corpus = read_corpus(config, examples, corpus_file, wv.text_options or TextOptions(config.tokenize))
        is_consumed = isinstance(source, Iterator) or (isinstance(source, str) and source == "-")
        self._consumed = (source, corpus) if is_consumed else None
        return corpus
