"""WordNet's relations between words, read through NLTK."""

import hashlib
import io
import json
import os
import random
import warnings
from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from fastvec._utils.imports import import_extra
from fastvec._utils.validation import validate_choice, validate_int
from fastvec.analysis.words import reject_string
from fastvec.evaluate.choices import ChoiceQuestion, ChoiceQuestions
from fastvec.io.atomic import atomic_write
from fastvec.io.paths import PathLike

RELATIONS = ("synonym", "antonym", "hypernym")
DEBIAN_DIRECTORY = "/usr/share/wordnet"
DATA_FILES = ("data.noun", "data.verb", "data.adj", "data.adv")
CACHE_VERSION = 1
# Words with a common prefix of this length, such as color and colour, do not test meaning.
PREFIX_LENGTH = 4


class _Database(TypedDict):
    """The format of the cache and of pickles. Each field except `antonyms` has one item per synset."""

    synsets: list[list[str]]
    parts: list[str]  # The part of speech.
    commonest_of: list[str]  # The word whose most frequent sense this is, or "".
    hypernyms: list[list[int]]
    antonyms: list[list[str]]


class WordNet:
    """The lowercase words of a WordNet database, and their relations.

    Capitalized entries are excluded, because `He` (helium) and `US` would match pronouns.

    Parameters
    ----------
    folder : str or path-like, optional
        The directory that contains data.noun. By default, ``$WNSEARCHDIR`` or /usr/share/wordnet.

    Raises
    ------
    FileNotFoundError
        If the directory contains no database.
    ValueError
        If the database is corrupt.
    """

    def __init__(self, folder: PathLike | None = None) -> None:
        directory = Path(folder or os.environ.get("WNSEARCHDIR") or DEBIAN_DIRECTORY).expanduser().resolve()
        if not all((directory / name).is_file() for name in DATA_FILES):
            raise FileNotFoundError(
                f"no WordNet database in {directory}; install Debian's wordnet-base, "
                "or specify the directory that contains data.noun"
            )
        self._data = _load_database(directory)

    def pairs(
        self, relation: str = "synonym", words: Container[object] | None = None
    ) -> list[tuple[str, str]]:
        """List the distinct word pairs in a relation.

        Parameters
        ----------
        relation : {"synonym", "antonym", "hypernym"}, default "synonym"
            A hypernym is the second word of its pair. The other relations include both orders.
        words : container of str, optional
            Restricts the result to pairs of these words.

        Returns
        -------
        list of tuple of str
        """
        validate_choice("relation", relation, RELATIONS)
        synsets = _filter_words(self._data["antonyms" if relation == "antonym" else "synsets"], words)
        if relation == "hypernym":
            links = zip(synsets, self._data["hypernyms"], strict=True)
            groups = [(synset, synsets[index]) for synset, indices in links for index in indices]
        else:
            groups = [(synset, synset) for synset in synsets]
        pairs = ((word, other) for left, right in groups for word in left for other in right if word != other)
        return list(dict.fromkeys(pairs))

    def synonym_questions(
        self, count: int = 1000, *, choices: int = 4, words: Container[object] | None = None, seed: int = 1
    ) -> ChoiceQuestions:
        """Generate multiple-choice questions, each on the most frequent sense of a different word.

        The distractors have the same part of speech as the answer, are the answers to other questions,
        and are not synonyms, antonyms, hypernyms or hyponyms of the word.

        Parameters
        ----------
        count : int, default 1000
            The maximum number of questions.
        choices : int, default 4
            The number of choices per question, including the answer.
        words : container of str, optional
            Restricts the questions and the choices to these words.
        seed : int, default 1
            The seed of the sampling.

        Returns
        -------
        ChoiceQuestions
            A benchmark for `fastvec.evaluate`.

        Raises
        ------
        ValueError
            If `words` has too few synonyms for one question.
        """
        count, choices = validate_int("count", count), validate_int("choices", choices, 2, 100)
        related = {pair for relation in RELATIONS for pair in self.pairs(relation, words)}
        synsets, answers = _filter_words(self._data["synsets"], words), {}
        for synset, word, part in zip(synsets, self._data["commonest_of"], self._data["parts"], strict=True):
            if word in synset and word not in answers and "_" not in word:
                synonyms = [w for w in synset if "_" not in w and w[:PREFIX_LENGTH] != word[:PREFIX_LENGTH]]
                if synonyms:
                    answers[word] = (synonyms[0], part)
        pools: dict[str, list[str]] = defaultdict(list)
        for answer, part in dict.fromkeys(answers.values()):
            pools[part].append(answer)

        rng, questions = random.Random(seed), []
        for word in rng.sample(list(answers), len(answers)):
            answer, part = answers[word]
            sample = rng.sample(pools[part], min(len(pools[part]), 3 * choices))
            distractors = [w for w in sample if w != word and related.isdisjoint([(word, w), (w, word)])]
            if len(distractors) >= choices - 1:
                questions.append(ChoiceQuestion(word, answer, distractors[: choices - 1]))
            if len(questions) == count:
                break
        if not questions:
            raise ValueError("WordNet has too few synonyms among these words to generate a question")
        return ChoiceQuestions("wordnet", questions)


