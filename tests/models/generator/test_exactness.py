"""Both samplers against exact references. Each check must fail when a ratio is broken."""

import itertools
from contextlib import ExitStack
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.flatten_util import ravel_pytree
from scipy import special, stats

from jaxhormone import Series
from jaxhormone.core.mapping import each
from jaxhormone.engine import compiler, shapes
from jaxhormone.models.generator import chain, filters, moves, signals
from jaxhormone.models.generator.blocks import Study, cut_up
from jaxhormone.models.generator.model import (
    PHASED,
    Model,
    amounts,
    assay,
    concentrations,
    log_assay,
    response,
    to_coordinates,
)
from jaxhormone.samplers import mixture
from jaxhormone.samplers.metropolis import choose
from tests.judging import LARGEST_Z, invariance_scores, least_rank_p_value, worst

PRIORS = {
    "k": dist.LogNormal(np.log(0.3), 0.3),
    "f": dist.Beta(4.0, 3.0),
    "half_life": dist.LogNormal(np.log(8), 0.3),
    "tau_on": dist.LogNormal(np.log(4), 0.25),
    "tau_off": dist.LogNormal(np.log(6), 0.3),
    "cv": dist.LogNormal(np.log(0.15), 0.2),
    "initial": dist.LogNormal(np.log(1.5), 0.15),
}
FAST = {"fast_half_life": dist.LogNormal(np.log(3), 0.2), "fast_share": dist.Beta(4.0, 4.0)}
FAULTS = ("smmala", "jump", "shift")
SCHEMES = ["default", pytest.param("paper", marks=pytest.mark.slow)]
GEWEKE_FAULTS = {"default": ("jump", "shift"), "paper": ("smmala",)}
LIMIT, BATCH = 1.0, 500
SHORT = Series("short", np.array([0, 3, 7, 10.0]), np.array([1.5, 1.3, 2.1, 1.7]))


def full_model():
    """Two records, uneven times, a replicate, a gap, censoring, strays, two pools and padding."""
    times = np.array([0, 4, 5, 5, 9, 14, 24.0]), np.array([0, 5, 8, 13.0])
    blocks, first = cut_up(Study([Series("x", x, 1 + x % 2, x == 4) for x in times]))
    return Model(shapes.pad_series(blocks, 10), first, PRIORS | FAST, {"stray_share": 0.05})


def broken(faults):
    smmala, jump, shift = faults
    geometry, propose, log_noise = moves._geometry, mixture.Mixture.propose, signals.log_noise

    def tilted(*args):
        right = geometry(*args)
        return right._replace(logdensity=right.logdensity + 3 * smmala * args[-1].sum())

    def lopsided(*args):
        proposed, log_ratio = propose(*args)
        return proposed, (1 - jump) * log_ratio

    stack = ExitStack()
    for patch in (
        (moves, "_geometry", tilted),
        (mixture.Mixture, "propose", lopsided),
        (signals, "log_noise", lambda *args: (1 - shift) * log_noise(*args)),
        # With few particles, an error in the conditional filter shows most.
        (chain, "particles", lambda model: 4),
    ):
        stack.enter_context(mock.patch.object(*patch))
    return stack


def draw_state(key, model):
    records, keys = len(model.first_samples.values), jax.random.split(key, len(model.priors) + 1)
    values = {
        name: prior.sample(own, (records,) if name in (*PHASED, "initial") else ())
        for own, (name, prior) in zip(keys, sorted(model.priors.items()), strict=False)
    }
    path = signals.draw_path(keys[-1], model.switching(values), model.blocks)
    return chain.State(to_coordinates(values), path)


def observe(key, model, state):
    parameters = model.parameters(state.coordinates)

    def measure(key, samples, levels):
        values = assay(key, jnp.broadcast_to(levels[:, None], samples.values.shape), parameters)
        if samples.censored is None:
            return samples._replace(values=values)
        return samples._replace(values=jnp.maximum(values, LIMIT), censored=values < LIMIT)

    keys, curve = jax.random.split(key), concentrations(parameters, model.blocks, state.path)
    return model._replace(
        blocks=model.blocks._replace(samples=measure(keys[0], model.blocks.samples, curve)),
        first_samples=measure(keys[1], model.first_samples, parameters["initial"]),
    )


