import numpy as np

def update_answers(
    method: int,
    epsilon: float,
    cosines: np.ndarray,
    questions: np.ndarray,
    word_rows: np.ndarray,
    candidate_rows: np.ndarray,
    best_scores: np.ndarray,
    answers: np.ndarray,
) -> None: ...
