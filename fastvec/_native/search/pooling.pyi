import numpy as np

def pool_documents(
    ids: np.ndarray,
    offsets: np.ndarray,
    row_by_id: np.ndarray,
    table: np.ndarray,
    weights: np.ndarray,
    divisors: np.ndarray,
    pooled: np.ndarray,
    known_counts: np.ndarray,
) -> None: ...
def divide_by_norms(weights: np.ndarray, rows: np.ndarray, table: np.ndarray) -> None: ...
def sum_rows(table: np.ndarray, rows: np.ndarray, weights: np.ndarray, normalize: bool) -> np.ndarray: ...
def count_documents(ids: np.ndarray, offsets: np.ndarray, vocabulary_size: int) -> np.ndarray: ...
