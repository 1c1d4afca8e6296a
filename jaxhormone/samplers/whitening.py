"""Coordinates in which a normal hierarchy's posterior is nearly standard normal.

Individuals are `mean + root @ effect`, with standard normal effects. If each one's likelihood were
the Gaussian `Evidence`, the mean and the effects would be Gaussian given `root`. Whitening by that
is the centred form where data are strong and the non-centred one where they are weak, in every
direction. The evidence only shapes the coordinates: the density stays exact.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar


class Evidence(NamedTuple):
    """Each individual's log likelihood is about `shift @ x - x @ precision @ x / 2`."""

    precision: Float[Array, "size size individuals"]
    shift: Float[Array, "size individuals"]


def _eliminate(system: Array, count: int) -> tuple[Array, Array]:
    """Cholesky's first `count` rows of a precision with its shift as last column, and the rest.

    Written out, because over a last axis of individuals it is faster than a LAPACK call for each.
    """
    rows, columns = [], np.arange(system.shape[1]).reshape(-1, *[1] * (system.ndim - 2))
    for index in range(count):
        # Rounding may spoil a pivot. Any positive one gives valid coordinates.
        pivot = jnp.sqrt(jnp.maximum(system[index, index], 1e-3))
        row = jnp.where(columns > index, system[index] / pivot, (columns == index) * pivot)
        system = system - row[:-1, None] * row
        rows.append(row)
    return jnp.stack(rows), system[count:, count:]


def _solve(upper: Array, values: Array) -> Array:
    places, solved = np.arange(len(upper)).reshape(-1, *[1] * (values.ndim - 1)), values
    for index in reversed(range(len(upper))):
        own = solved[index] / upper[index, index]
        solved = jnp.where(places == index, own, solved - upper[:, index] * own)
    return solved


class Whitening(NamedTuple):
    """The rows of the joint Cholesky factor: the mean's, and each individual's."""

    shared: Float[Array, "size size+1"]
    own: Float[Array, "size 2*size+1 individuals"]

    @classmethod
    def of(cls, evidence: Evidence, root: Array, prior_precision: Array) -> Whitening:
        """The mean's prior is normal about 0, with this diagonal precision."""
        size = len(root)
        both = jnp.concatenate([root, jnp.eye(size)], axis=1)
        mixed = jnp.einsum("ij,ikn->kjn", both, evidence.precision)
        system = jnp.einsum(
            "ki,kjn->ijn", both, jnp.concatenate([mixed, evidence.shift[:, None]], 1)
        )
        system += (np.eye(2 * size, 2 * size + 1) * (np.arange(2 * size + 1) < size))[..., None]
        own, rest = _eliminate(system, size)
        rest = rest.sum(axis=-1) + jnp.eye(size, size + 1) * prior_precision[:, None]
        return cls(_eliminate(rest, size)[0], own)

    @property
    def log_volume(self) -> Scalar:
        """What colouring adds to a log density."""
        return -jnp.log(jnp.diagonal(self.shared)).sum() - jnp.log(jnp.diagonal(self.own)).sum()

    def _offset(self, mean: Array) -> Array:
        return self.own[:, -1] - jnp.sum(self.own[:, len(mean) : -1] * mean[:, None], axis=1)

    def colour_mean(self, white: Array) -> Array:
        return _solve(self.shared[:, :-1], white + self.shared[:, -1])

    def colour_effects(self, mean: Array, white: Array) -> Array:
        return _solve(self.own[:, : len(mean)], white + self._offset(mean))

    def whiten(self, mean: Array, effects: Array) -> tuple[Array, Array]:
        own = jnp.sum(self.own[:, : len(mean)] * effects, axis=1) - self._offset(mean)
        return self.shared[:, :-1] @ mean - self.shared[:, -1], own
