from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from jaxhormone import InputError, Response, Series, deconvolve, load, simulate
from jaxhormone.cli.main import app
from jaxhormone.data.pairs import read_pairs
from jaxhormone.data.read import Options
from jaxhormone.engine.protocol import Diagnostics, Outcome
from jaxhormone.models.deconvolution.build import Choices
from jaxhormone.models.deconvolution.design import design
from jaxhormone.models.deconvolution.model import State
from jaxhormone.models.deconvolution.pair.model import PairState
from jaxhormone.models.deconvolution.population import jobs
from jaxhormone.models.deconvolution.population.model import PopulationState
from tests.conftest import CLEAR, series_of

STUDY = replace(CLEAR, variation=0.1, effects={"pulse_mass": 2})


def typical(fit, hormone="lh"):
    return fit.summary.query("subject == 'population' and hormone == @hormone").set_index(
        "quantity"
    )


def assert_near(row, truth, centre="mean"):
    """Within 1.7 times the 95% interval's reach, which must itself be informative."""
    reach = row["upper"] - row["lower"]
    assert abs(row[centre] - truth) < 0.85 * reach < abs(truth), row


@pytest.mark.slow
@pytest.mark.ci
def test_a_study_of_two_groups_through_the_command(tmp_path):
    table = simulate(scenario=STUDY, subjects=6, seed=1).series
    table["group"] = table["group"].replace("patient", "=<b>$x")
    pd.concat([table, table[:2].assign(subject="short")]).to_csv(tmp_path / "a.csv", index=False)
    line = f"deconvolve {tmp_path}/a.csv --population --group group --out {tmp_path}/fit"
    result = CliRunner().invoke(app, [*line.split(), "--window", "late=240-480"])
    assert result.exit_code == 3, result.output
    fit = load(tmp_path / "fit")
    assert list(fit.problems) == ["short"] and fit.run["population"]["status"] == "converged"
    assert_near(typical(fit).loc["half_life"], 60)
    assert_near(typical(fit).loc["baseline"], 1.5)
    effects = fit.tables["effects"].set_index("quantity")
    assert set(effects["group"]) == {"=<b>$x"} and effects.loc["pulse_mass", "lower"] > 1
    assert_near(effects.loc["pulse_mass"], 2, "median")
    assert_near(effects.loc["half_life"], 1, "median")
    for name in ("concentration_amplitude", "pulse_mass_late"):
        assert 1 < effects.loc[name, "lower"] < 2 < effects.loc[name, "upper"]
    masses = fit.tables["groups"].query("quantity == 'pulse_mass'")["mean"].to_numpy()
    assert masses[1] / masses[0] == pytest.approx(effects.loc["pulse_mass", "median"], 0.05)
    assert fit.posterior["population"]["half_life"].dims == ("chain", "draw")
    page = (tmp_path / "fit" / "report.html").read_text(encoding="utf-8")
    assert "Forest plot of =&lt;b&gt;$x against control" in page and "<b>" not in page


@pytest.mark.parametrize(
    ("changes", "options", "remedy"),
    [
        ({"name": "population"}, {}, "Rename"),
        ({"hormone": "gh"}, {}, "one hormone"),
        ({"values": -np.ones(48)}, {}, "two subjects"),
        ({}, {"priors": "paper"}, "no population model"),
    ],
)
def test_a_cohort_that_is_no_population_is_refused(clear, changes, options, remedy):
    with pytest.raises(InputError, match=remedy):
        deconvolve(
            [series_of(clear), series_of(clear, "s002", **changes)], population=True, **options
        )


@pytest.mark.slow
def test_visits_and_a_covariate():
    ages, parts = np.array([20, 26, 31, 35, 42, 50]), []
    for number, visit in np.ndindex(6, 2):
        ratios = {"half_life": 0.6**visit, "pulse_mass": 1.5 ** ((ages[number] - 34) / 10)}
        own = simulate(scenario=CLEAR.scaled(ratios), subjects=1, seed=2 * number + visit).series
        parts.append(own.assign(subject=number, visit=("before", "after")[visit], age=ages[number]))
    fit = deconvolve(pd.concat(parts), population=True, visit="visit", covariates="age")
    assert fit.converged, fit.problems
    effects = fit.tables["effects"].set_index(["group", "quantity"])
    assert_near(effects.loc["after", "half_life"], 0.6, "median")
    assert_near(effects.loc["+10", "pulse_mass"], 1.5, "median")
    assert typical(fit).loc["visit_sd_half_life", "mean"] < 0.3


