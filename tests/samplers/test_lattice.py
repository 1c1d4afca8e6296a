import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

from jaxhormone.samplers import lattice

# It spans three powers of the comb's span.
PRIOR = stats.gamma(2.0, scale=0.5)


def log_prior(x):
    return jnp.log(x) - 2 * x


def test_a_comb_is_the_same_through_any_of_its_teeth():
    teeth = lattice.Comb.through(jnp.float32(0.31), log_prior).teeth
    assert teeth[0] == np.float32(0.31)
    for tooth in teeth:
        other = lattice.Comb.through(tooth, log_prior).teeth
        np.testing.assert_allclose(np.sort(other), np.sort(teeth), 1e-5)


def test_drawing_a_tooth_keeps_the_prior_unless_a_weight_is_broken():
    def p_value(log_prior_fn):
        def redraw(value, uniform):
            comb = lattice.Comb.through(value, log_prior_fn)
            return comb.teeth[lattice.draw(uniform, comb.log_weights)]

        random = np.random.default_rng(0)
        values = PRIOR.rvs(20_000, random_state=random)
        moved = jax.jit(jax.vmap(redraw))(values, random.random(len(values)))
        assert np.mean(~np.isclose(moved, values)) > 0.7
        return stats.kstest(np.asarray(moved, float), PRIOR.cdf).pvalue

    assert p_value(log_prior) > 0.001
    assert p_value(lambda x: log_prior(x) - jnp.log(x)) < 1e-6
