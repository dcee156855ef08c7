"""Detects collocations such as `new_york`, with gensim's API and scores."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Self, TypeAlias, TypeGuard, TypeVar

from fastvec._native.text.phrasing import PHRASE_LIMIT, join_tokens
from fastvec._native.text.word_table import WordTable
from fastvec._utils.observed_dict import ObservedDict
from fastvec._utils.threads import resolve_workers
from fastvec._utils.validation import validate_float, validate_int
from fastvec.data.chunks import to_bytes
from fastvec.data.corpus import Corpus, CorpusFile, Sentences, as_corpus
from fastvec.data.text_options import TextOptions
from fastvec.data.vocabulary import Vocabulary, build_word_table
from fastvec.io.migrations import State
from fastvec.io.serialization import Serializable
from fastvec.phrases import joining
from fastvec.phrases.counting import PhraseCounts
from fastvec.phrases.scoring import (
    NEGATIVE_INFINITY,
    SCORERS,
    Scorer,
    npmi_scorer,
    original_scorer,
    raise_missing_scorer,
    resolve_scorer,
)

Item = TypeVar("Item")
ScoredPhrase: TypeAlias = tuple[str, float] | tuple[None, None]

# Freezing costs as much as scoring about this many tokens, plus one for every 16 keys.
MIN_FREEZING_COST = 500
# Up to this many tokens are counted faster as strings than by building a Corpus.
MAX_UNENCODED_TOKENS = 256
ENGLISH_CONNECTOR_WORDS = frozenset(
    ["a", "an", "and", "at", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with", "without"]
)


def _get_settings(model: "Phrases | FrozenPhrases", include_code: bool) -> State:
    scorer_name = next((name for name, scorer in SCORERS.items() if scorer is model.scoring), None)
    delimiter, connector_words = _validate_joining(model.delimiter, model.connector_words)
    return {
        "min_count": model.min_count,
        "threshold": model.threshold,
        "delimiter": delimiter,
        "connector_words": connector_words,
        "scoring": model.scoring if include_code else scorer_name,
        "workers": model.workers if include_code else None,
    }


def _validate_joining(delimiter: str, connector_words: Iterable[str]) -> tuple[str, frozenset[str]]:
    if not isinstance(delimiter, str):
        raise TypeError(f"delimiter must be a string, not {delimiter!r}")
    if isinstance(connector_words, str):
        raise TypeError("connector_words must be a collection of words, not a string")
    return str(delimiter), frozenset(connector_words)


def _set_settings(model: "Phrases | FrozenPhrases", state: State) -> None:
    model.min_count, model.threshold = state["min_count"], state["threshold"]
    model.delimiter, model.connector_words = _validate_joining(state["delimiter"], state["connector_words"])
    scoring, model.workers = state["scoring"], state.get("workers")
    model.scoring = scoring if callable(scoring) else SCORERS.get(scoring, raise_missing_scorer)


def _convert_gensim_state(state: State) -> State:
    scorer = state["scoring"]  # A dotted name from a file, or a function from memory.
    path = f"{scorer.__module__}.{getattr(scorer, '__name__', '')}" if callable(scorer) else scorer
    names = {f"gensim.models.phrases.{function.__name__}": name for name, function in SCORERS.items()}
    return state | {"scoring": names.get(path, scorer)}


def _is_short_input(sentences: object) -> TypeGuard[list[list[str]]]:
    if type(sentences) is not list or len(sentences) > MAX_UNENCODED_TOKENS:
        return False
    is_short = {list}.issuperset(map(type, sentences)) and sum(map(len, sentences)) <= MAX_UNENCODED_TOKENS
    return is_short and {str}.issuperset(map(type, itertools.chain(*sentences)))


class Phrases(Serializable):
    """Counts words and pairs of words, and joins the pairs that score above `threshold`.

    `phrases[tokens]`, `phrases[sentences]` and `phrases[corpus]` return their input with phrases joined.

    Parameters
    ----------
    sentences : iterable of token lists, or Corpus, optional
        Text to count. `add_vocab` counts more.
    min_count : float, default 5
        Rarer pairs are not joined by the built-in scorers.
    threshold : float, default 10.0
        The score that a pair must exceed: positive for "default", from -1 to 1 for "npmi".
    max_vocab_size : int, default 40000000
        Above this number of distinct words and pairs, the rarest are dropped.
    delimiter : str, default "_"
        Joins the words of a phrase.
    progress_per : int, default 10000
        Accepted for compatibility with gensim; it has no effect.
    scoring : {"default", "npmi"} or callable, default "default"
        `original_scorer`, `npmi_scorer`, or a function with the same parameters. `save` does not store a
        function; assign it to `scoring` after loading.
    connector_words : iterable of str, optional
        Words that may occur inside a phrase, as in `bank_of_america`, but not at its ends, such as
        `ENGLISH_CONNECTOR_WORDS`.
    corpus_file : path or list of paths, optional
        Files of text or records to count, in place of `sentences`.
    column, format : str, optional
        The field and the format of the records in `corpus_file`; see `Corpus`.
    workers : int, optional
        The number of threads; by default all usable cores.

    Attributes
    ----------
    vocab : mapping of str to int
        The counts of words and of joined pairs. Read-only.
    corpus_word_count : int
        The number of tokens counted.

    Raises
    ------
    ValueError
        If an option is out of range.
    TypeError
        If a sentence is a string, or a token is not one.
    """

    min_count: float
    threshold: float
    delimiter: str
    connector_words: frozenset[str]
    scoring: Scorer
    workers: int | None
    max_vocab_size: int
    progress_per: int
    vocab: PhraseCounts
    corpus_word_count: int
    _frozen: "tuple[tuple[object, ...], FrozenPhrases] | None" = None
    _joined_token_count: int = 0

    analyze_sentence = joining.analyze_sentence
    find_phrases = joining.find_phrases
    __getitem__ = joining.apply_phrases

    def __init__(
        self,
        sentences: Sentences | None = None,
        min_count: float = 5,
        threshold: float = 10.0,
        max_vocab_size: int = 40_000_000,
        delimiter: str = "_",
        progress_per: int = 10_000,
        scoring: str | Scorer = "default",
        connector_words: Iterable[str] = frozenset(),
        *,
        corpus_file: CorpusFile | None = None,
        column: str | None = None,
        format: str | None = None,
        workers: int | None = None,
    ) -> None:
        self.delimiter, self.connector_words = _validate_joining(delimiter, connector_words)
        validate_float("min_count", min_count, 0, above=True)
        self.min_count, self.threshold = min_count, threshold
        self.scoring = resolve_scorer(scoring, threshold)
        self.max_vocab_size = validate_int("max_vocab_size", max_vocab_size)
        self.progress_per, self.workers = progress_per, resolve_workers(workers)
        self.vocab, self.corpus_word_count = PhraseCounts(), 0
        if sentences is not None or corpus_file is not None:
            self.add_vocab(sentences, corpus_file=corpus_file, column=column, format=format)

    def __str__(self) -> str:
        return (
            f"Phrases<{len(self.vocab)} vocab, min_count={self.min_count}, threshold={self.threshold}, "
            f"max_vocab_size={self.max_vocab_size}>"
        )

    def add_vocab(
        self,
        sentences: Sentences | None = None,
        *,
        corpus_file: CorpusFile | None = None,
        column: str | None = None,
        format: str | None = None,
    ) -> None:
        """Adds the counts of more text.

        Parameters
        ----------
        sentences : iterable of token lists, or Corpus, optional
        corpus_file : path or list of paths, optional
            Files of text or records, in place of `sentences`.
        column, format : str, optional
            The field and the format of the records in `corpus_file`; see `Corpus`.

        Raises
        ------
        TypeError
            If a sentence is a string, or a token is not one. Nothing is then counted.
        """
        if corpus_file is column is format is None and _is_short_input(sentences):
            with self.vocab.lock:
                self._frozen, self._joined_token_count = None, 0
                for sentence in sentences:
                    self.vocab.add_sentence(sentence, self.connector_words, self.delimiter)
                    self.corpus_word_count += len(sentence)
                self.vocab.prune_keys(self.max_vocab_size)
            return
        workers = resolve_workers(self.workers)
        corpus = as_corpus(sentences, corpus_file, column=column, format=format, workers=workers)
        with self.vocab.lock:
            self._frozen, self._joined_token_count = None, 0
            self.vocab.add_corpus(corpus, self.connector_words, self.delimiter, self.max_vocab_size, workers)
            self.corpus_word_count += corpus.token_count

    def _compute_score(self, worda_count: int, wordb_count: int, bigram_count: int) -> float:
        return self.scoring(
            worda_count=worda_count,
            wordb_count=wordb_count,
            bigram_count=bigram_count,
            len_vocab=len(self.vocab),
            min_count=self.min_count,
            corpus_word_count=self.corpus_word_count,
        )

    def score_candidate(self, word_a: str, word_b: str, in_between: list[str]) -> ScoredPhrase:
        """Scores one candidate phrase.

        Parameters
        ----------
        word_a, word_b : str
            The first and the last word.
        in_between : list of str
            The connector words between them.

        Returns
        -------
        (str, float) or (None, None)
            The phrase and its score, if the score exceeds `threshold`.
        """
        get_count, phrase = self.vocab.get_count, self.delimiter.join([word_a, *in_between, word_b])
        if (count := get_count(phrase)) and (count_a := get_count(word_a)) and (count_b := get_count(word_b)):
            score = self._compute_score(count_a, count_b, count)
            if score > self.threshold and len(to_bytes(phrase)) <= PHRASE_LIMIT:
                return phrase, score
        return None, None

    def _iterate_phrases(self) -> Iterator[tuple[str, str, str, float]]:
        """The phrase, first word, last word and score of every candidate that would be joined."""
        # With these, no candidate below min_count can exceed the threshold.
        is_builtin = self.scoring is npmi_scorer or (self.scoring is original_scorer and self.threshold >= 0)
        min_count, vocabulary = self.min_count if is_builtin else 1, self.vocab.counter.get_view()
        constants = (len(self.vocab), self.min_count, self.corpus_word_count)
        for rows in self.vocab.iterate_segmentations(min_count, self.connector_words, self.delimiter):
            counts = vocabulary.counts[rows.T[[1, 2, 0]]].tolist()
            if is_builtin:  # Positional arguments are three times as fast.
                scores = list(map(self.scoring, *counts, *map(itertools.repeat, constants)))
            else:
                scores = list(map(self._compute_score, *counts))
            accepted = [row for row, score in enumerate(scores) if score > self.threshold]
            phrases, first_words, last_words = map(vocabulary.keys_of, rows[accepted].T)
            yield from zip(phrases, first_words, last_words, [scores[row] for row in accepted], strict=True)

    def freeze(self) -> "FrozenPhrases":
        """Creates a small model that joins the same phrases, without the counts.

        Returns
        -------
        FrozenPhrases
        """
        return FrozenPhrases(self)

    def export_phrases(self) -> dict[str, float]:
        """Lists every phrase that scores above `threshold`.

        Returns
        -------
        dict of str to float
            The score of each phrase.
        """
        return dict(self._get_frozen().phrasegrams)

    def _get_frozen(self) -> "FrozenPhrases":
        settings = (self.min_count, self.threshold, self.scoring, self.delimiter, self.connector_words)
        with self.vocab.lock:
            if self._frozen is None or self._frozen[0] != settings:
                self._frozen = settings, self.freeze()
            return self._frozen[1]

    def _join_tokens(self, sentence: Iterable[str], scores: dict[int, float] | None = None) -> list[str]:
        # Freezing is a pass over all counts, so it is deferred until scoring has cost as much.
        if self._joined_token_count > len(self.vocab) // 16 + MIN_FREEZING_COST:
            return self._get_frozen()._join_tokens(sentence, scores)
        with self.vocab.lock:
            tokens = join_tokens(sentence, self, self.vocab.counter.table, None, scores)
        self._joined_token_count += len(tokens)
        return tokens

    def _join_corpus(self, corpus: Corpus, workers: int) -> Corpus:
        return self._get_frozen()._join_corpus(corpus, workers)

    def to_state_dict(self, include_code: bool = False) -> State:
        return _get_settings(self, include_code) | {
            "max_vocab_size": self.max_vocab_size,
            "progress_per": self.progress_per,
            "corpus_word_count": self.corpus_word_count,
            "vocab": self.vocab.counter.get_view(),
        }

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        phrases = cls.__new__(cls)
        _set_settings(phrases, state)
        phrases.max_vocab_size, phrases.progress_per = state["max_vocab_size"], state["progress_per"]
        if not isinstance(state["vocab"], Vocabulary):
            raise ValueError(f"vocab is a {type(state['vocab']).__name__}; expected a Vocabulary")
        phrases.vocab, phrases.corpus_word_count = PhraseCounts(state["vocab"]), state["corpus_word_count"]
        return phrases

    @classmethod
    def _from_gensim_state(cls, state: State) -> Self:
        state = _convert_gensim_state(state)
        return cls.from_state_dict(state | {"vocab": Vocabulary.from_counts(state["vocab"])})


class FrozenPhrases(Serializable):
    """The phrases of a `Phrases`, without its counts. It is applied in the same way.

    Parameters
    ----------
    phrases_model : Phrases

    Attributes
    ----------
    phrasegrams : dict of str to float
        The score of each phrase. Edit it to add or remove phrases.
    """

    min_count: float
    threshold: float
    delimiter: str
    connector_words: frozenset[str]
    scoring: Scorer
    workers: int | None
    phrasegrams: dict[str, float]
    # Scores by first and last word: `new_york times` and `new york_times` have one text but two scores.
    _segmentations: dict[str, dict[tuple[str, str], float]]

    analyze_sentence = joining.analyze_sentence
    find_phrases = joining.find_phrases
    __getitem__ = joining.apply_phrases

    def __init__(self, phrases_model: Phrases) -> None:
        if not isinstance(phrases_model, Phrases):
            raise TypeError(f"phrases_model must be a Phrases, not {type(phrases_model).__name__}")
        _set_settings(self, _get_settings(phrases_model, include_code=True))
        best_scores: dict[str, float] = {}
        self._segmentations = {}
        with phrases_model.vocab.lock:
            for phrase, first, last, score in phrases_model._iterate_phrases():
                best_scores[phrase] = max(score, best_scores.get(phrase, score))
                if phrase.find(self.delimiter) != phrase.rfind(self.delimiter):
                    self._segmentations.setdefault(phrase, {})[first, last] = score
        self.phrasegrams = ObservedDict(best_scores)

    def __str__(self) -> str:
        return (
            f"FrozenPhrases<{len(self.phrasegrams)} phrases, min_count={self.min_count}, "
            f"threshold={self.threshold}>"
        )

    def _get_segmentations(self, phrase: str) -> dict[tuple[str, str], float]:
        """Empty if the score in `phrasegrams` applies to every segmentation, as an edited score does."""
        scores = self._segmentations.get(phrase)
        return scores if scores and max(scores.values()) == self.phrasegrams.get(phrase) else {}

    def score_candidate(self, word_a: str, word_b: str, in_between: list[str]) -> ScoredPhrase:
        """Looks up one candidate phrase. The parameters and result are as for `Phrases.score_candidate`."""
        phrase = self.delimiter.join([word_a, *in_between, word_b])
        score = self.phrasegrams.get(phrase, NEGATIVE_INFINITY)
        if phrase in self._segmentations and (scores := self._get_segmentations(phrase)):
            score = scores.get((word_a, word_b), NEGATIVE_INFINITY)
        return (phrase, score) if score > self.threshold else (None, None)

    def _join_tokens(self, sentence: Iterable[str], scores: dict[int, float] | None = None) -> list[str]:
        if not isinstance(self.phrasegrams, ObservedDict):
            return join_tokens(sentence, self, None, None, scores)
        table, results = self._get_cached(FrozenPhrases._build_token_table)
        return join_tokens(sentence, self, table, results, scores)

    def _join_corpus(self, corpus: Corpus, workers: int) -> Corpus:
        table = self._get_cached(FrozenPhrases._build_corpus_table)
        encoded = joining.join_corpus(corpus, table, self.connector_words, self.delimiter, workers)
        options = corpus.text_options or TextOptions()
        phrases = (*options.phrases, self._get_cached(FrozenPhrases._create_snapshot))
        return Corpus.from_encoded(encoded, corpus.names, TextOptions(options.tokenize, phrases))

    def _get_cached(self, build: Callable[["FrozenPhrases"], Item]) -> Item:
        """`build(self)`, which is a pass over all phrases, is repeated only after a change."""
        phrases = self.phrasegrams
        if not isinstance(phrases, ObservedDict):  # Edits of an assigned dict could not invalidate a cache.
            return build(self)
        settings = (type(self), self.threshold, self._segmentations, self.delimiter, self.connector_words)
        if (cache := phrases.derived) is None or cache[0] != settings:
            cache = phrases.derived = settings, {}
        if build not in cache[1]:
            cache[1][build] = build(self)
        return cache[1][build]

    def _build_token_table(self) -> tuple[WordTable, list[tuple[str, float] | None]]:
        is_overridden = type(self).score_candidate is not FrozenPhrases.score_candidate
        scores, ambiguous = self.phrasegrams, self._segmentations
        phrases = [phrase for phrase in self._list_accepted(scores) if isinstance(phrase, str)]
        results = [None if is_overridden or key in ambiguous else (key, scores[key]) for key in phrases]
        return build_word_table(phrases), results

    def _build_corpus_table(self) -> joining.PhraseTable:
        phrases = self._list_accepted(self.phrasegrams)
        pairs_by_phrase = {phrase: self._list_accepted(self._get_segmentations(phrase)) for phrase in phrases}
        return joining.build_phrase_table(pairs_by_phrase)

    def _list_accepted(self, scores: dict[Item, float]) -> list[Item]:
        return [key for key, score in scores.items() if score > self.threshold]

    def _create_snapshot(self) -> "FrozenPhrases":
        """A copy for `TextOptions`, which later edits of this model do not change."""
        return FrozenPhrases.from_state_dict(FrozenPhrases.to_state_dict(self))

    def to_state_dict(self, include_code: bool = False) -> State:
        rows = [
            [phrase, *words, score]
            for phrase, scores in self._segmentations.items()
            for words, score in scores.items()
        ]
        state = {"phrasegrams": dict(self.phrasegrams), "segmentations": rows}
        return _get_settings(self, include_code) | state

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        phrases = cls.__new__(cls)
        _set_settings(phrases, state)
        phrases.phrasegrams, phrases._segmentations = ObservedDict(state["phrasegrams"]), {}
        for phrase, first, last, score in state.get("segmentations", ()):
            phrases._segmentations.setdefault(phrase, {})[first, last] = score
        return phrases

    @classmethod
    def _from_gensim_state(cls, state: State) -> Self:
        return cls.from_state_dict(_convert_gensim_state(state))


Phraser = FrozenPhrases
