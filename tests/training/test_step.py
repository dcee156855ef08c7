import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastvec._native import simd

pytestmark = pytest.mark.parametrize("core", list(map(simd.load_level, simd.AVAILABLE)), ids=simd.AVAILABLE)


def compute_loss(inputs, outputs, labels, weights):
    dots = outputs @ inputs.T
    return (weights * (np.logaddexp(0, dots) - labels * dots)).sum()


def run_reference_step(inputs, outputs, labels, weights, learning_rate):
    gradients = learning_rate * weights * (labels - 1 / (1 + np.exp(-outputs @ inputs.T)))
    return inputs + gradients.T @ outputs, outputs + gradients @ inputs


def make_arrays(size, count, seed=0):
    rng = np.random.default_rng(seed)
    inputs, outputs = (rng.normal(0, 1.5 / size**0.25, (rows, size)) for rows in (4, count))
    return inputs, outputs, rng.integers(0, 2, (count, 4)), rng.random((count, 4))


def assert_matches_reference(core, arrays):
    *updated, loss = core.run_single_step(*arrays, 0.05)
    for actual, expected in zip(updated, run_reference_step(*arrays, 0.05), strict=True):
        np.testing.assert_allclose(actual, expected, atol=3e-4)
    assert loss == pytest.approx(compute_loss(*arrays), rel=1e-3, abs=2e-3)


@pytest.mark.parametrize("size", [1, 7, 16, 32, 100, 128, 301])
@pytest.mark.parametrize("count", [1, 6, 32])
def test_step_matches_numpy(core, size, count):
    assert_matches_reference(core, make_arrays(size, count))


@given(size=st.integers(1, 70), count=st.integers(1, 32), seed=st.integers(0, 99))
def test_step_matches_numpy_at_any_shape(core, size, count, seed):
    assert_matches_reference(core, make_arrays(size, count, seed))


@pytest.mark.parametrize("size", [1, 16, 20, 100])
@pytest.mark.parametrize(("count", "separate_count"), [(1, 1), (4, 1), (7, 1), (2, 2), (11, 11), (32, 32)])
def test_separate_rows_match_shared_rows_with_one_weight_each(core, size, count, separate_count):
    inputs, outputs, labels, weights = make_arrays(size, count + 3 * separate_count)
    labels, weights = labels[:count], weights[:count]
    repeats = np.where(np.arange(count) < separate_count, 4, 1)
    mask = np.vstack([np.tile(np.eye(4), (separate_count, 1)), np.ones((count - separate_count, 4))])
    shared = inputs, outputs, labels.repeat(repeats, axis=0), mask * weights.repeat(repeats, axis=0)
    *updated, loss = core.run_single_step(inputs, outputs, labels, weights, 0.05, separate_count)
    for actual, expected in zip(updated, run_reference_step(*shared, 0.05), strict=True):
        np.testing.assert_allclose(actual, expected, atol=3e-4)
    assert loss == pytest.approx(compute_loss(*shared), rel=1e-3, abs=2e-3)


@pytest.mark.parametrize("size", [1, 7, 100, 301])
def test_step_matches_finite_differences(core, size):
    arrays = make_arrays(size, 6)
    updated = core.run_single_step(*arrays, 1.0)
    for side in (0, 1):
        for index in [(0, 0), (3, size - 1), (2, size // 2)]:
            losses = []
            for epsilon in (1e-5, -1e-5):
                perturbed = [array.copy() for array in arrays]
                perturbed[side][index] += epsilon
                losses.append(compute_loss(*perturbed))
            delta = updated[side][index] - arrays[side][index]
            assert delta == pytest.approx((losses[1] - losses[0]) / 2e-5, abs=3e-3)


def test_sigmoid_approximation_is_accurate(core):
    for dot in np.linspace(-12, 12, 241):
        inputs, *_ = core.run_single_step(
            np.full((4, 1), dot), np.ones((1, 1)), np.zeros((1, 4)), np.ones((1, 4)), 1
        )
        assert dot - inputs[0, 0] == pytest.approx(1 / (1 + np.exp(-dot)), abs=4e-4)


def test_loss_matches_a_worked_example(core):
    inputs = np.array([[1.0], [-0.1], [3.0], [0.1]])
    *_, loss = core.run_single_step(inputs, np.ones((1, 1)), np.ones((1, 4)), np.ones((1, 4)), 0)
    assert loss == pytest.approx(1.75, abs=0.005)
