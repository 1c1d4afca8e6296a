import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxhormone.core.locations import OrderStatistics, Points, Renewal, Strauss, Window

WINDOW, SLOTS, DRAWS = Window(-10.0, 140.0), 14, 40_000
PARAMETERS = {"interval": 80.0, "irregularity": 0.6}
RENEWAL = Renewal(None, None)


def count_weights(prior):
    """The density integrated over the sorted times for each count, with its Monte Carlo error."""
    density = jax.jit(jax.vmap(lambda p: prior.log_density(p, WINDOW, PARAMETERS)))
    random, weights, errors = np.random.default_rng(0), [], []
    for count in range(SLOTS - 3):
        times = np.sort(random.uniform(*WINDOW, (DRAWS, count)))
        points = Points(np.pad(times, [(0, 0), (0, SLOTS - count)]), np.full(DRAWS, count))
        values = np.exp(density(points), dtype=float) * WINDOW.length**count / math.factorial(count)
        weights.append(values.mean())
        errors.append(values.std() / DRAWS**0.5)
    return np.array(weights), np.array(errors)


def test_renewal_is_normalised_and_stationary():
    weights, errors = count_weights(RENEWAL)
    counts = np.arange(len(weights))
    assert abs(weights.sum() - 1) < 4 * np.linalg.norm(errors)
    assert abs(weights @ counts - 150 / 80) < 4 * np.linalg.norm(errors * counts)


def test_order_statistics_have_a_poisson_count():
    weights, errors = count_weights(OrderStatistics(100.0))
    expected = stats.poisson.pmf(np.arange(len(weights)), 1.5)
    scale = expected[0] / weights[0]
    assert np.all(np.abs(scale * weights - expected) < 4 * scale * errors + 1e-5)


@pytest.mark.parametrize(
    "prior", [RENEWAL, OrderStatistics(100.0), Strauss(60.0, 25.0), Strauss(60.0, 25.0, 0.4)]
)
def test_draws_follow_the_density(prior):
    keys = jax.random.split(jax.random.key(0), DRAWS)
    points = jax.jit(jax.vmap(lambda key: prior.sample(key, SLOTS, WINDOW, PARAMETERS)))(keys)
    weights, errors = count_weights(prior)
    expected = weights / weights.sum()
    found = np.bincount(points.count, minlength=len(weights))[: len(weights)] / DRAWS
    error = np.sqrt(expected / DRAWS + (errors / weights.sum()) ** 2)
    assert np.all(np.abs(found - expected) < 4 * error + 1e-4)


def test_a_hard_core_forbids_close_pairs_and_nothing_else():
    prior, times = Strauss(60.0, 25.0), jnp.array([0.0, 30.0, 40.0])
    assert np.isclose(prior.log_density(Points(times, 2), WINDOW, {}), -2 * np.log(60))
    assert prior.log_density(Points(times, 3), WINDOW, {}) == -np.inf


def test_renewal_has_a_slope_where_the_last_interval_is_far_too_long():
    points, window = Points(jnp.array([30.0, 90.0]), 2), Window(0.0, 690.0)
    parameters = {"interval": 60.0, "irregularity": 0.15}
    slopes = jax.grad(RENEWAL.log_density, 2)(points, window, parameters)
    assert slopes["interval"] > 0 and slopes["irregularity"] > 0
