"""Replicas as Ray actors. Deltas go from actor to actor, and a lost actor is replaced."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4

import numpy as np

from fastvec._utils.imports import import_extra
from fastvec.distributed.delta_codec import DeltaBatch
from fastvec.distributed.merging import Curvature
from fastvec.distributed.replica import Replica, ReplicaSetup, RoundResult, ShardStatistics
from fastvec.distributed.replica_group import RoundOutput
from fastvec.distributed.rounds import Round
from fastvec.distributed.sharding import Shard

ray = import_extra("ray", "ray")
logger = logging.getLogger("fastvec")
Result = TypeVar("Result")
ActorHandle: TypeAlias = Any
MAX_ATTEMPTS = 4


def _gather_results(calls: Iterable[object]) -> list[Any]:
    """Even if one call fails, none is left running, since it could interfere with the next attempt."""
    references = list(calls)
    ray.wait(references, num_returns=len(references), fetch_local=False)
    return ray.get(references)


class ReplicaActor(Replica):
    """Deltas go straight to their owners: as the driver's objects, a round's N * N would overload it.

    `attempt_id` names one attempt at a round, so what a dying replica still delivers is never read.
    """

    def join_group(self, setup: ReplicaSetup, token_table: np.ndarray, peers: list[ActorHandle]) -> None:
        self.peers, self.received = peers, dict[str, dict[int, DeltaBatch]]()
        self.load_weights(setup, token_table)

    @ray.method(concurrency_group="receive")  # On its own thread, since the sender waits for it.
    def receive_batch(self, attempt_id: str, sender: int, batch: DeltaBatch) -> None:
        self.received.setdefault(attempt_id, {})[sender] = batch

    def train_and_send(self, plan: Round, attempt_id: str) -> RoundResult:
        result, batches = self.train_round(plan)
        self.receive_batch(attempt_id, self.index, batches[self.index])
        # Each starts with its successor, so that no replica receives from all at once.
        owners = [(self.index + step) % self.replica_count for step in range(1, self.replica_count)]
        peers, sender = self.peers, self.index
        _gather_results(peers[i].receive_batch.remote(attempt_id, sender, batches[i]) for i in owners)
        return result

    def merge_received(self, plan: Round, curvatures: Sequence[Curvature], attempt_id: str) -> DeltaBatch:
        batches = self.received.pop(attempt_id)
        return self.merge_batches(plan, curvatures, *(batches[sender] for sender in plan.chunk_ranges))

    def has_corpus(self) -> bool:
        return hasattr(self, "corpus")


def get_cores_by_node() -> dict[str, int]:
    cores = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]}
    if not any(cores.values()):
        raise ValueError("the Ray cluster has no node with a CPU")
    return {node: cores[node] for node in sorted(cores, key=lambda node: -cores[node]) if cores[node]}


class RayReplicaGroup:
    """`workers` is each replica's thread count; None divides a node's cores among its replicas."""

    actor_class = ReplicaActor

    def __init__(self, workers: int | None) -> None:
        self.workers = workers
        self.actors: dict[int, ActorHandle] = {}

    def close(self) -> None:
        while self.actors:
            ray.kill(self.actors.popitem()[1])

    def read_shards(self, shards: Sequence[Shard]) -> list[ShardStatistics]:
        self.close()
        self.shards = shards
        self.fingerprints: dict[int, str] = {}
        return self._retry_step(lambda: self._start_replicas(range(len(shards))), restarts_lost=False)

    def load_weights(self, setup: ReplicaSetup, token_tables: Sequence[np.ndarray]) -> None:
        self.setup, self.token_tables = setup, token_tables
        self._retry_step(self._send_setup)

    def run_round(self, plan: Round, curvatures: Sequence[Curvature]) -> RoundOutput:
        return self._retry_step(lambda: self._attempt_round(plan, curvatures))

    def _create_actor(self, index: int) -> ActorHandle:
        nodes = list(get_cores_by_node().items())
        node, cores = nodes[index % len(nodes)]
        workers = self.workers or max(1, cores // len(self.shards[index % len(nodes) :: len(nodes)]))
        # With soft affinity, Ray puts an actor that reserves nothing on any node.
        strategy = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node, soft=False)
        # Reserving cores would leave a replacement waiting for ever once a node is gone.
        options = {"num_cpus": 0, "concurrency_groups": {"receive": 1}, "enable_task_events": False}
        return ray.remote(scheduling_strategy=strategy, **options)(self.actor_class).remote(index, workers)

    def _start_replicas(self, indices: Sequence[int]) -> list[ShardStatistics]:
        for index in indices:
            if index in self.actors:
                ray.kill(self.actors[index])
            self.actors[index] = self._create_actor(index)
        statistics = ray.get([self.actors[index].read_shard.remote(self.shards[index]) for index in indices])
        for index, shard in zip(indices, statistics, strict=True):
            if self.fingerprints.setdefault(index, shard.fingerprint) != shard.fingerprint:
                raise OSError("the corpus changed during training, so a lost replica cannot read it again")
        return statistics

    def _send_setup(self) -> None:
        setup, peers = ray.put(self.setup), list(self.actors.values())
        tables = zip(peers, self.token_tables, strict=True)
        _gather_results(actor.join_group.remote(setup, table, peers) for actor, table in tables)

    def _attempt_round(self, plan: Round, curvatures: Sequence[Curvature]) -> RoundOutput:
        actors, curvatures_reference, attempt_id = self.actors.values(), ray.put(curvatures), uuid4().hex
        learners = [self.actors[index] for index in plan.chunk_ranges]
        results = _gather_results(actor.train_and_send.remote(plan, attempt_id) for actor in learners)
        merged = [actor.merge_received.remote(plan, curvatures_reference, attempt_id) for actor in actors]
        _gather_results(actor.apply_batches.remote(*merged) for actor in actors)
        return results, ray.get(merged)

    def _is_lost(self, index: int) -> bool:
        try:
            return not ray.get(self.actors[index].has_corpus.remote())
        except ray.exceptions.RayError:
            return True

    def _retry_step(self, step: Callable[[], Result], restarts_lost: bool = True) -> Result:
        """Repeats a step that lost a replica, from the driver's weights, which no failed round changes."""
        for attempt in range(MAX_ATTEMPTS):
            try:
                if attempt and restarts_lost:
                    self._start_replicas([index for index in self.actors if self._is_lost(index)])
                    self._send_setup()
                return step()
            except ray.exceptions.RayError as error:
                cause: BaseException = error
                while isinstance(cause, ray.exceptions.RayTaskError):
                    cause = cause.cause  # type: ignore[attr-defined]
                if not isinstance(cause, ray.exceptions.RayError):
                    raise cause from None  # The replica's own error would recur.
                logger.warning("a replica was lost (%s); starting it again", type(cause).__name__)
        raise ChildProcessError(f"replicas were lost {MAX_ATTEMPTS} times in a row: {cause}")
