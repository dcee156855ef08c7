import numpy as np

def hash_bytes(data: bytes) -> int: ...
def hash_words(words: list[bytes], min_n: int, max_n: int, bucket: int) -> tuple[np.ndarray, np.ndarray]: ...
def compose_vectors(
    word_weights: np.ndarray,
    ngram_weights: np.ndarray,
    offsets: np.ndarray,
    buckets: np.ndarray,
    out: np.ndarray,
) -> None: ...
