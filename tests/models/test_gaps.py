import numpy as np
import pytest

from jaxhormone import Series
from jaxhormone.models import calls
from jaxhormone.models.calls import Pulses

TIMES = np.setdiff1d(np.arange(0, 490, 10), np.arange(170, 280, 10))
SERIES = Series("a", TIMES, np.ones(len(TIMES)))


@pytest.mark.parametrize("threshold", [0.5, None])
@pytest.mark.parametrize("masses", [[4], [4, 0.3, 0.3]])
def test_a_sure_pulse_in_a_gap_is_called_once_with_a_wide_interval(masses, threshold):
    random = np.random.default_rng(0)
    unseen = random.uniform(160, 280, (2000, len(masses)))
    times = np.hstack([random.normal([35, 155, 335], 2, (2000, 3)), unseen])
    order = times.argsort()
    pulses = Pulses(np.sort(times), np.array([4, 4, 4, *masses])[order])
    table = calls.call(SERIES, pulses, threshold)
    np.testing.assert_allclose(table["time"], [35, 155, 220, 335], atol=4)
    found = table.loc[2, ["time_lower", "time_upper", "probability", "mass"]]
    assert list(found) == pytest.approx([163, 277, 1, 4], rel=0.02)


def test_a_pulse_that_a_sample_places_keeps_its_time_and_its_call():
    random = np.random.default_rng(0)
    times = random.normal([35, 155, 275, 335], 2, (2000, 4))
    times[:200, 2] = np.nan
    times = np.sort(times)
    table = calls.call(SERIES, Pulses(times, 0 * times + 4))
    np.testing.assert_allclose(table["time"], [35, 155, 275, 335], atol=1)
    assert table.loc[2, "probability"] == pytest.approx(0.9)
