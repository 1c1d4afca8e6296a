"""The exchangeable pieces against SciPy and against sums."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import integrate, signal, stats

from jaxhormone import InputError, Preset
from jaxhormone.core import noise, pulses, rhythms
from jaxhormone.core.entropy import approximate_entropy
from jaxhormone.models.deconvolution.build import Choices
from jaxhormone.models.deconvolution.pieces import NAMED, Pieces, piece

PARAMETERS = {"half_life": 20.0, "width": 5.0, "skew": 1.5, "fast_share": 0.4, "fast_ratio": 0.2}
PARAMETERS |= {"error_sd": 0.2, "additive_sd": 0.3}
MINUTES = np.arange(-40, 600, 0.05)


def test_a_skewed_burst_in_two_phases_is_the_convolution():
    pieces, core = (
        Pieces(piece("shape", "skewed"), piece("elimination", "two-phase")),
        5 / 3.25**0.5,
    )
    burst = stats.exponnorm(1.5, loc=-1.5 * core, scale=core)
    assert (burst.mean(), burst.std()) == pytest.approx((0, 5))
    rates = pulses.secretion(pieces.shape, jnp.array(MINUTES), PARAMETERS)
    np.testing.assert_allclose(rates, burst.pdf(MINUTES), atol=1e-5)
    slow, elapsed = 20 / (0.6 + 0.4 * 0.2), MINUTES + 40
    left = 0.6 * 0.5 ** (elapsed / slow) + 0.4 * 0.5 ** (elapsed / (0.2 * slow))
    response = pieces.response(jnp.array(MINUTES), PARAMETERS)
    expected = signal.fftconvolve(burst.pdf(MINUTES), left)[: len(MINUTES)] * 0.05
    np.testing.assert_allclose(response, expected, atol=3e-3)
    assert response.sum() * 0.05 == pytest.approx(20 / np.log(2), 1e-3)


def test_a_tail_as_slow_as_the_elimination_has_a_value_and_a_gradient():
    own = PARAMETERS | {"skew": 1.0, "width": 10 * 2**0.5}
    found = jax.value_and_grad(piece("shape", "skewed").response, 1)(5.0, 0.1, own)
    assert np.isfinite(found).all() and 0.2 < found[0] < 0.4


@pytest.mark.parametrize("name", NAMED["error"])
def test_an_error_models_methods_agree(name):
    model, errors = piece("error", name), np.linspace(-12, 12, 24_001)
    given = jnp.full(len(errors), 0.4), PARAMETERS
    density, below = (np.exp(f(errors, *given)) for f in (model.log_density, model.log_cdf))
    np.testing.assert_allclose(
        below, integrate.cumulative_trapezoid(density, errors, initial=0), atol=1e-4
    )
    drawn = model.sample(jax.random.key(0), *given)
    assert stats.kstest(drawn, lambda x: np.interp(x, errors, below)).pvalue > 1e-3
    weight, sd = model.core(*given)
    assert np.all(weight * stats.norm.pdf(errors, scale=sd) <= density * 1.0001 + 1e-30)


def test_student_errors_are_scipys_far_into_the_tail():
    errors, reference = jnp.array([-300, -2, 0.1, 50]), stats.t(4, scale=0.2)
    np.testing.assert_allclose(
        noise.StudentT().log_cdf(errors, 0, PARAMETERS), reference.logcdf(errors), 1e-4, 1e-6
    )


def test_approximate_entropy_follows_its_definition():
    first, second = stats.zscore(np.random.default_rng(0).normal(size=(2, 40)), axis=1)

    def phi(other, m):
        starts = range(41 - m)
        counts = [
            sum(max(abs(first[i : i + m] - other[j : j + m])) <= 0.2 for j in starts)
            for i in starts
        ]
        return np.mean(np.log(np.maximum(counts, 1) / len(starts)))

    assert approximate_entropy(3 * first + 7) == pytest.approx(phi(first, 1) - phi(first, 2))
    assert approximate_entropy(first, second) == pytest.approx(phi(second, 1) - phi(second, 2))
    assert approximate_entropy(np.tile([1.0, 5, 2], 20)) == pytest.approx(0, abs=1e-3)


class Plain:
    priors = {}  # noqa: RUF012

    def response(self, elapsed, rate, parameters): ...


class WithoutProperty(pulses.Gaussian):
    def priors(self): ...


@pytest.mark.parametrize(
    ("choice", "remedy"),
    [
        ("round", "skewed"),
        (3, "response"),
        (Plain(), "NamedTuple"),
        (Plain, "instance"),
        (WithoutProperty(), "property"),
    ],
)
def test_an_unusable_piece_is_refused(choice, remedy):
    with pytest.raises(InputError, match=remedy):
        Choices(pieces={"shape": choice})
    with pytest.raises(InputError, match=remedy):
        Choices(Preset(50, 100, 4, pieces={"shape": choice}))


def test_a_baseline_needs_its_drift_and_a_location_prior_its_density():
    class Misnamed(rhythms.Drifting):
        priors = property(lambda self: {"size": self.drift})

    with pytest.raises(InputError, match="named drift"):
        Choices(pieces={"baseline": Misnamed(dist.HalfNormal(0.1))})
    with pytest.raises(InputError, match="has no log_density"):
        Choices(locations=pulses.Gaussian())
