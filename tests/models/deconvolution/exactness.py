"""Checks of a sampler against what it must reproduce, for a single series or a pair.

Replicates are independent, so every tolerance is a multiple of a plain standard error.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from scipy import special

from jaxhormone.core import noise, rhythms
from jaxhormone.core.assay import Samples
from jaxhormone.core.locations import Window
from jaxhormone.core.mapping import each
from jaxhormone.core.pulses import Skewed, TwoPhases
from jaxhormone.engine import compiler
from jaxhormone.engine.shapes import single_precision
from jaxhormone.models.deconvolution import chain, tuning
from jaxhormone.models.deconvolution.model import Model, Priors
from jaxhormone.models.deconvolution.pieces import Pieces, Widths
from jaxhormone.samplers import umbrella
from jaxhormone.samplers.metropolis import choose
from tests.judging import invariance_scores, least_rank_p_value

SAMPLES, SLOTS = 16, 14
TIMES = np.array([0, 8, 20, 20, 31, 40, 52, 60, 70, 95, 100, 110, 120, 133, 140, 150.0])
LIMIT = np.log(0.9)
DRIFT = dist.LogNormal(np.log(0.1), 0.5)
PAPERS = Pieces()
USUAL = Pieces(baseline=rhythms.Drifting(DRIFT), error=noise.Strays(0.05, 0.7))
EVERY_OTHER = Pieces(
    Skewed(dist.LogNormal(0.0, 0.5)),
    TwoPhases(dist.Beta(2.0, 3.0), dist.Beta(3.0, 5.0)),
    rhythms.Smooth(DRIFT, np.array([1, 0.5])),
    rhythms.DailyMass(dist.Normal(0.0, 0.4), dist.Normal(0.0, 0.4)),
    Widths(dist.LogNormal(np.log(0.4), 0.4)),
    noise.Additive(noise.StudentT(), dist.LogNormal(np.log(0.2), 0.5)),
)


class Case(NamedTuple):
    """`patches(faults)` spoils acceptance ratios. Traced, all faults share one compilation."""

    step: Callable
    tuning: Callable
    features: Callable
    observe: Callable
    log_likelihood: Callable
    patches: Callable
    replicates: int
    start: Callable = lambda state, tuning, bias: chain.Chain(
        umbrella.Pair(state, state), tuning, bias[: len(getattr(state, "coefficients", bias))]
    )
    record: Callable = chain.record

    def broken(self, faults):
        stack = ExitStack()
        for patch in self.patches(faults):
            stack.enter_context(mock.patch.object(*patch))
        return stack


def small_model(locations, present=True, error=0.2, pieces=PAPERS):
    priors = Priors(
        half_life=dist.LogNormal(np.log(30), 0.4),
        width=dist.LogNormal(np.log(4), 0.4),
        error_sd=dist.LogNormal(np.log(error), 0.3),
        baseline=dist.Exponential(1.5),
        initial=dist.Exponential(1.0),
        mass_spread=dist.LogNormal(np.log(0.4), 0.3),
        relative_mass=dist.LogNormal(np.log(6 * 0.2 / error), 0.4),
        locations=locations,
        initial_unit=None,
    )
    samples = Samples(TIMES, np.zeros(SAMPLES), np.full(SAMPLES, present), np.zeros(SAMPLES, bool))
    watched = np.asarray(rhythms.baseline_curves(pieces.baseline, 150, jnp.array(TIMES[::3])))
    return Model(samples, priors, Window(-10.0, 160.0), 10.0, pieces=pieces, watched=watched)


def censored(model, log_values):
    samples = model.samples._replace(
        log_values=jnp.maximum(log_values, LIMIT), censored=log_values < LIMIT
    )
    return model._replace(samples=samples)


def poor_tuning(model, transported):
    errors = dict.fromkeys(("error_sd", *model.pieces.error.priors), jnp.float32(0.25))
    return tuning.Tuning(
        tuning.Reference(jnp.full(SAMPLES, 0.3), errors, jnp.ones(2)),
        tuning.Steps(jnp.full(len(transported), 0.7), jnp.float32(0.3), jnp.float32(6)),
        jnp.linspace(1, 4, 7),
        jnp.zeros(7),
    )


def biased(proposal, bias):
    def propose(*args):
        jump = proposal(*args)
        return jump._replace(log_ratio=jump.log_ratio + bias * (jump.added - jump.removed))

    return propose


def features(state):
    """Every parameter, the count, and the pulses' masses and places."""
    pulses, masses = state.pulses, state.masses
    values = state.parameters | dict(zip(("baseline", "initial"), state.coefficients, strict=False))
    values |= {f"weight {i}": x for i, x in enumerate(state.weights[:2])}
    if state.width_scores is not None:
        values["width_scores"] = jnp.mean(state.width_scores**2) / 10
    close = pulses.active[1:] & (jnp.diff(pulses.times) < 30)
    # As good as a log for the positive ones, and defined for the rest.
    return {name: jnp.arcsinh(10 * x) for name, x in values.items()} | {
        "count": pulses.count * 1.0,
        "empty": (pulses.count == 0) * 1.0,
        "close_pairs": close.sum() * 1.0,
        "mass": jnp.log1p(masses.sum()),
        "first": jnp.where(pulses.count > 0, pulses.times[0], 160),
        "last": jnp.where(pulses.count > 0, pulses.times[pulses.count - 1], -10),
    }


