"""The sampler against the prior, which is drawn here from the paper's equations.

The joint stage has every piece: both errors, censoring, the correlations and both changes of
coordinates. Independent chains start at exact draws, so tolerances are plain standard errors.
"""

from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.flatten_util import ravel_pytree
from scipy import stats

from jaxhormone.core import turnover
from jaxhormone.core.dosing import Dose
from jaxhormone.core.mapping import each
from jaxhormone.data.study import Course, Measurements, Study
from jaxhormone.engine import compiler, shapes
from jaxhormone.models.pkpd import chain
from jaxhormone.models.pkpd.design import lay_out
from jaxhormone.models.pkpd.linear import Linearised
from jaxhormone.models.pkpd.model import Model, Structure, error_sd
from jaxhormone.models.pkpd.parameters import DRUG, RESPONSE, linked
from jaxhormone.models.pkpd.population import ILLUSTRATIVE
from jaxhormone.samplers import nuts
from jaxhormone.samplers.metropolis import choose
from tests.judging import LARGEST_Z, invariance_scores, least_rank_p_value, worst

pytestmark = pytest.mark.slow
NAMES, BATCH = (*RESPONSE, "cl", "cld", "vc", "vt"), 100
ERRORS = {"additive_error": 4.0, "drug_error": 0.6, "proportional_error": 0.3}
LIMITS = {"drug": np.log(0.03), "response": 12.0}


@pytest.fixture(scope="module")
def target():
    samples = Measurements(np.array([1, 2, 4.0]), np.ones(3), np.ones(3, bool), np.zeros(3))
    courses = [Course(x, [Dose(0, 0.1), Dose(0, 0.05, 1)], samples, samples) for x in "ab"]
    links = tuple((DRUG | RESPONSE)[name].link for name in NAMES)
    centres = np.array(
        [linked(x, ILLUSTRATIVE[name][0]) for name, x in zip(NAMES, links, strict=True)]
    )
    design = lay_out(Study("", courses), ("drug", "response"))
    priors = np.full(len(NAMES), 0.4), np.full(len(NAMES), 0.2)
    model = Model(Structure(NAMES, links, 2, 5), design, centres, *priors, 0.0, ERRORS, {})
    seen = {kind: x._replace(censored=None) for kind, x in design.samples.items()}
    linearised = Linearised(model._replace(design=design._replace(samples=seen)))
    evidence = linearised.evidence([(np.zeros((2, len(NAMES))), ERRORS)])
    return shapes.single_precision(
        chain.Target(model, evidence._replace(shift=0.2 + 0 * evidence.shift), ERRORS)
    )


def prior(seed, count):
    random, shape = np.random.default_rng(seed), (count, len(NAMES))
    spread = stats.t(4, 0.2, 0.25)
    correlation = dist.LKJCholesky(5, 2.0).sample(jax.random.key(seed), (count,))
    return {
        "mean": random.normal(0, 0.4, shape),
        "tau": np.log(spread.ppf(random.uniform(spread.cdf(0), 1, shape))),
        "correlation": np.array(dist.transforms.CorrCholeskyTransform().inv(correlation)),
        "effects": random.normal(size=(*shape, 2)),
    } | {name: np.log(x * np.abs(random.standard_cauchy(count))) for name, x in ERRORS.items()}


def observe(key, model, sites):
    draw = chain.Draw(sites, chain._root(sites), 0, 0, 0)
    means, samples = model.predictor(turnover.FINE)(draw.offsets), {}
    for own_key, (kind, x) in zip(jax.random.split(key), means.items(), strict=True):
        values = x + error_sd(kind, x, draw.errors(model)) * jax.random.normal(own_key, x.shape)
        below = {"values": jnp.maximum(values, LIMITS[kind]), "censored": values < LIMITS[kind]}
        samples[kind] = model.design.samples[kind]._replace(**below)
    return model._replace(design=model.design._replace(samples=samples))


def _replicates(target, fault, sweeps, redraws, sources, starts, seeds):
    def replicate(given):
        source, start, (data_seed, seed) = given

        def sweep(iteration, sites):
            key = jax.random.fold_in(jax.random.key(~data_seed), iteration * redraws)
            model = observe(key, target.model, choose(redraws, sites, source))
            fresh = chain.init(key, target, 0)
            draw = fresh.draw._replace(sites=sites, root=chain._root(sites))
            position = chain.whiten(model, target.evidence, sites)
            averaging = fresh.tuning.averaging._replace(log_step_size_avg=jnp.log(0.25))
            tuning = fresh.tuning._replace(
                averaging=averaging, variances=1 + 0 * fresh.tuning.variances
            )
            excess = chain._excess(model, model.predictor(turnover.ROUGH), draw)
            now = chain.Chain(position, excess, target.evidence, tuning, draw)
            key = jax.random.fold_in(jax.random.key(seed), iteration)
            return chain.step(key, target._replace(model=model), now, 1, jnp.int32(-1))[
                0
            ].draw.sites

        return jax.lax.fori_loop(0, sweeps, sweep, start)

    def colour(*args):
        sites, root, log_volume = right(*args)
        return sites, root, log_volume + fault * sites["mean"].sum()

    right = chain.colour
    with mock.patch.object(chain, "colour", colour), mock.patch.object(nuts, "DOUBLINGS", 3):
        return each(replicate, (sources, starts, seeds))


def run(target, fault, sweeps, redraws, sources, starts, data_seeds):
    seeds, parts = np.stack([data_seeds, np.arange(len(data_seeds))], axis=1), []
    for rows in np.arange(len(seeds)).reshape(-1, BATCH):
        given = jax.tree.map(lambda x, rows=rows: x[rows], (sources, starts, seeds))
        parts.append(compiler.call(_replicates, (), target, fault, sweeps, redraws, *given))
    return features(jax.tree.map(lambda *x: np.concatenate(x), *parts))


def features(sites):
    return dict(enumerate(np.array(jax.vmap(lambda x: ravel_pytree(x)[0])(sites), float).T))


def test_geweke(target):
    def score(fault, count):
        start = prior(0, count)
        end = run(target, fault, 8, True, start, start, np.arange(count))
        return worst(invariance_scores(features(start), end))

    assert score(0.0, 600) < LARGEST_Z < score(2.0, 100)


def test_without_information_chains_recover_the_prior(target):
    def score(fault):
        # Errors this large drown the samples.
        drowned = target._replace(
            model=target.model._replace(
                error_scales=shapes.single_precision(dict.fromkeys(ERRORS, 1e5))
            )
        )
        exact = {
            name: x + np.log(1e5 / ERRORS[name]) if name in ERRORS else x
            for name, x in prior(3, BATCH).items()
        }
        start = exact | {
            name: 0 * x - (name == "tau") for name, x in exact.items() if name not in ERRORS
        }
        ends = run(drowned, fault, 25, False, exact, start, np.arange(BATCH))
        return max(
            abs(stats.ttest_ind(x, ends[name]).statistic) for name, x in features(exact).items()
        )

    assert score(0.0) < LARGEST_Z < score(3.0)


def test_simulation_based_calibration(target):
    def p_value(fault, count):
        truth = prior(1, count)
        ends = run(target, fault, 20, False, truth, truth, np.arange(count))
        others = run(target, fault, 40, False, truth, prior(2, count), np.arange(count))
        # Where the posterior is right, the truth and two draws from it are exchangeable.
        draws = {name: np.stack([x, others[name]], axis=1) for name, x in ends.items()}
        return least_rank_p_value(features(truth), draws)

    assert p_value(0.0, 100) > 0.001 > p_value(2.0, 100)
