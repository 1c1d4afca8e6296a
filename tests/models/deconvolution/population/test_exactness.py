"""The population sampler's exactness. Each check also has to catch a broken ratio."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxhormone.core.mapping import each
from jaxhormone.models.deconvolution.pair.model import PairModel
from jaxhormone.models.deconvolution.population import build, carry, chain
from jaxhormone.models.deconvolution.population.model import Population, sides, with_sides
from jaxhormone.samplers import hierarchy
from tests.judging import LARGEST_Z, worst
from tests.models.deconvolution import exactness
from tests.models.deconvolution.pair import test_exactness as paired
from tests.models.deconvolution.test_exactness import SINGLE, usual_model

FAULTS = ("jacobian", "gibbs")
CENTRES = {"half_life": 30, "width": 4, "error_sd": 0.25, "mass_spread": 0.4, "interval": 70}
CENTRES |= {"baseline": 1, "median_mass": 1.2, "lag_sd": 5, "log_odds": 4}
pytestmark = pytest.mark.slow


def fault(name=None):
    return np.array([name == other for other in FAULTS], float)


def small_population(member, person=(0, 0, 1), error=0.25):
    """Three records in two groups. By default two are one person's."""
    first, *rest = sides(member)
    member = with_sides(member, [first._replace(priors=first.priors._replace(closest=20.0)), *rest])
    features, is_repeated = build.features_of(member), len(set(person)) < 3
    names = np.array([x.name for x in features.each])
    centres, ones = (
        np.log([(CENTRES | {"error_sd": error}).get(x, 1) for x in names]),
        np.ones(len(names)),
    )
    shared = hierarchy.Hierarchy(
        design=np.array([[1, -0.5], [1, 0.5], [1, 0.0]]),
        allowed=np.stack([ones, np.isin(names, build.AFFECTED)]),
        centres=np.stack([centres, 0 * ones]),
        doubts=0.25 * np.stack([ones, ones]),
        spreads=np.tile(0.2 * ones, (1 + is_repeated, 1)),
        shapes=np.tile(4 * ones, (1 + is_repeated, 1)),
        person=np.array(person),
        visits=np.bincount(person) * 1.0 if is_repeated else np.zeros(0),
    )
    offsets = np.outer([0.2, -0.3, 0.1], np.isin(names, list(build.CONCENTRATIONS)))
    return Population(jax.tree.map(lambda x: np.stack([x] * 3), member), features, offsets, shared)


def kind(model):
    return paired.PAIR if isinstance(model.members, PairModel) else SINGLE


def tuning(model):
    means, sds = (jnp.ones(model.offsets.shape[1]),) * 2
    own = jax.vmap(lambda x: kind(model).tuning(model.features.condition(x, means, sds)))
    weights = chain._usable(model)
    slopes = jnp.eye(weights.size).at[0, jnp.array([3, len(means) + 4])].set(-0.3)
    slopes = slopes.reshape(2 * weights.shape)
    return own(model.members), carry.Directions(jnp.full_like(weights, 0.3), weights, slopes)


def features(state):
    """The shared parameters, a person's, and the first record's."""
    first, (rows, people) = jax.tree.map(lambda x: x[0], state.members), state.position
    own = (paired.features if len(sides(first)) == 2 else exactness.features)(first)
    shared = {f"shared {index}": rows[index] for index in np.ndindex(rows.shape)}
    return own | shared | {f"person {i}": x for i, x in enumerate(people[:1].ravel())}


def observe(key, model, state):
    items = jax.random.split(key, 3), model.members, state.members
    return model._replace(members=each(lambda x: kind(model).observe(*x), items))


def patches(faults):
    def shift(*args, original=carry._shift):
        state, log_jacobian = original(*args)
        return state, log_jacobian - faults[0] * args[-1].sum()

    def gibbs(key, model, *rest, original=hierarchy.kernel):
        return original(key, model._replace(shapes=model.shapes * (1 - 0.7 * faults[1])), *rest)

    return (carry, "_shift", shift), (hierarchy, "kernel", gibbs)


POPULATION = exactness.Case(
    chain.step,
    tuning,
    features,
    observe,
    lambda model, state: each(
        lambda x: kind(model).log_likelihood(*x), (model.members, state.members)
    ).sum(),
    patches,
    replicates=2000,
    start=lambda state, tuned, _: chain.Chain(
        state, *tuned, 0 * tuned[1].sizes, jnp.array([1, 2, 1])
    ),
    record=chain.record,
)


@pytest.mark.parametrize(
    "model",
    [small_population(usual_model()), small_population(paired.small_pair(), (0, 1, 2))],
    ids=["visits", "pairs"],
)
def test_geweke(model):
    share = 0.5 if isinstance(model.members, PairModel) else 1
    scores = exactness.geweke_scores(POPULATION, model, fault(), share)
    assert worst(scores) < LARGEST_Z, scores


@pytest.mark.parametrize("name", FAULTS)
def test_geweke_catches_a_broken_ratio(name):
    model = small_population(usual_model())
    assert worst(exactness.geweke_scores(POPULATION, model, fault(name), 0.25)) > LARGEST_Z


def noisy_population():
    """Six samples a record, since the reference weighs prior draws."""
    values = [2, 0.8, 0.8, 1.6, 5, 2.2, 3.9, 1.2, 2.5, 0.8, 1.4, 4.6, 1.8, 3.6, 2, 0.8]
    member = exactness.censored(usual_model(), np.log(values))
    samples = member.samples._replace(present=np.arange(exactness.SAMPLES) % 3 == 0)
    return small_population(member._replace(samples=samples), error=0.6)


@pytest.mark.parametrize(
    "model",
    [small_population(usual_model(present=False)), noisy_population()],
    ids=["prior", "posterior"],
)
def test_chains_reach_the_reference_unless_a_ratio_is_broken(model):
    scores = exactness.reference_scores(POPULATION, model, fault(), sweeps=100)
    assert worst(scores) < LARGEST_Z, scores
    assert (
        worst(exactness.reference_scores(POPULATION, model, fault("gibbs"), sweeps=15)) > LARGEST_Z
    )


def test_calibration_holds_unless_a_ratio_is_broken():
    model = small_population(usual_model())
    assert exactness.calibration_p_value(POPULATION, model, fault(), 150, 100) > 0.002
    assert exactness.calibration_p_value(POPULATION, model, fault("gibbs"), 300, 15) < 0.002
