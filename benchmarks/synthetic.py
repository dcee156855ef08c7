"""Text of any length with Zipf's law and planted topics: python -m benchmarks.synthetic TOKENS OUTPUT

A word encodes its rank in syllables, and its last syllable is its topic. Each sentence has a topic, which
some of its words share. OUTPUT may be compressed (.gz, .zst, ...) or "-".
"""

import argparse
from collections.abc import Iterator, Sequence

import numba
import numpy as np

from fastvec._utils.threads import get_cpu_count, parallel_map
from fastvec.io.atomic import atomic_write
from fastvec.io.paths import PathLike

SYLLABLES = np.frombuffer("".join(a + b for a in "bcdfghjklmnprstvwxyz" for b in "aeiou").encode(), np.uint8)
TOPIC_COUNT = len(SYLLABLES) // 2  # The words of one syllable have none.
TOPIC_PROBABILITY = 0.3
MIN_LENGTH, MAX_LENGTH = 5, 45
# As in real text, frequency is proportional to 1 / rank up to a break, then has a steeper unbounded tail.
BREAK_RANK, TAIL_EXPONENT, MAX_RANK = 30_000, 1.7, 10**12
BLOCK_TOKENS, MAX_TOKEN_BYTES = 1 << 21, 15


def draw_ranks(rng: np.random.Generator, tokens: int, types: int | None) -> np.ndarray:
    """Draws zero-based ranks by inverse transform sampling."""
    if types is not None:
        return np.exp(rng.random(tokens) * np.log(types + 1)).astype(np.int64) - 1
    head, decay = np.log(BREAK_RANK), TAIL_EXPONENT - 1
    mass = rng.random(tokens) * (head + 1 / decay)
    tail = np.flatnonzero(mass > head)
    mass[tail] = head - np.log1p(decay * (head - mass[tail])) / decay
    return np.exp(np.minimum(mass, np.log(MAX_RANK))).astype(np.int64) - 1


@numba.njit(nogil=True)
def encode_words(
    ranks: np.ndarray, on_topic: np.ndarray, sentences: np.ndarray, end: int, text: np.ndarray
) -> int:
    """`sentences` holds (length, topic). Returns the bytes written."""
    size = first = 0
    for length, topic in sentences:
        for token in range(first, min(first + length, len(ranks))):
            rank = ranks[token]
            if on_topic[token] and rank >= TOPIC_COUNT:
                rank += topic - rank % TOPIC_COUNT
            magnitude = TOPIC_COUNT
            size += 2
            while rank >= magnitude:
                magnitude, size = magnitude * TOPIC_COUNT, size + 2
            offset = size
            while magnitude > 1:
                offset -= 2
                text[offset], text[offset + 1] = (
                    SYLLABLES[2 * (rank % TOPIC_COUNT)],
                    SYLLABLES[2 * (rank % TOPIC_COUNT) + 1],
                )
                rank, magnitude = rank // TOPIC_COUNT, magnitude // TOPIC_COUNT
            text[size] = ord(" ")
            size += 1
        text[size - 1] = end
        first += length
        if first >= len(ranks):
            break
    return size


def generate_blocks(
    tokens: int, types: int | None = None, one_line: bool = False, seed: int = 1
) -> Iterator[memoryview]:
    """With `types`, a multiple of 100, the vocabulary is fixed; without, it grows with the text."""
    if types is not None and (types < TOPIC_COUNT or types % TOPIC_COUNT):
        raise ValueError(f"types must be a multiple of {TOPIC_COUNT}")

    def generate_block(first: int) -> memoryview:
        rng, count = np.random.default_rng([seed, first]), min(BLOCK_TOKENS, tokens - first)
        ranks, on_topic = draw_ranks(rng, count, types), rng.random(count, np.float32) < TOPIC_PROBABILITY
        sentences = rng.integers([MIN_LENGTH, 0], [MAX_LENGTH + 1, TOPIC_COUNT], (count // MIN_LENGTH + 1, 2))
        text = np.empty(count * MAX_TOKEN_BYTES, np.uint8)
        return text[: encode_words(ranks, on_topic, sentences, ord(" " if one_line else "\n"), text)].data

    block_starts, workers = range(0, tokens, BLOCK_TOKENS), get_cpu_count()
    for start in range(0, len(block_starts), workers):
        yield from parallel_map(generate_block, block_starts[start : start + workers], workers)


def write_corpus(
    path: PathLike, tokens: int, types: int | None = None, one_line: bool = False, seed: int = 1
) -> None:
    with atomic_write(path) as stream:
        for text in generate_blocks(tokens, types, one_line, seed):
            stream.write(text)


def compute_topic_recovery(
    keys: Sequence[str], vectors: np.ndarray, word_count: int = 20_000, query_count: int = 1_000
) -> float:
    """Returns how often a frequent word's nearest neighbour has the same topic. Chance is 0.01."""
    rows = [row for row, key in enumerate(keys[:word_count]) if len(key) > 2]
    topics = np.array([keys[row][-2:] for row in rows])
    unit = vectors[rows] / np.linalg.norm(vectors[rows], axis=1, keepdims=True)
    queries = np.arange(0, len(rows), max(1, len(rows) // query_count))
    cosines = unit[queries] @ unit.T
    cosines[np.arange(len(queries)), queries] = -1
    return float(np.mean(topics[cosines.argmax(axis=1)] == topics[queries]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokens", type=float, help="such as 1e9")
    parser.add_argument("output")
    parser.add_argument("--types", type=int, help="the fixed vocabulary size")
    parser.add_argument("--one-line", action="store_true", help="no newlines, as in text8")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    write_corpus(options.output, int(options.tokens), options.types, options.one_line, options.seed)


if __name__ == "__main__":
    main()
