import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from jaxhormone import PaperPriors, Response, Series, deconvolve, load, simulate
from jaxhormone.cli.main import app
from tests.conftest import CLEAR, series_of

PAIR = {"driver": "lh", "response": "fsh"}
STRONG = Response(half_life=(150, 150), error_sd=(0.03, 0.03), median_mass=1.2, lag=20, lag_sd=3)
SCENARIO = replace(CLEAR, interval=80, interval_sd=25, duration=640, response=STRONG)


@pytest.fixture(scope="module")
def truth():
    return simulate(scenario=SCENARIO, subjects=1, seed=1)


def estimates(fit, hormone, subject="s001"):
    rows = fit.summary.query("hormone == @hormone and subject == @subject")
    return rows.set_index("quantity")


def assert_lag(fit, lag, subject="s001"):
    found = estimates(fit, "lh-fsh", subject).loc["lag"]
    assert abs(found["mean"] - lag) < 3.5 * found["sd"] < 12


@pytest.fixture(scope="module")
def folder(truth, tmp_path_factory):
    """A true pair, one with a flat response, and one with none, through the command line."""
    path, table = tmp_path_factory.mktemp("pairs"), truth.series
    noise = np.random.default_rng(0).lognormal(1, 0.05, len(table))
    others = table.assign(subject="<b>flat", fsh=noise), table.assign(subject="lone", fsh=np.nan)
    pd.concat([table, *others]).to_csv(path / "study.csv", index=False)
    options = ["--driver", "LH", "--response", "FSH", "--compare", "--out"]
    result = CliRunner().invoke(
        app, ["deconvolve", str(path / "study.csv"), *options, str(path / "fit")]
    )
    assert result.exit_code == 3, result.output
    return path / "fit"


@pytest.mark.ci
@pytest.mark.slow
def test_a_true_pair_is_coupled_pulse_by_pulse(folder, truth):
    fit = load(folder)
    assert list(fit.problems) == ["lone"]
    assert estimates(fit, "lh-fsh").loc["coupled", "mean"] == 1
    assert estimates(fit, "lh-fsh").loc["response_probability", "lower"] > 0.6
    assert_lag(fit, 20)
    paired = fit.pulses.query("subject == 's001'").dropna(subset="pair")
    times = paired.pivot(index="pair", columns="hormone", values="time")
    assert len(times) >= len(truth.pulses.query("hormone == 'lh' and 20 < time < 600"))
    assert (times["fsh"] - times["lh"]).between(8, 32).all()
    assert fit.posterior["posterior"]["half_life"].dims == ("chain", "draw", "subject", "hormone")


@pytest.mark.ci
@pytest.mark.slow
def test_a_flat_response_is_flat_and_not_coupled(folder):
    fit = load(folder)
    link = estimates(fit, "lh-fsh", "<b>flat")
    assert link.loc["coupled", "mean"] == 0
    assert np.isnan(link.loc["lag", "mean"])
    assert set(fit.pulses.query("subject == '<b>flat'")["hormone"]) == {"lh"}


@pytest.mark.ci
@pytest.mark.slow
def test_the_report_shows_the_verdicts_and_the_single_fits(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    for text in (
        "<strong>Coupled",
        "<strong>Not coupled",
        "-35 to 65 min",
        "FSH alone",
        "&lt;b&gt;flat",
        "Do not",
    ):
        assert text in page
    assert "<b>" not in page
    assert json.loads((folder / "run.json").read_text())["subjects"]["s001"]["linked"]


@pytest.mark.ci
@pytest.mark.slow
def test_a_response_that_leads_and_has_its_own_times(truth):
    times, values = truth.series["time (min)"].to_numpy(), truth.series["fsh"].to_numpy()
    response = Series("s001", times[3:] - 27, values[3:], hormone="fsh")
    fit = deconvolve([series_of(truth), response], **PAIR, draws=150)
    assert_lag(fit, -7)
    assert np.isnan(estimates(fit, "lh-fsh").loc["error_correlation", "mean"])


@pytest.mark.ci
@pytest.mark.slow
def test_a_lag_beyond_its_range_never_looks_converged(truth):
    times, values = truth.series["time (min)"].to_numpy(), truth.series["fsh"].to_numpy()
    pair = [series_of(truth), Series("s001", times + 52, values, hormone="fsh")]
    fit = deconvolve(pair, **PAIR, assume_link=True, draws=150)
    assert "-35 to 65 min" in fit.problems["s001"] and "--interval" in fit.problems["s001"]
    assert_lag(deconvolve(pair, **PAIR, interval=140, draws=150), 72)


@pytest.mark.slow
def test_missing_responses_and_orphans_are_told_from_paired_pulses():
    response = replace(STRONG, probability=0.6, orphans_per_day=4)
    truth = simulate(scenario=replace(SCENARIO, response=response), subjects=1, seed=2)
    fit = deconvolve(truth.series, **PAIR, assume_link=True, draws=300)
    lh, fsh = (truth.pulses.query(f"hormone == {x!r}")["time"].to_numpy() for x in PAIR.values())
    is_link = np.abs(fsh - lh[:, None] - 20) < 9
    for name, times, linked in (("lh", lh, is_link.any(1)), ("fsh", fsh, is_link.any(0))):
        called = fit.hormone(name).pulses.query("40 < time < 600")
        expected = linked[np.abs(called["time"].to_numpy()[:, None] - times).argmin(axis=1)]
        assert not expected.all()
        assert called["pair"].notna().tolist() == expected.tolist()
    assert estimates(fit, "lh-fsh").loc["response_probability", "mean"] < 0.9


@pytest.mark.slow
def test_the_papers_model_has_one_response_to_each_burst(truth):
    fit = deconvolve(truth.series, **PAIR, priors=PaperPriors(pulses_per_day=18), draws=200)
    bursts = fit.posterior["latent"]["burst_time"].count("burst")
    assert (bursts.sel(hormone="lh") == bursts.sel(hormone="fsh")).all()
    assert_lag(fit, 20)
    assert fit.posterior["checks"]["chi_square_p"].min() > 0.01
