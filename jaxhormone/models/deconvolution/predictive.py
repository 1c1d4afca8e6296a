"""Fitted curves, and posterior predictive checks."""

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array
from scipy.special import log_ndtr, ndtri_exp

from jaxhormone.core.convolution import decay_rate, gaussian_secretion
from jaxhormone.data.series import Series
from jaxhormone.engine import compiler
from jaxhormone.models.deconvolution.build import level
from jaxhormone.models.deconvolution.model import FIXED_TERMS, Model, State, concentration
from jaxhormone.results.summary import band

DRAWS = 400
POINTS_PER_SAMPLE = 3


def _evaluate(draws: State, grid: Array, sample_times: Array) -> tuple[Array, Array, Array]:
    def one(state: State) -> tuple[Array, Array, Array]:
        elapsed = grid[None, :] - state.pulses.times[:, None]
        bursts = gaussian_secretion(elapsed, state.parameters["width"])
        basal = state.coefficients[0] * decay_rate(state.parameters["half_life"])
        curve = concentration(state, jnp.concatenate([grid, sample_times]))
        secretion = basal + state.coefficients[FIXED_TERMS:] @ bursts
        return curve[: len(grid)], secretion, curve[len(grid) :]

    return jax.lax.map(one, draws)


def _checks(series: Series, fitted: np.ndarray, error_sd: np.ndarray) -> xr.Dataset:
    """Compare each draw's residuals with those of a replicate series.

    χ² is the paper's discrepancy. It barely responds to a wrong shape, as the error SD absorbs
    that, so the residuals' autocorrelation is checked too.
    """
    # Fixed noise: a check is a function of the draws.
    random = np.random.default_rng(0)
    observed = np.log(series.values / fitted) / error_sd[:, None]
    # A censored sample's residual is drawn from what is known: that it lies below its limit's.
    limits = observed[:, series.censored]
    observed[:, series.censored] = ndtri_exp(
        log_ndtr(limits) - random.exponential(size=limits.shape)
    )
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
    index = np.linspace(0, draws.pulses.count.size - 1, DRAWS).astype(int)
    some = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[index], draws)
    grid = np.linspace(0, series.duration, POINTS_PER_SAMPLE * len(model.samples.times))
    arguments = some, grid.astype(np.float32), model.samples.times
    curve, secretion, fitted = (
        x.astype(float) * level(series)
        for x in compiler.prepare(_evaluate, (), *arguments)(*arguments)
    )
    curves = {"time": ("point", grid + series.times[0])}
    curves |= band("concentration", curve) | band("secretion", secretion)
    error_sd = np.asarray(some.parameters["error_sd"], float)
    return xr.Dataset(curves), _checks(series, fitted[:, : len(series.times)], error_sd)
