"""The paired sampler's exactness, for both links. Each check also has to catch a broken ratio."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

from jaxhormone.core.assay import Simultaneous
from jaxhormone.core.locations import OrderStatistics, Poisson, Renewal, Window
from jaxhormone.core.rhythms import Constant
from jaxhormone.models.deconvolution import moves
from jaxhormone.models.deconvolution.model import mass_scores
from jaxhormone.models.deconvolution.pair import chain, sweep
from jaxhormone.models.deconvolution.pair.link import NoOrphans, OneToOne, Optional
from jaxhormone.models.deconvolution.pair.model import PairModel
from jaxhormone.models.deconvolution.pieces import Pieces
from jaxhormone.samplers import birth_death
from tests.judging import LARGEST_Z, invariance_scores, worst
from tests.models.deconvolution import exactness
from tests.models.deconvolution.exactness import (
    SAMPLES,
    calibration_p_value,
    geweke_scores,
    reference_scores,
    small_model,
)

IN_CI = pytest.mark.slow, pytest.mark.ci
FAULTS = ("echo", "toggle", "delay")


def fault(name=None):
    return np.array([name == other for other in FAULTS], float)


def small_pair(one_to_one=False, pieces=exactness.USUAL, **options):
    correlations = dist.Uniform(-0.3, 0.9), dist.Uniform(-0.6, 0.6)
    if one_to_one:
        locations = OrderStatistics(60.0), NoOrphans()
        link = OneToOne(dist.Uniform(0.0, 20.0), *correlations, 8.0)
    else:
        renewal = Renewal(dist.LogNormal(np.log(70), 0.3), dist.Uniform(0.2, 0.8))
        locations = renewal, Poisson(dist.LogNormal(np.log(300), 0.5))
        lags = dist.Uniform(-5.0, 25.0), dist.LogNormal(np.log(5), 0.3)
        link = Optional(dist.Normal(1.5, 1.0), dist.Normal(0.5, 0.7), *lags, *correlations)
    # The response is never censored, so its baseline must not dip below zero.
    both = pieces, pieces._replace(baseline=Constant())
    driver, response = (
        small_model(x, pieces=y, **options) for x, y in zip(locations, both, strict=True)
    )
    paired = driver.samples.present & (np.arange(SAMPLES) % 4 > 0)
    simultaneous = Simultaneous(np.roll(np.arange(SAMPLES), 1), paired)
    return PairModel(
        driver, response._replace(window=Window(-25.0, 190.0)), link, 6.0, simultaneous, np.zeros(1)
    )


def features(state):
    driver, response, partners = state
    lags = response.pulses.times[partners - 1] - driver.pulses.times
    products = mass_scores(Pieces(), driver) * mass_scores(Pieces(), response)[partners - 1]
    return (
        exactness.features(driver)
        | {f"response {name}": x for name, x in exactness.features(response).items()}
        | {
            "links": jnp.sum(partners > 0) * 1.0,
            "lags": jnp.sum(lags, where=partners > 0),
            "products": jnp.arcsinh(jnp.sum(products, where=partners > 0)),
        }
    )


def observe(key, model, state):
    """The response is never censored: two censored errors are taken as independent."""
    first, second = model.sample_log_values(key, state)
    response = model.response._replace(samples=model.response.samples._replace(log_values=second))
    return model._replace(driver=exactness.censored(model.driver, first), response=response)


def log_likelihood(model, state):
    sides = list(zip(model[:2], state[:2], strict=True))
    signals = [series.concentration(own) for series, own in sides]
    alone = (
        m.log_likelihood(own.parameters, x) for (m, own), x in zip(sides, signals, strict=True)
    )
    return sum(alone) + model.log_error_link(*(own.parameters for _, own in sides), *signals)


def patches(faults):
    echo, toggle, delay = faults
    biased_toggle = exactness.biased(sweep.toggle, 2 * toggle)
    mix = [(biased_toggle if kind is sweep.toggle else kind, n) for kind, n in sweep.RESPONSE_MIX]

    def move(target, state, noise, spent=0.0, original=birth_death._move):
        return original(target, state, noise, spent * (1 - 3 * delay))

    return (
        (sweep, "echo", exactness.biased(sweep.echo, 0.7 * echo)),
        (sweep, "toggle", biased_toggle),
        (sweep, "RESPONSE_MIX", mix),
        (birth_death, "_move", move),
    )


def poor_tunings(model):
    names = moves.transported(model.driver), sweep.transported(model)
    return tuple(map(exactness.poor_tuning, model[:2], names, strict=True))


PAIR = exactness.Case(
    chain.step,
    poor_tunings,
    features,
    observe,
    log_likelihood,
    patches,
    replicates=2000,
)


def noisy_pair():
    model = small_pair(error=0.9)
    first = [2, 0.8, 0.8, 1.6, 5, 2.2, 3.9, 1.2, 2.5, 0.8, 1.4, 4.6, 1.8, 3.6, 2, 0.8]
    second = [1, 0.4, 2.6, 0.5, 1.1, 6, 1.9, 4.2, 0.7, 2.5, 0.6, 1.2, 5.1, 1.3, 3.9, 1]
    samples = model.response.samples._replace(log_values=np.log(second))
    return model._replace(
        driver=exactness.censored(model.driver, np.log(first)),
        response=model.response._replace(samples=samples),
    )


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(small_pair(), marks=IN_CI),
        pytest.param(small_pair(True, Pieces()), marks=pytest.mark.slow),
        pytest.param(small_pair(pieces=exactness.EVERY_OTHER), marks=pytest.mark.slow),
    ],
    ids=["optional", "one to one", "other pieces"],
)
def test_geweke(model):
    scores = geweke_scores(PAIR, model, fault())
    assert worst(scores) < LARGEST_Z, scores


@pytest.mark.parametrize(
    ("model", "name"),
    [
        *(pytest.param(small_pair(), x, marks=IN_CI) for x in FAULTS),
        pytest.param(small_pair(True, Pieces()), "echo", marks=pytest.mark.slow),
    ],
)
def test_geweke_catches_a_broken_ratio(model, name):
    share = 0.75 if name in ("delay", "echo") else 0.25
    assert worst(geweke_scores(PAIR, model, fault(name), share)) > LARGEST_Z


JAGGED = np.float32(-2.5) * (np.arange(2 * exactness.SLOTS + 4) % 3 > 0)


def scouts_step(key, model, current, iteration, tuned):
    given = current.tuning, jnp.asarray(JAGGED), jnp.array(False), 2
    state, (_, is_full) = sweep.sweep(key, model, current.states.main, *given)
    return current._replace(states=current.states._replace(main=state)), is_full


@pytest.mark.slow
def test_a_scout_keeps_the_prior_times_its_bias():
    seeds = np.arange(16_000)
    case, random = PAIR._replace(step=scouts_step), np.random.default_rng(0)
    start, end = exactness._batches(case, small_pair(error=0.9), fault(), 6, seeds, seeds, 2)
    counts = (start["count"] + start["response count"]).astype(int)
    kept = random.random(len(seeds)) < np.exp(JAGGED[counts])
    for each in (start, end):
        each["favoured"] = ((each["count"] + each["response count"]) % 3 == 0) * 1.0
    scores = invariance_scores(*({x: y[kept] for x, y in z.items()} for z in (start, end)))
    assert worst(scores) < LARGEST_Z, scores


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [small_pair(present=False), noisy_pair()], ids=["prior", "posterior"]
)
def test_chains_reach_the_reference_unless_a_ratio_is_broken(model):
    scores = reference_scores(PAIR, model, fault())
    assert worst(scores) < LARGEST_Z, scores
    assert worst(reference_scores(PAIR, model, 2 * fault("echo"), sweeps=15)) > LARGEST_Z


@pytest.mark.slow
def test_calibration_holds_unless_a_ratio_is_broken():
    model = small_pair(error=0.4)
    assert calibration_p_value(PAIR, model, fault(), series=150, sweeps=60) > 0.002
    assert calibration_p_value(PAIR, model, -4 * fault("echo"), series=100, sweeps=20) < 0.002
