from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from jaxhormone import InputError, Preset, Series, deconvolve, simulate
from jaxhormone.models.deconvolution.presets import PRESETS
from tests.conftest import CLEAR, series_of


def estimate(fit, quantity):
    return fit.summary.set_index("quantity").loc[quantity]


def assert_recovers(fit, simulation, half_life=60, within=10):
    assert fit.converged, fit.problems
    found = estimate(fit, "half_life")
    assert abs(found["mean"] - half_life) < 3.5 * found["sd"] < 0.7 * half_life
    end = simulation.series["time (min)"].max() - 2 * within
    truth = simulation.pulses.query(f"subject == 's001' and {2 * within} < time < {end}")["time"]
    distances = np.abs(truth.to_numpy()[:, None] - fit.pulses["time"].to_numpy())
    assert distances.min(axis=1).max() < within
    assert len(fit.pulses) <= len(truth) + 2


@pytest.fixture(scope="module")
def alone(clear):
    return deconvolve(series_of(clear))


def test_known_pulses_are_found(alone, clear):
    assert_recovers(alone, clear)
    assert (alone.summary["r_hat"] <= 1.01).all()
    assert (alone.summary["ess_bulk"] >= 400).all()


def test_a_result_depends_on_the_seed_but_not_on_the_batch_or_the_cores(alone, clear):
    cohort = [series_of(clear, "s002"), series_of(clear, name="renamed")]
    together = deconvolve(cohort, cores=1).posterior["posterior"].to_dataset().isel(subject=1)
    for name, draws in alone.posterior["posterior"].items():
        np.testing.assert_array_equal(draws.squeeze("subject"), together[name])
    other = deconvolve(series_of(clear), seed=1)
    assert estimate(other, "half_life")["mean"] != estimate(alone, "half_life")["mean"]


@pytest.mark.parametrize("factor", [1e-6, 27.59])
def test_the_concentration_unit_only_scales_the_result(alone, clear, factor):
    series = series_of(clear)
    scaled = deconvolve(replace(series, values=series.values * factor))
    scale = np.where(alone.summary["unit"].str.startswith("concentration"), factor, 1)
    np.testing.assert_allclose(scaled.summary["mean"], alone.summary["mean"] * scale, 1e-6)


def test_uneven_missing_and_replicated_samples(clear):
    series = series_of(clear)
    keep = np.r_[np.delete(np.arange(48), [5, 17, 18, 30]), 3, 3, 25, 40]
    values = series.values[keep] * np.r_[np.ones(44), 1.04, 0.95, 1.06, np.nan]
    fit = deconvolve(Series("a", series.times[keep], values, hormone="lh"))
    assert_recovers(fit, clear, within=15)
    assert fit.subjects.loc["a", ["samples", "missing"]].tolist() == [47, 1]


@pytest.mark.slow
@pytest.mark.ci
def test_censored_troughs_do_not_bias_the_fit():
    scenario = replace(CLEAR, half_life=(25, 25), baseline=(0.2, 0.2))
    simulation = simulate(scenario=scenario, subjects=1, seed=3)
    table = simulation.series.assign(
        lh=lambda t: t["lh"].astype(object).where(t["lh"] > 0.9, "<0.9")
    )
    fit = deconvolve(table)
    assert fit.subjects.loc["s001", "censored"] == (table["lh"] == "<0.9").sum() > 10
    assert_recovers(fit, simulation, half_life=25)
    assert estimate(fit, "baseline")["lower"] < 0.2 < estimate(fit, "baseline")["upper"] < 0.8


def test_series_without_pulses_have_none():
    flat = simulate(scenario=replace(CLEAR, interval=None), subjects=2, seed=0)
    constant = Series("constant", np.arange(0, 480, 10), np.full(48, 2.0), hormone="lh")
    fit = deconvolve([flat.series, constant])
    assert fit.converged, fit.problems
    assert fit.pulses.empty
    assert (estimate(fit, "pulse_count")["mean"] < 0.5).all()


@pytest.mark.ci
@pytest.mark.slow
def test_a_drifting_baseline_and_a_stray_sample_are_not_pulses():
    times, random = np.arange(0, 480, 10), np.random.default_rng(0)
    values = (2 + times / 150 + np.sin(times / 230)) * random.lognormal(0, 0.06, 48)
    values[20] *= 3
    fit = deconvolve(Series("a", times, values, hormone="lh"))
    assert fit.converged and fit.pulses.empty
    assert np.flatnonzero(fit.posterior["checks"]["stray_probability"] > 0.5).tolist() == [20]


