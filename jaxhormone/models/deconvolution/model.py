"""The joint density of one series. Every move and every check is built on it.

Times are minutes from the first sample. Concentrations are multiples of the series' own level,
so nothing depends on their unit.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Scalar
from numpyro.distributions import Distribution, constraints

from jaxhormone.core import assay
from jaxhormone.core.convolution import decay_rate, gaussian_response
from jaxhormone.core.locations import LocationPrior, Parameters, Points, Window
from jaxhormone.core.mapping import first_rows, unfused
from jaxhormone.core.noise import log_normal_density
from jaxhormone.core.rhythms import baseline_curves
from jaxhormone.models.deconvolution.pieces import Pieces
from jaxhormone.samplers.rejection import by_rejection

LEVELS = 2
"""The baseline, and what is left at the first sample of pulses before the window."""
FAINTEST = 1e-20
"""A concentration is taken as no lower, since a baseline's curves may dip below zero."""
CROWDING = 4.0
"""The most that one short gap takes off the log prior, so that a clear doublet is still fitted."""
DIP = 0.03
"""The SD, as a share of the series' level, by which the baseline may fall below zero."""
FLOORED = ("interval", "error_sd")
WALL = 0.1
"""The SD, on the log scale, by which a pooled parameter may pass a limit of its own prior."""
WANDER = 0.05
"""However precise the assay, a real baseline wanders by about this share, and that is no pulse."""
REACH = 12
"""In a long record, a burst is taken to lie within this many widths of its centre."""


class Priors(NamedTuple):
    """NumPyro distributions of positive numbers, and the point process of the pulse times.

    `mass_spread` is the SD of log masses. `relative_mass` is the median mass over `mass_unit`,
    which by default is `Model.noise_mass`. Keeping that ratio away from zero is what lets a series
    without pulses have none, rather than any number of invisible ones. Pulses
    less than `closest` apart are discouraged. `initial` is the prior of that level over
    `initial_unit`, or if that is None, over the median mass.
    """

    half_life: Distribution
    width: Distribution
    error_sd: Distribution
    baseline: Distribution
    initial: Distribution
    mass_spread: Distribution
    relative_mass: Distribution
    locations: LocationPrior
    mass_unit: float | None = None
    closest: float | None = None
    initial_unit: float | None = 1.0

    @property
    def independent(self) -> Mapping[str, Distribution]:
        """The priors of all parameters but `median_mass`, which depends on the others."""
        names = ("half_life", "width", "error_sd", "mass_spread")
        return {name: getattr(self, name) for name in names} | dict(self.locations.priors)


class State(NamedTuple):
    """`coefficients` holds the fixed terms, then each slot's mass, which is zero if it is free.

    The fixed terms are the two `LEVELS`, and the weights of the baseline's curves. Where pulses
    have their own widths, the window is cut into bins of about a sample's spacing, and a pulse
    takes the `width_scores` of its bin. So a jump needs to propose nothing but times.
    """

    parameters: dict[str, Scalar]
    pulses: Points
    coefficients: Float[Array, " terms"]
    width_scores: Float[Array, " bins"] | None = None

    @property
    def fixed_terms(self) -> int:
        return self.coefficients.shape[-1] - self.pulses.times.shape[-1]

    @property
    def active(self) -> Bool[Array, " terms"]:
        return jnp.arange(self.coefficients.shape[0]) < self.fixed_terms + self.pulses.count

    @property
    def pulse_count(self) -> Int[Array, ""]:
        return self.pulses.count

    @property
    def weights(self) -> Float[Array, "*draws curves"]:
        return self.coefficients[..., LEVELS : self.fixed_terms]

    @property
    def masses(self) -> Float[Array, "*draws slots"]:
        return self.coefficients[..., self.fixed_terms :]

    @property
    def log_masses(self) -> Float[Array, " slots"]:
        return unfused(jnp.log(jnp.where(self.pulses.active, self.masses, 1)))

    def changed(self, **parameters: Scalar) -> State:
        return self._replace(parameters=self.parameters | parameters)


def mass_scores(pieces: Pieces, state: State) -> Float[Array, " slots"]:
    """Standard normal under the prior."""
    centred = state.log_masses - jnp.log(state.parameters["median_mass"])
    centred -= pieces.masses.log_factor(state.pulses.times, state.parameters)
    return centred / state.parameters["mass_spread"]


