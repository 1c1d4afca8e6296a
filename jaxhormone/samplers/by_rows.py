"""Linear algebra of a surrogate with few terms, for a CPU core.

Each loop runs over the `used` terms alone and calls no library, so it compiles with the code around
it. A `factor` is upper triangular, and the identity beyond those terms.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxhormone.core.mapping import unfused

Matrix = Float[Array, "terms terms"]
Vector = Float[Array, " terms"]
Count = Int[Array, ""]


def _above(factor: Matrix, term: Array) -> Vector:
    """The term's column, above the diagonal."""
    return jnp.where(jnp.arange(len(factor)) < term, factor[:, term], 0)


def factorise(
    basis: Float[Array, "terms samples"],
    active: Bool[Array, " terms"],
    weights: Float[Array, " samples"],
    diagonal: Vector,
    values: Vector,
) -> tuple[Vector, Matrix, Count]:
    """`values / factor`, the factor, and the terms used.

    The matrix is a `diagonal`, plus `(basis * weights) @ basis.T` among the active terms.
    """
    index = jnp.arange(len(basis), dtype=jnp.int32)

    def eliminate(term: Array, carry: tuple[Vector, Matrix]) -> tuple[Vector, Matrix]:
        (values, factor), is_own = carry, index == term
        row = (active & active[term]) * (basis @ (basis[term] * weights)) + is_own * diagonal
        row = unfused(row - _above(factor, term) @ factor)
        scale = jax.lax.rsqrt(row[term])
        row, solved = unfused(jnp.where(index >= term, row * scale, 0)), values[term] * scale
        return jnp.where(is_own, solved, values - row * solved), factor.at[term].set(row)

    used, identity = jnp.max((index + 1) * active), jnp.eye(len(basis), dtype=basis.dtype)
    solved, factor = jax.lax.fori_loop(0, used, eliminate, (values, identity))
    return solved, factor, used


def solve(factor: Matrix, values: Vector, used: Count) -> Vector:
    """x, for which `factor @ x = values`."""

    def substitute(step: Array, solved: Vector) -> Vector:
        term = used - 1 - step
        row = jnp.where(jnp.arange(len(values)) > term, factor[term], 0)
        return solved.at[term].set((values[term] - jnp.sum(row * solved)) / factor[term, term])

    return jax.lax.fori_loop(0, used, substitute, values)


def invert(factor: Matrix, used: Count) -> Matrix:
    """The inverse of the transpose."""

    def substitute(term: Array, root: Matrix) -> Matrix:
        rest = (jnp.arange(len(factor)) == term) - _above(factor, term) @ root
        return root.at[term].set(rest / factor[term, term])

    return jax.lax.fori_loop(0, used, substitute, jnp.eye(len(factor), dtype=factor.dtype))


def square(matrix: Matrix, used: Count) -> Matrix:
    """`matrix.T @ matrix`, with zeros in the other rows."""

    def fill(term: Array, rows: Matrix) -> Matrix:
        return rows.at[term].set(unfused(matrix[:, term]) @ matrix)

    return jax.lax.fori_loop(0, used, fill, jnp.zeros_like(matrix))
