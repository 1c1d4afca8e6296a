"""How the drug drives the response: the built-in turnover, or a script's own equations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Scalar

from jaxhormone.core import compartments, turnover
from jaxhormone.core.compartments import Parameters
from jaxhormone.core.dosing import Timeline
from jaxhormone.engine import compiler
from jaxhormone.errors import InputError
from jaxhormone.models.pkpd.parameters import DRUG, RESPONSE, Link, Parameter

State = Any


@dataclass(frozen=True, eq=False)
class Mechanism:
    """Differential equations for one individual, in JAX. The state may be any pytree.

    `initial(time, parameters)` is the state without drug, `derivative(time, state, concentration,
    parameters)` its change per hour, and `observe(state)` what the response's samples measure.
    """

    parameters: Mapping[str, Parameter]
    initial: Callable[[Scalar, Parameters], State]
    derivative: Callable[[Scalar, State, Scalar, Parameters], State]
    observe: Callable[[State], Scalar] = lambda state: state
    rtol: float = 1e-5
    atol: float = 1e-7

    def check(self) -> None:
        for name, x in self.parameters.items():
            if name in DRUG:
                raise InputError(f"The mechanism's parameter {name} is the drug's. Rename it.")
            if not isinstance(x, Parameter) or x.link not in get_args(Link):
                raise InputError(
                    f"The mechanism's {name} is {x!r}. Give a Parameter whose link is one of "
                    f"{', '.join(get_args(Link))}."
                )
        compiler.watch(self, "The mechanism", self._use, np.float32(1))

    def _use(self, number: Scalar) -> tuple[State, Scalar]:
        own = dict.fromkeys((*DRUG, *self.parameters), number)
        state = self.initial(number, own)
        if not isinstance(observed := self.observe(state), ArrayLike) or np.ndim(observed):
            raise InputError("The mechanism's state is not one number. Give `observe` to pick one.")
        return self.derivative(number, state, number, own), observed

    def respond(self, parameters: Parameters, timeline: Timeline) -> Array:
        """At each interval's start, for a batch along one last axis."""
        from jaxhormone.core import ode  # diffrax takes a while to import.

        def course(own: Parameters, timeline: Timeline) -> Array:
            exposure, _ = compartments.expose(own, timeline)

            def derivative(time: Scalar, elapsed: Scalar, state: State, row: dict) -> State:
                drug = exposure._replace(**row).concentration(elapsed)
                return self.derivative(time, state, drug, own)

            rows = {name: getattr(exposure, name) for name in ("levels", "infusion", "depot")}
            initial = self.initial(jnp.asarray(timeline.start)[0], own)
            states = ode.solve(derivative, initial, timeline, rows, rtol=self.rtol, atol=self.atol)
            return jax.vmap(self.observe)(states)

        shape = len(jnp.asarray(timeline.start)), len(parameters["cl"])
        timeline = jax.tree.map(lambda x: jnp.broadcast_to(x, shape), timeline)
        return jax.vmap(course, -1, -1)(parameters, timeline)


TURNOVER = Mechanism(
    RESPONSE,
    lambda time, own: turnover.steady(own).at(time),
    lambda time, response, drug, own: (
        turnover.production(own, turnover.Clock.at(time), drug) - turnover.loss(own, response)
    ),
)
"""The built-in model as equations, to start another from. Fits take its fast path instead."""


def curves(
    mechanism: Mechanism | None, rule: turnover.Rule, parameters: Parameters, timeline: Timeline
) -> tuple[Array, Array | None]:
    """The drug just before each interval's bolus, and the response if it has parameters."""
    exposure, drug = compartments.expose(parameters, timeline)
    if mechanism:
        return drug, mechanism.respond(parameters, timeline)
    if "kavg" not in parameters:
        return drug, None
    nodes = turnover.place(parameters, exposure, timeline, rule)
    return drug, turnover.respond(parameters, nodes, timeline)
