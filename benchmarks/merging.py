"""Runs the rounds of a billion tokens on a local Ray: python -m benchmarks.merging

The replicas have no text. Each changes every row, so a round only merges, and has its maximum size.
"""

import argparse
import time
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import print_table
from fastvec import Corpus, Word2Vec
from fastvec.distributed.delta_codec import DeltaBatch, apply_deltas, count_bytes
from fastvec.distributed.merging import CurvatureEstimator
from fastvec.distributed.ray_group import RayReplicaGroup, ReplicaActor
from fastvec.distributed.ray_session import connect_to_ray
from fastvec.distributed.replica import ReplicaSetup, RoundResult
from fastvec.distributed.rounds import Pace, Round, fit_pace, plan_rounds
from fastvec.models.kernel_settings import build_kernel_config
from fastvec.models.problems import build_problem
from fastvec.training.problem import InputLayer, build_token_table
from fastvec.training.schedule import Schedule

TOKENS, BYTES_PER_SECOND = 10**9, 10e9 / 8
HEADER = "Words", "Machines", "Rounds", "MB per round", "Training, s", "Merging, s", "Speed-up"


class DenseDeltaActor(ReplicaActor):
    def train_round(self, plan: Round) -> tuple[RoundResult, list[DeltaBatch]]:
        for values in self.weights.local:
            values[:, 0] += 1e-3
        return super().train_round(plan)


class DenseDeltaGroup(RayReplicaGroup):
    actor_class = DenseDeltaActor


class EmptyShard:
    def read(self, workers: int) -> Corpus:
        return Corpus([])


def get_ray_cpu_seconds() -> dict[tuple[int, bool], float]:
    """The CPU seconds so far of each of Ray's processes, by its id and whether it is a replica."""
    import psutil  # Ray brings it.

    seconds = {}
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds[process.pid, process.name().startswith("ray::DenseDelta")] = sum(process.cpu_times()[:2])
    return seconds


def measure_round(
    group: RayReplicaGroup, plan: Round, estimator: CurvatureEstimator, weights: list[np.ndarray]
) -> list[float]:
    """The CPU seconds of the busiest machine and of the caller, and the bytes through the busiest link."""
    before, start = get_ray_cpu_seconds(), time.process_time()
    results, merged = group.run_round(
        replace(plan, chunk_ranges=dict.fromkeys(plan.chunk_ranges, range(0))),
        estimator.estimate_curvatures(),
    )
    apply_deltas(merged, weights, 1)
    driver = time.process_time() - start
    spent = {process: seconds - before.get(process, 0) for process, seconds in get_ray_cpu_seconds().items()}
    replica = max(seconds for (_, is_replica), seconds in spent.items() if is_replica)
    daemons = sum(seconds for (_, is_replica), seconds in spent.items() if not is_replica)
    traffic = max(result.sent_bytes for result in results) + count_bytes(merged)
    return [replica + daemons / len(merged), driver, traffic]


def estimate_run(replicas: int, words: int, machine_speed: float) -> list[str]:
    model = Word2Vec(sg=1, min_count=1)
    model.build_vocab_from_freq({rank: 1 + TOKENS // (12 * (rank + 1)) for rank in range(words)})
    model.syn1neg[:] = model.wv.vectors
    config = model._config
    sampling, token_table = (
        model._weights.get_sampling_tables(config),
        build_token_table(np.empty(0, int), np.empty(0)),
    )
    problem = build_problem(
        config, build_kernel_config(config, words), model._weights, Corpus([]), token_table, InputLayer()
    )
    frequencies, distribution = (
        sampling.counts * sampling.keep_probabilities / TOKENS,
        sampling.negative_distribution,
    )
    estimator = CurvatureEstimator(problem, frequencies, distribution, 25)
    weights = [matrix.values for matrix in problem.get_matrices()]
    schedule = Schedule(
        TOKENS // replicas, model.batch_words, model.epochs, model.alpha, model.min_alpha, (1,)
    )
    schedules, tokens = [schedule] * replicas, TOKENS * model.epochs
    plans = plan_rounds(schedules, fit_pace(Pace(), tokens, replicas, words))
    with closing(DenseDeltaGroup(1)) as group:
        group.read_shards([EmptyShard() for _ in range(replicas)])
        group.load_weights(
            ReplicaSetup(problem, frequencies, distribution, estimator.row_curvatures, schedules),
            [token_table] * replicas,
        )
        costs = np.array([measure_round(group, plan, estimator, weights) for plan in plans])
    merging = float(costs.sum(axis=0) @ [1, 1, 1 / BYTES_PER_SECOND])
    kernel = (
        sum(max(map(len, plan.chunk_ranges.values())) for plan in plans) * schedule.chunk_size / machine_speed
    )
    return [
        f"{words:,}",
        str(replicas),
        str(len(plans)),
        f"{costs[-1, 2] / 1e6:.0f}",
        f"{kernel:.1f}",
        f"{merging:.1f}",
        f"{tokens / machine_speed / (kernel + merging):.1f}×",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", nargs="+", type=int, default=[2, 8, 32])
    parser.add_argument("--words", type=int, default=100_000, help="a replica needs 1.6 kB for each")
    parser.add_argument("--speed", type=float, default=15e6, help="one machine's tokens per second")
    options = parser.parse_args()
    with connect_to_ray(None), threadpool_limits(1, "blas"):
        print_table(HEADER, (estimate_run(count, options.words, options.speed) for count in options.replicas))


if __name__ == "__main__":
    main()
