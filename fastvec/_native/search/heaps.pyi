from collections.abc import Callable, Hashable, Mapping

import numpy as np

def lookup_rows(
    key_to_index: Mapping[Hashable, int],
    key_lists: list[list[Hashable]],
    find_missing: Callable[[Hashable], int],
) -> tuple[np.ndarray, np.ndarray]: ...
def push_block(
    best_scores: np.ndarray,
    best_rows: np.ndarray,
    scores: np.ndarray,
    scale: np.ndarray,
    first_row: int,
    offsets: np.ndarray,
    excluded_rows: np.ndarray,
) -> None: ...
def sort_heaps(best_scores: np.ndarray, best_rows: np.ndarray) -> None: ...
