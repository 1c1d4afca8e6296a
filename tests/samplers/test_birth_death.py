import jax
import jax.numpy as jnp
import numpy as np

from jaxhormone.core.locations import Points, Window
from jaxhormone.samplers import birth_death, echo, jumps, surrogate
from jaxhormone.samplers.surrogate import Gaussian

WINDOW, SLOTS, TIMES = Window(0.0, 100.0), 5, np.linspace(0, 100, 20, dtype=np.float32)
EVEN = jumps.Tuning(WINDOW, None, None, 1.0, 1.0).aimed(jnp.ones(20))


def response(times):
    return jnp.exp(-0.02 * (TIMES[None] - times[:, None]) ** 2)


@jax.jit
def jump_from(count, log_odds_of_more):
    points = Points(jnp.array([20.0, 50, 80, 90, 0]), count)
    factors = [Gaussian(jnp.ones(n), jnp.zeros(n)) for n in (len(TIMES), SLOTS)]
    stand_in = surrogate.build(response(points.times), points.active, *factors)
    start = birth_death.start_process(
        points, jnp.zeros(SLOTS), stand_in, stand_in.covariance_root()
    )

    def logdensity_fn(at):
        surplus = at.points.count - points.count
        return jnp.where(surplus < 0, -jnp.inf, surplus * log_odds_of_more)

    target = birth_death.Target(
        [birth_death.Process(response, WINDOW, factors[0], lambda times: factors[1])],
        logdensity_fn,
        lambda uniforms, points: [jumps.birth_or_death(uniforms[0], points, EVEN)],
    )
    state = birth_death.init([start], logdensity_fn)
    end, info = birth_death.kernel(jax.random.key(0), state, target, 40)
    return end.processes[0].points.count, info.is_full.any()


def test_slots_run_out_only_for_a_jump_that_would_be_accepted():
    assert jump_from(3, 50.0) == (3, True)
    assert jump_from(3, -50.0) == (3, False)
    assert jump_from(4, -50.0) == (4, True)


def test_a_followers_own_births_keep_away_from_where_lags_lead():
    leader = Points(jnp.array([22.5, 70.0]), jnp.int32(1))
    weights = np.asarray(echo.orphaned(EVEN, leader, lag=10.0, lag_sd=1.0).birth_weights)
    assert np.flatnonzero(weights < weights.max()).tolist() == [6]
    assert weights.min() > 0 and np.isclose(weights.sum(), 1)
