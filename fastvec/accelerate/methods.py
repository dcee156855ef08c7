"""The replacements of gensim's public methods. Each takes gensim's function, then its arguments."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import pairwise
from operator import length_hint
from types import SimpleNamespace

import numpy as np
from gensim.models import Doc2Vec, Word2Vec
from gensim.models.doc2vec import TaggedDocument, TaggedLineDocument
from gensim.models.fasttext import FastTextKeyedVectors
from gensim.models.word2vec import LineSentence

from fastvec.accelerate import reading, views, vocabulary, weights
from fastvec.accelerate.fallback import UnsupportedError, decline_on_error, logger
from fastvec.accelerate.training import GensimBackend
from fastvec.data.corpus import Corpus
from fastvec.data.documents import get_tags
from fastvec.io.paths import PathLike

MAX_WORDS_PER_TOKEN = 10


@dataclass
class _Construction:
    """A constructor calls `train` right after `build_vocab`, so its corpus cannot change between them."""

    model: Word2Vec
    corpus: Corpus | None = None


_construction: ContextVar[_Construction | None] = ContextVar("construction", default=None)


def _get_construction(model: Word2Vec) -> _Construction:
    current = _construction.get()
    return current if current and current.model is model else _Construction(model)


def construct_model(original: Callable, model: Word2Vec, /, *arguments: object, **keywords: object) -> None:
    # A subclass's method may pass on another corpus, or change it.
    is_plain = not any(views.is_overridden(model, name) for name in ("build_vocab", "scan_vocab", "train"))
    token = _construction.set(_Construction(model) if is_plain else None)
    try:
        original(model, *arguments, **keywords)
    finally:
        _construction.reset(token)


def _select_source(model: Word2Vec, examples: Iterable | None, corpus_file: PathLike | None) -> Iterable:
    if corpus_file is None and isinstance(examples, Iterable):
        return examples
    if examples is not None or not reading.is_file(corpus_file):
        raise UnsupportedError("expected either an iterable as corpus_iterable or a file as corpus_file")
    return (TaggedLineDocument if isinstance(model, Doc2Vec) else LineSentence)(corpus_file)


@dataclass(slots=True)
class _CountedWords:
    """Has a document's length, and yields none of its words."""

    length: int

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[str]:
        return iter(())


def _iterate_tags(corpus: Corpus) -> Iterator[TaggedDocument]:
    keys, ids, offsets = get_tags(corpus)
    tags = [keys[index] for index in ids.tolist()]
    lengths = np.diff(corpus.offsets).tolist()
    for length, (start, stop) in zip(lengths, pairwise(offsets.tolist()), strict=True):
        yield TaggedDocument(_CountedWords(length), tags[start:stop])


def scan_vocab(
    original: Callable,
    model: Word2Vec,
    /,
    corpus_iterable: Iterable | None = None,
    corpus_file: PathLike | None = None,
    *arguments: object,
    **keywords: object,
) -> tuple[int, int]:
    views.validate_private_methods(model)
    if model.max_vocab_size:
        raise UnsupportedError("counting words with max_vocab_size is not implemented")
    source, is_tagged = _select_source(model, corpus_iterable, corpus_file), isinstance(model, Doc2Vec)
    with decline_on_error():
        workers = views.get_workers(model)
    if isinstance(source, Iterator):
        corpus = reading.read_corpus(source, is_tagged, workers)
    else:
        with decline_on_error():
            corpus = reading.read_natively(source, is_tagged, workers)
    if is_tagged:  # gensim assigns the rows of `dv`.
        original(model, _iterate_tags(corpus), None, *arguments, **keywords)
    counts = zip(corpus.vocabulary.keys(), corpus.vocabulary.counts.tolist(), strict=True)
    model.raw_vocab, _get_construction(model).corpus = defaultdict(int, counts), corpus
    logger.info("%s read %r", type(model).__name__, corpus)
    return corpus.token_count, len(corpus)


class _PreparedError(Exception):
    """Leaves gensim's `train` before its first epoch."""


class _LeaveTraining:
    def on_train_begin(self, model: Word2Vec) -> None:
        raise _PreparedError


def _is_short_call(model: Word2Vec, examples: object, epochs: int | None) -> bool:
    """Whether gensim would finish before fastvec has built its tables, as in a loop over single sentences."""
    min_token_count = len(model.wv) // MAX_WORDS_PER_TOKEN // (epochs or 1)
    if not isinstance(examples, list | tuple) or len(examples) >= min_token_count:
        return False
    return sum(length_hint(getattr(example, "words", example)) for example in examples) < min_token_count


def train_model(
    original: Callable, model: Word2Vec, /, *arguments: object, **keywords: object
) -> tuple[int, int]:
    construction = _get_construction(model)
    corpus, construction.corpus = construction.corpus, None
    views.validate_private_methods(model)
    if hasattr(original, "__wrapped__") or not original.__module__.startswith("gensim."):
        raise UnsupportedError("another library had replaced train before patch_gensim was called")
    with decline_on_error():
        views.build_config(model)
        call = inspect.signature(original).bind(model, *arguments, **keywords)
        call.apply_defaults()
        options = SimpleNamespace(**call.arguments)
    if _is_short_call(model, options.corpus_iterable, options.epochs):
        raise UnsupportedError(f"the call has fewer tokens than 1/{MAX_WORDS_PER_TOKEN} of the vocabulary")
    # gensim validates the call, raises its own errors, logs its warnings, and sets `alpha` and `epochs`.
    call.arguments["callbacks"] = [_LeaveTraining()]
    with suppress(_PreparedError):
        original(*call.args, **call.kwargs)

    source = _select_source(model, options.corpus_iterable, options.corpus_file)
    if options.corpus_file is not None and not options.total_words:
        raise UnsupportedError("corpus_file needs total_words")
    with decline_on_error():
        shared_weights, callbacks = views.SharedWeights(model), list(options.callbacks)
    workers = shared_weights.config.workers
    if corpus is None:
        corpus = reading.read_corpus(source, isinstance(model, Doc2Vec), workers)
    if not corpus.token_count:
        raise UnsupportedError("the corpus has no tokens")
    logger.info("%s trains on %r, with workers=%d", type(model).__name__, corpus, workers)
    return GensimBackend(model, shared_weights, source, corpus, callbacks).run_training()


# By class and method name. FastText inherits those of Word2Vec, and Doc2Vec's own methods call them.
REPLACEMENTS: dict[tuple[type, str], Callable] = {
    (Word2Vec, "__init__"): construct_model,
    (Word2Vec, "scan_vocab"): scan_vocab,
    (Doc2Vec, "scan_vocab"): scan_vocab,
    (Word2Vec, "prepare_vocab"): vocabulary.prepare_vocab,
    (Word2Vec, "make_cum_table"): vocabulary.make_cum_table,
    (Word2Vec, "create_binary_tree"): vocabulary.create_binary_tree,
    (Word2Vec, "init_weights"): weights.initialize_weights,
    (Word2Vec, "train"): train_model,
    (FastTextKeyedVectors, "recalc_char_ngram_buckets"): weights.compute_buckets,
    (FastTextKeyedVectors, "adjust_vectors"): weights.compose_word_vectors,
}
