import numpy as np
import pytest

TOPICS, WORDS_PER_TOPIC = 8, 40


@pytest.fixture(scope="session")
def topics_file(tmp_path_factory):
    """Each line draws its words from one topic, and the lines are sorted by topic."""
    random = np.random.default_rng(0)
    lines = [
        " ".join(f"t{topic}w{word}" for word in random.integers(0, WORDS_PER_TOPIC, 12))
        for topic in range(TOPICS)
        for _ in range(600)
    ]
    path = tmp_path_factory.mktemp("replicas") / "topics.txt"
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture(scope="session")
def purity():
    """The fraction of words whose nearest neighbour is of their topic."""

    def compute_purity(vectors):
        topics, unit = np.array([key[:2] for key in vectors.index_to_key]), vectors.get_normed_vectors()
        return np.mean(topics[(unit @ unit.T - 2 * np.eye(len(unit))).argmax(axis=1)] == topics)

    return compute_purity


@pytest.fixture(scope="session")
def quick_pace():
    from fastvec.distributed.rounds import Pace

    return Pace(rounds=12, growth=0.5, joining_tokens=10_000, least_tokens=1)


@pytest.fixture(scope="session")
def simulate(quick_pace):
    from fastvec.distributed.replica_group import SimulatedReplicaGroup
    from fastvec.distributed.sharding import find_sources
    from fastvec.models.replicated import train_replicated

    def train_simulated(model, path, replicas, pace=quick_pace, checkpoint=None):
        train_replicated(model, SimulatedReplicaGroup(1), find_sources([path]), replicas, pace, checkpoint)
        return model

    return train_simulated
