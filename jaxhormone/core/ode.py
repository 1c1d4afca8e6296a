"""Any right-hand side along a dosing timeline, by diffrax."""

from collections.abc import Callable
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
from jaxtyping import Scalar

from jaxhormone.core.dosing import Timeline

State = Any
Input = Any


def solve(
    derivative: Callable[[Scalar, Scalar, State, Input], State],
    initial: State,
    timeline: Timeline,
    inputs: Input,
    dose: Callable[[State, Input], State] = lambda state, _: state,
    rtol: float = 1e-6,
    atol: float = 1e-8,
    max_steps: int = 512,
) -> State:
    """The state at each interval's start, before its doses, for one timeline.

    `inputs` is a pytree with a row for each interval. `derivative(time, elapsed, state, row)` also
    gets the time since the interval began, and `dose(state, row)` adds its doses. Where the solver
    fails within an interval's `max_steps`, the state is NaN from there on.
    """
    controller = diffrax.PIDController(rtol=rtol, atol=atol)

    def advance(state: State, given: tuple) -> tuple[State, State]:
        start, length, row = given

        # Time runs from 0 to 1, so that an interval without length is no special case.
        def field(share: Any, now: State, _: None) -> State:
            change = derivative(start + share * length, share * length, now, row)
            return jax.tree.map(lambda x: x * length, change)

        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(field),
            diffrax.Tsit5(),
            0.0,
            1.0,
            0.25,
            dose(state, row),
            stepsize_controller=controller,
            max_steps=max_steps,
            throw=False,
        )
        solved = solution.result == diffrax.RESULTS.successful
        return jax.tree.map(lambda x: jnp.where(solved, x[0], jnp.nan), solution.ys), state

    return jax.lax.scan(advance, initial, (timeline.start, timeline.length, inputs))[1]
