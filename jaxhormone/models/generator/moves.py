"""Gibbs steps given the on-off signal."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray, Scalar

from jaxhormone.models.generator import signals
from jaxhormone.models.generator.model import Coordinates, Model, amounts, concentrations, response
from jaxhormone.models.generator.signals import Path
from jaxhormone.samplers import adaptive_metropolis, smmala
from jaxhormone.samplers.adaptive_metropolis import adapt
from jaxhormone.samplers.metropolis import accept

TAUS = ("tau_on", "tau_off")
STIRS, TAU_STEPS = 3, 4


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
) -> tuple[Path, Steps]:
    """Turn the basal noise towards draws from its prior. This moves the blocks' ends too."""
    parameters, angle = model.parameters(coordinates), jnp.arctan(steps.noise)
    change, keys = response(parameters, model.blocks), jax.random.split(key)

    def weigh(noise: Array) -> tuple[Array, Scalar]:
        curve = amounts(change, Path(path.on, noise)).sum(axis=-1)
        return noise, model.log_likelihood(parameters, curve)

    def stir(current: tuple[Array, Scalar], draws: tuple[Array, Scalar]) -> tuple[tuple, Scalar]:
        proposed = weigh(jnp.cos(angle) * current[0] + jnp.sin(angle) * draws[0])
        return accept(draws[1], proposed[1] - current[1], proposed, current)

    draws = signals.draw_noise(keys[0], model.blocks, STIRS), jax.random.uniform(keys[1], (STIRS,))
    (noise, _), rates = jax.lax.scan(stir, weigh(path.noise), draws)
    size = jnp.minimum(adapt(steps.noise, rates.mean(), 0.35, tuned), 10)
    return Path(path.on, noise), steps._replace(noise=size)


def _geometry(
    model: Model, coordinates: Coordinates, path: Path, position: Array
) -> smmala.Geometry:
    """The metric is the Fisher information, plus one for the priors."""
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
    metric = jnp.matmul(slopes.T * information, slopes, precision="highest")
    # The relative term keeps the metric positive definite in float32.
    return smmala.Geometry(logdensity, gradient, metric + jnp.diag(1 + 1e-5 * jnp.diag(metric)))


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
