import jax
import numpy as np
import pytest

from jaxhormone.core import mapping


@pytest.mark.parametrize("shape", [(5,), (200,), (3, 200)])
def test_cumulate_sums_along_the_last_axis(shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    np.testing.assert_allclose(mapping.cumulate(values), values.cumsum(axis=-1), rtol=1e-5)


def test_one_kernel_keeps_values_and_derivatives():
    def outer(x):
        return mapping.one_kernel(lambda power: x**power)(power=3)

    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(outer)))(np.float32([1, 2]))
    assert values.tolist() == [1, 8] and slopes.tolist() == [3, 12]


@pytest.mark.parametrize("steps", [1, 2, 13])
@pytest.mark.parametrize("wide", [False, True])
def test_both_layouts_accumulate_as_a_loop_does(steps, wide):
    kept, gained = np.random.default_rng(0).random((2, steps, 3), np.float32)
    expected = [np.full(3, 2.0)]
    for share, amount in zip(kept[:-1], gained[:-1], strict=True):
        expected.append(share * expected[-1] + amount)
    with mapping.tracing(wide):
        np.testing.assert_allclose(mapping.accumulate(kept, gained, 2.0), expected, rtol=1e-5)
