import jax
import jax.numpy as jnp
from scipy import stats

from jaxhormone.samplers import surrogate, transport
from jaxhormone.samplers.surrogate import Gaussian


def test_a_funnel_is_crossed_as_if_its_coefficients_were_integrated_out():
    def surrogate_fn(position):
        nothing, prior = Gaussian(0.0, jnp.zeros(1)), Gaussian(jnp.exp(-2 * position[0]), 0.0)
        return surrogate.build(jnp.ones((8, 1)), jnp.ones(8, bool), nothing, prior)

    def logdensity_fn(position, coefficients, signal):
        spread = jax.scipy.stats.norm.logpdf(coefficients, 0, jnp.exp(position[0]))
        return spread.sum() - position[0] ** 2 / 2

    def run(key):
        def step(state, key):
            return transport.kernel(key, state, surrogate_fn, logdensity_fn, jnp.full(1, 1.5))

        start = transport.init(jnp.full(1, 2.0), jnp.ones(8), surrogate_fn, logdensity_fn)
        return jax.lax.scan(step, start, jax.random.split(key, 40))[0].position[0]

    ends = jax.lax.map(run, jax.random.split(jax.random.key(0), 2000))
    assert stats.kstest(ends, "norm").pvalue > 0.001
