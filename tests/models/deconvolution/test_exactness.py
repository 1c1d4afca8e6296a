"""The sampler against what it must reproduce. Each check also has to catch a broken ratio.

Replicates are independent, so every tolerance is a multiple of a plain standard error.
"""

from contextlib import ExitStack, contextmanager
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats

from jaxhormone.core.assay import Samples
from jaxhormone.core.locations import OrderStatistics, Renewal, Strauss, Window
from jaxhormone.engine import compiler, runner
from jaxhormone.engine.protocol import Job, Sampler, Settings
from jaxhormone.engine.shapes import single_precision
from jaxhormone.models.deconvolution import chain, sweep
from jaxhormone.models.deconvolution.model import Model, Priors, concentration
from jaxhormone.samplers import transport
from jaxhormone.samplers.metropolis import accept, choose
from jaxhormone.samplers.surrogate import Regression
from jaxhormone.samplers.umbrella import Pair

SAMPLES, SLOTS, LARGEST_Z = 16, 22, 4.2
TIMES = np.array([0, 8, 20, 20, 31, 40, 52, 60, 70, 95, 100, 110, 120, 133, 140, 150.0])
LIMIT = np.log(0.9)
LOCATIONS = {
    "renewal": Renewal(dist.LogNormal(np.log(70), 0.45), dist.Uniform(0.2, 0.8)),
    "order": OrderStatistics(60.0),
    "strauss": Strauss(45.0, 20.0, 0.2),
}
FAULTS = ("birth", "split", "refit", "transport")
NO_FAULT = np.zeros(len(FAULTS))


def small_model(locations="renewal", present=True, error=0.2):
    priors = Priors(
        half_life=dist.LogNormal(np.log(30), 0.4),
        width=dist.LogNormal(np.log(4), 0.4),
        error_sd=dist.LogNormal(np.log(error), 0.3),
        baseline=dist.Exponential(1.5),
        initial=dist.Exponential(1.0),
        mass_spread=dist.LogNormal(np.log(0.4), 0.3),
        signal_to_noise=dist.LogNormal(np.log(6 * 0.2 / error), 0.4),
        locations=LOCATIONS[locations],
    )
    samples = Samples(TIMES, np.zeros(SAMPLES), np.full(SAMPLES, present), np.zeros(SAMPLES, bool))
    return Model(samples, priors, Window(-10.0, 160.0), 10.0)


def fault(name):
    return np.array([name == other for other in FAULTS], float)


@contextmanager
def broken(faults):
    """Spoil one acceptance ratio. `faults` may be traced, so that all share one compilation."""
    birth, split, refit, log_scale = faults

    def biased(proposal, bias):
        def propose(*args):
            jump = proposal(*args)
            return jump._replace(log_ratio=jump.log_ratio + bias * (jump.added - jump.removed))

        return propose

    def add(*args, original=Regression.add):
        regression, log_jacobian = original(*args)
        return regression, log_jacobian * (1 - refit)

    def accept_without_jacobian(uniform, log_ratio, proposed, current):
        log_jacobian = jnp.sum(proposed.position - current.position)
        return accept(uniform, log_ratio - log_scale * log_jacobian, proposed, current)

    biases = (0.7 * birth, 1.5 * split, 0)
    mix = [(biased(kind, b), n) for (kind, n), b in zip(sweep.JUMPS_PER_TERM, biases, strict=True)]
    patches = (
        (sweep, "JUMPS_PER_TERM", mix),
        (Regression, "add", add),
        (transport, "accept", accept_without_jacobian),
    )
    with ExitStack() as stack:
        for patch in patches:
            stack.enter_context(mock.patch.object(*patch))
        yield


def features(state):
    """Every parameter, the count, and the pulses' masses and places."""
    pulses, masses = state.pulses, state.coefficients[2:]
    logs = {name: jnp.log(x) for name, x in state.parameters.items()}
    logs |= {"baseline": jnp.log(state.coefficients[0]), "initial": jnp.log(state.coefficients[1])}
    close = pulses.active[1:] & (jnp.diff(pulses.times) < 30)
    return logs | {
        "count": pulses.count * 1.0,
        "empty": (pulses.count == 0) * 1.0,
        "close_pairs": close.sum() * 1.0,
        "mass": jnp.log1p(masses.sum()),
        "first": jnp.where(pulses.count > 0, pulses.times[0], 160),
        "last": jnp.where(pulses.count > 0, pulses.times[pulses.count - 1], -10),
    }


def observe(key, model, state):
    values = model.sample_log_values(key, state)
    samples = model.samples._replace(log_values=jnp.maximum(values, LIMIT), censored=values < LIMIT)
    return model._replace(samples=samples)


def _replicates(seed, model, faults, sweeps, redraw_data, from_prior):
    """500 independent chains: their features at the start and at the end."""
    weights = jnp.linspace(1, 4, 7)
    tuning = sweep.Tuning(
        sweep.Reference(jnp.full(SAMPLES, 0.3), jnp.float32(0.25), jnp.ones(2)),
        sweep.Steps(jnp.full(len(sweep.TRANSPORTED), 0.7), jnp.float32(0.3), jnp.float32(6)),
        weights / weights.sum(),
    )

    # A scout knows nothing of redrawn data, so only the runs on fixed data have one.
    bias = jnp.where(redraw_data, 0, -0.8 * jnp.maximum(4 - jnp.arange(SLOTS + 2), 0))

    def replicate(key):
        def step(iteration, current):
            data_key, sweep_key = jax.random.split(jax.random.fold_in(key, iteration + 1))
            redrawn = observe(data_key, model, chain.record(current)).samples
            seen = model._replace(samples=choose(redraw_data, redrawn, model.samples))
            return chain.step(sweep_key, seen, current, iteration, jnp.int32(-1))[0]

        start_key = jax.lax.cond(
            from_prior, lambda: jax.random.fold_in(key, 0), lambda: jax.random.key(1)
        )
        start = model.sample_prior(start_key, SLOTS)
        first = chain.Chain(Pair(start, start), tuning, weights, bias)
        return features(start), features(chain.record(jax.lax.fori_loop(0, sweeps, step, first)))

    with broken(faults):
        return jax.lax.map(replicate, jax.random.split(jax.random.key(seed), 500))


