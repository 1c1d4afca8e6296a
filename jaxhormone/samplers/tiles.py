"""A basis whose cost is linear in the samples, for responses that end in exponential tails."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tiled:
    """The samples are cut into tiles. Each has rows for a few terms, `near` from its `first` on.

    A unit of any earlier term adds `carried` to the multiples of the tile's `tails`. `is_short`
    says that a tile had too few rows for that to be true. The `fixed` terms come before all,
    and the first `terms` are in use.
    """

    fixed: Float[Array, "fixed samples"]
    near: Float[Array, "tiles rows size"]
    first: Int[Array, " tiles"]
    tails: Float[Array, "tiles phases size"]
    carried: Float[Array, "tiles phases slots"]
    is_short: Bool[Array, ""]
    terms: Int[Array, ""]

    @property
    def _slots(self) -> Int[Array, "tiles rows"]:
        return self.first[:, None] + jnp.arange(self.near.shape[1], dtype=self.first.dtype)[None]

    def __rmatmul__(self, coefficients: Float[Array, " terms"]) -> Float[Array, " samples"]:
        fixed, masses = jnp.split(coefficients, [len(self.fixed)])
        near = jnp.einsum("tr,trs->ts", masses[self._slots], self.near)
        tails = jnp.sum((self.carried @ masses)[..., None] * self.tails, axis=1)
        return fixed @ self.fixed + (near + tails).ravel()

    def moments(self, precision: Array, shift: Array) -> tuple[Array, Array]:
        """Factors on the samples as factors on the terms: an upper triangle, and the shifts.

        The tails are left out.
        """
        (tiles, rows, size), fixed = self.near.shape, len(self.fixed)
        terms = fixed + self.carried.shape[-1]
        wide = jnp.concatenate([self.fixed * precision[None], shift[None]])

        def add(matrix: Array, tile: tuple[Array, ...]) -> tuple[Array, Array]:
            near, weights, wide, first = tile
            products = jnp.concatenate([near * weights[None], wide]) @ near.T
            block = jax.lax.dynamic_slice(matrix, (first, first), (rows, rows)) + products[:rows]
            return jax.lax.dynamic_update_slice(matrix, block, (first, first)), products[rows:].T

        by_tile = precision.reshape(tiles, size), wide.reshape(-1, tiles, size).swapaxes(0, 1)
        start = jnp.zeros((terms, terms), wide.dtype)
        matrix, crossed = jax.lax.scan(add, start, (self.near, *by_tile, fixed + self.first))
        edge = jnp.zeros((terms, fixed + 1), wide.dtype).at[:fixed].set(self.fixed @ wide.T)
        edge = edge.at[fixed + self._slots].add(crossed).T
        return matrix.at[:fixed].set(edge[:fixed]), edge[-1]
