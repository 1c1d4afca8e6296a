import numpy as np
import pandas as pd
import pytest

from jaxhormone import InputError, Response, Scenario, simulate


def test_the_papers_scenario_has_its_published_moments():
    series, pulses, _ = simulate(subjects=200)
    intervals, log_masses = pulses.groupby("subject")["time"].diff(), np.log(pulses["mass"])
    assert (intervals.mean(), intervals.var()) == pytest.approx((98, 394), rel=0.08)
    assert (log_masses.mean(), log_masses.var()) == pytest.approx((1.24, 0.15), rel=0.08)
    secretion = np.exp(1.24 + 0.15 / 2) / 98
    assert series["lh"].mean() == pytest.approx(
        (0.65 + secretion * 60 / np.log(2)) * np.exp(0.025), 0.02
    )


@pytest.mark.parametrize("lag", [15, 0, -8])
def test_responses_have_their_lag_and_mass_correlation(lag):
    pulses = simulate(scenario=Scenario(response=Response(lag=lag)), subjects=60).pulses
    lh, fsh = (pulses[pulses["hormone"] == x].sort_values("time") for x in ("lh", "fsh"))
    both = pd.merge_asof(
        lh.query("0 < time < 1400"),
        fsh.assign(own=fsh["time"]),
        "time",
        by="subject",
        direction="nearest",
    )
    lags = both["own"] - both["time"]
    assert (lags.mean(), lags.std()) == pytest.approx((lag, 20**0.5), abs=0.6)
    assert np.log(both[["mass_x", "mass_y"]]).corr().iloc[0, 1] == pytest.approx(0.85, abs=0.04)


def test_files_are_repeatable_and_never_replaced_unasked(tmp_path):
    simulate("deconvolution", tmp_path / "a.csv", seed=4)
    simulate("deconvolution", tmp_path / "b.csv", seed=4)
    assert (tmp_path / "a_pulses.csv").read_text() == (tmp_path / "b_pulses.csv").read_text()
    with pytest.raises(InputError, match="--overwrite"):
        simulate("deconvolution", tmp_path / "a.csv")


def test_a_frequency_effect_holds_where_pulses_are_close():
    scenario = Scenario(interval=60, effects={"pulse_frequency": np.int64(2)})
    counts = simulate(scenario=scenario, subjects=40).pulses.groupby("subject").size().to_numpy()
    assert counts[1::2].mean() / counts[::2].mean() == pytest.approx(2, rel=0.06)


def test_a_small_unit_keeps_its_digits():
    series = simulate(scenario=Scenario(baseline=(1e-4, 1e-4), median_mass=5e-4), subjects=1).series
    assert series["lh"].nunique() > 100


@pytest.mark.parametrize("bad", [{"half_life": 30}, {"half_life": (-5, -5)}, {"interval_sd": 0}])
def test_an_impossible_scenario_is_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Scenario(**bad)
