"""The joint density of a population: each member's own, under priors that a hierarchy gives.

A member is a single series or a pair. Its *sides* are its one or two series.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array, Float, PRNGKeyArray, Scalar
from numpyro.distributions import biject_to
from numpyro.distributions.transforms import ExpTransform, Transform

from jaxhormone.core.mapping import each
from jaxhormone.models.deconvolution.model import Model, State
from jaxhormone.models.deconvolution.pair.model import PairModel, PairState
from jaxhormone.samplers.hierarchy import Hierarchy, Position
from jaxhormone.samplers.rejection import by_rejection

Member = Model | PairModel
LOGGED = ("half_life", "baseline", "median_mass", "interval", "width", "error_sd")
"""Pooled as logs, so that their effects are ratios. The rest are mapped from their own supports."""


def sides(member: Any) -> tuple[Any, ...]:
    """Of a member's model or state."""
    return member[:2] if isinstance(member, PairModel | PairState) else (member,)


def with_sides(member: Any, new: Sequence[Any]) -> Any:
    return member._replace(driver=new[0], response=new[1]) if len(new) == 2 else new[0]


@dataclass(frozen=True)
class Feature:
    """A parameter of one side, or of the link, that is normal over the population."""

    side: int
    name: str
    of_link: bool = False

    def prior(self, member: Any) -> dist.Distribution:
        """That of a lone member."""
        return (member.link.priors if self.of_link else sides(member)[self.side].independent)[
            self.name
        ]

    def bend(self, member: Member) -> Transform:
        """From the real line."""
        return ExpTransform() if self.name in LOGGED else biject_to(self.prior(member).support)

    def value(self, state: State | PairState) -> Scalar:
        own = sides(state)[self.side]
        return own.coefficients[0] if self.name == "baseline" else own.parameters[self.name]


@jax.tree_util.register_static
@dataclass(frozen=True)
class Features:
    each: tuple[Feature, ...]

    def free(self, member: Member, state: State | PairState) -> Float[Array, " features"]:
        return jnp.stack([x.bend(member).inv(x.value(state)) for x in self.each])

    def condition(self, member: Any, means: Array, sds: Array) -> Any:
        """The member with these normals as its priors."""
        pooled: list[dict[str, dist.Distribution]] = [{} for _ in sides(member)]
        linking: dict[str, dist.Distribution] = {}
        for feature, mean, sd in zip(self.each, means, sds, strict=True):
            if feature.name in LOGGED:
                prior = dist.LogNormal(mean, sd, validate_args=False)
            else:
                normal = dist.Normal(mean, sd, validate_args=False)
                prior = dist.TransformedDistribution(
                    normal, feature.bend(member), validate_args=False
                )
            (linking if feature.of_link else pooled[feature.side])[feature.name] = prior
        if linking:
            member = member._replace(link=member.link._replace(**linking))
        own = [x._replace(pooled=y) for x, y in zip(sides(member), pooled, strict=True)]
        return with_sides(member, own)


class PopulationState(NamedTuple):
    """`members` are their states, stacked."""

    position: Position
    members: Any


class Population(NamedTuple):
    """`members` are their models, stacked.

    Each divides its concentrations by its own level, whose log is in `offsets`.
    """

    members: Any
    features: Features
    offsets: Float[Array, "members features"] | np.ndarray
    hierarchy: Hierarchy

    def priors(self, position: Position) -> tuple[Float[Array, "members features"], Array]:
        """The features' means on each member's own scale, and their SDs."""
        means, sds = self.hierarchy.given(position)
        return means - self.offsets, sds

    def values(self, states: Any) -> Float[Array, "members features"]:
        return jax.vmap(self.features.free)(self.members, states) + self.offsets

    def log_density(self, state: PopulationState) -> Scalar:
        """The joint density, up to a constant."""
        position, (means, sds) = state.position, self.priors(state.position)

        def own(item: tuple) -> Scalar:
            return self.features.condition(item[0], item[1], sds).log_density(item[2])

        total = each(own, (self.members, means, state.members)).sum()
        return total + self.hierarchy.log_prior(position.rows) - 0.5 * jnp.sum(position.people**2)

    def sample_prior(self, key: PRNGKeyArray, slots: int) -> PopulationState:
        """By rejection, so it suits only a small population."""

        def propose(key: PRNGKeyArray) -> tuple[PopulationState, Scalar]:
            shared, own = jax.random.split(key)
            position = self.hierarchy.sample_prior(shared)
            means, sds = self.priors(position)
            states, log_chances = each(
                lambda x: self.features.condition(x[1], x[2], sds).propose_prior(x[0], slots),
                (jax.random.split(own, len(means)), self.members, means),
            )
            return PopulationState(position, states), log_chances.sum()

        return by_rejection(key, propose)
