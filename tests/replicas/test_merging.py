import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastvec import FastText, Word2Vec
from fastvec.distributed.delta_codec import QuantizedDelta, get_owned_rows
from fastvec.distributed.merging import DAMPING, OVERRELAXATION, Curvature, merge_deltas
from fastvec.distributed.rounds import Pace, fit_pace, get_chunks_per_epoch, plan_rounds
from fastvec.training.checkpoint import CheckpointManager
from fastvec.training.schedule import Schedule


def convert_to_dense(delta, shape):
    values = np.zeros(shape, np.float32)
    delta.add_to(values)
    return values


def test_delta_holds_only_changed_owned_rows():
    synced = np.random.default_rng(0).normal(size=(300, 7)).astype(np.float32)
    values = synced.copy()
    values[[64, 128, 299], -1] += np.float32([0.3, 1, -1e-3])
    difference = values - synced
    delta = QuantizedDelta.from_difference(values, synced, 1, 3)
    assert delta.rows.tolist() == [64, 299]
    np.testing.assert_allclose(
        convert_to_dense(delta, synced.shape)[[64, 299]], difference[[64, 299]], rtol=1e-6
    )
    assert np.flatnonzero((values != synced).any(axis=1)).tolist() == [128]
    with pytest.raises(ValueError, match="another matrix"):
        delta.add_to(values[:5])


@given(st.integers(0, 500), st.integers(1, 9))
def test_each_row_has_one_owner(rows, owners):
    owned = np.concatenate([get_owned_rows(rows, owner, owners) for owner in range(owners)])
    assert sorted(owned.tolist()) == list(range(rows))


@given(st.integers(1, 130), st.integers(-20, 20))
def test_quantization_error_is_bounded_by_row_maximum(size, power):
    steps = (np.random.default_rng(size).normal(size=(4, size)) * 10.0**power).astype(np.float32)
    steps[2] = 0
    values, mirror = np.zeros_like(steps), np.zeros_like(steps)
    QuantizedDelta.from_values(np.arange(4), steps).add_to(values, mirror)
    assert (abs(values - steps) <= abs(steps).max(axis=1, keepdims=True) / 253.9).all()
    np.testing.assert_array_equal(mirror, values)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_non_finite_row_stays_non_finite(bad):
    delta = QuantizedDelta.from_difference(np.float32([[1, bad, 2]]), np.zeros((1, 3), np.float32), 0, 1)
    assert not np.isfinite(convert_to_dense(delta, (1, 3))).all()


@pytest.mark.parametrize("replicas", [2, 8, 32])
def test_merge_equals_one_learner_on_a_quadratic_loss(replicas, monkeypatch):
    monkeypatch.setattr("fastvec.distributed.merging.OVERRELAXATION", 1)  # Here nothing drifts.
    monkeypatch.setattr("fastvec.distributed.merging.MIN_CURVATURE", 0)
    random = np.random.default_rng(replicas)
    other_rows = (random.normal(size=(50, 4)) * [3, 1, 0.3, 0.1] @ random.normal(size=(4, 4))).astype("f4")
    moment, row_curvatures = other_rows.T.astype(float) @ other_rows / 50, np.float32([1e-5, 0.01, 1, 100])
    optimum, steps = random.normal(size=(4, 4)), 2**20

    def run_descent(learning_rate):
        residuals = [
            np.linalg.matrix_power(np.eye(4) - learning_rate * curvature * moment / steps, steps)
            for curvature in row_curvatures
        ]
        return np.array(
            [target - residual @ target for target, residual in zip(optimum, residuals, strict=True)],
            np.float32,
        )

    replica_delta = QuantizedDelta.from_values(np.arange(4), run_descent(1 / replicas))
    merged = merge_deltas(
        [replica_delta] * replicas, row_curvatures, Curvature.from_rows(other_rows, damping=0), 1, replicas
    )
    np.testing.assert_allclose(convert_to_dense(merged, (4, 4)), run_descent(1), rtol=0.03, atol=0.02)


def test_merge_converges_with_underestimated_curvature():
    curvature, position = (
        Curvature.from_rows(np.eye(50, dtype="f4") * 50**0.5, DAMPING),
        np.ones((1, 50), "f4"),
    )
    for _ in range(20):
        replica_delta = QuantizedDelta.from_values(np.arange(1), position * np.float32(np.expm1(-6 / 32)))
        merge_deltas([replica_delta] * 32, np.ones(1, "f4"), curvature, 1, 32).add_to(position)
    assert abs(position).max() < 0.01


