import numpy as np
import pytest

from jaxhormone.core import mapping


@pytest.mark.parametrize("shape", [(5,), (200,), (3, 200)])
def test_cumulate_sums_along_the_last_axis(shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    np.testing.assert_allclose(mapping.cumulate(values), values.cumsum(axis=-1), rtol=1e-5)


@pytest.mark.parametrize("steps", [1, 2, 13])
@pytest.mark.parametrize("wide", [False, True])
def test_both_layouts_accumulate_as_a_loop_does(steps, wide):
    kept, gained = np.random.default_rng(0).random((2, steps, 3), np.float32)
    expected = [np.full(3, 2.0)]
    for share, amount in zip(kept[:-1], gained[:-1], strict=True):
        expected.append(share * expected[-1] + amount)
    with mapping.tracing(wide):
        np.testing.assert_allclose(mapping.accumulate(kept, gained, 2.0), expected, rtol=1e-5)
