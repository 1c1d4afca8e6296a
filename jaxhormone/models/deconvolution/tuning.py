"""What warm-up learns about one series, and the surrogate's factors that follow from it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Scalar

from jaxhormone.core import assay
from jaxhormone.core.locations import Points, Window
from jaxhormone.models.deconvolution.model import LEVELS, Model, State, log_level
from jaxhormone.samplers import jumps
from jaxhormone.samplers.surrogate import Gaussian

UNIFORM_BIRTHS = 0.1
"""The share of births that ignore where warm-up saw pulses come and go."""
FLATTENING = 0.3
"""A power. Without it, the window's ends would draw nearly all the others."""


class Reference(NamedTuple):
    """Typical posterior values, at which the surrogate is fitted to the model."""

    log_signal: Float[Array, " samples"]
    errors: dict[str, Scalar]
    levels: Float[Array, " 2"]


class Steps(NamedTuple):
    """One number for each kind of step: its size, or its acceptance rate."""

    transport: Float[Array, " transported"] | float
    hmc: Scalar | float
    shift: Scalar | float


TARGET_RATES = Steps(transport=0.35, hmc=0.8, shift=0.4)
LARGEST_STEPS = Steps(transport=3.0, hmc=0.5, shift=1e4)


class Lesson(NamedTuple):
    """Of one sweep. `turnover` is the expected number of accepted births and deaths in each bin."""

    acceptance_rates: Steps
    turnover: Float[Array, " bins"]
    signal: Float[Array, " samples"]


class Tuning(NamedTuple):
    """Any values give a correct sampler; good ones give a fast one.

    A warm-up's `turnover` knows only the mode that it was in. `doubts` add those of a whole run.
    """

    reference: Reference
    sizes: Steps
    turnover: Float[Array, " bins"]
    doubts: Float[Array, " bins"]

    def likelihood_factors(self, model: Model) -> Gaussian:
        """Gauss-Newton: quadratic in the log signal, which is linearised at the reference."""
        (at, parameters, _), samples, error = self.reference, model.samples, model.pieces.error
        errors = samples.log_values - at
        slope_fn = jax.grad(lambda x: -assay.log_terms(samples, x, at, error, parameters).sum())
        score, curvature = jax.jvp(slope_fn, (errors,), (jnp.ones_like(at),))
        # In a heavy tail the curvature is negative, and the weight of reweighted least squares not.
        is_off = samples.measured & (jnp.abs(errors) > 1e-4)
        information = jnp.where(is_off, score / jnp.where(is_off, errors, 1), curvature)
        information = jnp.clip(information, 0, 2 * parameters["error_sd"] ** -2)
        # A sample that looked stray in warm-up keeps a say, in case it is a pulse after all.
        least = is_off / (error.core(at, parameters)[1] ** 2 + (errors / 3) ** 2)
        score = jnp.where(least > information, least * errors, score)
        information = jnp.maximum(information, least)
        # Linearised far below a value or a limit, a faint signal would be pinned where it is.
        slope = jnp.exp(-jnp.maximum(at, samples.log_values - 1))
        precision = information * slope**2
        return Gaussian(precision, precision * jnp.exp(at) + score * slope)

    def prior_factors(
        self, model: Model, state: State, masses: tuple[Array, Array] | None = None
    ) -> Gaussian:
        """`masses` may give each slot another median and SD of log than `usual_masses`."""
        masses = masses or usual_masses(model, state, state.pulses.times)
        # A level's SD equals its typical value, which says nothing unless pressed to zero.
        centres = sds = self.reference.levels
        if pooled := model.pooled.get("baseline"):
            # A log-normal, linearised between its median and where the samples put the baseline.
            log_at = pooled.loc + (jnp.log(centres[0]) - pooled.loc) / (1 + 0.1 / pooled.scale**2)
            centres = centres.at[0].set(jnp.exp(log_at) * jnp.maximum(1 + pooled.loc - log_at, 0))
            sds = sds.at[0].set(jnp.exp(log_at) * jnp.minimum(pooled.scale, 1))
        drifts = state.parameters.get("drift", 0) * jnp.ones_like(state.weights)
        precision = jnp.append(sds, drifts) ** -2
        fixed = Gaussian(precision, precision * jnp.append(centres, jnp.zeros_like(drifts)))
        return jax.tree.map(jnp.append, fixed, mass_factors(*masses))

    def proposals(self, model: Model) -> jumps.Tuning:
        seen = self.turnover + self.doubts
        busy = 2 * seen + jnp.roll(seen, 1) + jnp.roll(seen, -1) + 1e-9
        # A power would be computed one number at a time.
        busy = jnp.exp(FLATTENING * jnp.log(busy))
        weights = UNIFORM_BIRTHS / busy.shape[0] + (1 - UNIFORM_BIRTHS) * busy / busy.sum()
        shift = jnp.asarray(self.sizes.shift)
        return jumps.Tuning(model.window, weights, jnp.cumsum(weights), shift, 2 * model.spacing)