def call(function, case, *arguments):
    arguments = single_precision(arguments)
    return compiler.prepare(function, (case,), *arguments)(*arguments)


def _replicates(case, model, faults, sweeps, starts, sources, data):
    """Features of the prior draws with the seeds `sources`, and of chains from those with `starts`.

    `data` is 0 for the model's, 1 for a draw from the source, and 2 for a new draw at each sweep.
    """
    # A scout knows nothing of redrawn data, so only the runs on the model's data have one.
    bias = jnp.where(data == 0, -0.8 * jnp.maximum(4 - jnp.arange(2 * SLOTS + 4), 0), 0)

    def replicate(seeds):
        def step(iteration, current):
            data_key, sweep_key = jax.random.split(jax.random.fold_in(key, iteration))
            origin = choose(data == 2, case.record(current), source)
            data_key = jax.lax.cond(data == 2, lambda: data_key, lambda: jax.random.key(~seeds[1]))
            seen = choose(data == 0, model, case.observe(data_key, model, origin))
            return case.step(sweep_key, seen, current, iteration, jnp.int32(-1))[0]

        key = jax.random.fold_in(jax.random.key(-1), seeds[2])
        drawn = jax.lax.map(lambda x: model.sample_prior(jax.random.key(x), SLOTS), seeds[:2])
        start, source = (jax.tree.map(lambda x, i=i: x[i], drawn) for i in range(2))
        first = case.start(start, case.tuning(model), bias)
        end = case.record(jax.lax.fori_loop(0, sweeps, step, first))
        return case.features(source), case.features(end)

    with case.broken(faults):
        return each(replicate, jnp.stack([starts[0], sources, starts[1]], axis=1))


def _batches(case, model, faults, sweeps, starts, sources, data):
    """A hundred chains to a call, so that any number of them share one compilation."""
    numbered = np.stack([starts, np.arange(len(starts))])
    runs = [
        call(_replicates, case, model, faults, sweeps, numbered[:, part], sources[part], data)
        for part in np.arange(len(starts)).reshape(-1, 100)
    ]
    return jax.tree.map(lambda *x: np.concatenate(x), *runs)


def geweke_scores(case, model, faults, share=1):
    """Drawing data from the state and sweeping must leave the prior as it is."""
    seeds = np.arange(int(share * case.replicates))
    return invariance_scores(*_batches(case, model, faults, 10, seeds, seeds, 2))


def _prior_draws(case, seed, model):
    def draw(key):
        state = model.sample_prior(key, SLOTS)
        return case.features(state), case.log_likelihood(model, state)

    return jax.lax.map(draw, jax.random.split(jax.random.key(seed), 10_000))


def reference_scores(case, model, faults, sweeps=60, effective_draws=500):
    """Chains from one fixed state, against prior draws weighted by the likelihood."""
    runs, weights = [], np.ones(1)
    while 1 / np.sum(weights**2) < effective_draws:
        runs.append(call(_prior_draws, case, len(runs), model))
        draws, log_weights = jax.tree.map(lambda *x: np.concatenate(x), *runs)
        weights = special.softmax(log_weights.astype(float))
        assert len(runs) < 50
    seeds = np.ones(case.replicates // 1000 * 100, int)
    _, end = _batches(case, model, faults, sweeps, seeds, seeds, 0)
    scores = {}
    for name, values in draws.items():
        mean = weights @ values
        variance = (
            weights @ (values - mean) ** 2 / len(end[name]) + weights**2 @ (values - mean) ** 2
        )
        scores[name] = (end[name].mean() - mean) / variance**0.5
    return scores


def calibration_p_value(case, model, faults, series, sweeps):
    """Simulation-based calibration, with two independent chains for each simulated series."""
    sources = np.repeat(np.arange(series), 2)
    starts = series + np.arange(len(sources))
    truths, ends = _batches(case, model, faults, sweeps, starts, sources, 1)
    return least_rank_p_value(
        {name: x[::2] for name, x in truths.items()},
        {name: x.reshape(-1, 2) for name, x in ends.items()},
    )
