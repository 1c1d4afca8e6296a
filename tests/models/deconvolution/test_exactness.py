"""The single sampler's exactness. Each check also has to catch a broken ratio."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

from jaxhormone.core.locations import OrderStatistics, Renewal, Strauss
from jaxhormone.engine import runner
from jaxhormone.engine.protocol import Job, Sampler, Settings
from jaxhormone.models.deconvolution import chain, extras, moves, sweep
from jaxhormone.models.deconvolution.model import mass_scores
from jaxhormone.models.deconvolution.pieces import Pieces
from jaxhormone.samplers import transport
from jaxhormone.samplers.metropolis import accept
from jaxhormone.samplers.surrogate import Regression
from tests.judging import LARGEST_Z, worst
from tests.models.deconvolution import exactness
from tests.models.deconvolution.exactness import (
    SLOTS,
    features,
    geweke_scores,
    reference_scores,
    small_model,
)

RENEWAL = Renewal(dist.LogNormal(np.log(70), 0.4), dist.Uniform(0.2, 0.8))
FAULTS = ("birth", "split", "refit", "transport")


def fault(name=None):
    return np.array([name == other for other in FAULTS], float)


def patches(faults):
    birth, split, refit, log_scale = faults

    def add(*args, original=Regression.add):
        regression, log_jacobian = original(*args)
        return regression, log_jacobian * (1 - refit)

    def accept_without_jacobian(uniform, log_ratio, proposed, current):
        log_jacobian = jnp.sum(proposed.position - current.position)
        return accept(uniform, log_ratio - log_scale * log_jacobian, proposed, current)

    biases = zip(sweep.MIX, (0.7 * birth, 1.5 * split, 0), strict=True)
    return (
        (sweep, "MIX", [(exactness.biased(kind, bias), share) for (kind, share), bias in biases]),
        (Regression, "add", add),
        (transport, "accept", accept_without_jacobian),
    )


SINGLE = exactness.Case(
    chain.step,
    lambda model: exactness.poor_tuning(model, moves.transported(model)),
    features,
    lambda key, model, state: exactness.censored(model, model.sample_log_values(key, state)),
    lambda model, state: model.log_likelihood(state.parameters, model.concentration(state)),
    patches,
    replicates=4000,
)


def usual_model(**options):
    return small_model(RENEWAL, pieces=exactness.USUAL, **options)


def noisy_series():
    values = [2, 0.8, 0.8, 1.6, 5, 2.2, 3.9, 1.2, 2.5, 0.8, 1.4, 4.6, 1.8, 3.6, 2, 0.8]
    return exactness.censored(usual_model(error=0.6), np.log(values))


@pytest.mark.parametrize(
    "model",
    [
        usual_model(),
        pytest.param(small_model(OrderStatistics(60.0)), marks=pytest.mark.slow),
        pytest.param(small_model(Strauss(45.0, 20.0, 0.2)), marks=pytest.mark.slow),
        pytest.param(small_model(RENEWAL, pieces=exactness.EVERY_OTHER), marks=pytest.mark.slow),
    ],
    ids=["renewal", "order", "strauss", "other pieces"],
)
def test_geweke(model):
    scores = geweke_scores(SINGLE, model, fault())
    assert worst(scores) < LARGEST_Z, scores


@pytest.mark.parametrize("name", FAULTS)
def test_geweke_catches_a_broken_ratio(name):
    assert worst(geweke_scores(SINGLE, usual_model(), fault(name), 0.5)) > LARGEST_Z


def hops(key, model, current, iteration, tuned):
    def hop(carry, own_key):
        return extras.hop(own_key, model, *carry, current.tuning.proposals(model)), None

    start = chain.record(current), model.concentration(chain.record(current))
    (state, _), _ = jax.lax.scan(hop, start, jax.random.split(key, 10))
    return current._replace(states=current.states._replace(main=state)), False


def without_hops_jacobian(broken):
    def judge(uniform, log_ratio, proposed, current):
        log_jacobian = jnp.sum(proposed[0].log_masses - current[0].log_masses)
        return accept(uniform, log_ratio - broken * log_jacobian, proposed, current)

    return [(extras, "accept", judge)]


def hopped(state):
    each = {"score": mass_scores(Pieces(), state), "place": jnp.sin(state.pulses.times / 20)}
    return {name: jnp.sum(x, where=state.pulses.active) for name, x in each.items()}


HOPS = SINGLE._replace(
    step=hops,
    features=hopped,
    patches=without_hops_jacobian,
)


def test_hops_alone_keep_the_prior_unless_their_jacobian_is_left_out():
    model = usual_model(error=0.6)
    assert worst(geweke_scores(HOPS, model, 0.0)) < LARGEST_Z
    assert worst(geweke_scores(HOPS, model, 1.0)) > LARGEST_Z


@pytest.mark.parametrize(
    "model", [usual_model(present=False), noisy_series()], ids=["prior", "posterior"]
)
def test_chains_reach_the_reference_unless_a_ratio_is_broken(model):
    scores = reference_scores(SINGLE, model, fault(), sweeps=150, effective_draws=3000)
    assert worst(scores) < LARGEST_Z, scores
    assert worst(reference_scores(SINGLE, model, fault("birth"), sweeps=20)) > LARGEST_Z


def _step(key, data, *rest):
    with SINGLE.broken(data[1]):
        return chain.step(key, data[0], *rest)


def _truth(case, seed, model):
    state_key, data_key = jax.random.split(jax.random.key(seed))
    state = model.sample_prior(state_key, SLOTS)
    return features(state), case.observe(data_key, model, state).samples


CALIBRATED = Sampler(
    lambda key, data, terms: chain.init(key, data[0], terms),
    _step,
    lambda c: features(chain.record(c)),
)


def calibration_p_value(faults, series):
    """Through the runner, with its starting values and warm-up."""
    model = usual_model()
    simulated = [exactness.call(_truth, SINGLE, seed, model) for seed in range(series)]
    jobs = [
        Job(
            samples,
            32,
            assemble=lambda padded: (model._replace(samples=padded), faults),
            quantities=lambda draws: {"count": draws["count"]},
            finish=lambda _, draws: jax.tree.map(lambda x: x[0, 12::11], draws),
        )
        for _, samples in simulated
    ]
    outcomes = runner.run(CALIBRATED, jobs, Settings(chains=1, draws=50)).outcomes
    truths = jax.tree.map(lambda *x: np.stack(x), *(truth for truth, _ in simulated))
    draws = jax.tree.map(lambda *x: np.stack(x), *(outcome.result for outcome in outcomes))
    return exactness.least_rank_p_value(truths, draws)


@pytest.mark.slow
def test_simulation_based_calibration():
    assert calibration_p_value(fault(), 300) > 0.002


@pytest.mark.slow
def test_calibration_catches_a_broken_ratio():
    assert calibration_p_value(-2 * fault("birth"), 100) < 0.002
