"""What is read from a generator's fit, on one made by hand from a saved deconvolution."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxhormone
from jaxhormone.report import figures, generator
from jaxhormone.results.agreement import compare
from tests.report.conftest import SAVED


@pytest.fixture
def saved():
    fit = jaxhormone.load(SAVED / "format_1")
    fit.run["subjects"]["s001"]["status"] = "converged"
    return fit


@pytest.fixture
def fit(saved):
    """Its pulses last 30 min before an intervention and 60 min after it."""
    tree, is_after = saved.posterior.copy(), np.arange(len(saved.pulses)) > 0
    draws, checks = tree["posterior"].to_dataset(), tree["checks"].to_dataset()
    one = 0 * draws["pulse_count"] + 1
    rates = {"k": 0.4 * one, "k_after": 0.2 * one, "f": one / 2, "f_after": one / 2}
    tree["posterior"] = draws.assign(**rates, pulse_count_after=0 * one)
    tree["checks"] = checks.assign(stray_probability=0 * checks["residual"])
    pulses = saved.pulses.assign(
        time=saved.pulses["time"] - np.where(is_after, 30, 15),
        mass=6.0,
        phase=np.where(is_after, "after", "before"),
    )
    return replace(saved, pulses=pulses, posterior=tree, run=saved.run | {"model": "generator"})


def test_the_table_counts_calls_before_an_intervention_and_each_phase_is_cautioned(fit):
    (subject,) = generator.content(fit, chosen=[])[1]["subjects"]
    assert subject["called"] == 1 < len(fit.pulses)
    assert "no pulses after the intervention is 100%" in subject["cautions"][-1]
    assert "frequency" in subject["cautions"][-1]


def test_onsets_are_matched_with_centres(fit, saved):
    assert set(compare(fit, saved, tolerance=0.1).pulses["found_by"]) == {"both"}


def test_a_stray_does_not_stretch_the_axis_of_residuals(saved):
    checks = saved.posterior["checks"].to_dataset().copy(deep=True)
    checks["residual"][0, 3] = 200
    saved.posterior["checks"] = checks
    axes = figures.plot_residuals(saved, "s001", Figure().subplots())
    assert 6 < axes.get_ylim()[1] < 7
