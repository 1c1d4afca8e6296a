"""What a GPU needs of each model, checked without one. Where there is one, "wide" runs on it."""

import re
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest

import jaxhormone
from jaxhormone.engine import compiler, hardware, programs, runner, shapes
from jaxhormone.engine.chains import Padded
from jaxhormone.engine.diagnostics import diagnose
from jaxhormone.engine.protocol import Outcome, Run, Settings
from jaxhormone.models.deconvolution.pair.evidence import Evidence
from jaxhormone.models.growth import genetic, network
from tests.conftest import CLEAR
from tests.judging import LARGEST_Z, worst

PAIRED = replace(
    CLEAR, response=jaxhormone.Response((150, 150), error_sd=(0.03, 0.03), median_mass=1.2)
)
slow = partial(pytest.param, marks=pytest.mark.slow)
in_ci = partial(pytest.param, marks=[pytest.mark.ci, pytest.mark.slow])


def simulated(model, subjects=1, **options):
    return jaxhormone.simulate(model, subjects=subjects, seed=5, **options).series


FITS = {
    "single": lambda: jaxhormone.deconvolve(simulated("deconvolution", scenario=CLEAR)),
    "long": lambda: jaxhormone.deconvolve(
        simulated("deconvolution", scenario=replace(CLEAR, duration=7200))
    ),
    "pair": lambda: jaxhormone.deconvolve(
        simulated("deconvolution", scenario=PAIRED), driver="lh", response="fsh", assume_link=True
    ),
    "population": lambda: jaxhormone.deconvolve(
        simulated("deconvolution", 4, scenario=CLEAR), population=True
    ),
    "generator": lambda: jaxhormone.generator(simulated("generator")),
    "generator's paper": lambda: jaxhormone.generator(simulated("generator"), sampler="paper"),
    "pk": lambda: jaxhormone.fit_pkpd(simulated("pkpd", 6)),
    "pkpd": lambda: jaxhormone.fit_pkpd(simulated("pkpd", 6), joint=True),
}


class HandedError(Exception):
    """Carries what a model handed to the runner."""


@pytest.fixture
def handed(request, monkeypatch):
    """The sampler and the first job. A pair's first run only weighs the evidence, so is faked."""

    def intercept(sampler, jobs, settings, progress=None):
        if request.param == "pair" and settings.draws:
            return Run(
                [Outcome("converged", result=Evidence(1.0, lags=np.full(4, 15.0)))], {}, 0, 0
            )
        raise HandedError(sampler, jobs[0])

    with monkeypatch.context() as patch, pytest.raises(HandedError) as caught:
        patch.setattr(runner, "run", intercept)
        FITS[request.param]()
    return caught.value.args


def assert_lowers_for_cuda(function, *arguments):
    with jax.default_matmul_precision(hardware.PRECISIONS["gpu"]):
        text = jax.export.export(jax.jit(function), platforms=["cuda"])(*arguments).mlir_module()
    assert not re.findall(r"custom_call @\w*(?:callback|lapack)|infeed|outfeed", text)
    products = re.findall(r"stablehlo.dot_general.*", text)
    assert products
    assert all("[HIGHEST, HIGHEST]" in line for line in products), "a product may use TF32"


@pytest.mark.parametrize(
    "handed",
    [x if x in ("single", "generator", "pk") else in_ci(x) for x in FITS],
    indirect=True,
)
def test_every_sampler_lowers_for_cuda(handed):
    sampler, job = handed
    padded, seeds = Padded.of(sampler, job), np.zeros((2, 2), np.uint32)
    with hardware.computing_on(hardware.cpus()):
        start = partial(programs.start, sampler, padded.capacity)
        states = jax.eval_shape(start, seeds, padded.packed)
    request = programs.Request(seeds, padded.packed, states, np.zeros(3, np.int32))
    batch = jax.tree.map(lambda x: jax.ShapeDtypeStruct((2, *x.shape), x.dtype), request)
    assert_lowers_for_cuda(partial(programs.advance_batch, sampler, hardware.cpus()[:1]), batch)


def test_training_lowers_for_cuda(monkeypatch):
    def intercept(function, static, *arguments):
        raise HandedError(function, *shapes.single_precision(arguments))

    monkeypatch.setattr(compiler, "call", intercept)
    with pytest.raises(HandedError) as caught:
        genetic.search(np.random.default_rng(0), np.eye(8), np.ones(8), np.arange(6), [6, 7])
    assert caught.value.args[0] is network._train
    assert_lowers_for_cuda(*caught.value.args)


def test_the_check_sees_a_callback_and_a_rough_product():
    def calling_back(x):
        return jax.pure_callback(np.sin, jax.ShapeDtypeStruct((), x.dtype), x @ x)

    with pytest.raises((ValueError, NotImplementedError)):
        assert_lowers_for_cuda(calling_back, np.ones(2, np.float32))
    with pytest.raises(AssertionError, match="TF32"):
        assert_lowers_for_cuda(lambda x: x.dot(x, precision="default"), np.ones(2, np.float32))


def posterior(sampler, job, **settings):
    """Each quantity that varies and is always defined."""
    job = job._replace(finish=lambda _, draws: draws)
    (outcome,) = runner.run(sampler, [job], Settings(**settings)).outcomes
    assert outcome.status == "converged", outcome.message
    return {name: x for name, x in job.quantities(outcome.result).items() if x.std() > 0}


def assert_agree(first, second):
    scores = {}
    for name in first.keys() & second.keys():
        both = first[name], second[name]
        # Of falling below each quartile, which heavy tails do not disturb.
        for cut in np.quantile(both, [0.25, 0.5, 0.75]):
            below = [x <= cut for x in both]
            if variance := sum(x.var() / diagnose(x).ess_bulk for x in below):
                scores[name, cut] = (below[0].mean() - below[1].mean()) / variance**0.5
    assert len(scores) > 10
    assert worst(scores) < LARGEST_Z


@pytest.mark.parametrize(
    "handed",
    [
        in_ci("single"),
        *map(slow, ("pair", "generator", "pk")),
    ],
    indirect=True,
)
def test_the_wide_layout_agrees_with_the_cores(handed):
    assert_agree(posterior(*handed, layout="cores"), posterior(*handed, layout="wide", seed=1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("handed", "draws"),
    [("single", None), ("pair", None), ("generator", 8000), ("pk", None)],
    indirect=["handed"],
)
def test_single_precision_agrees_with_double(handed, draws, monkeypatch):
    single, compiled = posterior(*handed, draws=draws), compiler.prepare

    def widened(x):
        return np.asarray(x, float) if x.dtype == np.float32 else x

    def prepare(function, static, *example):
        if function not in (programs.start, programs.advance):
            return compiled(function, static, *example)
        program = doubles.setdefault((function, static), jax.jit(partial(function, *static)))

        def run(*arguments):
            with jax.enable_x64(True), jax.default_device(hardware.cpus()[0]):
                return jax.device_get(program(*jax.tree.map(widened, arguments)))

        return run

    doubles = {}
    monkeypatch.setattr(compiler, "prepare", prepare)
    assert_agree(single, posterior(*handed, layout="cores", seed=1, draws=draws))
    assert len(doubles) >= 2