def _prior_draws(model):
    def draw(key):
        state = model.sample_prior(key, SLOTS)
        signal = concentration(state, model.samples.times)
        return features(state), model.log_likelihood(state.parameters, signal)

    return jax.lax.map(draw, jax.random.split(jax.random.key(7), 1_000_000), batch_size=1000)


def call(function, *arguments):
    arguments = single_precision(arguments)
    return compiler.prepare(function, (), *arguments)(*arguments)


def worst(scores):
    return max(abs(z) for z in scores.values())


def geweke_scores(locations, faults):
    """Drawing data from the state and sweeping must leave the prior as it is."""
    runs = [
        call(_replicates, seed, small_model(locations), faults, 12, True, True) for seed in range(6)
    ]
    start, end = jax.tree.map(lambda *x: np.concatenate(x), *runs)
    scores = {}
    for name, before in start.items():
        for power in (1, 2):
            change = (end[name] - before.mean()) ** power - (before - before.mean()) ** power
            scores[name, power] = change.mean() / stats.sem(change)
    # A parameter that never moved would pass the above.
    assert all(np.corrcoef(start[name], end[name])[0, 1] < 0.9 for name in start)
    return scores


def reference_scores(model, faults):
    """Chains from one fixed state, against prior draws weighted by the likelihood."""
    draws, log_weights = call(_prior_draws, model)
    weights = np.exp(log_weights - log_weights.max(), dtype=float)
    weights /= weights.sum()
    assert 1 / np.sum(weights**2) > 1000
    _, end = call(_replicates, 0, model, faults, 100, False, False)
    scores = {}
    for name, values in draws.items():
        mean = weights @ values
        variance = (
            weights @ (values - mean) ** 2 / len(end[name]) + weights**2 @ (values - mean) ** 2
        )
        scores[name] = (end[name].mean() - mean) / variance**0.5
    return scores


def noisy_series():
    model = small_model(error=0.6)
    values = np.log([2, 0.9, 0.9, 1.6, 5, 2.2, 3.9, 1.2, 2.5, 0.9, 1.4, 4.6, 1.8, 3.6, 2, 0.9])
    return model._replace(
        samples=model.samples._replace(log_values=values, censored=values <= LIMIT)
    )


@pytest.mark.parametrize("locations", LOCATIONS)
def test_geweke(locations):
    scores = geweke_scores(locations, NO_FAULT)
    assert worst(scores) < LARGEST_Z, scores


@pytest.mark.parametrize("name", FAULTS)
def test_geweke_catches_a_broken_ratio(name):
    assert worst(geweke_scores("renewal", fault(name))) > LARGEST_Z


def test_prior_recovery():
    scores = reference_scores(small_model(present=False), NO_FAULT)
    assert worst(scores) < LARGEST_Z, scores


def test_posterior_matches_importance_sampling():
    scores = reference_scores(noisy_series(), NO_FAULT)
    assert worst(scores) < LARGEST_Z, scores


@pytest.mark.parametrize(
    "model", [small_model(present=False), noisy_series()], ids=["prior", "data"]
)
def test_references_catch_a_broken_ratio(model):
    assert worst(reference_scores(model, fault("birth"))) > LARGEST_Z


def _step(key, data, *rest):
    with broken(data[1]):
        return chain.step(key, data[0], *rest)


def _truth(seed, model):
    state_key, data_key = jax.random.split(jax.random.key(seed))
    state = model.sample_prior(state_key, SLOTS)
    return features(state), observe(data_key, model, state).samples


CALIBRATED = Sampler(
    lambda key, data, terms: chain.init(key, data[0], terms),
    _step,
    lambda c: features(chain.record(c)),
)


def calibration_p_values(faults, series):
    """Through the runner, with its starting values and warm-up: the truth's ranks are uniform."""
    model, random = small_model(), np.random.default_rng(0)
    truths, data = zip(*(call(_truth, seed, model) for seed in range(series)), strict=True)
    jobs = [
        Job(
            samples,
            32,
            assemble=lambda padded: (model._replace(samples=padded), faults),
            quantities=lambda draws: {"count": draws["count"]},
            finish=lambda _, draws: draws,
        )
        for samples in data
    ]
    outcomes = runner.run(CALIBRATED, jobs, Settings(chains=1, draws=250)).outcomes
    p_values = {}
    for name in truths[0]:
        draws = np.array([outcome.result[name][0, 12::13] for outcome in outcomes])
        truth = np.array([t[name] for t in truths])[:, None]
        ranks = (draws < truth).sum(axis=1) + random.integers((draws == truth).sum(axis=1) + 1)
        p_values[name] = stats.chisquare(np.bincount(ranks // 4, minlength=5)).pvalue
    return p_values


def test_simulation_based_calibration():
    p_values = calibration_p_values(NO_FAULT, 300)
    assert min(p_values.values()) > 0.002 / len(p_values), p_values


def test_calibration_catches_a_broken_ratio():
    p_values = calibration_p_values(-2 * fault("birth"), 100)
    assert min(p_values.values()) < 0.002 / len(p_values), p_values
