import numpy as np

from fastvec.training.problem import TrainingProblem

class Kernel:
    def __init__(self, problem: TrainingProblem, max_chunk_size: int) -> None: ...
    def train(self, spans: np.ndarray, rates: np.ndarray, seeds: np.ndarray) -> np.ndarray: ...

def run_single_step(
    inputs: np.ndarray,
    outputs: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    learning_rate: float,
    separate_count: int = 0,
) -> tuple[np.ndarray, np.ndarray, float]: ...
def compute_merge_weights(curvatures: np.ndarray, peer_count: float) -> np.ndarray: ...
def train_glove_tile(
    words: np.ndarray, contexts: np.ndarray, tile: np.ndarray, size: int, learning_rate: float
) -> float: ...
def extract_deltas(
    values: np.ndarray,
    synced: np.ndarray,
    owned_rows: np.ndarray,
    rows: np.ndarray,
    scales: np.ndarray,
    codes: np.ndarray,
) -> int: ...
def encode_deltas(deltas: np.ndarray, scales: np.ndarray, codes: np.ndarray) -> None: ...
def apply_deltas(
    values: np.ndarray, rows: np.ndarray, scales: np.ndarray, codes: np.ndarray, mirror: np.ndarray | None
) -> None: ...
