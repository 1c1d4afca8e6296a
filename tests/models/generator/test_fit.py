from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import jaxhormone
from jaxhormone import InputError, Series
from jaxhormone.cli.main import app
from jaxhormone.models.generator import chain

TIMES, ONSETS = np.arange(0, 481, 10), np.array([53, 176, 297, 414])


def pulsed(name="a", rate=0.3, onsets=ONSETS, seed=0, times=TIMES, group=""):
    """Pulses of 10 min over steady basal secretion, by the model's own line, minute by minute."""
    level, curve = 2.0, []
    for minute in range(int(times[-1]) + 1):
        curve.append(level)
        level += 0.02 + rate * np.any((onsets <= minute) & (minute < onsets + 10)) - 0.01 * level
    noise = np.random.default_rng(seed).normal(1, 0.04, len(times))
    return Series(name, times, np.array(curve)[times] * noise, hormone="lh", group=group)


def covers(fit, quantity, truth):
    rows = fit.summary[fit.summary["quantity"] == quantity]
    return (abs(rows["mean"] - truth) < 3.5 * rows["sd"]).all()


def test_pulses_and_rates_are_found_despite_a_stray_sample(tmp_path):
    series = pulsed("<i>$a")
    series = replace(series, values=np.where(TIMES == 250, 0.4, 1) * series.values)
    fit = jaxhormone.generator(series, tmp_path / "fit")
    assert fit.converged
    np.testing.assert_allclose(fit.pulses["time"], ONSETS, atol=6)
    assert covers(fit, "d", 0.01) and covers(fit, "baseline", 2) and covers(fit, "cv", 0.04)
    curves = fit.posterior["curves"].sel(subject="<i>$a")
    assert curves["on_probability"][ONSETS + 5].min() > 0.5 > curves["on_probability"][100]
    page = (tmp_path / "fit/report.html").read_text(encoding="utf-8")
    assert "the samples at 250 min" in page and "<i>" not in page


def test_a_sure_pulse_is_called_although_its_minute_is_unsure():
    series = pulsed(times=TIMES[(TIMES < 150) | (TIMES > 190)])
    fits = [jaxhormone.generator(series, draws=300, calling=x) for x in ("default", "paper")]
    assert fits[0].posterior["curves"]["on_probability"][0, 140:200].max() < 0.5
    assert [fit.pulses["time"].between(140, 200).sum() for fit in fits] == [1, 0]
    agreement = jaxhormone.compare(*(replace(x, run=converged(x.run)) for x in fits))
    assert list(agreement.pulses["found_by"]) == ["both", "first", "both", "both"]


def converged(run):
    return run | {"subjects": {name: {"status": "converged"} for name in run["subjects"]}}


@pytest.mark.slow
def test_an_intervention_is_found_in_one_record_or_two(tmp_path):
    half = {"times": TIMES[:25], "onsets": np.array([33, 104, 177])}
    before, after = pulsed(**half), pulsed(rate=0.9, seed=1, **half)
    fit = jaxhormone.generator(before, tmp_path / "fit", after=after, draws=300)
    change = jaxhormone.load(tmp_path / "fit").tables["changes"].set_index("quantity").loc["k"]
    assert change["lower"] < 0.94 / 0.34 < change["upper"] and change["probability_increase"] > 0.7
    assert list(fit.pulses["phase"]) == ["before"] * 3 + ["after"] * 3
    slowing = pulsed(onsets=np.array([20, 65, 110, 155, 200]))
    fit = jaxhormone.generator(slowing, intervention_at=240, draws=300)
    change = fit.tables["changes"].set_index("quantity").loc["pulse_frequency"]
    assert change["probability_increase"] < 0.05


