"""One sweep over a pair: each series' own moves given the other, and jumps in both at once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Scalar

from jaxhormone.core.locations import Points, gaps
from jaxhormone.core.mapping import one_kernel
from jaxhormone.models.deconvolution import extras, jumping, moves
from jaxhormone.models.deconvolution.jumping import Jumper
from jaxhormone.models.deconvolution.model import State
from jaxhormone.models.deconvolution.pair.link import OneToOne
from jaxhormone.models.deconvolution.pair.model import PairModel, PairState
from jaxhormone.models.deconvolution.tuning import Lesson, Tuning, own_masses
from jaxhormone.samplers import birth_death, jumps, surrogate
from jaxhormone.samplers.birth_death import BirthDeathInfo, Configuration, ProcessState
from jaxhormone.samplers.echo import echo, orphaned, toggle
from jaxhormone.samplers.surrogate import Gaussian

CARRYING = ("lag", "median_mass")
"""Of the response. Its data say little of any one pulse, so these must carry the pulses along."""
PAIRED_MIX = ((jumps.birth_or_death, 1.0), (jumps.split_or_merge, 0.5), (jumps.leap, 0.25))
ALONE = 0.1
"""The least share of the paired jumps in which the response stays as it is."""
DRIVER_MIX = ((jumps.shift, 0.87),)
RESPONSE_MIX = ((jumps.birth_or_death, 0.15), (toggle, 0.6), (jumps.shift, 0.1))
LINK_BLOCKS = (
    moves.MASS_PARAMETERS,
    ("log_odds", "interval"),
    ("mass_effect", "mass_correlation"),
    ("lag", "lag_sd"),
)
LINK_SDS = {
    "log_odds": 1.3,
    "interval": 1.3,
    "mass_effect": 0.7,
    "mass_correlation": 0.5,
    "error_correlation": 0.2,
}
"""For the lattices of the response's parameters."""


class _Side(NamedTuple):
    """A series whose continuous unknowns have moved, ready for its jumps."""

    state: State
    process: ProcessState
    rates: tuple[Array, Scalar]


def transported(model: PairModel) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*moves.transported(model.response), *CARRYING)))


def _log_link(model: PairModel, driver: State, response: State, *signals: Array) -> Scalar:
    # HMC is exact with any force, and that of the link on an error SD is weak and costly.
    parameters = jax.lax.stop_gradient((driver.parameters, response.parameters))
    return model.log_pulse_link(driver, response) + model.log_error_link(*parameters, *signals)


def _move_driver(
    key: PRNGKeyArray, model: PairModel, state: PairState, tuning: Tuning, freedom: Scalar
) -> _Side:
    driver, response, _ = state
    other = response.coefficients @ model.response.active_basis(response)

    def log_rest(driver: State, signal: Array) -> Scalar:
        return _log_link(model, driver, response, signal, other)

    target, keys = moves.Conditional(model.driver, log_rest), jax.random.split(key)
    driver, stand_in, transport_rates = moves.transport_parameters(
        keys[0],
        target,
        driver,
        tuning,
        freedom,
        moves.transported(model.driver),
        partial(tuning.prior_factors, model.driver),
        partial(moves.follow_kinetics, model.driver, state.driver),
    )
    root = stand_in.covariance_root()
    driver, rate = moves.move_coefficients(keys[1], target, driver, tuning, freedom, stand_in, root)
    process = birth_death.start_process(driver.pulses, driver.coefficients, stand_in, root)
    return _Side(driver, process, (transport_rates, rate))


def expected_masses(model: PairModel, driver_state: State, response: State) -> tuple[Array, Array]:
    """Each response's median and SD of log, given the driver pulse that it probably follows."""
    driver, parameters = model.trains(driver_state, response)[0], response.parameters
    lags = model.link.lags(parameters)
    leads = response.pulses.times - lags.mean
    index = driver.pulses.nearest(leads)
    scores = driver.mass_scores[index]
    is_near = driver.pulses.active[index] & (abs(leads - driver.pulses.times[index]) < 3 * lags.sd)
    chance = is_near * jax.nn.sigmoid(model.link.response_log_odds(parameters, scores))
    correlation, spread = chance * parameters["mass_correlation"], parameters["mass_spread"]
    medians = own_masses(model.response, response, response.pulses.times)[0]
    medians *= jnp.exp(correlation * spread * scores)
    return medians, spread * jnp.sqrt(1 - correlation**2)


