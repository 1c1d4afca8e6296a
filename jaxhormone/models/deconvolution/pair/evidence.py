"""Whether a response follows its driver better than it would follow an unrelated one.

Regular series line up by chance, and a sampler passes between "linked" and "unrelated" too seldom
to weigh them. So the response is regressed on the driver's called pulses, and on many decoys that
have the same intervals and masses in another order. If the two are unrelated, the driver is just
one more decoy, whatever the regression leaves out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jaxtyping import Array, Bool, Float, Scalar

from jaxhormone.core.convolution import decay_rate, gaussian_response
from jaxhormone.core.normal import log_ndtr
from jaxhormone.core.rhythms import DAY
from jaxhormone.data.series import Series
from jaxhormone.engine import compiler, shapes
from jaxhormone.engine.protocol import SubjectError
from jaxhormone.models.deconvolution.pair.priors import STARTS, lag_range
from jaxhormone.models.deconvolution.presets import Preset

UNCLEAR, COUPLED = 1, 4
"""The Bayes factors above which a pair may be fitted with a link, and is called coupled."""
NOT_FLAT = 10
"""An unclear link needs this factor over no pulses, or it would put pulses into a flat response."""
DECOYS = 1999
EXCEPTIONS, MOST_POOLED = 0.2, 1e6
"""In a coupled population, the share of pairs that may show no link; and its largest factor."""
LAGS = 21
HALF_LIVES = (0.1, 0.35, 0.8, 1.5)
"""Multiples of the preset's."""
DRIFTS = (0.0, 0.005, 0.05, 0.4, 4.0)
"""The variance that unexplained secretion adds between samples, over that of the assay."""
MASS_POWER = 0.8
"""Responses vary in size with their drivers, but less than in proportion."""
PULSE_SIGNAL = 3.0
"""The prior SD of a response's size, in its standard errors."""


class Evidence(NamedTuple):
    """`lags` are evenly spaced quantiles of the regression's lag, from which chains can start.

    `log_ratios` set the driver against the decoys alone, and against no pulses alone.
    """

    bayes_factor: float
    may_be_flat: bool = True
    lags: np.ndarray | None = None
    log_ratios: tuple[float, float] = (0.0, 0.0)

    @property
    def verdict(self) -> str:
        if self.bayes_factor > COUPLED:
            return "coupled"
        return "unclear" if self.bayes_factor > UNCLEAR and not self.may_be_flat else "not coupled"

    @property
    def quantities(self) -> dict[str, float]:
        return {"coupled": float(self.verdict == "coupled"), "bayes_factor": self.bayes_factor}


class _Regression(NamedTuple):
    """Pulses are centred on the nearest point of `grid`."""

    times: Float[Array, " samples"]
    log_values: Float[Array, " samples"]
    present: Bool[Array, " samples"]
    grid: Float[Array, " points"]
    spacing: Scalar
    width: Scalar


def _whiten(
    data: _Regression, columns: Float[Array, "samples columns"], rate: Scalar, drift: Scalar
) -> tuple[Array, Scalar]:
    """Kalman innovations for assay noise plus decaying drift, and half the log determinant."""
    steady = drift / -jnp.expm1(-2 * rate * data.spacing)

    def step(carry: tuple[Array, Scalar], sample: tuple) -> tuple[tuple, tuple]:
        (mean, variance), (row, kept) = carry, sample
        mean, variance = kept * mean, kept**2 * variance + (1 - kept**2) * steady
        gain, surprise = variance / (variance + 1), row - mean
        return (mean + gain * surprise, gain), (surprise * jnp.sqrt(1 - gain), jnp.log1p(variance))

    kept = jnp.exp(-rate * jnp.abs(jnp.diff(data.times, prepend=0)))
    _, (rows, log_variances) = jax.lax.scan(step, (0 * columns[0], steady), (columns, kept))
    return rows * data.present[:, None], jnp.sum(log_variances * data.present) / 2


def _log_fits(
    data: _Regression, centres: Array, masses: Array, lags: Array, settings: Array
) -> tuple[Float[Array, " trains"], Scalar, Float[Array, " lags"]]:
    """Log marginal likelihoods with each train of pulses, with none, and with the first by lag."""
    step, pulses = data.grid[1] - data.grid[0], jnp.count_nonzero(masses[0])
    sites = jnp.round((centres[:, None] + lags[:, None] - data.grid[0]) / step).astype(jnp.int32)
    sites = jnp.clip(sites, 0, len(data.grid) - 1)

    def fit(setting: Array) -> tuple[Array, Scalar, Array]:
        rate, phase = decay_rate(setting[0]), 2 * jnp.pi * data.times / DAY
        # A daily rhythm that two series share is no evidence of a link between their pulses.
        daily = (data.times.max() > DAY / 2) * jnp.stack([jnp.cos(phase), jnp.sin(phase)], axis=1)
        known = jnp.column_stack([jnp.ones_like(phase), jnp.exp(-rate * data.times), daily])
        curves = gaussian_response(data.times[:, None] - data.grid, rate, data.width)
        columns = jnp.column_stack([known, data.log_values, curves])
        columns, log_scale = _whiten(data, columns, rate, setting[1])
        known, rest = jnp.split(columns, [known.shape[1]], axis=1)
        root = jnp.linalg.cholesky(known.T @ known + 0.01 * jnp.eye(known.shape[1]))
        rest -= known @ jax.scipy.linalg.cho_solve((root, True), known.T @ rest)
        values, curves = rest[:, 0], rest[:, 1:].T
        squares, freedom = values @ values + 1e-9, data.present.sum() - 2
        alone = -log_scale - jnp.log(jnp.diagonal(root)).sum() - freedom / 2 * jnp.log(squares)

        def overlap(train: tuple[Array, Array]) -> Array:
            own_sites, own_masses = train
            by_lag = overlaps[own_sites] @ own_masses
            # The best lag outweighs the rest, so its regressor's length stands for all.
            return by_lag / (
                jnp.linalg.norm(own_masses @ curves[own_sites[by_lag.argmax()]]) + 1e-9
            )

        overlaps, prior = curves @ values / jnp.sqrt(squares), PULSE_SIGNAL**2 * pulses
        correlations = jnp.clip(jax.lax.map(overlap, (sites, masses)), 0, 0.999)
        # Zellner's prior on the size of the responses, which must be positive.
        gains = -freedom / 2 * jnp.log1p(-(correlations**2) * prior / (1 + prior))
        gains += log_ndtr(correlations * jnp.sqrt(freedom)) - jnp.log1p(prior) / 2 + jnp.log(2)
        return alone + logsumexp(gains, axis=1, b=1 / LAGS), alone, alone + gains[0]

    with_trains, alone, by_lag = jax.lax.map(fit, settings)
    return logsumexp(with_trains, axis=0), logsumexp(alone), logsumexp(by_lag, axis=0)


