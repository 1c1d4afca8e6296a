"""A normal linear model of several features of many records, and its Gibbs sampler.

A record's feature is its row of the design times the effects, plus its person's deviation where
people have several records, plus its own. Features are independent.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from jaxhormone.samplers import lattice


class Position(NamedTuple):
    """`rows` has each column's effects, the log SD of records, and that of people if there is one.

    `people` are their deviations, in that SD.
    """

    rows: Float[Array, "rows features"]
    people: Float[Array, "people features"]


class Hierarchy(NamedTuple):
    """`design` has a column of ones first. An effect counts only where it is `allowed`.

    Effects have normal priors. The SDs have gamma priors, with means `spreads` and `shapes`.
    `visits` counts each person's records; it is empty, and `person` is unused, if nobody has two.
    """

    design: Float[Array, "records columns"]
    allowed: Float[Array, "columns features"]
    centres: Float[Array, "columns features"]
    doubts: Float[Array, "columns features"]
    spreads: Float[Array, "levels features"]
    shapes: Float[Array, "levels features"]
    person: Int[Array, " records"]
    visits: Float[Array, " people"]

    @property
    def columns(self) -> int:
        return self.design.shape[1]

    def given(self, position: Position) -> tuple[Float[Array, "records features"], Array]:
        """The mean and the SD of each record's features."""
        means = self.design @ (position.rows[: self.columns] * self.allowed)
        if self.visits.size:
            means += (position.people * jnp.exp(position.rows[-1]))[self.person]
        return means, jnp.exp(position.rows[self.columns])

    def log_spreads(self, log_sds: Array) -> Scalar:
        return jnp.sum(self.shapes * (log_sds - jnp.exp(log_sds) / self.spreads))

    def log_prior(self, rows: Float[Array, "rows features"]) -> Scalar:
        effects = -0.5 * ((rows[: self.columns] - self.centres) / self.doubts) ** 2
        return effects.sum() + self.log_spreads(rows[self.columns :])

    def sample_prior(self, key: PRNGKeyArray) -> Position:
        keys = jax.random.split(key, 3)
        effects = self.centres + self.doubts * jax.random.normal(keys[0], self.centres.shape)
        sds = jax.random.gamma(keys[1], self.shapes) * self.spreads
        people = jax.random.normal(keys[2], (len(self.visits), self.centres.shape[1]))
        return Position(jnp.concatenate([effects, jnp.log(sds / self.shapes)]), people)

    def by_person(self, values: Array) -> Array:
        return jax.ops.segment_sum(values, self.person, len(self.visits))


def _feature(key: PRNGKeyArray, model: Hierarchy, rows: Array, values: Array) -> Position:
    """One feature's SDs and then its effects, with the people summed out, and then the people."""
    keys, (records, columns) = jax.random.split(key, 3), model.design.shape
    design, visits = model.design * model.allowed, model.visits
    residuals = values - design @ rows[:columns]
    totals, squares = model.by_person(residuals), residuals @ residuals

    def log_density(*log_sds: Scalar) -> Scalar:
        own, shared = jnp.exp(2 * log_sds[0]), jnp.exp(2 * log_sds[-1])
        form = (squares - jnp.sum(totals**2 * shared / (own + visits * shared))) / own
        log_determinant = 2 * records * log_sds[0] + jnp.log1p(visits * shared / own).sum()
        prior = model.log_spreads(jnp.stack(log_sds))
        return prior - 0.5 * (form + log_determinant)

    sds = jnp.full_like(rows[columns:], records**-0.5)
    log_sds = lattice.kernel(keys[0], rows[columns:], log_density, sds)
    own, shared = jnp.exp(2 * log_sds[0]), jnp.exp(2 * log_sds[-1])
    pull, sums = shared / (own + visits * shared), model.by_person(design)
    precision = (design.T @ design - (sums.T * pull) @ sums) / own + jnp.diag(model.doubts**-2)
    # As a step from the present effects, since the values' own size would swamp float32.
    slope = (residuals @ design - (totals * pull) @ sums) / own
    slope += (model.centres - rows[:columns]) / model.doubts**2
    factor = jnp.linalg.cholesky(precision)
    whitened = solve_triangular(factor, slope, lower=True)
    whitened += jax.random.normal(keys[1], (columns,), rows.dtype)
    step = solve_triangular(factor, whitened, lower=True, trans="T")
    noise = jax.random.normal(keys[2], visits.shape, rows.dtype)
    people = (pull * (totals - sums @ step) + jnp.sqrt(pull * own) * noise) / jnp.sqrt(shared)
    return Position(jnp.append(rows[:columns] + step, log_sds), people)


def kernel(
    key: PRNGKeyArray,
    model: Hierarchy,
    position: Position,
    values: Float[Array, "records features"],
) -> Position:
    """Given every record's features. It mixes well where the records' data pin those."""
    keys, axes = jax.random.split(key, values.shape[1]), Hierarchy(None, 1, 1, 1, 1, 1, None, None)  # type: ignore[arg-type]
    return jax.vmap(_feature, (0, axes, 1, 1), 1)(keys, model, position.rows, values)
