"""The pair's densities against SciPy's."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

from jaxhormone import PaperPriors
from jaxhormone.core.assay import Samples, Simultaneous, log_dependence, log_likelihood, residuals
from jaxhormone.core.noise import Normal, Strays
from jaxhormone.models.deconvolution import paper
from jaxhormone.models.deconvolution.pair.link import OneToOne
from jaxhormone.models.deconvolution.pair.model import InverseWishart


@pytest.mark.parametrize(
    ("name", "wishart"), [("mass_spread", paper.MASS_WISHART), ("error_sd", paper.ERROR_WISHART)]
)
def test_the_papers_covariance_priors_are_inverse_wisharts(name, wishart):
    marginal, gaps = getattr(paper.priors(PaperPriors(), 1.0, 2.0), name), []
    for a, b, r in [(0.3, 0.2, 0.5), (0.1, 0.6, -0.8), (0.25, 0.15, 0.0)]:
        ours = marginal.log_prob(np.array([a, b])).sum()
        ours += InverseWishart(*wishart).log_dependence(a, b, r)
        matrix = np.array([[a * a, r * a * b], [r * a * b, b * b]])
        theirs = stats.invwishart(wishart[0], wishart[1] * np.eye(2)).logpdf(matrix)
        gaps.append(ours - theirs - 2 * np.log(a * b))
    assert np.ptp(gaps) < 1e-4


def test_the_papers_lags_are_gamma_after_its_shift():
    lags = OneToOne(None, None, None, shift=15.0).lags({"lag": jnp.float32(-3)})
    values = np.array([-16, -10, -3, 8.0])
    np.testing.assert_allclose(lags.log_density(values), stats.gamma(12).logpdf(values + 15), 1e-5)


def joint(samples, error, together, correlation):
    given = jnp.zeros(1), error, {"error_sd": 1.0}
    scores = tuple(residuals(x, *given) for x in samples)
    return log_dependence(samples, scores, together, correlation) + sum(
        log_likelihood(x, *given).sum() for x in samples
    )


@pytest.mark.parametrize("values", [(0.4, -0.9), (3.5, 3.0), (9.0, 0.2)])
def test_a_stray_is_independent_of_the_other_hormones_error(values):
    samples = tuple(Samples(jnp.zeros(1), jnp.array([x]), jnp.array([True])) for x in values)
    ours = joint(samples, Strays(0.1, 3.0), Simultaneous(jnp.array([0]), jnp.array([True])), 0.6)
    usual, stray = 0.9 * stats.norm.pdf(values), 0.1 * stats.norm.pdf(values, scale=10**0.5)
    both = 0.81 * stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]).pdf(values)
    assert ours == pytest.approx(np.log(np.prod(usual + stray) - usual.prod() + both), abs=1e-4)


@pytest.mark.parametrize("censored", [(False, False), (True, False), (False, True)])
def test_simultaneous_errors_are_bivariate_normal(censored):
    values, correlation = (0.4, -0.9), 0.6
    samples = tuple(
        Samples(jnp.zeros(1), jnp.array([x]), jnp.array([True]), jnp.array([is_censored]))
        for x, is_censored in zip(values, censored, strict=True)
    )
    together = Simultaneous(jnp.array([0]), jnp.array([True]))
    ours = joint(samples, Normal(), together, correlation)
    density = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]]).pdf
    limit, known = values if censored[0] else values[::-1]
    below = integrate.quad(lambda x: density([x, known]), -np.inf, limit)[0]
    assert ours == pytest.approx(np.log(below if any(censored) else density(values)), abs=1e-4)
