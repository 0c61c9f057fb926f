import numpy as np
import pytest

from export.quantise import WEIGHT_STEPS, balanced_rounding


@pytest.mark.parametrize(("shape", "summed"), [((8, 16, 3, 3), (2, 3)), ((8, 96, 1, 1), (1, 2, 3))])
def test_rounding_keeps_each_kernels_sum_and_the_quantisers_grid(shape, summed):
    weight = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    step = np.abs(weight).max((1, 2, 3), keepdims=True) / WEIGHT_STEPS
    before, after = weight / step, balanced_rounding(weight) / step
    np.testing.assert_allclose(after, after.round(), atol=1e-4)
    np.testing.assert_allclose(np.abs(after).max((1, 2, 3)), WEIGHT_STEPS, atol=1e-4)
    assert np.abs(after - before).max() < 1
    assert np.abs((after - before).sum(summed)).max() <= 0.501 < np.abs((before.round() - before).sum(summed)).max()


def test_a_dead_filter_stays_zero():
    assert not balanced_rounding(np.zeros((2, 4, 3, 3), np.float32)).any()
