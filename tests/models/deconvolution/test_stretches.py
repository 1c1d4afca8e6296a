"""Long records: tiles and stretches must leave the model as it is."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

from jaxhormone.core.assay import Samples
from jaxhormone.core.locations import Points, Window
from jaxhormone.data.series import Series
from jaxhormone.engine.shapes import pad_series, single_precision
from jaxhormone.models.deconvolution import chain, fit, stretch_jumps, sweep, tiling
from jaxhormone.models.deconvolution.build import Choices
from jaxhormone.models.deconvolution.jumping import Jumper
from jaxhormone.models.deconvolution.model import Model, Stretches
from jaxhormone.models.deconvolution.pieces import Widths
from jaxhormone.samplers import birth_death, surrogate
from tests.judging import LARGEST_Z, worst
from tests.models.deconvolution import exactness
from tests.models.deconvolution.test_exactness import RENEWAL, SINGLE, noisy_series

STRETCHES = Stretches(96, 4)
OTHER = exactness.EVERY_OTHER._replace(widths=Widths())


def long_record(pieces=OTHER, pulses=60):
    """Of uneven samples, with padding."""
    times = np.sort(np.random.default_rng(0).uniform(0, 4000, 450))
    samples = pad_series(Samples(times - times[0], np.zeros(450), np.ones(450, bool)))
    model = exactness.small_model(RENEWAL, pieces=pieces)._replace(
        samples=samples, window=Window(-10.0, 4010.0), stretches=STRETCHES
    )
    model = jax.device_put(single_precision(model)).in_order()
    state = jax.jit(chain.first_state, static_argnums=2)(jax.random.key(0), model, 128)
    places = jnp.zeros_like(state.masses).at[:pulses].set(jnp.linspace(5, 3990, pulses))
    state = state.changed(width=jnp.float32(3), half_life=jnp.float32(400))._replace(
        pulses=Points(places, jnp.int32(pulses)),
        coefficients=state.coefficients.at[state.fixed_terms :].set(0.1 * (places > 0)),
    )
    return model, state


def tiled(model, state):
    return tiling.basis(model, STRETCHES, state, model.baseline_curves(model.samples.times))


def test_tiles_give_the_concentration():
    model, state = long_record()
    basis = jax.jit(tiled)(model, state)
    assert basis.first.max() > 20
    assert not basis.is_short
    expected = jax.jit(Model.concentration)(model, state)
    np.testing.assert_allclose(state.coefficients @ basis, expected, 2e-5)


def test_tiles_give_the_moments_where_tails_are_short():
    model, state = long_record(exactness.USUAL)
    state = state.changed(half_life=jnp.float32(30))
    precision, shift = np.random.default_rng(0).uniform(size=(2, 512)).astype(np.float32)
    dense = model.basis(state, model.samples.times) * state.active[:, None]
    matrix, shifts = jax.jit(tiled)(model, state).moments(precision, shift)
    np.testing.assert_allclose(
        np.triu(matrix), np.triu(dense * precision[None] @ dense.T), atol=2e-3
    )
    np.testing.assert_allclose(shifts, dense @ shift, atol=2e-3)


@pytest.mark.parametrize("pulses", [60, 100])
def test_the_surrogate_is_the_same_with_or_without_spare_slots(pulses):
    model, state = long_record(exactness.USUAL, pulses)
    state = state.changed(half_life=jnp.float32(10))
    factors = [surrogate.Gaussian(jnp.ones(n), jnp.ones(n)) for n in (512, 128)]
    build = jax.jit(surrogate.build)
    found = build(jax.jit(tiled)(model, state), state.active, *factors)
    expected = build(model.basis(state, model.samples.times), state.active, *factors)
    np.testing.assert_allclose(found.factor, expected.factor, atol=2e-3)
    np.testing.assert_allclose(found.covariance_root(), expected.covariance_root(), atol=2e-3)
    np.testing.assert_allclose(found.whitened_mean, expected.whitened_mean, atol=2e-3)


def test_crowded_tiles_ask_for_room():
    model, state = long_record(exactness.USUAL)
    crowded = state._replace(pulses=state.pulses._replace(times=state.pulses.times / 10))
    assert jax.jit(tiled)(model, crowded).is_short


@pytest.mark.slow
@pytest.mark.ci
def test_stretches_keep_track_of_the_whole_concentration():
    model, state = long_record(exactness.USUAL)

    @jax.jit
    def jump(key):
        tuning = chain.init(key, model, 128).tuning
        jumper, prior = Jumper.of(model, state, tuning), tuning.prior_factors(model, state)
        signal = model.concentration(state)
        end, _ = stretch_jumps.jump(key, jumper, prior, STRETCHES, signal, sweep.MIX)
        return end, model.concentration(jumper.finish(key, end))

    end, expected = jump(jax.random.key(1))
    assert np.sum(end.points.times != state.pulses.times) > 30
    np.testing.assert_allclose(end.signal, expected, atol=1e-4)


def _patches(faults):
    def corrected(*args, remainder_fn, original=birth_death.corrected_kernel):
        return original(*args, lambda at: (1 - faults[1]) * remainder_fn(at))

    return [(birth_death, "corrected_kernel", corrected)]


STRETCHED = SINGLE._replace(patches=_patches, replicates=6000)


@pytest.mark.ci
@pytest.mark.slow
def test_stretches_are_exact_only_with_the_later_samples():
    model = noisy_series()
    # Bursts must fit within a stretch of this short record, and their tails must not.
    priors = model.priors._replace(
        width=dist.LogNormal(np.log(0.6), 0.3), half_life=dist.LogNormal(np.log(60), 0.3)
    )
    model, right, broken = model._replace(priors=priors, stretches=Stretches(6, 2)), *np.eye(2)
    scores = exactness.geweke_scores(STRETCHED, model, right, 0.25)
    assert worst(scores) < LARGEST_Z, scores
    scores = exactness.reference_scores(STRETCHED, model, right, 80, effective_draws=3000)
    assert worst(scores) < LARGEST_Z, scores
    assert worst(exactness.reference_scores(STRETCHED, model, broken, 30)) > LARGEST_Z


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (np.arange(0, 2880, 7.5), None),
        (np.arange(0, 1440, 1), None),
        (np.arange(0, 14400, 7.5), Stretches(192, 8)),
        (np.r_[0:4000:10, 4000:14400:120], None),
        (np.repeat(np.arange(0, 7200, 10), 3), Stretches(192, 8)),
        (np.r_[0:360:1, 360:14400:10], Stretches(384, 3)),
    ],
    ids=["two days", "dense day", "ten days", "mostly sparse", "triplicates", "dense block"],
)
def test_only_records_with_many_pulses_are_cut(times, expected):
    series = Series("a", times.astype(float), 2 + np.sin(times), hormone="lh")
    assert fit.stretches(series, Choices()) == expected