def _move_response(
    key: PRNGKeyArray,
    model: PairModel,
    driver: _Side,
    start: State,
    tuning: Tuning,
    freedom: Scalar,
) -> _Side:
    other = driver.process.configuration.signal

    def log_rest(response: State, signal: Array) -> Scalar:
        is_inside = jnp.all(gaps(response.pulses, model.response.window) > 0)
        link = _log_link(model, driver.state, response, other, signal)
        return jnp.where(is_inside, link, -jnp.inf)

    def prior_fn(response: State) -> Gaussian:
        return tuning.prior_factors(
            model.response, response, expected_masses(model, driver.state, response)
        )

    def follow_lag(response: State) -> tuple[State, float]:
        change = response.pulses.active * (response.parameters["lag"] - start.parameters["lag"])
        return response._replace(
            pulses=start.pulses._replace(times=start.pulses.times + change)
        ), 0.0

    target = moves.Conditional(model.response, log_rest, model.link.priors)
    keys = jax.random.split(key, 3)
    state, stand_in, transport_rates = moves.transport_parameters(
        keys[0], target, start, tuning, freedom, transported(model), prior_fn, follow_lag
    )
    state, rate = moves.move_coefficients(
        keys[1], target, state, tuning, freedom, stand_in, stand_in.covariance_root()
    )
    masses_fn = partial(expected_masses, model, driver.state)
    state = moves.carry_masses(
        keys[2], target, state, "mass_correlation", masses_fn, stand_in, freedom
    )
    # Paired jumps change the driver's masses, so their surrogate must not know them.
    factors = tuning.likelihood_factors(model.response), tuning.prior_factors(model.response, state)
    stand_in = surrogate.build(stand_in.basis, state.active, *factors)
    root = stand_in.covariance_root()
    process = birth_death.start_process(state.pulses, state.coefficients, stand_in, root)
    return _Side(state, process, (transport_rates, rate))


def _jump(
    key: PRNGKeyArray,
    model: PairModel,
    jumpers: tuple[Jumper, Jumper],
    processes: Sequence[ProcessState],
    count_bias: Array,
    rounds: Array,
) -> tuple[list[ProcessState], list[list[BirthDeathInfo]]]:
    """In both series together, then in each alone. The infos are each series' own."""
    leader, follower = jumpers
    lags = model.link.lags(follower.start.parameters)
    lag, is_optional = lags.mean - model.offset, not isinstance(model.link, OneToOne)
    chance = jax.nn.sigmoid(model.link.response_log_odds(follower.start.parameters, 0 * lag))
    alone = is_optional * (ALONE + (1 - 2 * ALONE) * (1 - chance))

    def log_link(first: Configuration, second: Configuration) -> Scalar:
        states = leader.state(first), follower.state(second)
        bias = count_bias[first.points.count + second.points.count]
        return _log_link(model, *states, first.signal, second.signal) + bias

    def log_both(first: Configuration, second: Configuration) -> Scalar:
        return leader.log_density(first) + follower.log_density(second) + log_link(first, second)

    def propose_both(kind: jumps.Proposal) -> Callable[..., Sequence[jumps.Jump]]:
        def propose(uniforms: Array, first: Points, second: Points) -> Sequence[jumps.Jump]:
            lead = kind(uniforms[0], first, leader.proposals)
            return lead, echo(uniforms[1], lead, first, second, lag, lags.sd, alone)

        return propose

    def log_screen(first: Configuration, count: Array) -> Scalar:
        return leader.log_density(first) + count_bias[count]

    keys = jax.random.split(key, 3)
    delayed = partial(birth_death.delayed_kernel, screen_fn=log_screen)

    def jump_both(number: Array, current: Sequence[ProcessState]) -> tuple:
        own_key = jax.random.fold_in(keys[0], number)
        return jumping.jump(own_key, jumpers, current, log_both, propose_both, PAIRED_MIX, delayed)

    (driver, response), paired = jumping.in_rounds(jump_both, rounds, tuple(processes))
    seen = response.configuration
    (driver,), driver_infos = jumping.jump(
        keys[1],
        [leader],
        [driver],
        lambda at: leader.log_density(at) + log_link(at, seen),
        leader.propose,
        DRIVER_MIX,
    )
    seen = driver.configuration

    def propose_response(kind: Callable[..., jumps.Jump]) -> Callable[..., Sequence[jumps.Jump]]:
        if kind is not toggle:
            proposals = orphaned(follower.proposals, seen.points, lag, lags.sd)
            return follower._replace(proposals=proposals).propose(kind)
        return lambda uniforms, points: [toggle(uniforms[0], seen.points, points, lag, lags.sd)]

    (response,), response_infos = jumping.jump(
        keys[2],
        [follower],
        [response],
        lambda at: follower.log_density(at) + log_link(seen, at),
        propose_response,
        # One to one, a series alone can only shift its pulses.
        RESPONSE_MIX if is_optional else RESPONSE_MIX[1:],
    )
    return [driver, response], [[*paired, *driver_infos], response_infos]