def _filter_words(groups: list[list[str]], words: Container[object] | None) -> list[list[str]]:
    reject_string("words", words)
    if isinstance(words, Sequence):
        words = set(words)  # A membership test on a list takes linear time.
    return groups if words is None else [[word for word in group if word in words] for group in groups]


def _load_database(directory: Path) -> _Database:
    """NLTK takes seconds to parse the database, so the result is cached until the files change."""
    import pooch

    stamps = [(status.st_size, status.st_mtime_ns) for status in (os.stat(directory / n) for n in DATA_FILES)]
    digest = hashlib.sha256(repr((CACHE_VERSION, str(directory), stamps)).encode()).hexdigest()[:16]
    cache_path = Path(pooch.os_cache("fastvec")) / f"wordnet-{digest}.json"
    with suppress(OSError, ValueError):
        return json.loads(cache_path.read_bytes())
    database = _parse_database(directory)
    with suppress(OSError):
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(cache_path) as file:
            file.write(json.dumps(database, separators=(",", ":")).encode())
    return database


def _parse_database(directory: Path) -> _Database:
    nltk = import_extra("nltk", "wordnet")
    wordnet = import_extra("nltk.corpus.reader.wordnet", "wordnet")

    class Reader(wordnet.WordNetCorpusReader):  # type: ignore[name-defined]
        def open(self, file: str) -> object:
            # Debian omits the lexicographer file names, which NLTK requires and this module does not use.
            if file == "lexnames":
                return io.StringIO("".join(f"{index} topic 0\n" for index in range(100)))
            return super().open(file)

        def map_wn(self, version: str = "wordnet") -> None:
            """Only other languages use this mapping, and it requires NLTK's own download."""

    nltk.data.path.append(str(directory))  # NLTK reads only from the directories in this list.
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The multilingual functions")
            synsets = list(Reader(str(directory), None).all_synsets())
        name_to_index = {synset.name(): index for index, synset in enumerate(synsets)}
        lemmas = (lemma for synset in synsets for lemma in synset.lemmas())
        antonyms = ([lemma.name(), other.name()] for lemma in lemmas for other in lemma.antonyms())
        return _Database(
            synsets=[[word for word in synset.lemma_names() if word.islower()] for synset in synsets],
            parts=["a" if synset.pos() == "s" else synset.pos() for synset in synsets],
            # A synset's name consists of its first word and the frequency rank of that word's sense.
            commonest_of=[s.lemma_names()[0] if s.name().endswith(".01") else "" for s in synsets],
            hypernyms=[sorted(name_to_index[other.name()] for other in s.hypernyms()) for s in synsets],
            antonyms=sorted(pair for pair in antonyms if pair[0].islower() and pair[1].islower()),
        )
    except (wordnet.WordNetError, LookupError, StopIteration, RuntimeError, AttributeError) as error:
        raise ValueError(f"the WordNet database in {directory} is corrupt: {error!r}") from error
    finally:
        nltk.data.path.remove(str(directory))
