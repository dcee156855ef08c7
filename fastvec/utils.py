"""The helpers of `gensim.utils` that are used with word vectors."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeAlias, TypeVar

Item = TypeVar("Item")

RULE_DEFAULT, RULE_DISCARD, RULE_KEEP = 0, 1, 2
TrimRule: TypeAlias = Callable[[Any, int, Any], int | None]

# Word characters other than digits.
PAT_ALPHABETIC = re.compile(r"[^\W\d]+")
_BLANK_ASCII_NON_LETTERS = bytes(
    code if code < 128 and PAT_ALPHABETIC.match(chr(code)) else ord(" ") for code in range(256)
)
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")


def keep_vocab_item(word: object, count: int, min_count: float, trim_rule: TrimRule | None = None) -> bool:
    """Decides whether a word stays in a vocabulary.

    Parameters
    ----------
    word : str or int
    count : int
    min_count : float
        The count that a word needs by default.
    trim_rule : callable, optional
        `trim_rule(word, count, min_count)` overrides `min_count` with RULE_KEEP or RULE_DISCARD.

    Returns
    -------
    bool
    """
    decision = RULE_DEFAULT if trim_rule is None else trim_rule(word, count, min_count)
    return bool(decision == RULE_KEEP or (decision != RULE_DISCARD and count >= min_count))


def to_unicode(text: str | bytes, encoding: str = "utf8", errors: str = "strict") -> str:
    """Decodes bytes, and returns a string unchanged.

    Parameters
    ----------
    text : str or bytes
    encoding, errors : str
        How bytes are decoded, as for `bytes.decode`.

    Returns
    -------
    str
    """
    return text if isinstance(text, str) else str(text, encoding, errors)


def to_utf8(text: str | bytes, errors: str = "strict", encoding: str = "utf8") -> bytes:
    """Converts text to UTF-8.

    Parameters
    ----------
    text : str or bytes
    errors, encoding : str
        How bytes are decoded, as for `bytes.decode`.

    Returns
    -------
    bytes
    """
    return to_unicode(text, encoding, errors).encode()


any2unicode, any2utf8 = to_unicode, to_utf8


def _remove_marks(match: re.Match[str]) -> str:
    return "".join([character for character in match[0] if unicodedata.category(character) != "Mn"])


def deaccent(text: str | bytes) -> str:
    """Removes accents: "Šéf" becomes "Sef".

    Parameters
    ----------
    text : str or bytes
        Bytes must be UTF-8.

    Returns
    -------
    str
    """
    text = to_unicode(text)
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _NON_ASCII.sub(_remove_marks, unicodedata.normalize("NFD", text)))


def simple_tokenize(text: str) -> Iterator[str]:
    """Splits text into runs of letters and underscores.

    Parameters
    ----------
    text : str

    Returns
    -------
    iterator of str
    """
    if text.isascii():  # Several times faster than the pattern.
        return iter(text.encode().translate(_BLANK_ASCII_NON_LETTERS).decode().split())
    return iter(PAT_ALPHABETIC.findall(text))


def tokenize(
    text: str | bytes,
    lowercase: bool = False,
    deacc: bool = False,
    encoding: str = "utf8",
    errors: str = "strict",
    to_lower: bool = False,
    lower: bool = False,
) -> Iterator[str]:
    """Splits text into runs of letters and underscores, with optional normalization.

    Parameters
    ----------
    text : str or bytes
    lowercase, to_lower, lower : bool, default False
        Any of them converts the text to lower case.
    deacc : bool, default False
        Whether to remove accents.
    encoding, errors : str
        How bytes are decoded, as for `bytes.decode`.

    Returns
    -------
    iterator of str
    """
    text = to_unicode(text, encoding, errors)
    if lowercase or to_lower or lower:
        text = text.lower()
    return simple_tokenize(deaccent(text) if deacc else text)


def simple_preprocess(
    doc: str | bytes, deacc: bool = False, min_len: int = 2, max_len: int = 15
) -> list[str]:
    """Splits text into lower-case tokens, dropping those that start with an underscore.

    Parameters
    ----------
    doc : str or bytes
        Bytes are decoded as UTF-8, ignoring errors.
    deacc : bool, default False
        Whether to remove accents.
    min_len, max_len : int, default 2 and 15
        Shorter and longer tokens are dropped.

    Returns
    -------
    list of str
    """
    tokens = tokenize(doc, True, deacc, errors="ignore")
    return [token for token in tokens if min_len <= len(token) <= max_len and token[0] != "_"]


def chunkize_serial(iterable: Iterable[Item], chunksize: int) -> Iterator[list[Item]]:
    """Splits an iterable into lists.

    Parameters
    ----------
    iterable : iterable
    chunksize : int
        The length of each list but the last.

    Returns
    -------
    iterator of list
    """
    items = iter(iterable)
    while chunk := list(itertools.islice(items, int(chunksize))):
        yield chunk


grouper = chunkize_serial


class RepeatCorpusNTimes(Generic[Item]):
    """Iterates over a corpus several times.

    Parameters
    ----------
    corpus : iterable
        Must be restartable.
    n : int
        The number of repetitions.
    """

    def __init__(self, corpus: Iterable[Item], n: int) -> None:
        self.corpus, self.n = corpus, n

    def __iter__(self) -> Iterator[Item]:
        return itertools.chain.from_iterable(itertools.repeat(self.corpus, self.n))


class ClippedCorpus(Generic[Item]):
    """Iterates over the first documents of a corpus.

    Parameters
    ----------
    corpus : iterable
        `len` works if it works on `corpus`.
    max_docs : int, optional
        The number of documents. By default, all.
    """

    def __init__(self, corpus: Iterable[Item], max_docs: int | None = None) -> None:
        self.corpus, self.max_docs = corpus, max_docs

    def __iter__(self) -> Iterator[Item]:
        return itertools.islice(self.corpus, self.max_docs)

    def __len__(self) -> int:
        return len(range(len(self.corpus))[: self.max_docs])  # type: ignore[arg-type]


def __getattr__(name: str) -> Any:
    if name == "open":  # gensim users open compressed files with it.
        import smart_open

        return smart_open.open
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
