"""Words as the buckets of their character n-grams, exactly as fastText hashes them."""

from collections.abc import Iterable

import numpy as np

from fastvec._native.text.ngrams import hash_bytes, hash_words
from fastvec._utils.validation import validate_int

MAX_N = 255
MAX_BUCKETS = 2**31 - 1
END_OF_LINE = "</s>"  # fastText computes no n-grams for this word.

ft_hash_bytes = hash_bytes


def validate_ngrams(min_n: int, max_n: int, bucket: int) -> tuple[int, int, int]:
    """Returns the arguments as integers. With `max_n < min_n` there are no n-grams, so `bucket` is 0."""
    min_n, max_n = validate_int("min_n", min_n, 0, MAX_N), validate_int("max_n", max_n, 0, MAX_N)
    bucket = validate_int("bucket", bucket, 0, MAX_BUCKETS)
    return min_n, max_n, bucket if max_n >= max(min_n, 1) else 0


def add_word_boundaries(key: object) -> bytes:
    if key is None or key == END_OF_LINE:
        return b""
    return b"<%b>" % key if isinstance(key, bytes) else f"<{key}>".encode("utf-8", "surrogatepass")


def compute_ngram_rows(
    keys: Iterable[object], min_n: int, max_n: int, bucket: int
) -> tuple[np.ndarray, np.ndarray]:
    """Offsets (int64) and buckets (int32): key i has `buckets[offsets[i]:offsets[i + 1]]`."""
    return hash_words(list(map(add_word_boundaries, keys)), *validate_ngrams(min_n, max_n, bucket))


def ft_ngram_hashes(word: str, minn: int, maxn: int, num_buckets: int) -> list[int]:
    """Computes the bucket of each character n-gram of a word, as fastText does.

    Parameters
    ----------
    word : str
        Without boundary markers.
    minn, maxn : int
        The minimum and maximum n-gram length, in characters.
    num_buckets : int
        The number of hash buckets.

    Returns
    -------
    list of int
    """
    return compute_ngram_rows([word], minn, maxn, num_buckets)[1].tolist()


def compute_ngrams(word: str, min_n: int, max_n: int) -> list[str]:
    """Lists the character n-grams of "<word>", shortest first.

    Parameters
    ----------
    word : str
        Without boundary markers.
    min_n, max_n : int
        The minimum and maximum n-gram length, in characters.

    Returns
    -------
    list of str
    """
    return sorted((ngram.decode() for ngram in compute_ngrams_bytes(word, min_n, max_n)), key=len)


def compute_ngrams_bytes(word: str, min_n: int, max_n: int) -> list[bytes]:
    """Lists the character n-grams of "<word>" in UTF-8, in the order of `ft_ngram_hashes`.

    Parameters
    ----------
    word : str
        Without boundary markers.
    min_n, max_n : int
        The minimum and maximum n-gram length, in characters.

    Returns
    -------
    list of bytes
    """
    text = add_word_boundaries(word).decode()
    return [
        text[start:end].encode()
        for start in range(len(text))
        for end in range(start + max(min_n, 1), min(start + max_n, len(text)) + 1)
        if end > 1 and start < len(text) - 1  # A boundary marker alone is excluded.
    ]