def test_a_short_steady_rise_is_no_staircase_of_pulses():
    times = np.arange(0, 370, 10)
    values = (2 + times / 180) * np.random.default_rng(3).lognormal(0, 0.07, (8, len(times)))
    cohort = [Series(str(i), times, x, hormone="lh") for i, x in enumerate(values)]
    fit = deconvolve(cohort, chains=2, draws=600)
    assert fit.pulses.empty
    assert fit.summary.query("quantity == 'pulse_count'")["mean"].mean() < 2


@pytest.mark.parametrize(
    "hormone",
    # Those with pieces of their own each compile a sampler.
    [pytest.param(x, marks=[pytest.mark.slow] * bool(y.pieces)) for x, y in PRESETS.items()]
    + ["generic"],
)
def test_each_preset_fits_its_own_kind_of_series(hormone):
    typical = PRESETS.get(hormone, Preset(half_life=600, interval=900, width=30))
    spacing = typical.interval / 10
    scenario = replace(
        CLEAR,
        half_life=(typical.half_life,) * 2,
        width=typical.width,
        interval=typical.interval,
        interval_sd=typical.interval / 5,
        shortest_interval=0,
        error_sd=(0.03, 0.03),
        spacing=spacing,
        duration=60 * spacing,
    )
    simulation = simulate(scenario=scenario, subjects=1, seed=2)
    fit = deconvolve(series_of(simulation, hormone=hormone))
    assert fit.converged, fit.problems
    found = estimate(fit, "half_life")
    assert abs(found["mean"] - typical.half_life) < 3.5 * found["sd"]


@pytest.mark.slow
@pytest.mark.parametrize("locations", ["order", "strauss"])
def test_other_location_priors(clear, locations):
    assert_recovers(deconvolve(series_of(clear), locations=locations), clear)


@pytest.mark.slow
@pytest.mark.ci
def test_capacity_grows_to_hold_every_pulse():
    scenario = replace(
        CLEAR, half_life=(8, 8), interval=30, interval_sd=4, spacing=4, duration=1020, width=2
    )
    simulation = simulate(scenario=scenario, subjects=1, seed=0)
    fit = deconvolve(series_of(simulation), draws=100, chains=2)
    truth = simulation.pulses.query("4 <= time <= 1020")
    assert len(truth) > 30
    assert fit.subjects.loc["s001", "capacity"] > 32
    assert estimate(fit, "pulse_count")["mean"] == pytest.approx(len(truth), abs=1)


def test_a_bad_subject_has_a_status_and_the_rest_are_fitted(clear):
    times = np.arange(0, 100, 10)
    bad = {
        "short": (times[:3], [1, 2, 3]),
        "negative": (times, times - 20.0),
        "zeros": (times, 0 * times),
    }
    fit = deconvolve([*(Series(name, *x) for name, x in bad.items()), series_of(clear)])
    assert fit.subjects["status"].tolist() == ["failed"] * 3 + ["converged"]
    assert "-20" in fit.problems["negative"]
    assert fit.summary.query("status == 'failed'")["mean"].isna().all()
    with pytest.raises(InputError, match="No subject can be fitted"):
        deconvolve(Series("short", *bad["short"]))


@pytest.mark.slow
@pytest.mark.parametrize("hormone", ["acth", "cortisol"])
def test_real_acth_and_cortisol_converge_and_pass_their_checks(shared_data, hormone):
    fit = deconvolve(
        shared_data / "acth-cortisol" / f"{hormone}.txt", hormone=hormone, time_unit="h"
    )
    assert fit.converged, fit.problems
    checks = fit.posterior["checks"]
    assert 0.01 < checks["chi_square_p"] < 0.99 and checks["autocorrelation_p"] > 0.01
    assert estimate(fit, "mass_range")["lower"] > 1.5


@pytest.mark.slow
def test_the_ten_women_converge(shared_data):
    fit = deconvolve(shared_data / "lh-fsh-women" / "a_lh_1.txt", hormone="lh")
    assert fit.converged, fit.problems
    published = pd.Series([7.8, 5.2, 4.3, 4.9, 3.1, 2.4, 4.1, 4.3, 3.1, 4.1])
    assert abs(estimate(fit, "pulse_count")["mean"].median() - published.median()) < 1.5
