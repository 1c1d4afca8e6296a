"""What warm-up learns about one series, and the surrogate's factors that follow from it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Scalar

from jaxhormone.core import assay
from jaxhormone.models.deconvolution.model import FIXED_TERMS, Model, State
from jaxhormone.samplers import jumps
from jaxhormone.samplers.surrogate import Gaussian

UNIFORM_BIRTHS = 0.4
"""The share of births that ignore where warm-up saw pulses come and go."""


class Reference(NamedTuple):
    """Typical posterior values, at which the surrogate is fitted to the model."""

    log_signal: Float[Array, " samples"]
    error_sd: Scalar
    fixed_terms: Float[Array, " 2"]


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
    """Any values give a correct sampler; good ones give a fast one."""

    reference: Reference
    sizes: Steps
    turnover: Float[Array, " bins"]

    def likelihood_factors(self, model: Model) -> Gaussian:
        """Gauss-Newton: quadratic in the log signal, which is linearised at the reference."""
        at, error_sd, _ = self.reference
        score_fn = jax.grad(lambda x: assay.log_likelihood(model.samples, x, error_sd).sum())
        score, curvature = jax.jvp(score_fn, (at,), (jnp.ones_like(at),))
        information = jnp.clip(-curvature, 0, error_sd**-2)
        return Gaussian(information * jnp.exp(-2 * at), (information + score) * jnp.exp(-at))

    def prior_factors(self, state: State, masses: tuple[Array, Array] | None = None) -> Gaussian:
        """`masses` may give each slot its own median and SD of log."""
        medians, spreads = masses or (state.parameters[x] for x in ("median_mass", "mass_spread"))
        ones = jnp.ones_like(state.pulses.times)
        centre = jnp.concatenate([self.reference.fixed_terms, medians * ones])
        # A fixed term's SD equals its typical value, which says nothing unless pressed to zero.
        precision = (centre * jnp.concatenate([ones[:FIXED_TERMS], spreads * ones])) ** -2
        return Gaussian(precision, precision * centre)

    def proposals(self, model: Model) -> jumps.Tuning:
        seen = self.turnover
        busy = 2 * seen + jnp.roll(seen, 1) + jnp.roll(seen, -1) + 1e-9
        weights = UNIFORM_BIRTHS / busy.shape[0] + (1 - UNIFORM_BIRTHS) * busy / busy.sum()
        shift = jnp.asarray(self.sizes.shift)
        return jumps.Tuning(model.window, weights, jnp.cumsum(weights), shift, 4 * model.spacing)


def init(model: Model, state: State, transported: int) -> Tuning:
    log_values = model.samples.log_values
    fixed_terms = jnp.stack([state.coefficients[0], jnp.exp(log_values[0])])
    dtype, window = log_values.dtype, model.window
    # The first births are tried where the series rises.
    middles = (model.samples.times[1:] + model.samples.times[:-1]) / 2
    rises = jnp.maximum(jnp.diff(log_values), 0) ** 3 * model.samples.present[1:]
    edges = jnp.linspace(window.start, window.end, log_values.shape[0] + 1)
    turnover, _ = jnp.histogram(middles, edges, weights=rises / (rises.sum() + 1e-9))
    return Tuning(
        Reference(log_values, state.parameters["error_sd"], fixed_terms),
        Steps(jnp.full(transported, 0.7, dtype), jnp.asarray(0.2, dtype), model.spacing / 2),
        turnover,
    )


def adapt(tuning: Tuning, state: State, lesson: Lesson, tuned: Int[Array, ""]) -> Tuning:
    """After the `tuned`-th sweep of a warm-up, which ended in `state`."""
    gain = 3 / (tuned.astype(lesson.signal.dtype) + 12)
    error, rates = state.parameters["error_sd"], lesson.acceptance_rates
    seen = Reference(jnp.log(lesson.signal), error, state.coefficients[:FIXED_TERMS])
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
    return Tuning(reference, sizes, turnover)
