"""Gibbs steps given the on-off signal."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray, Scalar

from jaxhormone.core.mapping import one_kernel
from jaxhormone.models.generator import signals
from jaxhormone.models.generator.model import Coordinates, Model, concentrations
from jaxhormone.models.generator.signals import Path
from jaxhormone.samplers import adaptive_metropolis, smmala
from jaxhormone.samplers.adaptive_metropolis import adapt
from jaxhormone.samplers.metropolis import accept

TAUS = ("tau_on", "tau_off")
STIRS, SHIFTS, TAU_STEPS = 2, 3, 4
BASAL_SLOPE = 0.39
"""Of the log of the mean basal signal, when all of its noise shifts."""


class Steps(NamedTuple):
    taus: Scalar
    rates: Scalar
    noise: Scalar


def stir_noise(
    key: PRNGKeyArray,
    model: Model,
    coordinates: Coordinates,
    path: Path,
    steps: Steps,
    tuned: Array,
) -> tuple[Coordinates, Path, Steps]:
    """Turn the basal noise towards draws from its prior.

    The last steps shift it all instead. The data pin mean basal secretion, so the basal rate makes
    up for any change in the noise's mean.
    """
    angle, keys, blocks = jnp.arctan(steps.noise), jax.random.split(key, 3), model.blocks
    phases = jnp.arange(len(coordinates["f"]))[:, None]
    own = (blocks.phase == phases)[..., None] * blocks.minutes
    lengths = own.sum(axis=(1, 2))
    spread = 2 / (1 - signals.MEMORY) / jnp.sqrt(lengths)

    def weigh(noise: Array, basal: Array) -> tuple[Array, Array, Scalar]:
        moved = coordinates | {"f": basal}
        parameters = model.parameters(moved)
        curve = concentrations(parameters, blocks, Path(path.on, noise))
        return noise, basal, model.log_prior(moved) + model.log_likelihood(parameters, curve)

    def move(current: tuple, noise: Array, log_ratio: Scalar, uniform: Scalar) -> tuple:
        rise = jnp.sum(own * (noise - current[0]), axis=(1, 2)) / lengths
        proposed = weigh(noise, current[1] - BASAL_SLOPE * rise)
        return accept(uniform, log_ratio + proposed[2] - current[2], proposed, current)

    def stir(current: tuple, draws: tuple[Array, Scalar, Array]) -> tuple[tuple, Scalar]:
        fresh, uniform, shifts = draws
        turned = jnp.cos(angle) * current[0] + jnp.sin(angle) * fresh
        shifted = current[0] + fresh
        log_ratio = signals.log_noise(shifted, blocks) - signals.log_noise(current[0], blocks)
        return move(current, jnp.where(shifts, shifted, turned), shifts * log_ratio, uniform)

    shifts = jnp.tensordot(spread * jax.random.normal(keys[0], (SHIFTS, len(own))), own * 1.0, 1)
    fresh = jnp.concatenate([signals.draw_noise(keys[1], blocks, STIRS), shifts])
    draws = fresh, jax.random.uniform(keys[2], (len(fresh),)), jnp.arange(len(fresh)) >= STIRS
    (noise, basal, _), rates = jax.lax.scan(stir, weigh(path.noise, coordinates["f"]), draws)
    size = jnp.minimum(adapt(steps.noise, rates[:STIRS].mean(), 0.35, tuned), 10)
    return coordinates | {"f": basal}, Path(path.on, noise), steps._replace(noise=size)


@one_kernel
def _geometry(
    model: Model, coordinates: Coordinates, path: Path, position: Array
) -> smmala.Geometry:
    """The metric is the Fisher information, plus the priors' curvature."""
    _, unravel = ravel_pytree({name: x for name, x in coordinates.items() if name not in TAUS})

    def evaluate(position: Array) -> tuple[tuple[Scalar, Array], tuple[Scalar, Scalar]]:
        moved = coordinates | unravel(position)
        parameters = model.parameters(moved)
        curve = concentrations(parameters, model.blocks, path)
        logdensity = model.log_prior(moved) + model.log_likelihood(parameters, curve)
        logs = jnp.log(jnp.concatenate([curve, parameters["initial"], parameters["cv"][None]]))
        return (logdensity, logs), (logdensity, parameters["cv"])

    (gradient, slopes), (logdensity, cv) = jax.jacfwd(evaluate, has_aux=True)(position)
    counts = jnp.concatenate([model.blocks.samples.present, model.first_samples.present]).sum(1)
    information = jnp.append(counts / cv**2, 2 * counts.sum())
    metric = jnp.sum((slopes.T * information)[:, None] * slopes.T, axis=-1)
    curvature = jnp.diag(jax.hessian(lambda x: model.log_prior(coordinates | unravel(x)))(position))
    metric += jnp.diag(jnp.maximum(-curvature, 1))
    # The relative term keeps the metric positive definite in float32.
    return smmala.Geometry(logdensity, gradient, metric + jnp.diag(1e-5 * jnp.diag(metric)))


def given_path(
    key: PRNGKeyArray,
    model: Model,
    coordinates: Coordinates,
    path: Path,
    steps: Steps,
    tuned: Array,
) -> tuple[Coordinates, Steps]:
    """The paper's two steps: Metropolis for the mean times on and off, and sMMALA for the rest."""
    keys = jax.random.split(key)
    taus, unravel_taus = ravel_pytree({name: coordinates[name] for name in TAUS})
    rest, unravel_rest = ravel_pytree({n: x for n, x in coordinates.items() if n not in TAUS})

    def log_taus(position: Array) -> Scalar:
        moved = coordinates | unravel_taus(position)
        switching = model.switching(model.parameters(moved))
        return model.log_prior(moved) + signals.log_switching(switching, model.blocks, path.on)

    taus, tau_step = adaptive_metropolis.kernel(
        keys[0], taus, log_taus, steps.taus, tuned, TAU_STEPS
    )
    moved = coordinates | unravel_taus(taus)
    rest, rate = smmala.kernel(
        keys[1], rest, lambda x: _geometry(model, moved, path, x), steps.rates
    )
    steps = steps._replace(taus=tau_step, rates=adapt(steps.rates, rate, 0.6, tuned))
    return moved | unravel_rest(rest), steps
