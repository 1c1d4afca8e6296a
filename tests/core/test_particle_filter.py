"""The filter and its conditional form, against the Kalman filter of a linear model."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import ndtri
from jax.scipy.stats import norm
from scipy import stats

from jaxhormone.core import particle_filter
from jaxhormone.samplers import conditional_smc
from tests.judging import LARGEST_Z

MEMORY, ERROR = 0.8, 0.7
OBSERVED = np.array([0.3, 1.9, 1.2, -0.8, -2.1, 0.4, 0.9, 2.5], np.float32)
# A move is the next state.
MODEL = particle_filter.StateSpaceModel(
    np.float32(0),
    lambda state, uniforms, _: MEMORY * state + ndtri(uniforms[0] + 2**-24),
    lambda _, move, observed: (move, norm.logpdf(observed, move, ERROR)),
)


def kalman():
    """The log likelihood, and the filtered means."""
    mean, variance, total, means = 0, 0, 0, []
    for value in OBSERVED:
        mean, variance = MEMORY * mean, MEMORY**2 * variance + 1
        total += stats.norm.logpdf(value, mean, np.sqrt(variance + ERROR**2))
        gain = variance / (variance + ERROR**2)
        mean, variance = mean + gain * (value - mean), (1 - gain) * variance
        means.append(mean)
    return total, np.array(means)


def smoothed():
    steps = np.eye(len(OBSERVED)) - MEMORY * np.eye(len(OBSERVED), k=-1)
    covariance = np.linalg.inv(steps.T @ steps + np.eye(len(OBSERVED)) / ERROR**2)
    return covariance @ OBSERVED / ERROR**2, covariance


def z(draws, expected):
    return np.abs(np.mean(draws, axis=0) - expected) / stats.sem(draws)


@pytest.mark.parametrize(("particles", "exponent"), [(13, 1.0), (50, 0.6)])
def test_the_likelihood_and_the_filtered_means_are_unbiased(particles, exponent):
    def run(key):
        filtered = particle_filter.run(key, MODEL, OBSERVED, particles, exponent)
        states, log_weights = filtered.clouds
        weights = jnp.exp(log_weights)
        return filtered.log_likelihood, jnp.sum(weights * (states - means[:, None]), axis=1)

    exact, means = kalman()
    estimates, errors = jax.jit(jax.vmap(run))(jax.random.split(jax.random.key(0), 20_000))
    assert z(np.exp(estimates - exact), 1) < LARGEST_Z
    assert z(np.array(errors, float), 0).max() < LARGEST_Z


@pytest.mark.parametrize(("exponent", "rivals"), [(1.0, None), (0.6, 2)])
def test_conditional_smc_keeps_the_smoother_unless_its_ancestor_weight_is_wrong(exponent, rivals):
    @jax.jit
    @jax.vmap
    def renew(key, path, right):
        def future(state, step):
            return right * norm.logpdf(path[step], MEMORY * state)

        keys = jax.random.split(key)
        filtered = conditional_smc.run(keys[0], MODEL, OBSERVED, path, future, 3, exponent, rivals)
        return filtered.draw(keys[1])

    mean, covariance = smoothed()
    start = np.random.default_rng(0).multivariate_normal(mean, covariance, 40_000).astype("f")

    def worst(right):
        keys = jax.random.split(jax.random.key(1), len(start))
        end = np.array(renew(keys, start, np.full(len(start), right))) - mean
        assert (end != start - mean).mean() > 0.2
        lagged = z(end[:, 1:] * end[:, :-1], np.diag(covariance, 1))
        return max(z(end, 0).max(), z(end**2, np.diag(covariance)).max(), lagged.max())

    assert worst(1.0) < LARGEST_Z < worst(0.0)
