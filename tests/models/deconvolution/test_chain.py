import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxhormone import Series
from jaxhormone.models.deconvolution import chain
from jaxhormone.models.deconvolution.build import build_model
from jaxhormone.models.deconvolution.tuning import Reference, Tuning
from tests.conftest import series_of


@pytest.mark.slow
@pytest.mark.ci
def test_chains_run_under_jit_and_vmap_in_double_precision(clear):
    def run(key, model):
        def step(iteration, carry):
            tuned = jnp.where(iteration < 60, iteration, -1)
            moved, _ = chain.step(
                jax.random.fold_in(key, iteration), model, carry[0], iteration, tuned
            )
            return moved, jax.lax.cond(iteration == 59, lambda: moved.tuning, lambda: carry[1])

        start = chain.init(key, model, 16)
        end, tuning_after_warmup = jax.lax.fori_loop(0, 80, step, (start, start.tuning))
        slope = jax.grad(model.log_density, allow_int=True)(chain.record(end))
        return end, tuning_after_warmup, slope.parameters, slope.pulses.times

    with jax.enable_x64(True):
        model = build_model(series_of(clear))
        keys = jax.random.split(jax.random.key(0), 3)
        end, tuning, *slopes = jax.device_get(jax.jit(jax.vmap(run, (0, None)))(keys, model))
    assert chain.record(end).coefficients.dtype == np.float64
    truth = clear.pulses.query("subject == 's001' and 10 < time < 480")
    assert np.all(np.abs(chain.record(end).pulses.count - len(truth)) <= 2)
    assert np.all(np.abs(np.log(chain.record(end).parameters["half_life"] / 60)) < 0.6)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(slopes))
    assert jax.tree.all(jax.tree.map(np.array_equal, end.tuning, tuning))


@pytest.mark.parametrize("is_censored", [False, True])
def test_the_surrogate_does_not_pin_a_faint_signal(is_censored):
    """Troughs of GH lie far below the assay's limit, where an additive error is wide."""
    censored = is_censored & (np.arange(20) < 10)
    model = build_model(Series("a", np.arange(0.0, 200, 10), np.ones(20), censored, hormone="gh"))
    errors = {"error_sd": 0.08, "additive_sd": 0.2}
    reference = Reference(jnp.full(20, -12.0), errors, None)
    factors = Tuning(reference, None, None, None).likelihood_factors(model)
    assert np.all(factors.precision**-0.5 > 0.2)
