"""The interface of a group of replicas, and a group that runs in this process."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from fastvec.distributed.delta_codec import DeltaBatch
from fastvec.distributed.merging import Curvature
from fastvec.distributed.replica import Replica, ReplicaSetup, ReplicaWeights, RoundResult, ShardStatistics
from fastvec.distributed.rounds import Round
from fastvec.distributed.sharding import Shard

RoundOutput = tuple[list[RoundResult], list[DeltaBatch]]


class ReplicaGroup(Protocol):
    def read_shards(self, shards: Sequence[Shard]) -> list[ShardStatistics]:
        """Starts a replica for each shard, in place of any earlier ones."""

    def load_weights(self, setup: ReplicaSetup, token_tables: Sequence[np.ndarray]) -> None:
        """The caller keeps the weights in `setup` current, so that a lost replica can restart from them."""

    def run_round(self, plan: Round, curvatures: Sequence[Curvature]) -> RoundOutput:
        """Also returns the merged deltas, which the replicas have applied."""


class SimulatedReplicaGroup:
    """Replicas that run in sequence. With one worker, the result is that of a real cluster."""

    def __init__(self, workers: int) -> None:
        self.workers = workers

    def read_shards(self, shards: Sequence[Shard]) -> list[ShardStatistics]:
        self.replicas = [Replica(index, self.workers) for index in range(len(shards))]
        return list(map(Replica.read_shard, self.replicas, shards))

    def load_weights(self, setup: ReplicaSetup, token_tables: Sequence[np.ndarray]) -> None:
        weights = ReplicaWeights(setup.problem)
        for replica, table in zip(self.replicas, token_tables, strict=True):
            replica.load_weights(setup, table, weights)

    def run_round(self, plan: Round, curvatures: Sequence[Curvature]) -> RoundOutput:
        outputs = [self.replicas[index].train_round(plan) for index in plan.chunk_ranges]
        results, sent = zip(*outputs, strict=True)
        received = zip(self.replicas, zip(*sent, strict=True), strict=True)
        merged = [owner.merge_batches(plan, curvatures, *batches) for owner, batches in received]
        self.replicas[0].apply_batches(*merged)
        return list(results), merged
