"""Document-term counts."""

from copy import copy

import numpy as np
from numpy.typing import DTypeLike

from fastvec._utils.threads import resolve_workers
from fastvec.counts.accumulator import Accumulator, create_accumulator, flush_accumulator
from fastvec.counts.jit import compile_kernel
from fastvec.counts.matrix import CsrArrays, LabeledMatrix, allocate_matrix, get_row_block, map_rows
from fastvec.counts.ngrams import Terms
from fastvec.counts.words import read_words
from fastvec.data.corpus import Corpus, CorpusFile, Sentences


def term_document(
    sentences: Sentences | None = None,
    *,
    corpus_file: "CorpusFile | None" = None,
    min_count: int = 1,
    max_final_vocab: int | None = None,
    workers: int | None = None,
) -> LabeledMatrix:
    """Count the occurrences of each word in each document.

    Parameters
    ----------
    sentences : iterable of token lists or Corpus, optional
        The documents.
    corpus_file : path or list of paths, optional
        Text with one document per line, instead of `sentences`.
    min_count : int, default 1
        Words with a lower total count get no column.
    max_final_vocab : int, optional
        The maximum number of columns.
    workers : int, optional
        The number of threads; all cores by default.

    Returns
    -------
    LabeledMatrix of shape (documents, words)
        int64 counts. `column_labels` are the words by descending count, and `row_labels` the documents'
        file names or indices.

    Raises
    ------
    ValueError
        If an option is invalid, or no word is selected.
    """
    workers = resolve_workers(workers)
    corpus, words = read_words(sentences, corpus_file, min_count, max_final_vocab, workers)
    counts = count_terms(corpus, words.row_by_id, len(words.keys), workers, np.int64)
    counts.row_labels, counts.column_labels = copy(corpus.names) or range(len(corpus)), words.keys
    return counts


def count_terms(
    corpus: Corpus | Terms, column_by_id: np.ndarray, column_count: int, workers: int, dtype: DTypeLike
) -> LabeledMatrix:
    """One row of counts per document. Ids with column -1 are dropped."""
    ids, offsets = np.asarray(corpus.ids, np.int32).view(np.uint32), corpus.offsets
    row_lengths = np.empty(len(offsets) - 1, np.int64)

    def measure_block(start: int, stop: int) -> None:
        last_rows = np.zeros(column_count + 1, np.int64)
        _count_distinct(ids, offsets[start : stop + 1], column_by_id, last_rows, row_lengths[start:stop])

    map_rows(measure_block, offsets, workers, scratch_size=column_count)
    matrix = allocate_matrix(row_lengths, column_count, dtype)

    def fill_block(start: int, stop: int) -> None:
        accumulator, output = create_accumulator(column_count), get_row_block(matrix, start, stop)
        _count_rows(ids, offsets[start : stop + 1], column_by_id, accumulator, output)

    map_rows(fill_block, offsets, workers, scratch_size=column_count)
    return matrix


@compile_kernel
def _count_distinct(
    ids: np.ndarray, offsets: np.ndarray, column_by_id: np.ndarray, last_rows: np.ndarray, lengths: np.ndarray
) -> None:
    for row in range(len(lengths)):
        distinct_count = 0
        last_rows[0] = row + 1  # Slot 0 belongs to column -1, which must not count as distinct.
        for token in range(offsets[row], offsets[row + 1]):
            slot = np.uintp(column_by_id[ids[np.uintp(token)]] + 1)
            distinct_count += last_rows[slot] != row + 1
            last_rows[slot] = row + 1
        lengths[row] = distinct_count


@compile_kernel
def _count_rows(
    ids: np.ndarray, offsets: np.ndarray, columns: np.ndarray, accumulator: Accumulator, output: CsrArrays
) -> None:
    (sums, touched, _), (data, indices, indptr) = accumulator, output
    for row in range(len(offsets) - 1):
        touched_count = np.int64(0)
        for token in range(offsets[row], offsets[row + 1]):
            column = columns[ids[np.uintp(token)]]
            if column >= 0:
                touched[np.uintp(touched_count)] = column
                touched_count += sums[column] == 0
                sums[column] += 1
        flush_accumulator(accumulator, touched_count, indices, data, np.int64(indptr[row]))
