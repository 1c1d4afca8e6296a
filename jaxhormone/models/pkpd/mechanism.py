"""How the drug drives the response: the built-in turnover, or a script's own equations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Scalar

from jaxhormone.core import compartments, turnover
from jaxhormone.core.compartments import Parameters
from jaxhormone.core.dosing import Timeline
from jaxhormone.models.pkpd.parameters import RESPONSE, Parameter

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
