import numpy as np
import pytest

from jaxhormone import InputError, simulate


def test_the_papers_scenario_has_its_published_moments():
    series, pulses, _ = simulate(subjects=200)
    intervals, log_masses = pulses.groupby("subject")["time"].diff(), np.log(pulses["mass"])
    assert (intervals.mean(), intervals.var()) == pytest.approx((98, 394), rel=0.08)
    assert (log_masses.mean(), log_masses.var()) == pytest.approx((1.24, 0.15), rel=0.08)
    secretion = np.exp(1.24 + 0.15 / 2) / 98
    assert series["lh"].mean() == pytest.approx(
        (0.65 + secretion * 60 / np.log(2)) * np.exp(0.025), 0.02
    )


def test_files_are_repeatable_and_never_replaced_unasked(tmp_path):
    simulate("deconvolution", tmp_path / "a.csv", seed=4)
    simulate("deconvolution", tmp_path / "b.csv", seed=4)
    assert (tmp_path / "a_pulses.csv").read_text() == (tmp_path / "b_pulses.csv").read_text()
    with pytest.raises(InputError, match="--overwrite"):
        simulate("deconvolution", tmp_path / "a.csv")