@one_kernel
def _move_hyperparameters(
    key: PRNGKeyArray, model: PairModel, driver: State, response: State, signals: Sequence[Array]
) -> tuple[State, State]:
    def log_driver(state: State) -> Scalar:
        return model.driver.log_prior_coefficients(state) + model.log_pulse_link(state, response)

    def log_response(state: State) -> Scalar:
        own = model.response.log_prior_coefficients(state)
        return own + model.response.log_prior_locations(state) + model.log_pulse_link(driver, state)

    def log_errors(state: State) -> Scalar:
        return model.log_error_link(driver.parameters, state.parameters, *signals)

    locations = moves.blocks(model.driver.priors.locations.priors)
    keys = iter(jax.random.split(key, len(locations) + len(LINK_BLOCKS) + 4))
    target = moves.Conditional(model.driver)
    driver = moves.move_on_lattice(next(keys), target, driver, moves.MASS_PARAMETERS, log_driver)
    for names in locations:
        log_prior = model.driver.log_prior_locations
        driver = moves.move_on_lattice(next(keys), target, driver, names, log_prior)
    target = moves.Conditional(model.response, priors=model.link.priors)
    for block in LINK_BLOCKS:
        if names := [name for name in block if name in response.parameters]:
            response = moves.move_on_lattice(
                next(keys), target, response, names, log_response, LINK_SDS
            )
    errors = ["error_correlation"]
    response = moves.move_on_lattice(next(keys), target, response, errors, log_errors, LINK_SDS)

    log_link = partial(_log_link, model)
    leader = moves.Conditional(model.driver, lambda x, own: log_link(x, response, own, signals[1]))
    driver = extras.move(next(keys), leader, driver, signals[0])
    lead = signals[0] if driver.width_scores is None else model.driver.concentration(driver)
    follower = target._replace(log_rest=lambda x, own: log_link(driver, x, lead, own))
    return driver, extras.move(next(keys), follower, response, signals[1])


def sweep(
    key: PRNGKeyArray,
    model: PairModel,
    state: PairState,
    tunings: tuple[Tuning, Tuning],
    count_bias: Float[Array, " counts"],
    placing: Bool[Array, ""],
    rounds: Int[Array, ""] | int = 1,
) -> tuple[PairState, tuple[list[Lesson], Bool[Array, ""]]]:
    """As for a single series, with so many `rounds` of paired jumps.

    `count_bias` is indexed by the sum of the two counts.
    """
    keys = jax.random.split(key, 7)
    first_model, second_model = (extras.while_placing(x, placing) for x in model[:2])
    model = model._replace(driver=first_model, response=second_model)
    freedom = jnp.where(placing, 0, 1).astype(count_bias.dtype)
    driver = _move_driver(keys[0], model, state, tunings[0], freedom)
    response = _move_response(keys[1], model, driver, state.response, tunings[1], freedom)
    jumpers = (
        Jumper.of(model.driver, driver.state, tunings[0]),
        Jumper.of(model.response, response.state, tunings[1]),
    )
    processes = driver.process, response.process
    ends, infos = _jump(keys[2], model, jumpers, processes, count_bias, jnp.asarray(rounds))
    jumped = list(
        map(Jumper.finish, jumpers, keys[5:], (end.configuration for end in ends), strict=True)
    )
    signals = [end.configuration.signal for end in ends]
    moved = _move_hyperparameters(keys[3], model, jumped[0], jumped[1], signals)
    first = moves.hold(jumped[0], moved[0], placing, ["interval"])
    second = moves.hold(jumped[1], moved[1], placing, ["median_mass"])
    lessons = list(
        map(Jumper.lesson, jumpers, (driver.rates, response.rates), infos, signals, strict=True)
    )
    state = PairState(first, second, model.sample_partners(keys[4], first, second))
    return state, (lessons, jumping.is_full([*infos[0], *infos[1]]))
