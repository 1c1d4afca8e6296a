import jax
import numpy as np
import numpyro.distributions as dist
import pytest
import scipy.special

from jaxhormone.core import gamma

VALUES = np.geomspace(1e-4, 1e5, 200)


@pytest.mark.parametrize(("double", "error"), [(True, 1e-12), (False, 3e-6)])
def test_log_gamma_is_scipys(double, error):
    with jax.enable_x64(double):
        found = gamma.log_gamma(VALUES)
    np.testing.assert_allclose(found, scipy.special.gammaln(VALUES), rtol=error, atol=2 * error)


@pytest.mark.parametrize("name", ["Beta", "Gamma", "InverseGamma"])
def test_densities_are_numpyros(name):
    ours, theirs = (getattr(x, name)(0.4, 2.5) for x in (gamma, dist))
    values = np.linspace(0.01, 0.99, 9)
    found = jax.jit(lambda prior: prior.log_prob(values))(ours)
    np.testing.assert_allclose(found, theirs.log_prob(values), rtol=1e-5, atol=1e-5)