@pytest.mark.ci
@pytest.mark.slow
def test_the_command_compares_groups_and_takes_priors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohort = [
        pulsed(f"s{i}", (0.25, 0.9)[i // 2], seed=i, group=("_$x", "y")[i // 2]) for i in range(4)
    ]
    rows = ({"id": x.subject, "arm": x.group, "time": x.times, "lh": x.values} for x in cohort)
    pd.concat(map(pd.DataFrame, rows)).assign(fsh=1.5).to_csv("study.csv", index=False)
    line = "generator study.csv --out fit --group arm --prior half_life=68,70"
    assert CliRunner().invoke(app, line.split()).exit_code == 0
    fit = jaxhormone.load("fit")
    row = fit.tables["groups"].set_index("quantity").loc["k"]
    assert (row["group"], row["reference"]) == ("y", "_$x") and row["probability_increase"] > 0.8
    assert fit.summary.query("quantity == 'half_life'")["mean"].between(68, 70).all()
    assert "Both fits called 16" in CliRunner().invoke(app, ["compare", "fit", "fit"]).output


@pytest.mark.slow
def test_censored_uneven_samples_with_two_phases_and_a_given_cv():
    series = pulsed(times=np.append(0, TIMES[1:] + np.arange(48) % 3 - 2))
    series = replace(series, values=np.maximum(series.values, 3), censored=series.values < 3)
    fit = jaxhormone.generator(series, two_phase=True, cv=0.04, draws=200)
    assert {"fast_half_life", "fast_share"} <= set(fit.summary["quantity"]) - {"cv"}
    np.testing.assert_allclose(fit.pulses.query("probability > 0.95")["time"], ONSETS, atol=8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 4.1}, "fraction"),
        ({"prior": {"speed": (1, 2)}}, "no prior 'speed'"),
        ({"prior": {"f": (0.5, 2)}}, "below 1"),
        ({"intervention_at": 900}, "Correct --intervention-at"),
        ({"after": [pulsed("b"), pulsed("c")]}, "only before or only after"),
        ({"after": pulsed("b")}, "only before or only after"),
        ({"after": replace(pulsed(), censored=True)}, "below the assay's limit"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        jaxhormone.generator(pulsed(), **options)


@pytest.mark.parametrize(
    ("layout", "is_matched"),
    [("subject,time,lh", False), ("time,lh", True), ("rows", True), ("named rows", False)],
)
def test_lone_records_are_one_person_unless_their_tables_name_two(tmp_path, layout, is_matched):
    for name in ("Ann", "Bea"):
        table = pd.DataFrame({"subject": name, "time": TIMES, "lh": pulsed().values})
        if layout.endswith("rows"):
            rows = table[["time", "lh"]].T.set_axis([name, name])
            rows.to_csv(tmp_path / f"{name}.csv", header=False, index=layout != "rows")
        else:
            table[layout.split(",")].to_csv(tmp_path / f"{name}.csv", index=False)
    with (
        mock.patch("jaxhormone.models.generator.fit.fit", side_effect=InputError("matched")),
        pytest.raises(InputError, match="matched" if is_matched else "only before or only after"),
    ):
        jaxhormone.generator(tmp_path / "Ann.csv", after=tmp_path / "Bea.csv")


def test_a_clock_time_for_the_intervention_is_explained():
    result = CliRunner().invoke(app, "generator a.csv --out fit --intervention-at 12:00")
    assert result.exit_code == 2 and "12:00 is 720" in result.output


def test_a_leap_doubles_or_halves_one_phase_and_has_its_opposite():
    steps = chain._leaps({"tau_on": np.ones(2), "k": np.ones(2), "cv": np.ones(())})
    np.testing.assert_allclose(np.exp(steps[:, 1:3]), [[2, 1], [1, 2], [0.5, 1], [1, 0.5]])
    assert (steps[:2] == -steps[2:]).all() and not steps[:, 0].any()


@pytest.mark.slow
@pytest.mark.ci
def test_the_authors_series_converge_and_their_rises_are_called(shared_data):
    fit = jaxhormone.generator(shared_data / "hormonebayes/lh.csv")
    assert fit.converged
    for subject, rises in {"M0": (85, 200, 340, 440), "M1": (160, 450)}.items():
        called = fit.pulses.query(f"subject == '{subject}' and probability > 0.9")["time"]
        np.testing.assert_allclose(called, rises, atol=15)