def own_masses(model: Model, state: State, times: Array) -> tuple[Array, Array]:
    """The median mass of a pulse at each time, and the SD of log."""
    rhythm = model.pieces.masses.log_factor(times, state.parameters) + jnp.zeros_like(times)
    return state.parameters["median_mass"] * jnp.exp(rhythm), state.parameters["mass_spread"]


def usual_masses(model: Model, state: State, times: Array) -> tuple[Array, Array]:
    """For the surrogate. In a population the SD is the typical one, so jumps may sum theirs out."""
    if pooled := model.pooled.get("mass_spread"):
        state = state.changed(mass_spread=jnp.exp(pooled.base_dist.loc))
    return own_masses(model, state, times)


def mass_factors(medians: Array, spreads: Array) -> Gaussian:
    precision = (medians * spreads) ** -2
    return Gaussian(precision, precision * medians)


def init(model: Model, state: State, transported: int) -> Tuning:
    log_values = model.samples.log_values
    levels = jnp.stack([state.coefficients[0], jnp.exp(log_values[0])])
    dtype, window = log_values.dtype, model.window
    # The first births are tried where the series rises.
    middles = (model.samples.times[1:] + model.samples.times[:-1]) / 2
    rises = jnp.maximum(jnp.diff(log_values), 0) ** 3 * model.samples.present[1:]
    edges = jnp.linspace(window.start, window.end, log_values.shape[0] + 1)
    turnover, _ = jnp.histogram(middles, edges, weights=rises / (rises.sum() + 1e-9))
    errors = "error_sd", *model.pieces.error.priors
    return Tuning(
        Reference(log_values, {x: state.parameters[x] for x in errors}, levels),
        Steps(jnp.full(transported, 0.7, dtype), jnp.asarray(0.2, dtype), model.spacing / 2),
        turnover,
        jnp.zeros_like(turnover),
    )


def doubt(tuning: Tuning, window: Window, draws: Points) -> Tuning:
    """With the chance of a pulse in each bin, times that of none near it."""
    bins, active = len(tuning.doubts), np.arange(draws.times.shape[-1]) < draws.count[..., None]
    span = float(window.start), float(window.end)
    chances = np.histogram(draws.times[active], bins, span)[0] / draws.count.size
    near = np.convolve(chances, np.ones(5), "same")
    return tuning._replace(doubts=jnp.asarray(chances * np.maximum(1 - near, 0)))


def adapt(tuning: Tuning, state: State, lesson: Lesson, tuned: Int[Array, ""]) -> Tuning:
    """After the `tuned`-th sweep of a warm-up, which ended in `state`."""
    gain = 3 / (tuned.astype(lesson.signal.dtype) + 12)
    errors, rates = (
        {x: state.parameters[x] for x in tuning.reference.errors},
        lesson.acceptance_rates,
    )
    seen = Reference(log_level(lesson.signal), errors, state.coefficients[:LEVELS])
    reference, turnover = jax.tree.map(
        lambda mean, new: mean + gain * (new - mean),
        (tuning.reference, tuning.turnover),
        (seen, lesson.turnover),
    )
    sizes = jax.tree.map(
        lambda size, rate, aim, top: jnp.minimum(size * jnp.exp(gain**0.5 * (rate - aim)), top),
        tuning.sizes,
        rates._replace(shift=jnp.where(state.pulses.count > 0, rates.shift, TARGET_RATES.shift)),
        TARGET_RATES,
        LARGEST_STEPS,
    )
    return Tuning(reference, sizes, turnover, tuning.doubts)
