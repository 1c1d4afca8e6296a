import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxhormone.core import mapping
from jaxhormone.samplers import surrogate
from jaxhormone.samplers.surrogate import Gaussian, Regression

RANDOM = np.random.default_rng(0)
BASIS, WEIGHTS, DATA = RANDOM.random((5, 20)), RANDOM.uniform(1, 9, 20), RANDOM.random(20)
PRECISION = (BASIS * WEIGHTS) @ BASIS.T + 2 * np.eye(5)
SHIFT = BASIS @ (WEIGHTS * DATA) + 1


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def regression(active, coefficients):
    likelihood, prior = Gaussian(WEIGHTS, WEIGHTS * DATA), Gaussian(2.0, 1.0)
    built = surrogate.build(jnp.asarray(BASIS), jnp.asarray(active), likelihood, prior)
    root = built.covariance_root() * np.array(active)
    return Regression(jnp.asarray(coefficients), built.whitened_mean @ root, root.T @ root)


def test_moments_are_those_of_the_linear_model():
    full = regression([True] * 5, np.ones(5))
    np.testing.assert_allclose(full.mean, np.linalg.solve(PRECISION, SHIFT))
    np.testing.assert_allclose(full.covariance, np.linalg.inv(PRECISION))


def test_working_by_rows_agrees_with_lapack():
    def found(wide):
        active, factors = jnp.arange(5) < 3, (Gaussian(WEIGHTS, DATA), Gaussian(2.0, 1.0))
        with mapping.tracing(wide):
            built = surrogate.build(jnp.asarray(BASIS), active, *factors)
        assert (built.used is None) == wide
        root = built.covariance_root()
        return built.factor, root, built.unwhiten(jnp.arange(5.0)), built.square(root)[:3]

    for by_rows, expected in zip(found(False), found(True), strict=True):
        np.testing.assert_allclose(by_rows, expected, atol=1e-12)


def test_removing_a_term_equals_building_without_it_and_adding_undoes_it():
    full, yes = regression([True] * 5, np.arange(1.0, 6)), jnp.array(True)
    reduced, score, forward = full.remove(3, yes)
    rebuilt = regression([True, True, True, False, True], reduced.coefficients)
    own = Gaussian(PRECISION[3, 3], SHIFT[3])
    restored, backward = reduced.add(
        3, yes, score, jnp.asarray(PRECISION[3]), own, jnp.asarray(PRECISION)
    )
    for found, expected in zip((*reduced, *restored), (*rebuilt, *full), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)
    assert np.isclose(forward, -backward)
