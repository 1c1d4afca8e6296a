"""What a script's pieces may do, without making a population's shortcuts inexact."""

from typing import NamedTuple

import jax
import numpy as np

from jaxhormone.engine import shapes
from jaxhormone.models.deconvolution import tuning
from jaxhormone.models.deconvolution.population import build, carry
from jaxhormone.models.deconvolution.population.model import Feature
from tests.models.deconvolution.population.test_exactness import small_population
from tests.models.deconvolution.test_exactness import usual_model


class MeanMass(NamedTuple):
    @property
    def priors(self):
        return {}

    def log_factor(self, times, parameters):
        return -(parameters["mass_spread"] ** 2) / 2


def test_the_surrogate_never_sees_the_spread_that_jumps_sum_out():
    model = shapes.single_precision(usual_model())
    model = model._replace(pieces=model.pieces._replace(masses=MeanMass()))
    features = build.features_of(model)
    pooled = features.condition(model, *np.ones((2, len(features.each))))
    state = jax.jit(lambda key: model.propose_prior(key, 4)[0])(jax.random.key(0))
    narrow, wide = (
        tuning.usual_masses(pooled, state.changed(mass_spread=x), np.zeros(2)) for x in (0.1, 1.0)
    )
    jax.tree.map(np.testing.assert_array_equal, narrow, wide)


def test_a_shapes_parameter_is_refitted_whatever_its_name():
    model = small_population(usual_model())
    assert carry._is_plain(model, Feature(0, "error_sd"))
    assert not carry._is_plain(model, Feature(0, "lag_sd"))
