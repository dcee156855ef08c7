"""GloVe compared with a Numba version of Stanford's loop: shuffled entries, float64, lock-free threads.

python -m benchmarks.glove CORPUS [--epochs 15] [--sentences N]
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

import fastvec
from benchmarks.measure import compute_score, print_table, run_isolated
from fastvec.counts.matrix import LabeledMatrix

WINDOW, MIN_COUNT, VECTOR_SIZE, LEARNING_RATE, X_MAX, EXPONENT = 10, 5, 100, 0.05, 100.0, 0.75


@numba.njit(nogil=True, fastmath=True, error_model="numpy")
def train_reference_epoch(
    rows: np.ndarray, columns: np.ndarray, counts: np.ndarray, parameters: np.ndarray, squares: np.ndarray
) -> float:
    """`parameters` is (words or contexts, row, vector then bias)."""
    size, loss = parameters.shape[2] - 1, 0.0
    for entry in range(len(counts)):
        word, context = parameters[0, rows[entry]], parameters[1, columns[entry]]
        word_squares, context_squares = squares[0, rows[entry]], squares[1, columns[entry]]
        error = word[size] + context[size] - np.log(counts[entry])
        for k in range(size):
            error += word[k] * context[k]
        gradient = error * min(1.0, (counts[entry] / X_MAX) ** EXPONENT)
        loss += gradient * error / 2
        for k in range(size):
            word_step = LEARNING_RATE * min(max(gradient * context[k], -100.0), 100.0)
            context_step = LEARNING_RATE * min(max(gradient * word[k], -100.0), 100.0)
            word[k] -= word_step / np.sqrt(word_squares[k])
            context[k] -= context_step / np.sqrt(context_squares[k])
            word_squares[k] += word_step * word_step
            context_squares[k] += context_step * context_step
        word[size] -= gradient / np.sqrt(word_squares[size])
        context[size] -= gradient / np.sqrt(context_squares[size])
        word_squares[size] += gradient * gradient
        context_squares[size] += gradient * gradient
    return loss


@numba.njit(fastmath=True)
def compute_mean_loss(
    indptr: np.ndarray, indices: np.ndarray, counts: np.ndarray, parameters: np.ndarray
) -> float:
    """The loss of the final vectors, which is independent of the order of the entries."""
    size, loss = parameters.shape[2] - 1, 0.0
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            error = parameters[0, row, size] + parameters[1, indices[entry], size] - np.log(counts[entry])
            for k in range(size):
                error += parameters[0, row, k] * parameters[1, indices[entry], k]
            loss += min(1.0, (counts[entry] / X_MAX) ** EXPONENT) * error * error / 2
    return loss / len(counts)


def read_corpus(path: str, sentences: int | None) -> fastvec.Corpus:
    corpus = fastvec.Corpus(path)
    return corpus if sentences is None else fastvec.Corpus(corpus[i] for i in range(sentences))


def count_pairs(corpus: fastvec.Corpus) -> LabeledMatrix:
    return fastvec.cooccurrence(corpus, WINDOW, weighting="harmonic", min_count=MIN_COUNT)


def train_reference(
    path: str, sentences: int | None, epochs: int, workers: int
) -> tuple[float, float, np.ndarray]:
    """Only the epochs are timed: counting, shuffling and compilation happen beforehand."""
    matrix, random = count_pairs(read_corpus(path, sentences)).tocoo(), np.random.default_rng(1)
    order = random.permutation(matrix.nnz)
    entries = matrix.row[order], matrix.col[order], matrix.data[order]
    parameters = (random.random((2, matrix.shape[0], VECTOR_SIZE + 1)) - 0.5) / VECTOR_SIZE
    squares = np.ones_like(parameters)
    del matrix, order
    shards = list(zip(*(np.array_split(part, workers) for part in entries), strict=True))
    train_reference_epoch(*(part[:0] for part in entries), parameters, squares)
    start = time.perf_counter()
    with ThreadPoolExecutor(workers) as pool:
        for _ in range(epochs):
            loss = sum(pool.map(lambda shard: train_reference_epoch(*shard, parameters, squares), shards))
    return time.perf_counter() - start, loss / len(entries[0]), parameters


def train_fastvec(
    path: str, sentences: int | None, epochs: int, workers: int
) -> tuple[float, float, np.ndarray]:
    """Counting, shuffling and the epochs are all timed."""
    corpus = read_corpus(path, sentences)
    fastvec.GloVe([["compile", "this"]], min_count=1)
    start = time.perf_counter()
    model = fastvec.GloVe(
        corpus, vector_size=VECTOR_SIZE, window=WINDOW, min_count=MIN_COUNT, epochs=epochs,
        alpha=LEARNING_RATE, x_max=X_MAX, exponent=EXPONENT, workers=workers,
    )  # fmt: skip
    seconds = time.perf_counter() - start
    sides = (model.word_vectors, model.word_biases), (model.context_vectors, model.context_biases)
    return seconds, model.epoch_losses[-1], np.array([np.column_stack(side) for side in sides], np.float64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--sentences", type=int, help="use only this many sentences from the start")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    arguments = options.corpus, options.sentences, options.epochs, options.workers
    runs = {
        "Numba reference": run_isolated(train_reference, *arguments),
        "fastvec": run_isolated(train_fastvec, *arguments),
    }

    matrix, rows = count_pairs(read_corpus(options.corpus, options.sentences)), []
    for name, run in runs.items():
        seconds, last_loss, parameters = run.result
        final_loss = compute_mean_loss(matrix.indptr, matrix.indices, matrix.data, parameters)
        quality = compute_score(matrix.row_labels, parameters.sum(axis=0)[:, :VECTOR_SIZE])
        speed = runs["Numba reference"].result[0] / seconds
        rows.append(
            [
                name,
                f"{seconds:.1f}",
                f"{speed:.1f}×",
                f"{last_loss:.5f}",
                f"{final_loss:.5f}",
                f"{quality:.3f}",
                f"{run.peak_bytes / 1e6:,.0f}",
            ]
        )
    print(f"{matrix.nnz:,} entries, {matrix.shape[0]:,} words, {options.epochs} epochs\n")
    print_table(["GloVe", "Seconds", "Speed", "Last epoch's loss", "Final loss", "Score", "Peak MB"], rows)


if __name__ == "__main__":
    main()
