"""Designs, and effects of subjects that were fitted one by one."""

import numpy as np
import pytest
from scipy import stats

from jaxhormone import InputError, Series, calibrate, check_ranks, deconvolve, plan
from jaxhormone.core.noise import Normal
from jaxhormone.models.deconvolution.design import design
from jaxhormone.models.deconvolution.effects import contrasts
from jaxhormone.models.deconvolution.pieces import Pieces
from tests.conftest import series_of
from tests.models.deconvolution.exactness import small_model
from tests.models.deconvolution.test_exactness import RENEWAL

TIMES = np.arange(0, 100, 10)


def cohort(**columns):
    rows = [dict(zip(columns, x, strict=True)) for x in zip(*columns.values(), strict=True)]
    return [Series(str(i), TIMES, TIMES + 1, **row) for i, row in enumerate(rows)]


def difference(series, means, sds, label=("group", "b", "a")):
    noise = stats.zscore(np.random.default_rng(0).normal(size=(200, len(means))))
    return contrasts(series, "lag", means + sds * noise)[label]


def test_precise_subjects_give_the_t_interval():
    values = np.random.default_rng(1).normal(size=11)
    draws = difference(cohort(group="aaaaabbbbbb"), values, 1e-3)
    expected = stats.ttest_ind(values[5:], values[:5]).confidence_interval()
    np.testing.assert_allclose(
        np.quantile(draws, [0.025, 0.975]), expected, atol=0.06 * np.ptp(expected)
    )


def test_a_vague_subject_counts_for_little_and_vague_ones_widen_the_interval():
    series, values = cohort(group="aaaabbbb"), np.array([0, 0.1, -0.1, 0, 1, 1.1, 0.9, 9])
    assert np.median(difference(series, values, np.r_[[0.1] * 7, 10])) == pytest.approx(1, abs=0.1)
    assert (
        difference(series, values.clip(max=1), 1.0).std()
        > 4 * difference(series, values.clip(max=1), 0.01).std()
    )


def test_visits_are_compared_within_people():
    series = cohort(person="ppqqrrsstt", visit="ab" * 5)
    values = np.repeat([0, 5, -3, 8, 2.0], 2) + np.array([0, 1, 0, 1.4, 0, 0.7, 0, 1.1, 0, 0.8])
    lower, upper = np.quantile(
        difference(series, values, 0.01, ("visit", "b", "a")), [0.025, 0.975]
    )
    np.testing.assert_allclose(
        [lower, upper], stats.ttest_rel(values[1::2], values[::2]).confidence_interval(), atol=0.08
    )


def test_a_trial_has_the_difference_of_its_groups_changes():
    found = design(cohort(person="ppqqrrss", group="aaaabbbb", visit="01" * 4))
    effects = np.linalg.lstsq(found.matrix, np.array([1, 2, 1, 2, 5, 9, 5, 9.0]))[0]
    assert {x.term: x.weights @ effects for x in found.contrasts} == pytest.approx(
        {"group": 5.5, "visit": 2.5, "group by visit": 3}
    )
    assert found.groups["b"][1] @ effects == pytest.approx(7)


def test_visits_keep_their_order_and_groups_count_people():
    sexes = [{"sex": x} for x in (0, 1, 1, 0, 0, 1, 1)]
    found = design(cohort(person="pqqrrss", group="aaabbbb", visit="1010101", covariates=sexes))
    assert {x.label for x in found.contrasts} >= {"visit: 1 against 0", "sex: +1"}
    assert [size for size, _ in found.groups.values()] == [2, 2]


def ratios(series, means):
    noise = np.random.default_rng(0).lognormal(0, 0.03, len(means))
    found = contrasts(series, "pulsatile_secretion", np.tile(means * noise, (2, 1)))
    return {key: np.exp(np.quantile(x, [0.025, 0.5, 0.975])) for key, x in found.items()}


def test_ratios_of_counts_are_those_of_the_visits_means():
    found = ratios(cohort(person="pppqqqrrrsss", visit="abc" * 4), np.kron([2, 3, 4, 3], [1, 2, 8]))
    medians = [found["visit", *x][1] for x in ("ba", "ca", "cb")]
    np.testing.assert_allclose(medians, [2, 8, 4], 0.05)


def test_groups_that_both_double_have_no_interaction():
    series = cohort(person="ppqqrrssttuu", group="a" * 6 + "b" * 6, visit="01" * 6)
    found = ratios(series, np.kron([2, 3, 2.5, 8, 12, 10], [1, 2]))
    lower, _, upper = found["group by visit", "b (1 against 0)", "a (1 against 0)"]
    assert 0.8 < lower < 1 < upper < 1.25


def test_a_group_without_pulses_has_a_small_but_vague_ratio():
    found = ratios(cohort(group="a" * 6 + "b" * 6), np.r_[4, 5, 6, 4, 5, 6, np.zeros(6)])
    _, median, upper = found["group", "b", "a"]
    assert 0.001 < median < 0.02 and 0.1 < upper < 1