def _trains(times: np.ndarray, masses: np.ndarray, span: np.ndarray) -> list[np.ndarray]:
    """The driver's first, then the decoys, which go round the `span` as round a circle."""
    # Fixed noise: the evidence is a function of the calls.
    random, length = np.random.default_rng(0), span[1] - span[0]
    gaps = np.diff(times, append=times[0] + length)
    gaps, weights = (random.permuted(np.tile(x, (DECOYS, 1)), axis=1) for x in (gaps, masses))
    decoys = span[0] + (gaps.cumsum(axis=1) + random.uniform(0, length, (DECOYS, 1))) % length
    shape = (DECOYS + 1, shapes.round_up(len(times), 32))
    return [shapes.resize(np.vstack(x), shape) for x in ((times, decoys), (masses, weights))]


def weigh(
    times: np.ndarray,
    masses: np.ndarray,
    driver: Series,
    response: Series,
    presets: tuple[Preset, Preset],
) -> Evidence:
    """For a response to the driver's pulses at `times`, against one to a decoy or to nothing.

    The driver counts among the decoys, so an unrelated one gives a factor of at most 2 on average.
    """
    if not len(times):
        return Evidence(1.0)
    usual, own = presets
    origin, lags = response.times[0], np.linspace(*lag_range(usual), LAGS)
    interval = driver.duration / len(times)
    # The circle closes with a usual interval, unless the record has more room than that.
    spare = max(0, interval - (driver.duration - np.ptp(times))) / 2
    span = np.array([driver.times[0] - spare, driver.times[-1] + spare]) - origin
    trains = _trains(times - origin, (masses / masses.mean()) ** MASS_POWER, span)
    log_values = np.log(response.values / response.values.mean()).round(6)
    columns = shapes.pad_series(
        (response.times - origin, log_values, np.ones(len(log_values), bool))
    )
    margin = 4 * (width := np.hypot(own.width, 0.06 * usual.interval))
    grid = np.linspace(-margin, response.duration + margin, 3 * len(columns[0]))
    settings = np.array([(x * own.half_life, y) for x in HALF_LIVES for y in DRIFTS])
    data = _Regression._make((*columns, grid, response.spacing, width))
    arguments = shapes.single_precision((data, *trains, lags, settings))
    with_trains, alone, by_lag = compiler.prepare(_log_fits, (), *arguments)(*arguments)
    if not np.isfinite([*with_trains, alone]).all():
        raise SubjectError(
            "its evidence for a link is not finite. Check its values for slips of unit"
        )
    top = max(with_trains.max(), alone)
    fits, nothing = np.exp(with_trains.astype(float) - top), np.exp(float(alone - top))
    cumulative = np.exp(by_lag.astype(float) - by_lag.max()).cumsum()
    quantiles = np.searchsorted(cumulative / cumulative[-1], (np.arange(STARTS) + 0.5) / STARTS)
    factor = float(2 * fits[0] / (fits.mean() + nothing))
    ratios = (
        float(np.log(fits[0] / fits.mean() + 1e-30)) if fits.any() else 0.0,
        float(with_trains[0] - alone),
    )
    return Evidence(factor, bool(fits[0] < NOT_FLAT * nothing), lags[quantiles], ratios)


def as_cohort(cohort: Sequence[Evidence]) -> list[Evidence]:
    """Where the other pairs give odds of `NOT_FLAT` on a link, a doubtful one need not."""
    coupled = sum(x.verdict == "coupled" for x in cohort)
    is_usual = coupled + 1 >= NOT_FLAT * (len(cohort) - coupled)
    return [x._replace(may_be_flat=x.may_be_flat and not is_usual) for x in cohort]


def pooled(cohort: Sequence[Evidence]) -> Evidence:
    """For a link in most pairs, against one in none."""
    ratios = np.array([x.log_ratios for x in cohort])
    totals = np.logaddexp(ratios + np.log(1 - EXCEPTIONS), np.log(EXCEPTIONS)).sum(axis=0)
    factor = float(np.exp(np.minimum(np.log(2) - np.logaddexp(*-totals), np.log(MOST_POOLED))))
    # Chains start where the clearest pair puts the lag.
    lags = max(cohort, key=lambda x: x.bayes_factor).lags
    return Evidence(factor, bool(totals[1] < np.log(NOT_FLAT)), lags)
