"""Fitted curves, and posterior predictive checks."""

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array
from scipy.special import ndtri_exp

from jaxhormone.core import assay
from jaxhormone.core.convolution import decay_rate
from jaxhormone.core.pulses import secretion
from jaxhormone.data.series import Series
from jaxhormone.engine import compiler
from jaxhormone.models.deconvolution.build import level
from jaxhormone.models.deconvolution.model import Model, State, log_level
from jaxhormone.models.thinning import pooled, spaced
from jaxhormone.results.summary import band

DRAWS = 400
POINTS_PER_SAMPLE = 3


def _evaluate(model: Model, draws: State, grid: Array) -> tuple[Array, ...]:
    """Three curves on the grid. For each sample, its error's log CDF and the chance of its core."""
    samples, error, curves = model.samples, model.pieces.error, model.baseline_curves(grid)
    sample_curves = model.baseline_curves(samples.times)

    def one(state: State) -> tuple[Array, ...]:
        parameters, times = state.parameters, state.pulses.times
        bursts = secretion(model.pieces.shape, grid - times[:, None], model.shaping(state, times))
        baseline = state.coefficients[0] + state.weights @ curves
        rate = (
            jnp.maximum(baseline, 0) * decay_rate(parameters["half_life"]) + state.masses @ bursts
        )
        log_mean = log_level(state.coefficients @ model.basis(state, samples.times, sample_curves))
        below = error.log_cdf(samples.log_values - log_mean, log_mean, parameters)
        log_chances = assay.residuals(samples, log_mean, error, parameters).log_chances
        usual = jnp.ones_like(below) if log_chances is None else jnp.exp(log_chances)
        return state.coefficients @ model.basis(state, grid, curves), rate, baseline, below, usual

    return jax.lax.map(one, draws)


def _checks(series: Series, log_cdf: np.ndarray) -> xr.Dataset:
    """Compare each draw's residuals with those of a replicate series.

    Residuals are normal scores, so they are standard normal under any error model.
    χ² is the paper's discrepancy. It barely responds to a wrong shape, as the error SD absorbs
    that, so the residuals' autocorrelation is checked too.
    """
    # Fixed noise: a check is a function of the draws.
    random = np.random.default_rng(0)
    # A censored sample's residual is drawn from what is known: that it lies below its limit's.
    lower = series.censored * random.exponential(size=log_cdf.shape)
    observed = ndtri_exp(np.minimum(log_cdf - lower, -1e-9))
    residuals = np.stack([observed, random.standard_normal(observed.shape)])
    # Replicates are sorted by value, which would pass for negative autocorrelation.
    residuals = residuals[..., np.lexsort((random.random(len(series.times)), series.times))]
    chi_square = (residuals**2).sum(axis=-1)
    autocorrelation = (residuals[..., 1:] * residuals[..., :-1]).sum(axis=-1) / chi_square
    return xr.Dataset(
        {
            "residual": ("sample", observed.mean(axis=0)),
            "chi_square_observed": ("replicate", chi_square[0]),
            "chi_square_replicated": ("replicate", chi_square[1]),
            "chi_square_p": np.mean(chi_square[1] >= chi_square[0]),
            "autocorrelation_p": np.mean(autocorrelation[1] >= autocorrelation[0]),
        }
    )


def predict(series: Series, model: Model, draws: State) -> tuple[xr.Dataset, xr.Dataset]:
    """The curves on a fine grid, and the checks, from draws spread evenly over the chains."""
    some = spaced(pooled(draws), DRAWS)
    grid = np.linspace(0, series.duration, POINTS_PER_SAMPLE * len(model.samples.times))
    # Priors play no part here, and without them all series share one compiled program.
    bare = model._replace(priors=None, guesses=None, stretches=None)  # type: ignore[arg-type]
    *lines, log_cdf, usual = compiler.call(_evaluate, (), bare, some, grid)
    curves = {"time": ("point", grid + series.times[0])}
    for name, line in zip(("concentration", "secretion", "baseline"), lines, strict=True):
        curves |= band(name, line.astype(float) * level(series))
    checks = _checks(series, log_cdf[:, : len(series.times)].astype(float))
    checks["stray_probability"] = (
        "sample",
        1 - usual[:, : len(series.times)].mean(axis=0, dtype=float),
    )
    return xr.Dataset(curves), checks
