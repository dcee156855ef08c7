"""CPU time by number of threads, and the fraction of the peak rate: python -m benchmarks.threads CORPUS"""

import time
from collections.abc import Iterator

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import compute_score, measure_best_seconds, print_table
from fastvec import Corpus, Word2Vec
from fastvec._native.simd import core
from fastvec.models.fitting import build_local_problem
from fastvec.training.schedule import Schedule

ARCHITECTURES = {"Skip-gram": 1, "CBOW": 0}


def measure_peak_rate() -> float:
    """Returns one core's multiply-adds per second in a large matrix product."""
    matrix = np.ones((2048, 2048), np.float32)
    with threadpool_limits(1):
        return 2048**3 / measure_best_seconds(lambda: matrix @ matrix, 5)


def measure_kernel_rate(model: Word2Vec, corpus: Corpus) -> float:
    """Returns one core's multiply-adds per second in 400 more chunks. A pair of rows takes 3 products."""
    problem = build_local_problem(model._config, model._weights, corpus).problem
    kernel = core.Kernel(problem, model.batch_words)
    chunks = Schedule(corpus.token_count, model.batch_words, 1, model.alpha, 0, (0,)).build_chunks(0)[:400]
    seconds = measure_best_seconds(lambda: kernel.train(chunks.spans, chunks.learning_rates, chunks.seeds), 1)
    return 3 * kernel.pair_count * model.vector_size / seconds


def generate_rows(corpus: Corpus, worker_counts: tuple[int, ...]) -> Iterator[list[object]]:
    for name, sg in ARCHITECTURES.items():
        for workers in worker_counts:
            start = time.process_time()
            model = Word2Vec(corpus, sg=sg, workers=workers)
            nanoseconds = (time.process_time() - start) / model.epochs / corpus.token_count * 1e9
            score = compute_score(model.wv.index_to_key, model.wv.vectors)
            share = f"{measure_kernel_rate(model, corpus) / measure_peak_rate():.0%}" if workers == 1 else ""
            yield [name, workers, f"{nanoseconds:.0f}", f"{score:.3f}", share]


@click.command()
@click.argument("path", type=click.Path(exists=True))
@click.option("--workers", "worker_counts", multiple=True, type=int, default=(1, 2, 16, 64))
def main(path: str, worker_counts: tuple[int, ...]) -> None:
    header = ["Model", "Workers", "CPU ns per token", "Score", "Of BLAS's multiply-add rate"]
    print_table(header, generate_rows(Corpus(path), worker_counts))


if __name__ == "__main__":
    main()
