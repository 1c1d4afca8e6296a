"""The runner on a toy chain."""

import asyncio
import subprocess
import sys

import numpy as np
import pytest

from jaxhormone import InputError
from jaxhormone.engine import runner, shapes
from jaxhormone.engine.diagnostics import diagnose
from jaxhormone.engine.protocol import Settings
from tests.engine.toy import TOY, job


def test_each_subject_runs_as_long_as_it_needs_up_to_the_cap():
    seen = []
    run = runner.run(TOY, [job(0), job(0.97), job(1)], Settings(max_sweeps=30_000), seen.append)
    easy, slow, stuck = run.outcomes
    assert (easy.status, slow.status, stuck.status) == ("converged", "converged", "not converged")
    assert easy.sweeps == 650 < 5000 < slow.sweeps < 30_000 <= stuck.sweeps
    assert "--max-sweeps" in stuck.message
    assert slow.result["x"].shape == easy.result["x"].shape == (4, 500)
    assert slow.diagnostics["x"] == diagnose(slow.result["x"])
    assert seen[-1][:2] == (3, 3)


@pytest.mark.parametrize("correlation", [0.9, 1])
def test_the_last_look_judges_every_quantity(correlation):
    def quantities(draws):
        return {"steady": 0 * draws["x"], "x": draws["x"], "size": abs(draws["x"])}

    jobs = [job(correlation)._replace(quantities=quantities)]
    (outcome,) = runner.run(TOY, jobs, Settings(max_sweeps=8000)).outcomes
    assert outcome.status == ("converged" if correlation < 1 else "not converged")
    assert outcome.diagnostics == {n: diagnose(x) for n, x in quantities(outcome.result).items()}


def test_fixed_draws_are_judged_by_the_same_rule():
    (outcome,) = runner.run(TOY, [job()], Settings(chains=1, draws=77)).outcomes
    assert (outcome.status, outcome.result["x"].shape) == ("not converged", (1, 77))


def test_no_kept_draw_was_held_back_by_the_capacity():
    (outcome,) = runner.run(TOY, [job(demand=70)], Settings()).outcomes
    assert outcome.capacity == 96
    assert set(outcome.result["slots"].sum(axis=-1).ravel()) == {0, 70}


def test_a_failure_stays_with_its_subject():
    jobs = [job(finish=lambda *_: 1 / 0), job(), job(np.nan), job()._replace(capacity=10**6)]
    outcomes = runner.run(TOY, jobs, Settings(max_sweeps=1000)).outcomes
    assert [outcome.status for outcome in outcomes] == ["failed", "converged", "failed", "failed"]
    assert "ZeroDivisionError" in outcomes[0].message


def test_it_runs_inside_a_notebooks_event_loop():
    async def cell():
        return runner.run(TOY, [job()], Settings())

    assert asyncio.run(cell()).outcomes[0].status == "converged"


def test_sizes_fall_on_a_short_ladder():
    assert sorted({shapes.round_up(n, 64) for n in range(800)}) == [
        64,
        128,
        192,
        256,
        384,
        512,
        768,
        1024,
    ]


@pytest.mark.parametrize(
    "setting", [{"chains": 0}, {"draws": 1}, {"seed": -1}, {"cores": 0}, {"device": "tpu"}]
)
def test_impossible_settings_are_refused(setting):
    with pytest.raises(InputError, match=f"--{next(iter(setting))}"):
        Settings(**setting)


def test_importing_changes_no_jax_setting():
    script = (
        "import os, jax; before = dict(jax.config.values), dict(os.environ);"
        "import jaxhormone.api.deconvolution, jaxhormone.cli.main;"
        "assert before[1].get('XLA_FLAGS') == os.environ.get('XLA_FLAGS');"
        "assert all(jax.config.values[name] == x for name, x in before[0].items())"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
