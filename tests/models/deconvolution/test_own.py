"""A script's own pieces: what is refused, and what is never taken from an earlier fit."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

from jaxhormone import InputError, Series, calibrate
from jaxhormone.core.pulses import Gaussian, Skewed
from jaxhormone.engine import compiler, shapes
from jaxhormone.models.deconvolution import effects, quantities
from jaxhormone.models.deconvolution.build import Choices, build_model
from jaxhormone.models.deconvolution.pieces import Pieces

SERIES = Series("a", np.arange(0.0, 200, 10), np.ones(20), hormone="lh")
GAIN = [1.0]


def shape_with(name):
    class Shape(NamedTuple):
        @property
        def priors(self):
            return {name: dist.Uniform(2, 3)}

        def response(self, elapsed, rate, parameters):
            return GAIN[0] * Gaussian().response(elapsed, rate, parameters)

    return Shape()


class Looping(NamedTuple):
    terms: int = 2
    priors = property(lambda _: {})

    def response(self, elapsed, rate, parameters):
        return sum(elapsed**i for i in range(self.terms))


class Sloping(NamedTuple):
    priors = property(lambda _: {})

    def curves(self, times, duration):
        return times[None] / duration


@pytest.mark.parametrize(
    ("pieces", "remedy"),
    [
        ({"shape": Skewed(1.5)}, "NumPyro distribution"),
        ({"shape": Looping()}, "no `if` or `range`"),
        ({"baseline": Sloping()}, "prior named drift"),
        ({"shape": shape_with("width")}, "another name"),
        ({"shape": shape_with("interval")}, "another name"),
        ({"shape": shape_with("pulse_mass")}, "another name"),
    ],
)
def test_an_unsound_piece_is_refused(pieces, remedy):
    def prepare():
        build_model(SERIES, choices := Choices(pieces=pieces))
        quantities.units(SERIES, choices)

    with pytest.raises(InputError, match=remedy):
        prepare()


def test_a_changed_global_is_compiled_anew(monkeypatch):
    # The other tests keep their programs.
    monkeypatch.setattr(compiler, "_programs", {})
    monkeypatch.setattr(jax, "clear_caches", lambda: None)
    shape, found = shape_with("own"), []
    for GAIN[0] in (2.0, 1.0):
        Choices(pieces={"shape": shape})
        parameters = {"half_life": 50.0, "width": 4.0}
        found.append(compiler.call(Pieces.response, (), Pieces(shape), 20.0, parameters))
    assert found[0] == pytest.approx(2 * found[1])


def test_a_parameter_keeps_its_values_whatever_its_name():
    choices = Choices(pieces={"shape": shape_with("rise")})
    model = shapes.single_precision(build_model(SERIES, choices))
    state = jax.jit(lambda key: model.propose_prior(key, 4)[0])(jax.random.key(0))
    draws = jax.tree.map(lambda x: jnp.asarray(x)[None, None], state)
    found = quantities.quantities(SERIES, model, draws, quantities.bursts(SERIES, draws), choices)
    assert found["rise"].item() == state.parameters["rise"]


def test_a_parameter_of_either_sign_has_a_difference():
    means = np.array([-0.9, -0.7, -0.6, 0.6, 0.8, 0.8, *[0.6] * 6])
    cohort = [Series(str(i), SERIES.times, SERIES.values, group="ab"[i // 6]) for i in range(12)]
    draws = np.random.default_rng(0).normal(means, 0.05, (200, 12))
    found = effects.contrasts(cohort, "trend", draws)["group", "b", "a"]
    assert np.median(found) == pytest.approx(0.6, abs=0.05)


def test_a_models_calibration_takes_no_other_pieces():
    with pytest.raises(InputError, match="with a Series"):
        calibrate(build_model(SERIES), shape="skewed")
