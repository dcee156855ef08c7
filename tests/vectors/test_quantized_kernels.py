"""The products with quantized rows at each SIMD level, against NumPy in float64."""

import numpy as np
import pytest

from fastvec._native import simd


@pytest.fixture(params=simd.AVAILABLE)
def core(request):
    return simd.load_level(request.param)


@pytest.mark.parametrize("dtype", [np.int8, np.float16])
def test_products_match_numpy_at_every_shape(core, dtype):
    random = np.random.default_rng(0)
    for size in [*range(1, 36), 300]:
        for row_count in (0, 1, 7, 16, 37):
            codes = random.uniform(-128, 128, (row_count, size)).astype(dtype)
            vector = random.standard_normal(size, np.float32)
            expected = codes.astype(np.float64) @ vector
            for layout in (codes, np.asfortranarray(codes)):
                np.testing.assert_allclose(core.multiply_codes(layout, vector), expected, atol=2e-3)


def test_every_float16_value_decodes_exactly(core):
    values = np.arange(65536 + 5).astype(np.uint16).view(np.float16).reshape(-1, 3)
    np.testing.assert_array_equal(core.decode_float16(values), values.astype(np.float32))
    assert core.decode_float16(values[:0]).shape == (0, 3)


@pytest.mark.parametrize("size", [1, 4, 7, 50])
def test_lookup_sums_match_numpy(core, size):
    random = np.random.default_rng(0)
    codes, tables = random.integers(0, 256, (40, size), np.uint8), random.random((size, 256), np.float32)
    expected = tables[np.arange(size), codes].sum(axis=1)
    np.testing.assert_allclose(core.sum_lookups(codes, tables), expected, rtol=1e-5)


def test_mismatched_shapes_are_rejected(core):
    with pytest.raises(ValueError, match="cannot multiply"):
        core.multiply_codes(np.zeros((20, 20), np.int8), np.zeros(19, np.float32))
    with pytest.raises(ValueError, match="tables has shape"):
        core.sum_lookups(np.zeros((2, 3), np.uint8), np.zeros((3, 255), np.float32))
