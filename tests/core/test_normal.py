import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from jaxhormone.core.normal import log_ndtr

SCORES = np.concatenate([[-1e4, -300, -40, 0], np.linspace(-14, 9, 461)])


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 5e-5), ("float64", 1e-10)])
def test_log_ndtr_and_its_slope_match_scipy_in_both_tails(dtype, rtol):
    with jax.enable_x64(dtype == "float64"):
        values, slopes = jax.jit(jax.vmap(jax.value_and_grad(log_ndtr)))(jnp.asarray(SCORES, dtype))
    expected = special.log_ndtr(SCORES)
    np.testing.assert_allclose(values, expected, rtol)
    np.testing.assert_allclose(slopes, np.exp(stats.norm.logpdf(SCORES) - expected), 1000 * rtol)