@pytest.mark.parametrize("mean", [0, 0.15, 0.3, 0.6, 3])
def test_sparse_counts_give_few_false_effects(mean):
    series, false = cohort(group="a" * 6 + "b" * 6), 0
    for counts in np.random.default_rng(0).poisson(mean, (100, 1, 12)):
        if (found := contrasts(series, "pulse_count", counts).get(("group", "b", "a"))) is not None:
            false += np.prod(np.quantile(found, [0.025, 0.975])) > 0
    assert false <= 9


def test_a_covariates_step_stays_when_a_subject_drops_out():
    ages = np.array([22, 25, 28, 30, 31, 33, 35, 38, 41, 58])
    series, values = cohort(covariates=[{"age": x} for x in ages]), 1.02**ages
    values[-1] = np.nan
    found = contrasts(series, "half_life", values[None], design(series))["age", "+10", ""]
    assert np.exp(np.median(found)) == pytest.approx(1.02**10, 0.01)


@pytest.mark.parametrize(
    ("columns", "remedy"),
    [
        ({"group": "aaaa"}, "Omit --group"),
        ({"group": "ab"}, "add subjects"),
        ({"covariates": [{"age": 3}] * 4}, "same for all"),
        ({"group": "aabb", "covariates": [{"dose": x} for x in (0, 0, 5, 5)]}, "effect of dose"),
    ],
)
def test_a_design_without_an_answer_is_refused_before_any_fit(columns, remedy):
    with pytest.raises(InputError, match=remedy):
        deconvolve(cohort(**columns))


@pytest.mark.slow
@pytest.mark.ci
def test_groups_of_separate_fits(clear):
    series = [series_of(clear, x, group="a") for x in ("s001", "s002", "s003")]
    series += [
        Series(f"{x.subject}b", x.times, 3 * x.values, hormone="lh", group="b") for x in series
    ]
    effects = deconvolve(series).tables["effects"].set_index("quantity")
    wanted = ["pulse_mass", "pulsatile_secretion", "half_life", "pulse_frequency"]
    np.testing.assert_allclose(effects.loc[wanted, "median"], [3, 3, 1, 1], 0.03)
    assert (effects.loc[wanted, "lower"] > 1).tolist() == [True, True, False, False]


@pytest.mark.slow
@pytest.mark.ci
def test_shorter_records_and_those_without_pulses_give_no_false_effects(clear):
    whole = [series_of(clear, x, group="whole") for x in ("s001", "s002", "s003")]
    cut = [
        Series(f"{x.subject} cut", x.times[:28], x.values[:28], hormone="lh", group="cut")
        for x in whole
    ]
    noises = np.random.default_rng(0).lognormal(1, 0.05, (2, len(whole[0].times)))
    flat = [
        Series(f"flat {i}", whole[0].times, x, hormone="lh", group="flat")
        for i, x in enumerate(noises)
    ]
    effects = deconvolve(whole + cut + flat, draws=200).tables["effects"]
    effects = effects.query("reference == 'whole'").set_index(["group", "quantity"])
    short = effects.loc["cut", "median"]
    rates = {
        "pulse_count": short["pulse_frequency"],
        "pulsatile_secretion": short["pulse_frequency"] * short["pulse_mass"],
        "basal_secretion": short["baseline"] / short["half_life"],
    }
    # As totals they would be 0.57 of these.
    assert short[list(rates)].to_dict() == pytest.approx(rates, 0.15)
    assert np.isnan(effects.loc[("cut", "approximate_entropy"), "median"])
    assert np.isnan(effects.loc[("flat", "half_life"), "median"])
    assert effects.loc[("flat", "pulse_count"), "median"] < 0.3


def test_a_plans_power_grows_with_its_size(tmp_path):
    effects = {"pulse_mass": 1.6}
    power, detection = plan(
        tmp_path / "plan.csv", subjects=[3, 20], effects=effects, pool=8, studies=30
    )
    assert 0.05 < power["power_error"].max() < 0.5
    power = power.set_index(["quantity", "subjects"])["power"]
    assert power["pulse_mass", 3] < 0.7 < 0.9 < power["pulse_mass", 20]
    assert power["half_life"].max() < 0.25
    assert (detection["detection_rate"] > 0.8).all() and (tmp_path / "plan_detection.csv").exists()
    for bad in ({"cv": 8}, {"effects": {"mass": 2}}, {"subjects": 1}, {"duration": 6}):
        with pytest.raises(InputError, match="Give"):
            plan(**bad)


def test_ranks_tell_right_draws_from_shifted_ones():
    random = np.random.default_rng(0)
    truth, draws = random.poisson(3, 400), random.poisson(3, (400, 6))
    found = check_ranks({"right": truth, "low": truth}, {"right": draws, "low": draws - 1})
    assert found.loc["right", "p_value"] > 0.01 > found.loc["low", "p_value"]
    assert found.loc["low", "mean_rank"] > 0.6


@pytest.mark.slow
def test_the_calibration_check_passes_a_sound_piece_and_fails_a_wrong_one():
    class Wrong(Normal):
        def sample(self, key, log_mean, parameters):
            return 1.5 * super().sample(key, log_mean, parameters)

    for error, is_sound in ((Normal(), True), (Wrong(), False)):
        model = small_model(RENEWAL, pieces=Pieces(error=error))
        found = calibrate(model, replicates=100, sweeps=100)
        assert (found["p_value"].min() > 0.002) == is_sound, found
