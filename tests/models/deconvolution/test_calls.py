import numpy as np
import pytest
from scipy import stats

from jaxhormone import InputError, Series, deconvolve
from jaxhormone.core.locations import Points
from jaxhormone.models import calls
from jaxhormone.models.calls import Pulses
from jaxhormone.models.deconvolution import fit, quantities
from jaxhormone.models.deconvolution.build import Choices, build_model
from jaxhormone.models.deconvolution.model import State
from jaxhormone.models.deconvolution.windows import parse

SERIES = Series("a", np.arange(0, 610, 10), np.full(61, 2.0))


def test_quantities_merge_split_pulses_and_leave_out_those_beyond_the_record():
    times = np.array([[[-5, 100, 108, 300, 605, 0.0], [0] * 6]])
    coefficients = np.array([[[0.5, 1, 1, 3, 1, 2, 1, 0.0], [0.5, 1] + [0] * 6]])
    parameters = {"half_life": 60, "width": 3, "error_sd": 0.1}
    parameters = {name: np.full((1, 2), x) for name, x in parameters.items()}
    draws = State(parameters, Points(times, np.array([[5, 0]])), coefficients)
    windows = parse(["early=0-200", "night=23:00-01:00", "late=700-800"], clock="20:00")
    choices = Choices(pieces={"baseline": "constant"}, windows=windows)
    model, pulses = build_model(SERIES, choices), fit.pulses(SERIES, draws, choices)
    found = quantities.quantities(SERIES, model, draws, pulses, choices)
    basal = np.log(2) / 60 * 600
    expected = {
        "pulse_count": [2, 0],
        "baseline": [1, 1],
        "pulse_mass": [6, 0],
        "pulse_frequency": [0.2, 0],
        "pulse_interval": [300 - 102, np.nan],
        "pulsatile_secretion": [12, 0],
        "basal_secretion": [basal, basal],
        "pulsatile_fraction": [12 / (12 + basal), 0],
        "interval_cv": [np.nan, np.nan],
        "pulse_count_early": [1, 0],
        "pulse_frequency_early": [0.3, 0],
        "pulsatile_secretion_early": [8, 0],
        "basal_secretion_early": [basal / 3] * 2,
        "pulse_mass_night": [4, 0],
        "pulse_interval_night": [np.nan, np.nan],
        "pulse_count_late": [np.nan, np.nan],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name][0], values, err_msg=name)
    minutes = np.arange(-20, 60, 0.01)
    burst = stats.norm.pdf(minutes, scale=3)
    rise = np.convolve(burst, 0.5 ** ((minutes + 20) / 60)).max() * 0.01
    assert found["peak_secretion_rate"][0, 0] == pytest.approx(6 * burst.max(), 1e-3)
    assert found["concentration_amplitude"][0, 0] == pytest.approx(6 * rise, 2e-3)


def test_a_daily_window_counts_no_interval_across_the_day():
    series = Series("a", np.arange(1200, 3600, 10), np.full(240, 2.0), origin=np.nan)
    times = np.array([[[1330, 1400, 1490, 2000, 2800, 2880.0]]])
    parameters = {"half_life": 60, "width": 3, "error_sd": 0.1}
    parameters = {name: np.full((1, 1), x) for name, x in parameters.items()}
    draws = State(parameters, Points(times - 1200, np.array([[6]])), np.ones((1, 1, 8)))
    choices = Choices(pieces={"baseline": "constant"}, windows=parse("night=22:00-06:00", None))
    model, pulses = build_model(series, choices), fit.pulses(series, draws, choices)
    found = quantities.quantities(series, model, draws, pulses, choices)
    night = [
        found[f"{x}_night"].item() for x in ("pulse_frequency", "pulse_interval", "interval_cv")
    ]
    assert night == pytest.approx([5 / 16, 80, 10 / 80])


@pytest.mark.parametrize(
    ("window", "remedy"),
    [
        ("night=22:00-06:00", "--clock"),
        ("a=900-1000", "outside"),
        ("a=5-1", "Write it"),
        ("a=2-6", "shorter than the time between"),
        ("a/b=1-5", "letters"),
    ],
)
def test_a_window_that_cannot_be_used_is_refused(window, remedy):
    with pytest.raises(InputError, match=remedy):
        deconvolve(SERIES, window=window)


def test_calls_have_their_probability_interval_and_edge_flag():
    random = np.random.default_rng(0)
    times = np.array([2, 150, 300, 450]) + random.normal(0, [2, 2, 8, 2], (4, 1000, 4))
    times[random.random(times.shape) > [1, 0.7, 1, 0.3]] = np.nan
    times.sort(axis=-1)
    pulses = Pulses(times, 0 * times + 3)
    table = calls.call(SERIES, pulses)
    np.testing.assert_allclose(table["time"], [2, 150, 300], atol=1)
    np.testing.assert_allclose(table["probability"], [1, 0.7, 1], atol=0.03)
    np.testing.assert_allclose(table["time_upper"] - table["time_lower"], [7.8, 7.8, 31.4], 0.1)
    assert table["edge"].tolist() == [True, False, False]
    curve = calls.probability(pulses, np.array([80, 150, 450]), 20)
    assert curve == pytest.approx([0, 0.7, 0.3], abs=0.03)


@pytest.mark.parametrize("interval", [30, 40, 100])
def test_regular_pulses_of_unknown_phase_are_not_called(interval):
    times = np.random.default_rng(0).uniform(0, interval, (4, 500, 1)) + np.arange(0, 600, interval)
    assert calls.call(SERIES, Pulses(times, np.ones_like(times))).empty


def test_no_pulses_give_an_empty_table():
    nothing = np.full((4, 50, 1), np.nan)
    assert calls.call(SERIES, Pulses(nothing, nothing)).columns.tolist() == list(calls.COLUMNS)