def features(model, state):
    values, own = model.parameters(state.coordinates), model.blocks.minutes
    on = state.path.on[jnp.nonzero(own, size=own.size)]
    named = {f"{x}{i}": y for x in model.priors for i, y in enumerate(jnp.log(values[x]).ravel())}
    return named | {
        **{f"on{minute}": on[minute] * 1.0 for minute in range(10)},
        "duty": jnp.sum(own * state.path.on) * 1.0,
        "switches": jnp.sum((on[1:] != on[:-1]) & (jnp.arange(1, own.size) < own.sum())) * 1.0,
        "noise": jnp.sum(own * state.path.noise),
        "noise_at_joins": jnp.sum(
            signals.last(state.path.noise, own)[:-1] * state.path.noise[1:, 0] * own[1:, 0]
        ),
        "switches_at_joins": jnp.sum((state.path.on[:-1, -1] != state.path.on[1:, 0]) & own[1:, 0])
        * 1.0,
        "fit": model.log_likelihood(values, concentrations(values, model.blocks, state.path)),
    }


def _replicates(scheme, model, proposal, faults, sweeps, seeds, data):
    """`seeds` are of the data's source, of the chain's start, and of its steps.

    `data` is 0 for the model's, 1 for a draw from the source, and 2 for a new draw at each sweep.
    """

    def replicate(seeds):
        def seen(iteration, state):
            key = jax.random.fold_in(jax.random.key(~seeds[0]), iteration * (data == 2))
            return choose(data == 0, model, observe(key, model, choose(data == 2, state, source)))

        def sweep(iteration, carry):
            key = jax.random.fold_in(jax.random.fold_in(jax.random.key(-1), seeds[2]), iteration)
            own = seen(iteration, carry[0].state)
            target = chain.Target(own, None, None)
            return chain.SAMPLERS[scheme].step(key, target, carry[0], 0, jnp.int32(-1))[0], own

        drawn = jax.lax.map(lambda x: draw_state(jax.random.key(x), model), seeds[:2])
        source, start = (jax.tree.map(lambda x, i=i: x[i], drawn) for i in range(2))
        steps = moves.Steps(*jnp.array([0.3, 0.8, 0.6]))
        first = chain.Chain(start, steps, proposal), seen(0, source)
        end, last = jax.lax.fori_loop(0, sweeps, sweep, first)
        return features(first[1], source), features(last, end.state)

    with broken(faults):
        return each(replicate, seeds)


def _prior_coordinates(model):
    keys = jax.random.split(jax.random.key(0), 200)
    return jax.lax.map(lambda key: ravel_pytree(draw_state(key, model).coordinates)[0], keys)


def run(scheme, model, fault, sweeps, sources, starts, data):
    """The features of each source, and of each chain's end."""
    model = shapes.single_precision(model)
    prior = compiler.call(_prior_coordinates, (), model)
    proposal = mixture.around(prior.mean(axis=0), 0.8 * prior.std(axis=0))
    faults, parts = np.array(FAULTS) == fault, []
    for seeds in np.stack([sources, starts, np.arange(len(starts))], 1).reshape(-1, BATCH, 3):
        arguments = shapes.single_precision((model, proposal, faults * 1.0, sweeps, seeds, data))
        parts.append(compiler.prepare(_replicates, (scheme,), *arguments)(*arguments))
    return jax.tree.map(lambda *x: np.concatenate(x), *parts)


@pytest.mark.slow
@pytest.mark.parametrize("scheme", SCHEMES)
def test_geweke(scheme):
    def score(fault, count):
        seeds = np.arange(count)
        return invariance_scores(
            *run(scheme, full_model(), fault, 8 if scheme == "default" else 20, seeds, seeds, 2)
        )

    assert worst(scores := score("", 1500)) < LARGEST_Z, scores
    for fault in GEWEKE_FAULTS[scheme]:
        assert worst(score(fault, 1000)) > LARGEST_Z, fault


@pytest.mark.slow
def test_simulation_based_calibration():
    def p_value(fault, series):
        sources = np.repeat(np.arange(series), 2)
        starts = series + np.arange(2 * series)
        truths, ends = run("default", full_model(), fault, 40, sources, starts, 1)
        return least_rank_p_value(
            {name: x[::2] for name, x in truths.items()},
            {name: x.reshape(-1, 2) for name, x in ends.items()},
        )

    assert p_value("", 250) > 0.001 > p_value("smmala", 250)


