"""Extracts terms from texts, under scikit-learn's options."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeAlias

from fastvec._utils.validation import validate_choice, validate_int
from fastvec.counts.ngrams import Terms, extract_ngrams
from fastvec.counts.stop_words import ENGLISH_STOP_WORDS
from fastvec.data.corpus import Corpus, validate_texts
from fastvec.data.tokenizers import UnsegmentedTextError
from fastvec.io.migrations import State

# A Corpus or strings; or whatever a custom tokenizer or analyzer accepts, such as token lists.
Documents: TypeAlias = Iterable[Any]

SKLEARN_TOKEN_PATTERN = r"(?u)\b\w\w+\b"
TOKENIZATION_DEFAULTS = {
    "strip_accents": None,
    "lowercase": True,
    "preprocessor": None,
    "tokenizer": None,
    "token_pattern": None,
    "analyzer": "word",
}


def _strip_combining_marks(text: str) -> str:
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def _strip_non_ascii(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


ACCENT_STRIPPERS = {"unicode": _strip_combining_marks, "ascii": _strip_non_ascii}


def extract_terms(documents: Documents, options: State, workers: int) -> Terms:
    """`options` are those of a TfidfVectorizer. A Corpus keeps its own tokenization."""
    ngram_range = options["ngram_range"]
    if not isinstance(ngram_range, tuple | list) or len(ngram_range) != 2:
        raise ValueError(f"ngram_range must be a pair such as (1, 2), not {ngram_range!r}")
    min_n = validate_int("ngram_range[0]", ngram_range[0])
    max_n = validate_int("ngram_range[1]", ngram_range[1], min_n)
    is_lowercased = options["lowercase"] and not options["preprocessor"] and not isinstance(documents, Corpus)
    stop_words = _resolve_stop_words(options["stop_words"], is_lowercased)
    changed = [name for name, default in TOKENIZATION_DEFAULTS.items() if options[name] != default]
    if is_sklearn_pattern := options["token_pattern"] == SKLEARN_TOKEN_PATTERN:
        changed.remove("token_pattern")
    if isinstance(documents, Corpus):
        if changed:
            raise ValueError(f"{changed[0]} applies to strings, and a Corpus is already tokenized")
        corpus = documents
    elif not changed:
        corpus = _tokenize_texts(documents, "sklearn+unsegmented" if is_sklearn_pattern else "terms", workers)
    elif callable(options["analyzer"]):
        if max_n > 1 or stop_words or {"tokenizer", "preprocessor", "strip_accents"}.intersection(changed):
            raise ValueError("a callable analyzer replaces the other text options; omit them")
        corpus = Corpus(map(options["analyzer"], validate_texts(documents)), workers=workers)
    else:
        documents = validate_texts(documents)
        for step in _build_pipeline(options):
            documents = map(step, documents)
        if options["tokenizer"] or options["token_pattern"] is not None:
            tokenizer = options["tokenizer"] or _compile_pattern(options["token_pattern"]).findall
            corpus = Corpus(map(tokenizer, documents), workers=workers)
        else:
            corpus = _tokenize_texts(documents, "terms+cased", workers)
    return extract_ngrams(corpus, min_n, max_n, stop_words, workers)


def _tokenize_texts(texts: Documents, tokenize: str, workers: int) -> Corpus:
    try:
        return Corpus.from_texts(texts, tokenize, workers)
    except UnsegmentedTextError:
        raise UnsegmentedTextError(
            "the text needs segmenting: it has no spaces between words. Pass "
            'Corpus.from_texts(texts, "words+segment") instead of the strings, or set token_pattern'
        ) from None


def _resolve_stop_words(stop_words: str | Collection[str] | None, is_lowercased: bool) -> frozenset[str]:
    if isinstance(stop_words, str) and stop_words == "english":
        return ENGLISH_STOP_WORDS
    # The first call would exhaust an iterator.
    if isinstance(stop_words, str) or not isinstance(stop_words, Collection | None):
        raise ValueError(f'stop_words must be "english" or a list of words, not {stop_words!r}')
    words = frozenset(() if stop_words is None else stop_words)
    if is_lowercased and (capitalized := [word for word in words if word != word.lower()]):
        warnings.warn(f"the stop word {min(capitalized)!r} never matches lowercased text", stacklevel=2)
    return words


def _build_pipeline(options: State) -> list[Callable[..., object]]:
    """The functions that precede tokenization, in order."""
    preprocessor, strip_accents = options["preprocessor"], options["strip_accents"]
    if options["analyzer"] != "word":
        raise ValueError(f'analyzer must be "word" or a function, not {options["analyzer"]!r}')
    if preprocessor and strip_accents:
        raise ValueError("preprocessor replaces strip_accents; pass only one of them")
    if options["tokenizer"] and options["token_pattern"] not in (None, SKLEARN_TOKEN_PATTERN):
        raise ValueError("tokenizer replaces token_pattern; pass only one of them")
    if isinstance(strip_accents, str):
        strip_accents = ACCENT_STRIPPERS[validate_choice("strip_accents", strip_accents, ACCENT_STRIPPERS)]
    steps = preprocessor or (str.lower if options["lowercase"] else None), strip_accents
    return [step for step in steps if step is not None]


def _compile_pattern(token_pattern: str) -> re.Pattern[str]:
    try:
        pattern = re.compile(token_pattern)
    except (re.error, TypeError) as error:
        raise ValueError(f"token_pattern {token_pattern!r} is not a regular expression: {error}") from None
    if pattern.groups > 1:
        raise ValueError(f"token_pattern has {pattern.groups} capturing groups; expected at most 1")
    return pattern
