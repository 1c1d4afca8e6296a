import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

from jaxhormone.core.assay import Samples, log_likelihood
from jaxhormone.core.noise import Normal

ERROR = Normal(), {"error_sd": 0.1}
SAMPLES = Samples(
    times=jnp.arange(4.0),
    log_values=jnp.array([0.3, 0.1, -5.0, 0.0]),
    present=jnp.array([True, True, True, False]),
    censored=jnp.array([False, True, True, False]),
)


def test_measured_censored_and_padded_samples():
    expected = [stats.norm.logpdf(0.3, 0, 0.1), stats.norm.logcdf(1), stats.norm.logcdf(-50), 0]
    np.testing.assert_allclose(log_likelihood(SAMPLES, jnp.zeros(4), *ERROR), expected, 1e-5)


def test_a_limit_far_below_the_mean_still_pulls():
    slope = jax.grad(lambda mean: log_likelihood(SAMPLES, mean, *ERROR).sum())(jnp.zeros(4))
    np.testing.assert_allclose(slope[2], -500, 0.01)
