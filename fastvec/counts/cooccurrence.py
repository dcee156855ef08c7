"""Word co-occurrence counts within a memory budget."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from fastvec._utils.threads import parallel_map, resolve_workers
from fastvec._utils.validation import validate_choice, validate_float, validate_int
from fastvec.counts.matrix import (
    LabeledMatrix,
    compute_offsets,
    compute_row_boundaries,
    resolve_memory,
    select_index_dtype,
)
from fastvec.counts.runs import SpilledRuns
from fastvec.counts.windows import Shard, WindowWeights, iterate_streams
from fastvec.counts.words import Words, read_words
from fastvec.data.corpus import Corpus, CorpusFile, Sentences
from fastvec.data.sampling import compute_keep_probabilities
from fastvec.data.spillable_array import SpillableArray
from fastvec.utils import chunkize_serial

Result = TypeVar("Result")
BlockFunction = Callable[[int, csr_array], Result]  # It receives the first row and the block.

WEIGHTINGS = ("flat", "harmonic", "word2vec")
MAX_WINDOW = 1 << 24
MAX_SHARD_SIZE = 1 << 30  # A position in a shard, sentence boundaries included, must fit 32 bits.
BLOCKS_PER_WORKER = 4
PAIRS_PER_BLOCK = 1 << 22


def cooccurrence(
    sentences: Sentences | None = None,
    window: int = 5,
    *,
    corpus_file: "CorpusFile | None" = None,
    weighting: str = "flat",
    sides: str = "both",
    min_count: int = 1,
    max_final_vocab: int | None = None,
    sample: float = 0,
    seed: int = 1,
    workers: int | None = None,
    memory: int | None = None,
) -> LabeledMatrix:
    """Count how often each context word occurs near each word, within a sentence.

    Parameters
    ----------
    sentences : iterable of token lists or Corpus, optional
        The text.
    window : int, default 5
        The maximum distance. Rare and subsampled words are removed before distances are measured.
    corpus_file : path or list of paths, optional
        Text with one sentence per line, instead of `sentences`.
    weighting : {"flat", "harmonic", "word2vec"}, default "flat"
        A pair at distance d counts 1, 1 / d or (window + 1 - d) / window, respectively.
    sides : {"both", "left", "right"}, default "both"
        The side of the word on which contexts count.
    min_count : int, default 1
        Words with a lower total count are removed.
    max_final_vocab : int, optional
        The maximum number of words.
    sample : float, default 0
        word2vec's threshold for subsampling frequent words; 0 disables it.
    seed : int, default 1
        The seed of the subsampling.
    workers : int, optional
        The number of threads; all cores by default. The counts do not depend on it.
    memory : int, optional
        The budget in bytes, 4 GiB by default. The excess is spilled to temporary files.

    Returns
    -------
    LabeledMatrix of shape (words, words)
        float64 counts. Rows and columns are the same words, by descending count.

    Raises
    ------
    ValueError
        If an option is invalid, or no word is selected.
    """
    counter = CooccurrenceCounter(window, weighting, sides, sample, seed, workers, memory)
    corpus, words = read_words(sentences, corpus_file, min_count, max_final_vocab, counter.workers)
    counts = counter.build_matrix(corpus, words, np.float64)
    counts.row_labels, counts.column_labels = words.keys, list(words.keys)
    return counts


class CooccurrenceCounter:
    """Splits `memory` into a quarter for a shard, a quarter for pending blocks and half for the result."""

    def __init__(
        self,
        window: int,
        weighting: str,
        sides: str,
        sample: float,
        seed: int,
        workers: int | None,
        memory: int | None,
    ) -> None:
        self.window = validate_int("window", window, 1, MAX_WINDOW)
        self.weighting = validate_choice("weighting", weighting, WEIGHTINGS)
        self.sides = validate_choice("sides", sides, ("both", "left", "right"))
        self.sample, self.seed = validate_float("sample", sample, 0), validate_int("seed", seed, 0)
        self.workers, self.memory = resolve_workers(workers), resolve_memory(memory)

    def build_matrix(self, corpus: Corpus, words: Words, dtype: DTypeLike) -> LabeledMatrix:
        word_count = len(words.keys)
        capacity = self.compute_capacity(corpus, word_count, entry_bytes=4 + np.dtype(dtype).itemsize)
        indices, data, lengths = SpillableArray(np.int32, capacity), SpillableArray(dtype, capacity), []
        for block in self.map_blocks(lambda _, block: block, corpus, words):
            indices.extend(block.indices)
            data.extend(block.data)
            lengths.append(np.diff(block.indptr))
        indptr = compute_offsets(np.concatenate(lengths)).astype(select_index_dtype(data.size))
        if indptr.dtype != indices.dtype:
            # SciPy requires one dtype for indices and indptr, and would convert the indices in memory.
            int32_indices, indices = indices, SpillableArray(indptr.dtype, 0)
            for start in range(0, data.size, PAIRS_PER_BLOCK):
                indices.extend(int32_indices.read(start, min(start + PAIRS_PER_BLOCK, data.size)))
        return LabeledMatrix((data.to_array(), indices.to_array(), indptr), shape=(word_count, word_count))

    def compute_capacity(self, corpus: Corpus, word_count: int, entry_bytes: int) -> int:
        """The maximum number of result entries to keep in memory."""
        return min(self.memory // 2 // entry_bytes, word_count**2, 2 * self.window * corpus.token_count)

    def map_blocks(
        self, function: BlockFunction[Result], corpus: Corpus, words: Words, split_rows: Sequence[int] = ()
    ) -> Iterator[Result]:
        """Calls `function` on threads for each block of rows, and yields in row order.

        `words.counts` has one entry per row. No block crosses one of `split_rows`.
        """
        _, counts, row_by_id = words
        window = min(self.window, int(np.diff(corpus.offsets).max(initial=1)))
        keep_probabilities = compute_keep_probabilities(counts, self.sample) if self.sample else np.empty(0)
        salt = np.random.default_rng(self.seed).integers(2**64, dtype=np.uint64)
        shard_size = max(window, min(self.memory // 4 // 8, MAX_SHARD_SIZE))
        runs = SpilledRuns(len(counts)) if corpus.token_count > shard_size else None
        for stream in iterate_streams(corpus, (row_by_id, keep_probabilities, salt), window, shard_size):
            shard = Shard(*stream, len(counts), self._compute_weights(window), self.workers)
            if runs is None:
                yield from self._map_source(function, shard, split_rows)
            else:
                for block in self._map_source(lambda _, block: block, shard, ()):
                    runs.append_block(block)
            del stream, shard
        if runs is not None:
            yield from self._map_source(function, runs, split_rows)

    def _compute_weights(self, max_distance: int) -> WindowWeights:
        distances = np.arange(1.0, max_distance + 1)
        weights = {
            "flat": np.ones(max_distance),
            "harmonic": 1 / distances,
            "word2vec": (self.window + 1 - distances) / self.window,
        }[self.weighting]
        empty = weights[:0]
        return empty if self.sides == "right" else weights, empty if self.sides == "left" else weights

    def _map_source(
        self, function: BlockFunction[Result], source: Shard | SpilledRuns, split_rows: Sequence[int]
    ) -> Iterator[Result]:
        cost_by_row, batch_size = source.cost_by_row, BLOCKS_PER_WORKER * self.workers
        max_offsets = compute_offsets(np.minimum(cost_by_row, len(cost_by_row)))
        block_nonzeros = max(self.memory // 4 // batch_size // 16, len(cost_by_row))
        if not split_rows:
            costs = compute_offsets(cost_by_row)
            split_rows = compute_row_boundaries(costs, int(costs[-1]) // PAIRS_PER_BLOCK)
        boundaries = {0, *split_rows, len(cost_by_row)}
        for start, stop in pairwise(sorted(boundaries)):
            offsets = max_offsets[start : stop + 1] - max_offsets[start]
            block_count = int(offsets[-1]) // block_nonzeros + 1
            boundaries.update(start + row for row in compute_row_boundaries(offsets, block_count))

        def process_block(row_range: tuple[int, int]) -> Result:
            start, stop = row_range
            return function(start, source.compute_block(start, stop, max_offsets[stop] - max_offsets[start]))

        for batch in chunkize_serial(pairwise(sorted(boundaries)), batch_size):
            yield from parallel_map(process_block, batch, min(self.workers, len(batch)))