def test_row_updated_by_one_replica_keeps_its_delta():
    ones = np.ones((2, 3), np.float32)
    deltas = [
        QuantizedDelta.from_values(np.array([0, 1]), ones),
        QuantizedDelta.from_values(np.array([1, 3]), ones),
    ]
    merged = merge_deltas(
        deltas, np.full(4, 1e6, np.float32), Curvature.from_rows(np.eye(3, dtype="f4"), 0), 1, 2
    )
    assert convert_to_dense(merged, (4, 3))[:, 0] == pytest.approx([1, OVERRELAXATION, 0, 1])


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=9), st.integers(1, 4), st.integers(1, 50))
def test_rounds_partition_chunks_with_decreasing_learning_rate(sizes, epochs, rounds):
    schedules = [Schedule(size, 5000, epochs, 0.025, 0.001, (1,)) for size in [1, *sizes]]
    plans = plan_rounds(schedules, fit_pace(Pace(rounds, joining_tokens=50_000), 1 + sum(sizes), 9, 100))
    for number, schedule in enumerate(schedules):
        chunks = [chunk for plan in plans for chunk in plan.chunk_ranges.get(number, ())]
        assert chunks == list(range(get_chunks_per_epoch(schedule) * epochs))
    assert len(plans[0].chunk_ranges) == 1
    rates = [rate for plan in plans for rate in (plan.start_learning_rate, plan.end_learning_rate)]
    assert rates == sorted(rates, reverse=True)
    assert (rates[0], rates[-1]) == pytest.approx((0.025, 0.001))


@pytest.mark.parametrize(
    ("pace", "tokens", "replicas", "expected"),
    [
        (Pace(), 80e6, 32, 38),
        (Pace(), 5e9, 32, 6),
        (Pace(), 5e9, 2, 35),
        (Pace(rounds=60, growth=0.15, opening_tokens=500_000), 5e9, 32, 97),
    ],
)
def test_long_runs_on_many_replicas_get_few_rounds(pace, tokens, replicas, expected):
    schedules = [Schedule(int(tokens / 5 / replicas), 10_000, 5, 0.025, 0.001, (1,))] * replicas
    assert len(plan_rounds(schedules, fit_pace(pace, tokens, replicas, 100_000))) == expected


@pytest.mark.parametrize(
    ("model_class", "options"),
    [
        (Word2Vec, {"sg": 1}),
        (Word2Vec, {"sg": 0}),
        (Word2Vec, {"sg": 0, "cbow_mean": 0}),
        (Word2Vec, {"sg": 1, "alpha": 0.05, "vectors": "sum"}),
        (FastText, {"sg": 1, "bucket": 5000}),
        (FastText, {"sg": 0, "bucket": 5000}),
        (FastText, {"sg": 1, "max_n": 0}),
    ],
)
def test_replicas_learn_as_one_machine_does(model_class, options, topics_file, simulate, purity):
    options = {"vector_size": 16, "workers": 1, "compute_loss": True, **options}
    single = model_class(corpus_file=topics_file, **options)
    replicated = simulate(model_class(**options), topics_file, 4)
    assert purity(replicated.wv) > 0.98
    assert replicated.epoch_losses[-1] == pytest.approx(single.epoch_losses[-1], rel=0.1)
    assert (replicated.corpus_count, replicated.corpus_total_words) == (4800, 57_600)
    for key in single.wv.index_to_key:
        assert replicated.wv.get_vecattr(key, "count") == single.wv.get_vecattr(key, "count")


def test_a_small_corpus_gets_fewer_replicas(topics_file, simulate, purity):
    with pytest.warns(UserWarning, match="using 1 of 32 replicas"):
        model = simulate(Word2Vec(sg=1, vector_size=16), topics_file, 32, Pace())
    assert purity(model.wv) > 0.98


def test_empty_shards_are_allowed(tmp_path, simulate):
    (tmp_path / "line.txt").write_text("a b c a b c\n")
    model = simulate(Word2Vec(min_count=1, sample=0), tmp_path / "line.txt", 3)
    assert sorted(model.wv.index_to_key) == ["a", "b", "c"]
    assert model.syn1neg.any()


def test_divergence_is_an_error(topics_file, simulate):
    with pytest.raises(FloatingPointError, match="diverged"):
        simulate(Word2Vec(sg=1, alpha=1e6), topics_file, 3)


def test_a_checkpoint_gives_the_result_again_and_refuses_another_run(topics_file, simulate, tmp_path):
    def train_replicas(replicas):
        model = Word2Vec(vector_size=8, epochs=1, vectors="sum")
        return simulate(model, topics_file, replicas, checkpoint=CheckpointManager(tmp_path / "run"))

    np.testing.assert_array_equal(train_replicas(2).wv.vectors, train_replicas(2).wv.vectors)
    with pytest.raises(ValueError, match="replicas was 2 and is now 3"):
        train_replicas(3)
