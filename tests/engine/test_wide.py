"""The wide layout on the toy chain. Where there is a GPU, it runs there."""

import math

import numpy as np
import pytest

import jaxhormone
from jaxhormone.engine import hardware, routing, runner, wide
from jaxhormone.engine.protocol import Settings
from tests.engine.toy import TOY, cohort, draws_of, job

WIDE = Settings(layout="wide")


@pytest.fixture(scope="module")
def on_cores():
    return runner.run(TOY, cohort(), Settings(layout="cores"))


def assert_same(run, reference):
    assert [x.sweeps for x in run.outcomes] == [x.sweeps for x in reference.outcomes]
    np.testing.assert_allclose(draws_of(run), draws_of(reference), atol=1e-4)


def test_it_thins_grows_and_stops_as_the_cores_do(on_cores):
    run = runner.run(TOY, cohort(), WIDE)
    assert_same(run, on_cores)
    assert all(x.wide_sweeps == x.sweeps for x in run.outcomes)
    assert run.outcomes[2].capacity == 48


def test_a_batch_narrows_until_it_fits_the_memory(on_cores, monkeypatch):
    widths = []

    def excess(program, devices):
        widths.append(program.out_info.is_full.shape[0])
        return widths[-1] / 2.5

    monkeypatch.setattr(wide, "_excess", excess)
    assert_same(runner.run(TOY, cohort(), WIDE), on_cores)
    assert (widths[0], set(widths[1:])) == (6, {2})


def test_slow_and_growing_subjects_move_to_the_cores(on_cores, monkeypatch):
    choose = routing.choose
    monkeypatch.setattr(routing, "choose", lambda *x: choose(*x)._replace(patience=1000))
    run = runner.run(TOY, cohort(), WIDE)
    assert_same(run, on_cores)
    assert [x.wide_sweeps for x in run.outcomes] == [650, 650, 200, 650, 1000]


def test_a_subject_that_fails_leaves_its_batch_whole():
    outcomes = runner.run(TOY, [job(0.1), job(math.nan), job(0.3)], WIDE).outcomes
    assert [x.status for x in outcomes] == ["converged", "failed", "converged"]


def test_asking_for_a_gpu_that_is_not_there_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(hardware, "gpus", tuple)
    with pytest.raises(jaxhormone.InputError, match="finds none"):
        jaxhormone.demo(tmp_path / "fit", device="gpu")
    assert not list(tmp_path.iterdir())