@pytest.mark.slow
def test_without_data_chains_recover_the_prior():
    model = full_model()
    absent = [x._replace(present=~x.present & x.present) for x in (model.blocks.samples, model[1])]
    model = Model(model.blocks._replace(samples=absent[0]), absent[1], *model[2:])

    def score(fault):
        prior, ends = run("default", model, fault, 30, 1 + np.arange(500), np.zeros(500, int), 0)
        return max(abs(stats.ttest_ind(prior[x], ends[x]).statistic) for x in prior if x != "fit")

    assert score("") < LARGEST_Z < score("smmala")


def test_the_ancestor_weight_is_the_joint_density_of_the_spliced_path():
    model, step = shapes.single_precision(full_model()), 2

    @jax.jit
    def gap(seed):
        keys = jax.random.key(0), jax.random.key(seed)
        (coordinates, own), other = draw_state(keys[0], model), draw_state(keys[1], model).path
        seen, values = (
            observe(keys[0], model, chain.State(coordinates, own)),
            model.parameters(coordinates),
        )
        is_past = jnp.arange(len(own.on))[:, None] < step
        path = jax.tree.map(lambda a, b: jnp.where(is_past, a, b), other, own)

        def joint(blocks):
            curve = concentrations(values, blocks, path)
            switching = signals.log_switching(seen.switching(values), blocks, path.on)
            return (
                log_assay(blocks.samples, curve, values).sum()
                + switching
                + signals.log_noise(path.noise, blocks)
            )

        samples = seen.blocks.samples._replace(present=seen.blocks.samples.present & is_past)
        past = seen.blocks._replace(minutes=seen.blocks.minutes & is_past, samples=samples)
        ends = (
            amounts(response(values, seen.blocks), path),
            path.on[:, -1],
            signals.last(path.noise, past.minutes),
        )
        weight = filters.log_future(seen, values, own)(
            filters.Particle(*(x[step - 1] for x in ends)), step
        )
        return weight, joint(seen.blocks) - joint(past) - weight

    weights, gaps = np.array([gap(seed) for seed in range(1, 9)]).T
    assert np.ptp(gaps) < 1e-3 < 1 < np.ptp(weights)


@pytest.fixture(scope="module")
def enumerated():
    """Means and their errors, from all 1,024 on-off paths, each under many draws of the rest."""
    on, count = np.array(list(itertools.product((0, 1), repeat=10))), 6000
    keys = jax.random.split(jax.random.key(0), len(PRIORS))
    drawn = {
        x: np.array(PRIORS[x].sample(k, (count, 1))) for x, k in zip(PRIORS, keys, strict=True)
    }
    k, f, half_life, tau_on, tau_off, cv, level = drawn.values()
    shocks, noise = np.random.default_rng(0).normal(size=(10, count, 1)), 0
    weights = np.where(on[:, 0], tau_on, tau_off) / (tau_on + tau_off)
    for minute in range(11):
        if minute in SHORT.times:
            error = (SHORT.values[SHORT.times == minute] / level - 1) / cv
            weights = weights * np.exp(-(error**2) / 2) / (cv * level)
        if 0 < minute < 10:
            leaving = 1 / np.where(on[:, minute - 1], tau_on, tau_off)
            weights *= np.where(on[:, minute] != on[:, minute - 1], leaving, 1 - leaving)
        if minute < 10:
            noise = noise / 2 + shocks[minute]
            secreted = k * (f * on[:, minute] + (1 - f) * special.expit(noise))
            level = level + secreted - np.log(2) / half_life * level
    weights /= weights.sum()
    totals = weights.sum(axis=1)
    sums = {f"{name}0": totals * np.log(x[:, 0]) for name, x in drawn.items()}
    sums |= {f"on{minute}": weights @ on[:, minute] for minute in range(10)}
    sums["switches"] = weights @ np.abs(np.diff(on)).sum(axis=1)
    return {name: (x.sum(), np.linalg.norm(x - totals * x.sum())) for name, x in sums.items()}


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_short_series_matches_enumeration(scheme, enumerated):
    def score(fault, count):
        model, seeds = (
            Model(*cut_up(Study([SHORT])), PRIORS, {"stray_share": 0.0}),
            np.arange(count),
        )
        _, ends = run(scheme, model, fault, 25, seeds, 0 * seeds, 0)
        return {
            name: (ends[name].mean() - mean) / np.hypot(error, stats.sem(ends[name]))
            for name, (mean, error) in enumerated.items()
        }

    assert worst(scores := score("", 1000)) < LARGEST_Z, scores
    assert worst(score("smmala", 500)) > LARGEST_Z
