"""The joint density of one stage: the drug, the response given the drug, or both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.linalg import block_diag
from jaxtyping import Array, Float, Scalar

from jaxhormone.core import assay, compartments, turnover
from jaxhormone.core.compartments import Parameters
from jaxhormone.core.indexing import take
from jaxhormone.core.mapping import unfused
from jaxhormone.models.pkpd.design import Design
from jaxhormone.models.pkpd.mechanism import Mechanism, curves
from jaxhormone.models.pkpd.parameters import Link, named

Offsets = Float[Array, "parameters individuals"]
"""Linked values, less their prior centres."""
Numbers = Array | np.ndarray
SPREAD_FREEDOM, SPREAD_SCALE, CONCENTRATION = 4.0, 0.25, 2.0


@jax.tree_util.register_static
@dataclass(frozen=True)
class Structure:
    """The parameters that this stage samples. The first `correlated` of them are."""

    names: tuple[str, ...]
    links: tuple[Link, ...]
    individuals: int
    correlated: int = 0
    mechanism: Mechanism | None = None

    @property
    def has_tissue(self) -> bool:
        return "vt" in self.names

    @property
    def named_links(self) -> dict[str, Link]:
        return dict(zip(self.names, self.links, strict=True))


class Model(NamedTuple):
    """`fixed` holds each individual's parameters from an earlier stage."""

    structure: Structure
    design: Design
    centres: Numbers
    doubts: Numbers
    spreads: Numbers
    window: Scalar | float
    error_scales: dict[str, Any]
    fixed: Mapping[str, Any]

    @property
    def has_quadrature(self) -> bool:
        return "response" in self.design.samples and self.structure.mechanism is None

    def predictor(self, rule: turnover.Rule) -> Callable[[Offsets], dict[str, Array]]:
        """Of each kind of sample, on the scale of its values."""
        (timeline, owner, samples), nodes = self.design, None
        fixed = {name: x[owner] for name, x in self.fixed.items()}
        if fixed and self.has_quadrature and rule.panels == 1:
            # Here, they are computed once for all the evaluations of a trajectory.
            nodes = turnover.place(fixed, compartments.expose(fixed, timeline)[0], timeline, rule)

        def predict(offsets: Offsets) -> dict[str, Array]:
            rows = take(offsets.T + self.centres, owner).T
            own = fixed | named(self.structure.named_links, rows, self.window)
            own = unfused(own)
            if nodes is None:
                drug, response = curves(self.structure.mechanism, rule, own, timeline)
            else:
                drug, response = None, turnover.respond(own, nodes, timeline)
            found = {}
            for kind, x in samples.items():
                curve = drug if kind == "drug" else response
                found[kind] = take(jnp.ravel(curve), x.interval * len(owner) + x.course)  # type: ignore[arg-type]
                if kind == "drug":
                    added = x.bolus * take(1 / own["vc"], x.course)
                    found[kind] = turnover.log_level(found[kind] + added)
            return found

        return predict

    def log_terms(self, means: dict[str, Array], errors: Parameters) -> Array:
        """Each sample's log likelihood, the drug's first."""
        terms = []
        for kind, samples in sorted(self.design.samples.items()):
            sd = error_sd(kind, means[kind], errors)
            terms.append(assay.log_error((samples.values - means[kind]) / sd, sd, samples.censored))
        return jnp.concatenate(terms)


def error_sd(kind: str, mean: Array, errors: Parameters) -> Array:
    """Of the drug's log, or of the response itself. It takes NumPy arrays too."""
    if kind == "drug":
        return errors["drug_error"] + 0 * mean
    return ((errors["proportional_error"] * mean) ** 2 + errors["additive_error"] ** 2) ** 0.5


def covariance_root(tau: Array, correlation: Array | None) -> Array:
    if correlation is None:
        return jnp.diag(tau)
    return tau[:, None] * block_diag(correlation, jnp.eye(len(tau) - len(correlation)))


def hierarchy(model: Model, predict: Callable[[Offsets], dict[str, Array]]) -> None:
    """The NumPyro model."""
    size, correlated = len(model.structure.names), model.structure.correlated
    mean = numpyro.sample("mean", dist.Normal(0, model.doubts).to_event(1))
    # Truncated at 0. The constant that this loses would cost an incomplete beta function.
    tau = numpyro.sample("tau", dist.ImproperUniform(dist.constraints.positive, (), (size,)))
    spreads = dist.StudentT(SPREAD_FREEDOM, model.spreads, SPREAD_SCALE)
    numpyro.factor("spreads", spreads.log_prob(tau).sum())
    correlation = None
    if correlated:
        correlation = numpyro.sample("correlation", dist.LKJCholesky(correlated, CONCENTRATION))
    shape = size, model.structure.individuals
    effects = numpyro.sample("effects", dist.Normal().expand(shape).to_event(2))
    errors = {x: numpyro.sample(x, dist.HalfCauchy(y)) for x, y in model.error_scales.items()}
    offsets = mean[:, None] + covariance_root(tau, correlation) @ effects
    numpyro.factor("samples", model.log_terms(predict(offsets), errors).sum())
