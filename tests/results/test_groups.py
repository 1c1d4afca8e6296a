import numpy as np
import pytest

from jaxhormone.results.groups import difference
from jaxhormone.results.summary import interval


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0.01, 0.1), (0.6, 0.6, 0.9)])
def test_a_subjects_uncertainty_counts_once(effect, least, most):
    random, found = np.random.default_rng(0), []
    for _ in range(150):
        means = random.normal([[[0]], [[effect]]], np.hypot(0.25, 0.35), (2, 1, 8))
        lower, upper = interval(difference(*random.normal(means, 0.35, (2, 100, 8))))
        found.append(lower > 0 or upper < 0)
    assert least < np.mean(found) < most


def test_fractions_differ_by_less_than_one():
    draws = np.array([[0.8, 1.0, 0.1, 0.9], [0.85, 0.9, 0.3, 0.95]])
    assert np.abs(difference(draws[:, :2], draws[:, 2:], is_fraction=True)).max() <= 1
