from dataclasses import replace

import numpy as np
import pytest

from jaxhormone import Series, simulate
from jaxhormone.models.deconvolution.pair import evidence
from jaxhormone.models.deconvolution.presets import PRESETS

SUBJECTS = 30


@pytest.fixture(scope="module")
def cohort():
    series, pulses, _ = simulate(scenario="pairs", subjects=SUBJECTS, seed=8)
    trains = pulses.query("hormone == 'lh' and 7.5 < time < 1440").groupby("subject")
    return [
        (trains.get_group(name), Series(name, rows["time (min)"], rows["fsh"]))
        for name, rows in series.groupby("subject")
    ]


def share_coupled(pairs, verdicts=("coupled",)):
    presets = PRESETS["lh"], PRESETS["fsh"]
    found = [
        evidence.weigh(x["time"].to_numpy(), x["mass"].to_numpy(), own, own, presets)
        for x, own in pairs
    ]
    return np.mean([x.verdict in verdicts for x in found])


def test_true_pairs_are_coupled_and_swapped_ones_are_not(cohort):
    trains, responses = zip(*cohort, strict=True)
    assert share_coupled(cohort) >= 0.8
    assert share_coupled(zip(trains, responses[1:], strict=False)) <= 0.11


def test_a_flat_response_is_not_coupled(cohort):
    random = np.random.default_rng(0)
    flat = [(x, replace(own, values=random.lognormal(0, 0.07, 192))) for x, own in cohort]
    assert share_coupled(flat, ("coupled", "unclear")) <= 1 / SUBJECTS


@pytest.mark.parametrize(
    ("coupled", "others", "verdict"),
    [(20, 1, "unclear"), (5, 0, "not coupled"), (20, 20, "not coupled")],
)
def test_a_doubtful_pair_is_linked_only_among_many_coupled_ones(coupled, others, verdict):
    factors = [1.5, *[0.5] * others, *[50.0] * coupled]
    found = [x.verdict for x in evidence.as_cohort(list(map(evidence.Evidence, factors)))]
    assert found == [verdict, *["not coupled"] * others, *["coupled"] * coupled]


def test_one_clear_response_in_a_short_record_favours_a_link():
    times, presets = np.arange(0, 480, 10.0), (PRESETS["lh"], PRESETS["fsh"])
    curve = 3 + 2 * (times > 215) * 0.5 ** ((times - 215) / 240)
    response = Series("a", times, np.random.default_rng(0).lognormal(np.log(curve), 0.02))
    found = evidence.weigh(np.array([200.0]), np.ones(1), response, response, presets)
    assert found.bayes_factor > 2
    assert np.all(np.abs(found.lags - 15) < 10)


def test_a_driver_without_pulses_gives_no_evidence(cohort):
    train, response = cohort[0]
    assert share_coupled([(train[:0], response)]) == 0