@pytest.mark.slow
def test_a_group_without_pulses_says_nothing_of_its_half_life():
    parts = [
        simulate(scenario=replace(CLEAR, interval=x), subjects=6, seed=2).series
        for x in (CLEAR.interval, None)
    ]
    table = pd.concat(x.assign(group=i, subject=x["subject"] + str(i)) for i, x in enumerate(parts))
    fit = deconvolve(table, population=True, group="group", chains=2, draws=2000)
    effects = fit.tables["effects"].set_index("quantity")
    assert effects.loc["half_life", "lower"] < 1 < effects.loc["half_life", "upper"]
    assert effects.loc["pulsatile_secretion", "upper"] < 0.2


@pytest.mark.slow
def test_the_typical_mass_counts_a_daily_rhythm():
    times, random = np.arange(10, 1450, 20.0), np.random.default_rng(0)
    centres, cohort = np.arange(-300, 1440, 120.0), []
    for name in "abcd":
        elapsed = times - (own := centres + random.uniform(-20, 20, len(centres)))[:, None]
        masses = np.exp(1.3 * np.cos(own * 2 * np.pi / 1440) + random.normal(1, 0.2, len(own)))
        values = 1 + masses @ ((elapsed > 0) * 0.5 ** (elapsed / 50))
        cohort.append(Series(name, times, values * random.lognormal(0, 0.04, 72), hormone="lh"))
    fit = deconvolve(cohort, population=True, masses="daily", chains=2, draws=400)
    typical, *own = fit.summary.query("quantity == 'pulse_mass'")["mean"]
    assert typical == pytest.approx(np.mean(own), 0.18)


@pytest.mark.slow
def test_a_population_of_pairs_is_linked_on_its_joint_evidence():
    response = Response(half_life=(150, 150), error_sd=(0.03, 0.03), median_mass=1.2, lag=20)
    table = simulate(scenario=replace(STUDY, response=response), subjects=4, seed=1).series
    fit = deconvolve(
        table, driver="lh", response="fsh", population=True, group="group", chains=2, draws=400
    )
    assert fit.run["population"]["coupling"] == "coupled"
    assert_near(typical(fit, "lh-fsh").loc["lag"], 20)
    lag = fit.tables["effects"].query("quantity == 'lag'").iloc[0]
    assert lag["measure"] == "difference" and -15 < lag["lower"] < 0 < lag["upper"] < 15
    assert not fit.converged and (fit.tables["effects"]["status"] == "not converged").all()


def test_a_population_whose_lags_pile_up_at_a_limit_is_not_converged():
    table = simulate(scenario=replace(CLEAR, response=Response()), subjects=2, seed=1).series
    pairs, _ = read_pairs(table, "lh", "fsh", Options(), ("lh", "fsh"))
    job = jobs.Cohort(pairs, [Choices()] * 2, design([x.driver for x in pairs])).job()

    def objection(lag):
        response = State({"lag": np.full((2, 5, 2), lag)}, None, None)
        return job.objection(PopulationState(None, PairState(None, response, None)))

    assert not objection(20.0) and "--interval" in objection(63.0)
    sound = dict.fromkeys(("the population's lag", "0 lag", "1 lag"), Diagnostics(900, 1.0))
    outcome = Outcome("not converged", "", ("shared", "ab"), sound, objection=objection(63.0))
    shared, members = jobs.split(outcome, 2)
    assert {x[:2] for x in (shared, *members)} == {("not converged", objection(63.0))}


@pytest.mark.slow
def test_the_ten_women_agree_with_the_authors(shared_data):
    fit = deconvolve(shared_data / "lh-fsh-women" / "a_lh_1.txt", hormone="lh", population=True)
    assert fit.converged, fit.problems
    assert 31.9 < typical(fit).loc["half_life", "mean"] < 50.1
    assert 1.5 < typical(fit).loc["baseline", "mean"] < 4.1
