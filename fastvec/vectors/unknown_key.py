"""The KeyError for a key without a vector, and spelling suggestions for it."""

import string
from collections.abc import Mapping
from functools import cached_property
from itertools import islice

from fastvec.vectors.protocols import Key

FUZZY_SEARCH_KEY_COUNT = 20_000  # Only the first keys are searched for spellings more than one edit away.
MAX_WORD_LENGTH = 60


def suggest_spellings(word: str, key_to_index: Mapping[Key, int], count: int = 3) -> list[str]:
    """Returns case variants, then keys one edit away by frequency, in time independent of the key count."""
    if len(word) > MAX_WORD_LENGTH:
        return []
    frequent = [key for key in list(islice(key_to_index, FUZZY_SEARCH_KEY_COUNT)) if isinstance(key, str)]
    letters = {"", *string.ascii_lowercase, *word, *"".join(frequent[:300])[:3000]}
    splits = [(word[:i], word[i:]) for i in range(len(word) + 1)]
    edits = {head + letter + tail[skip:] for head, tail in splits for letter in letters for skip in (0, 1)}
    edits |= {head + tail[1] + tail[0] + tail[2:] for head, tail in splits[:-2]}
    variants = [word.lower(), word.title(), word.upper(), word.strip(), "_".join(word.split())]
    matches = [variant for variant in variants if variant in key_to_index]
    matches += sorted((edit for edit in edits if edit in key_to_index), key=key_to_index.__getitem__)
    if not matches:
        import difflib

        matches = difflib.get_close_matches(word.lower(), frequent, count, cutoff=0.75)
    return list(dict.fromkeys(matches))[:count]


class UnknownKeyError(KeyError):
    """A key has no vector.

    Programs catch and log this error in inner loops, so the message has no spelling suggestions. They are
    computed on demand as the exception's notes, which tracebacks print.
    """

    key: Key
    key_to_index: Mapping[Key, int]

    @cached_property
    def __notes__(self) -> list[str]:  # type: ignore[override]
        spellings = suggest_spellings(str(self.key), self.key_to_index) if isinstance(self.key, str) else []
        return [f"did you mean {' or '.join(map(repr, spellings))}?"] if spellings else []

    def __str__(self) -> str:
        return self.args[0]

    def __reduce__(self) -> tuple[type[KeyError], tuple[object, ...]]:
        return KeyError, self.args  # The vocabulary is not pickled.


def format_key_error(error: KeyError) -> str:
    """Returns the message of any KeyError without quotes, followed by its notes."""
    return "; ".join([*map(str, error.args[:1]), *getattr(error, "__notes__", ())])
