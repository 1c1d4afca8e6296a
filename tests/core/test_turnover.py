"""The closed form and the quadrature, against diffrax on the equations as the paper has them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

from jaxhormone.core import compartments, dosing, ode, turnover
from jaxhormone.core.dosing import Dose
from jaxhormone.models.pkpd.mechanism import TURNOVER

TIMES = np.array([0, 0.1, 1, 3, 5, 6, 9, 12, 18, 24, 36.0])
SCHEDULES = {
    "the paper's": [Dose(0, 10), Dose(0, 7, 3)],
    "saline": [],
    "infusions that overlap": [Dose(0, 1, 3), Dose(1, 2, 0.25), Dose(12, 1, 6)],
    "a depot and repeats": [
        Dose(0, 4, depot=True),
        Dose(9, 1),
        Dose(9, 1),
        Dose(24, 3, depot=True),
    ],
}
CENTRES = {"cl": 0.5, "cld": 0.9, "vc": 0.9, "vt": 0.7, "ka": 3, "kavg": 37, "kout": 0.8}
CENTRES |= {"ic50": 0.02, "n": 2}


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def draws(count):
    """As wide as the prior of an individual, and a third with a Hill exponent of 30."""
    normal = np.random.default_rng(0).normal
    values = {name: x * np.exp(normal(0, 1.15, count)) for name, x in CENTRES.items()}
    values["n"][::3] = 30
    shares = {
        name: expit(normal(0, 2.5, count)) for name in ("alpha", "imax", "t0", "bioavailability")
    }
    return values | shares | {"t0": 24 * shares["t0"] - 12}


def fast(p, timeline):
    exposure, drug = compartments.expose(p, timeline)
    nodes = turnover.place(p, exposure, timeline, turnover.PRECISE)
    return jnp.stack([drug, turnover.respond(p, nodes, timeline)])


def solved(p, timeline):
    def derivative(time, _, state, row):
        depot, central, tissue, response = state
        flow = p["cld"] * (tissue - central)
        given = row.rate + p["ka"] * depot
        change = TURNOVER.derivative(time, response, central, p)
        return (
            -p["ka"] * depot,
            (given - p["cl"] * central + flow) / p["vc"],
            -flow / p["vt"],
            change,
        )

    def dose(state, row):
        depot, central = p["bioavailability"] * row.depot, row.bolus / p["vc"]
        return state[0] + depot, state[1] + central, *state[2:]

    initial = *jnp.zeros(3), TURNOVER.initial(0.0, p)
    states = ode.solve(derivative, initial, timeline, timeline, dose, 1e-12, 1e-22, 2**14)
    return jnp.stack([states[1], states[3]])


def test_values_and_gradients_agree_over_the_prior():
    timelines = dosing.stack([dosing.timeline(doses, TIMES) for doses in SCHEDULES.values()])
    weights = np.random.default_rng(1).uniform(0.5, 1, len(timelines.start))

    def both(method):
        def summary(p, timeline):
            curves = method(p, timeline)
            return weights @ (jnp.log(curves[1]) + jnp.log(curves[0] + 1e-6)), curves

        return jax.jit(jax.grad(summary, has_aux=True))

    methods, values, errors = (both(fast), both(solved)), draws(60), []
    for index in range(60):
        p = {name: x[index] for name, x in values.items()}
        timeline = jax.tree.map(lambda x, i=index: x[:, i % len(SCHEDULES)], timelines)
        (ours, curves), (theirs, reference) = (method(p, timeline) for method in methods)
        np.testing.assert_allclose(curves, reference, rtol=1e-6, atol=1e-14)
        slopes = np.array([[x[name] * p[name] for name in p] for x in (ours, theirs)])
        errors.append(np.abs(slopes[0] - slopes[1]).max() / np.abs(slopes[1]).max())
    assert max(errors) < 1e-6, np.sort(errors)[-5:]


def test_constant_exposure_settles_into_the_periodic_state():
    p = CENTRES | {"alpha": 0.6, "imax": 0.9, "t0": 9.0}
    timeline = dosing.timeline([Dose(0, 0.02 * 0.5 * 200, 200)], np.arange(170, 200.0))
    expected = turnover.steady(p, 0.02).at(timeline.start[-30:])
    np.testing.assert_allclose(jax.jit(fast)(p, timeline)[1, -30:], expected, rtol=1e-9)


def test_absorption_as_fast_as_a_mode_is_no_singularity():
    p = {name: float(CENTRES[name]) for name in ("cl", "cld", "vc", "vt")}
    timeline, rate = dosing.timeline([Dose(0, 1, depot=True)], [2.0]), compartments.modes(p)[0][1]
    level = jax.value_and_grad(lambda ka: compartments.expose(p | {"ka": ka}, timeline)[1][-1])
    (value, slope), (lower, _), (upper, _) = (level(rate + x) for x in (0, -1e-4, 1e-4))
    np.testing.assert_allclose([value, slope], [(lower + upper) / 2, (upper - lower) / 2e-4], 1e-6)


def test_one_compartment_follows_batemans_curve():
    p, doses = {"cl": 2.8, "vc": 32.0, "ka": 1.5}, [Dose(0, 300, depot=True), Dose(0, 50)]
    timeline, rate = dosing.timeline(doses, TIMES[1:]), 2.8 / 32
    kept, unabsorbed = np.exp(-rate * TIMES[1:]), np.exp(-1.5 * TIMES[1:])
    expected = (50 * kept + 300 * 1.5 / (1.5 - rate) * (kept - unabsorbed)) / 32
    found = compartments.expose(p, timeline)[1][timeline.find(TIMES[1:])]
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert compartments.terminal_half_life(p) == pytest.approx(np.log(2) / rate)
