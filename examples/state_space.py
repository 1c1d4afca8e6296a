"""A new state-space model on the particle filter: bursts at random, cleared at an unknown rate."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from jaxhormone.core import particle_filter

STEP, BURST_CHANCE, MEAN_MASS, CV = 10.0, 0.12, 3.0, 0.1


def model(half_life):
    def propose(level, uniforms, sample):
        """A move is the mass secreted in this step, drawn from the model itself."""
        return (uniforms[0] < BURST_CHANCE) * -MEAN_MASS * jnp.log1p(-uniforms[1])

    def advance(level, mass, sample):
        """The next level, and the log likelihood of this step's sample."""
        level = level * 0.5 ** (STEP / half_life) + mass
        return level, dist.LogNormal(jnp.log(1 + level), CV).log_prob(sample)

    return particle_filter.StateSpaceModel(jnp.zeros(()), propose, advance, uniforms=2)


random, true_model, level, masses, samples = np.random.default_rng(1), model(45.0), 0.0, [], []
for _ in range(72):
    masses.append(true_model.propose(level, random.random(2), None))
    level, _ = true_model.advance(level, masses[-1], 1.0)
    samples.append((1 + level) * random.lognormal(0, CV))
samples, key = jnp.array(samples), jax.random.key(0)


@jax.jit
def log_posterior(half_life):
    filtered = particle_filter.run(key, model(half_life), samples, particles=4000)
    return filtered.log_likelihood + dist.LogNormal(jnp.log(60), 0.7).log_prob(half_life)


grid = jnp.linspace(25, 80, 23)
estimate = jax.nn.softmax(jax.vmap(log_posterior)(grid)) @ grid
path = particle_filter.run(key, model(estimate), samples, particles=4000).draw(jax.random.key(1))
print(f"Half-life: {estimate:.0f} min, where the truth is 45")
print(
    "Bursts at steps", np.flatnonzero(path > 1), "and truly", np.flatnonzero(np.array(masses) > 1)
)
