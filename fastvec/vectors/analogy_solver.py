"""Answers analogy questions, a : a* :: b : ?, in bulk.

Questions have few distinct words, so each word's cosines to the vocabulary are computed once. A question
then costs three lookups per candidate instead of a dot product.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import chain, count

import numpy as np
from threadpoolctl import threadpool_limits

from fastvec._native.search.analogy import update_answers
from fastvec._utils.threads import parallel_map, resolve_workers
from fastvec.vectors.products import compute_products
from fastvec.vectors.protocols import VectorLookup
from fastvec.vectors.word_matching import get_unit_rows, match_words

METHODS = ("3CosAdd", "3CosMul", "only-b")  # In the order of the kernel's enum.
COSMUL_EPSILON = 1e-3
CANDIDATE_BATCH_SIZE = 512
QUESTION_BATCH_SIZE = 20_000


class MatchedAnalogies:
    """The questions of all `sections`, concatenated, as rows of `vectors`. "/" separates alternatives."""

    def __init__(
        self,
        vectors: VectorLookup,
        sections: Iterable[Sequence[Sequence[str]]],
        case_sensitive: bool,
        restrict_vocab: int | None,
    ) -> None:
        questions = list(chain.from_iterable(sections))
        if set(map(len, questions)) - {4}:
            raise ValueError("an analogy question must have four words: a, a*, b and the answer")
        cell_ids: defaultdict[str, int] = defaultdict(count().__next__)
        ids = np.fromiter(map(cell_ids.__getitem__, chain.from_iterable(questions)), np.int64).reshape(-1, 4)
        # A key that contains a slash, such as km/h, is tried before its parts.
        spellings = [[cell, *filter(None, cell.split("/"))] if "/" in cell else [cell] for cell in cell_ids]
        words = list(chain.from_iterable(spellings))
        rows, self.canonical_rows = match_words(vectors, words, case_sensitive, restrict_vocab)
        cells = np.repeat(np.arange(len(spellings)), list(map(len, spellings)))[rows >= 0]
        rows, cell_rows = rows[rows >= 0], np.full(len(spellings), -1, np.int32)
        known_cells, first_indices = np.unique(cells, return_index=True)
        cell_rows[known_cells] = rows[first_indices]
        self.vectors, self.rows, self.answer_cells = vectors, cell_rows[ids], ids[:, 3]
        self.accepted_answers = cells << 32 | rows  # One code for each row that a cell accepts.
        self.is_known: np.ndarray = self.rows.min(axis=1) >= 0

    def check_answers(
        self, mask: np.ndarray, methods: Sequence[str], workers: int | None, epsilon: float = COSMUL_EPSILON
    ) -> np.ndarray:
        """Returns whether each question is in `mask` and answered correctly; shape (methods, questions)."""
        rows = solve_analogies(
            self.vectors, self.rows[mask, :3], self.canonical_rows, methods, workers, epsilon
        )
        is_correct = np.zeros((len(methods), len(mask)), bool)
        is_correct[:, mask] = np.isin(self.answer_cells[mask] << 32 | rows, self.accepted_answers)
        return is_correct


def solve_analogies(
    vectors: VectorLookup,
    questions: np.ndarray,
    canonical_rows: np.ndarray,
    methods: Sequence[str],
    workers: int | None = None,
    epsilon: float = COSMUL_EPSILON,
) -> np.ndarray:
    """Returns the answer's row, or -1, for each method and each question (the rows of a, a* and b).

    The candidates are the first `len(canonical_rows)` rows. An answer is reported as its canonical row,
    which may not be a row of the question.
    """
    starts = np.arange(0, len(canonical_rows), CANDIDATE_BATCH_SIZE)
    shards = np.array_split(starts, max(1, min(resolve_workers(workers), len(starts))))

    def solve_batch(batch: np.ndarray) -> np.ndarray:
        word_rows, inverse = np.unique(batch, return_inverse=True)
        indices, word_units = inverse.reshape(-1, 3).astype(np.int32), get_unit_rows(vectors, word_rows)

        def search_shard(shard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            scores = np.full((len(methods), len(batch)), -np.inf, np.float32)
            rows = np.full(scores.shape, -1, np.int32)
            for start in shard:
                candidates = canonical_rows[start : start + CANDIDATE_BATCH_SIZE]
                units = get_unit_rows(vectors, slice(start, start + len(candidates)))
                cosines = np.ascontiguousarray(compute_products(word_units, units))
                for i, method in enumerate(map(METHODS.index, methods)):
                    update_answers(
                        method, epsilon, cosines, indices, word_rows, candidates, scores[i], rows[i]
                    )
            return scores, rows

        scores, rows = zip(*parallel_map(search_shard, shards, len(shards)), strict=True)
        return np.take_along_axis(np.array(rows), np.argmax(scores, axis=0)[None], 0)[0]

    answers = np.full((len(methods), len(questions)), -1, np.int32)
    with threadpool_limits(1, "blas") if len(shards) > 1 else nullcontext():  # Locating BLAS takes 3 ms.
        for start in range(0, len(questions), QUESTION_BATCH_SIZE):
            batch = slice(start, start + QUESTION_BATCH_SIZE)
            answers[:, batch] = solve_batch(questions[batch])
    return answers
