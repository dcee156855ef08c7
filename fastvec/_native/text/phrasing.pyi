from collections.abc import Iterable

import numpy as np

from fastvec._native.text.word_table import Spans, WordTable

PHRASE_LIMIT: int

class TokenRuns:
    def __init__(
        self,
        ids: np.ndarray,
        offsets: np.ndarray,
        text: np.ndarray,
        starts: np.ndarray,
        delimiter: bytes,
        is_connector: np.ndarray | None = None,
    ) -> None: ...
    def extract_ngrams(self, first: int, last: int, min_n: int, max_n: int) -> Spans: ...
    def extract_candidates(self, first: int, last: int) -> Spans: ...
    def join_candidates(
        self,
        sentence: int,
        first: int,
        last: int,
        phrases: WordTable,
        length_offsets: np.ndarray,
        word_lengths: np.ndarray,
    ) -> tuple[Spans, int]: ...

def find_segmentations(
    table: WordTable, keys: np.ndarray, connectors: WordTable, delimiter: bytes
) -> np.ndarray: ...
def join_tokens(
    sentence: Iterable[object],
    model: object,
    table: WordTable | None,
    results: list[tuple[str, float] | None] | None,
    scores: dict[int, float] | None,
) -> list[str]: ...