def log_level(signal: Array) -> Array:
    return jnp.log(jnp.maximum(signal, FAINTEST))


def log_wall(prior: Distribution, value: Array) -> Array:
    """Nothing above the prior's lower limit, and a steep fall below it.

    At a hard limit, one subject would veto every move of a whole population.
    """
    least = jnp.asarray(getattr(prior.support, "lower_bound", 0), value.dtype)
    return -0.5 * (jnp.log(jnp.maximum(least / value, 1)) / WALL) ** 2


def log_prob(prior: Distribution, value: Array) -> Array:
    return jnp.where(prior.support(value), prior.log_prob(value), -jnp.inf)


def log_probs(
    priors: Mapping[str, Distribution], parameters: Parameters, moving: Collection[str] | None
) -> Scalar:
    """Summed over the parameters in `moving`, or over all."""
    names = [name for name in priors if moving is None or name in moving]
    return jnp.asarray(sum(log_prob(priors[name], parameters[name]) for name in names))


@jax.tree_util.register_static
@dataclass(frozen=True)
class Stretches:
    """A long record is sampled so many `samples` at a time, which span one of its `parts`."""

    samples: int
    parts: int

    def slots(self, state: State) -> int:
        """With the initial level, they fill whole vector registers."""
        terms = 16 * math.ceil(len(state.coefficients) / self.parts / 16)
        return min(terms - 1, len(state.masses) * 2 // 3)


class Model(NamedTuple):
    """Pulses lie in `window`; `spacing` is the usual time between samples.

    Chains start from `guesses` where the priors are too vague for that. A population replaces some
    priors by the log-normals in `pooled`, which may name `baseline` and `median_mass` too.
    `watched` has the baseline's curves at the times where it is kept from falling below zero.
    `stretches` change how it is sampled, and not its density. They need a common width.
    """

    samples: assay.Samples
    priors: Priors
    window: Window
    spacing: Scalar
    guesses: Priors | None = None
    pieces: Pieces = Pieces()
    pooled: Mapping[str, Distribution] = {}
    watched: Float[Array, "curves points"] | None = None
    stretches: Stretches | None = None

    @property
    def independent(self) -> dict[str, Distribution]:
        """A lone series' priors of all parameters but `median_mass`."""
        return {**self.priors.independent, **self.pieces.priors}

    def in_order(self) -> Model:
        """With its padding at the last sample's time."""
        times = self.samples.times
        times = jnp.where(jnp.arange(len(times)) > jnp.argmax(times), times.max(), times)
        return self._replace(samples=self.samples._replace(times=times))

    def support(self, name: str) -> constraints.Constraint:
        prior = self.pooled.get(name, self.pieces.priors.get(name))
        return constraints.positive if prior is None else prior.support

    def baseline_curves(self, times: Float[Array, " n"]) -> Float[Array, "curves n"]:
        return baseline_curves(self.pieces.baseline, jnp.max(self.samples.times), times)

    def width_bins(self, state: State, pulse_times: Array) -> Array:
        bins = jnp.shape(state.width_scores)[0]  # type: ignore[arg-type]
        place = (pulse_times - self.window.start) / self.window.length
        return jnp.clip((place * bins).astype(jnp.int32), 0, bins - 1)

    def shaping(self, state: State, pulse_times: Float[Array, " slots"]) -> Parameters:
        """The parameters, with a column of the pulses' widths if they have their own."""
        if state.width_scores is None:
            return state.parameters
        scores = state.width_scores[self.width_bins(state, pulse_times), None]
        widths = state.parameters["width"] * jnp.exp(state.parameters["width_spread"] * scores)
        return state.parameters | {"width": widths}

    def responses(
        self, state: State, pulse_times: Float[Array, " slots"], times: Float[Array, " samples"]
    ) -> Float[Array, "slots samples"]:
        elapsed = times[None, :] - pulse_times[:, None]
        return self.pieces.response(elapsed, self.shaping(state, pulse_times))

    def remains(
        self, state: State, pulse_times: Float[Array, " slots"], time: Scalar
    ) -> Float[Array, "phases slots"]:
        """The `responses` at one time, by phase. Past a burst's `reach`, they follow `decays`."""
        return jnp.stack(self.pieces.remains(time - pulse_times, state.parameters))

    def reach(self, state: State) -> Scalar:
        return REACH * state.parameters["width"]

    def decays(self, state: State, elapsed: Float[Array, "*n"]) -> Float[Array, "phases *n"]:
        phases = self.pieces.elimination.phases(state.parameters)
        return jnp.stack([jnp.exp(-rate * elapsed) for _, rate in phases])

    def fixed_basis(
        self, state: State, times: Array, curves: Array | None = None
    ) -> Float[Array, "fixed samples"]:
        levels = jnp.stack([jnp.ones_like(times), self.decays(state, times)[-1]])
        return jnp.concatenate([levels, self.baseline_curves(times) if curves is None else curves])

    def basis(
        self, state: State, times: Array, curves: Array | None = None
    ) -> Float[Array, "terms samples"]:
        """The concentration that a unit of each coefficient gives. `curves` are the baseline's."""
        responses = self.responses(state, state.pulses.times, times)
        return jnp.concatenate([self.fixed_basis(state, times, curves), responses])

    def active_basis(
        self, state: State, curves: Array | None = None
    ) -> Float[Array, "terms samples"]:
        """At the samples, with zeros for free slots: faster, but without a reverse derivative."""
        times = self.samples.times
        fixed = self.fixed_basis(state, times, curves)
        return first_rows(lambda x: self.responses(state, x, times), *state.pulses, fixed)

    def concentration(self, state: State, times: Array | None = None) -> Float[Array, " samples"]:
        """By default, at the samples."""
        return state.coefficients @ self.basis(
            state, self.samples.times if times is None else times
        )

    def mass_scores(self, state: State) -> Float[Array, " slots"]:
        return mass_scores(self.pieces, state)

    def log_density(self, state: State, signal: Array | None = None) -> Scalar:
        """The joint density, up to a constant. `signal` may give the state's concentration."""
        signal = self.concentration(state) if signal is None else signal
        total = self.log_hyperprior(state.parameters)
        if state.width_scores is not None:
            total -= 0.5 * jnp.sum(state.width_scores**2)
        return total + self.log_conditional(state, signal)

    def log_conditional(self, state: State, signal: Float[Array, " samples"]) -> Scalar:
        """Of the pulses, coefficients and samples. `signal` is the state's concentration."""
        return (
            self.log_prior_locations(state)
            + self.log_prior_coefficients(state)
            + self.log_likelihood(state.parameters, signal)
        )

    def log_likelihood(self, parameters: Parameters, signal: Float[Array, " samples"]) -> Scalar:
        error = self.pieces.error
        return jnp.sum(assay.log_likelihood(self.samples, log_level(signal), error, parameters))

    def residuals(self, parameters: Parameters, signal: Array) -> assay.Residuals:
        return assay.residuals(self.samples, log_level(signal), self.pieces.error, parameters)

    def log_prior_locations(self, state: State) -> Scalar:
        own = self.priors.locations.log_density(state.pulses, self.window, state.parameters)
        return own + self.log_crowding(state.pulses)

    def log_crowding(self, pulses: Points) -> Scalar | float:
        """Gaps under `closest` cost more the shorter they are, up to a limit."""
        if self.priors.closest is None:
            return 0.0
        lengths = jnp.maximum(jnp.diff(pulses.times), 1e-3)
        shortfalls = jnp.maximum(self.priors.closest / lengths - 1, 0) / 0.15
        return -jnp.sum(jnp.minimum(0.5 * shortfalls**2, CROWDING), where=pulses.active[1:])

    def log_prior_coefficients(self, state: State) -> Scalar:
        scale = state.parameters["mass_spread"] * math.sqrt(2 * math.pi)
        terms = -0.5 * self.mass_scores(state) ** 2 - state.log_masses - jnp.log(scale)
        unit = self.initial_unit(state.parameters)
        total = (
            jnp.sum(jnp.where(state.pulses.active, terms, 0))
            + log_prob(self.pooled.get("baseline", self.priors.baseline), state.coefficients[0])
            + log_prob(self.priors.initial, state.coefficients[1] / unit)
            - jnp.log(unit)
        )
        if state.weights.size:
            total += jnp.sum(log_normal_density(state.weights, state.parameters["drift"]))
        return total + self.log_dips(state)

    def initial_unit(self, parameters: Parameters) -> Scalar | float:
        """Earlier pulses left the initial level, so where pulses are small it is too.

        Otherwise it could stand in for the baseline if the half-life were long, and that freedom
        would count as evidence for a long one in every series without clear pulses.
        """
        fixed = self.priors.initial_unit
        return parameters["median_mass"] if fixed is None else fixed

    def log_dips(self, state: State) -> Scalar | float:
        if self.watched is None:
            return 0.0
        baselines = state.coefficients[0] + state.weights @ self.watched
        return -0.5 * jnp.sum((jnp.minimum(baselines, 0) / DIP) ** 2)

    def log_hyperprior(
        self, parameters: Parameters, moving: Collection[str] | None = None
    ) -> Scalar:
        """With `moving`, only the terms that those parameters enter."""
        pooled = {name: x for name, x in self.pooled.items() if name != "baseline"}
        total = log_probs(self.independent | pooled, parameters, moving)
        if self.pooled:
            return total + self.log_floors(parameters, moving)
        if moving is None or {"median_mass", "half_life", "width", "error_sd"} & set(moving):
            unit = self.mass_unit(parameters)
            total += log_prob(self.priors.relative_mass, parameters["median_mass"] / unit)
            total -= jnp.log(unit)
        return total

    def log_floors(self, parameters: Parameters, moving: Collection[str] | None = None) -> Scalar:
        """What is left of a series' own priors when they are pooled."""
        names = [x for x in FLOORED if x in self.pooled and (moving is None or x in moving)]
        return jnp.asarray(sum(log_wall(self.independent[x], parameters[x]) for x in names))

    def mass_unit(self, parameters: Parameters) -> Scalar:
        fixed = self.priors.mass_unit
        return self.noise_mass(parameters) if fixed is None else jnp.asarray(fixed)

    def noise_mass(self, parameters: Parameters) -> Scalar:
        """The standard error of a lone pulse's mass, judged from the 16 samples after it."""
        width = parameters["width"]
        elapsed = width + self.spacing * (jnp.arange(16, dtype=width.dtype) + 0.5)
        rise = gaussian_response(elapsed, decay_rate(parameters["half_life"]), width)
        noise = (parameters["error_sd"] ** 4 + WANDER**4) ** 0.25
        return noise / jnp.linalg.norm(rise)

    def sample_prior(self, key: PRNGKeyArray, slots: int) -> State:
        return by_rejection(key, lambda key: self.propose_prior(key, slots))

    def propose_prior(self, key: PRNGKeyArray, slots: int) -> tuple[State, Scalar]:
        """A draw without the prior's penalties, and their sum: its log chance of being kept."""
        priors, independent = self.priors, {**self.independent, **self.pooled}
        keys = iter(jax.random.split(key, len(independent) + 7))
        parameters = {name: prior.sample(next(keys)) for name, prior in independent.items()}
        ratio = priors.relative_mass.sample(next(keys))
        parameters.setdefault("median_mass", ratio * self.mass_unit(parameters))
        pulses = priors.locations.sample(next(keys), slots, self.window, parameters)
        scatter = parameters["mass_spread"] * jax.random.normal(next(keys), (slots,))
        scatter += self.pieces.masses.log_factor(pulses.times, parameters)
        masses = jnp.where(pulses.active, parameters["median_mass"] * jnp.exp(scatter), 0)
        baseline = parameters.pop("baseline", priors.baseline.sample(next(keys)))
        initial = priors.initial.sample(next(keys)) * self.initial_unit(parameters)
        levels = jnp.stack([baseline, initial])
        curves, scores = len(self.baseline_curves(self.samples.times)), None
        weights = parameters.get("drift", 0) * jax.random.normal(next(keys), (curves,))
        if self.pieces.widths.priors:
            scores = jax.random.normal(next(keys), self.samples.times.shape)
        state = State(parameters, pulses, jnp.concatenate([levels, weights, masses]), scores)
        return state, self.log_floors(parameters) + self.log_crowding(pulses) + self.log_dips(state)

    def sample_log_values(self, key: PRNGKeyArray, state: State) -> Float[Array, " samples"]:
        log_mean = log_level(self.concentration(state))
        return log_mean + self.pieces.error.sample(key, log_mean, state.parameters)
