"""A Gaussian stand-in for the posterior of a signal's linear coefficients.

The signal is `coefficients @ basis`. The stand-in only shapes proposals: every kernel accepts or
rejects on the exact density. It must not depend on the coefficients.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float, Int, Scalar

from jaxhormone.core.mapping import is_wide, unfused
from jaxhormone.samplers import by_rows
from jaxhormone.samplers.tiles import Tiled

MOST_TERMS_BY_ROWS = 72


class Gaussian(NamedTuple):
    """Independent factors exp(shift · x − precision · x² / 2)."""

    precision: Array
    shift: Array


def _transposed(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    """Of one that LAPACK gave by columns. Flat on the way, it is not copied."""
    return unfused(matrix.T.ravel()).reshape(matrix.shape)


def _invert(factor: Float[Array, "n n"]) -> Float[Array, "n n"]:
    identity = jnp.eye(len(factor), dtype=factor.dtype)
    return _transposed(solve_triangular(factor.T, identity, lower=True, trans="T"))


def _usual_terms(terms: int) -> int:
    """The rest of a long record's are mostly spare, and would more than double LAPACK's time."""
    return 3 * terms // 4


def _with_identity(leading: Float[Array, "n n"], terms: int) -> Float[Array, "terms terms"]:
    spare = jnp.eye(terms, dtype=leading.dtype)[len(leading) :]
    rows = jnp.concatenate([unfused(leading), jnp.zeros_like(spare.T[: len(leading)])], axis=1)
    return jnp.concatenate([rows, spare])


class Surrogate(NamedTuple):
    """A normal of precision `factor.T @ factor`. Inactive terms are standard normal.

    For a CPU core it counts the terms that are `used`, and works `by_rows` where that is faster
    than LAPACK. LAPACK works by columns, so it is given transposes, which spares copies.
    """

    basis: Float[Array, "terms samples"] | Tiled
    whitened_mean: Float[Array, " terms"]
    factor: Float[Array, "terms terms"]
    used: Int[Array, ""] | None = None

    @property
    def log_determinant(self) -> Scalar:
        """Of `whiten`."""
        return jnp.sum(jnp.log(jnp.diagonal(self.factor)))

    def whiten(self, coefficients: Float[Array, " terms"]) -> Float[Array, " terms"]:
        return self.factor @ coefficients - self.whitened_mean

    def unwhiten(self, whitened: Float[Array, " terms"]) -> Float[Array, " terms"]:
        if self.used is not None:
            return by_rows.solve(self.factor, whitened + self.whitened_mean, self.used)
        return solve_triangular(self.factor.T, whitened + self.whitened_mean, lower=True, trans="T")

    def square(self, root: Float[Array, "terms terms"]) -> Float[Array, "terms terms"]:
        """`root.T @ root`, at least for the active terms."""
        return root.T @ root if self.used is None else by_rows.square(root, self.used)

    def covariance_root(self) -> Float[Array, "terms terms"]:
        """S, for which `unwhiten(z) = (whitened_mean + z) @ S` and the covariance is SᵀS."""
        if not isinstance(self.basis, Tiled):
            used = self.used
            return _invert(self.factor) if used is None else by_rows.invert(self.factor, used)
        size, whole = _usual_terms(len(self.factor)), len(self.factor)
        return jax.lax.cond(
            self.basis.terms > size,
            _invert,
            lambda factor: _with_identity(_invert(factor[:size, :size]), whole),
            self.factor,
        )


def _factorise(precision: Float[Array, "n n"], shift: Float[Array, " n"]) -> tuple[Array, Array]:
    factor = jnp.linalg.cholesky(precision.T, symmetrize_input=False)
    return solve_triangular(factor, shift, lower=True), _transposed(factor)


def _factorise_leading(size: int, precision: Array, shift: Array) -> tuple[Array, Array]:
    """The same, if all terms from `size` on are inactive."""
    mean, factor = _factorise(precision[:size, :size], shift[:size])
    return jnp.append(mean, shift[size:]), _with_identity(factor, len(shift))


def build(
    basis: Float[Array, "terms samples"] | Tiled,
    active: Bool[Array, " terms"],
    likelihood: Gaussian,
    prior: Gaussian,
) -> Surrogate:
    """Combine factors on the signal's samples with factors on its coefficients."""
    prior = Gaussian(jnp.where(active, prior.precision, 1), jnp.where(active, prior.shift, 0))
    if not isinstance(basis, Tiled):
        shift = jnp.where(active, basis @ likelihood.shift, 0) + prior.shift
        if len(active) <= MOST_TERMS_BY_ROWS and not is_wide():
            parts = by_rows.factorise(basis, active, likelihood.precision, prior.precision, shift)
            return Surrogate(basis, *parts)
        basis = jnp.where(active[:, None], basis, 0)
        precision = (basis * likelihood.precision) @ basis.T + jnp.diag(prior.precision)
        return Surrogate(basis, *_factorise(precision, shift))
    precision, shift = basis.moments(*likelihood)
    precision, shift = precision + jnp.diag(prior.precision), shift + prior.shift
    size = _usual_terms(len(active))
    leading = partial(_factorise_leading, size)
    mean, factor = jax.lax.cond(basis.terms > size, _factorise, leading, precision, shift)
    return Surrogate(basis, mean, factor, None if is_wide() else basis.terms)


class Regression(NamedTuple):
    """Coefficients together with the stand-in's moments, for adding and removing single terms.

    `add` and `remove` are inverses. Each moves the other coefficients along their regression on
    the term, a shear, so the signal changes as little as it can. A term's own coefficient is
    exchanged for a standard score.
    """

    coefficients: Float[Array, " terms"]
    mean: Float[Array, " terms"]
    covariance: Float[Array, "terms terms"]

    def remove(self, term: Array, enabled: Array) -> tuple[Regression, Scalar, Scalar]:
        """Also returns the term's score, and the log Jacobian of the map to it."""
        column = jnp.where(enabled, self.covariance[term], 0)
        variance = jnp.where(enabled, column[term], 1)
        slope = column / variance
        kept = ~(enabled & (jnp.arange(column.shape[0]) == term))
        reduced = Regression(
            (self.coefficients - self.coefficients[term] * slope) * kept,
            (self.mean - self.mean[term] * slope) * kept,
            (self.covariance - jnp.outer(slope, column)) * jnp.outer(kept, kept),
        )
        score = (self.coefficients[term] - self.mean[term]) / jnp.sqrt(variance)
        return reduced, score, -0.5 * jnp.log(variance)

    def add(
        self,
        term: Array,
        enabled: Array,
        score: Scalar,
        overlaps: Float[Array, " terms"],
        own: Gaussian,
        matrix: Float[Array, "terms terms"],
    ) -> tuple[Regression, Scalar]:
        """`overlaps` is the term's row of the precision `matrix`; `own` its diagonal and shift."""
        explained = overlaps @ self.covariance
        # One refinement. Without it, rounding errors compound when terms are nearly collinear.
        explained += (overlaps - explained @ matrix) @ self.covariance
        precision = jnp.where(enabled, own.precision - jnp.sum(overlaps * explained), 1)
        mean = (own.shift - jnp.sum(overlaps * self.mean)) / precision
        slope = jnp.where(enabled, (jnp.arange(overlaps.shape[0]) == term) - explained, 0)
        extended = Regression(
            self.coefficients + (mean + score / jnp.sqrt(precision)) * slope,
            self.mean + mean * slope,
            self.covariance + jnp.outer(slope / precision, slope),
        )
        return extended, -0.5 * jnp.log(precision)
