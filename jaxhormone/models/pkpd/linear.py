"""Gaussian approximations of each individual's likelihood, and the fits that they give."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy import sparse
from scipy.special import expit

from jaxhormone.core import turnover
from jaxhormone.engine import compiler, shapes
from jaxhormone.engine.packing import Packed
from jaxhormone.models.pkpd import straightening
from jaxhormone.models.pkpd.model import Model, error_sd
from jaxhormone.samplers.whitening import Evidence

Errors = dict[str, float]
STEP = 0.02
"""Of the differences. They need no more of a mechanism than its values."""
GREATEST_PRECISION = 1e5


def _evaluate(packed: Packed, offsets: Array, errors: dict[str, Array]) -> tuple[Array, ...]:
    model: Model = packed.unpack()
    nudges = STEP * jnp.eye(len(offsets))[..., None]
    points = jnp.concatenate([offsets[None], offsets + nudges, offsets - nudges])
    means = jax.lax.map(model.predictor(turnover.ROUGH), points)
    centre = jax.tree.map(lambda x: x[0], means)
    ones = jax.tree.map(jnp.ones_like, centre)
    terms, slopes = jax.jvp(lambda x: model.log_terms(x, errors), (centre,), (ones,))
    sds = {kind: error_sd(kind, x, errors) for kind, x in centre.items()}
    return terms, slopes, *(jnp.concatenate(jax.tree.leaves(x), axis=-1) for x in (means, sds))


def _straightened(packed: Packed, offsets: Array) -> tuple[Array, Array]:
    model = packed.unpack()
    maps = straightening.straighten, straightening.jacobian
    return tuple(jax.vmap(x, (None, 0))(model, offsets) for x in maps)  # type: ignore[return-value]


class Local(NamedTuple):
    """Each individual's log likelihood, its gradient and its information; and each sample's fit."""

    height: np.ndarray
    gradient: np.ndarray
    precision: np.ndarray
    means: np.ndarray
    residuals: np.ndarray


class Linearised:
    """Offsets here have the individuals along their first axis."""

    def __init__(self, model: Model) -> None:
        self.model, self.packed = model, Packed.of(shapes.single_precision(model))
        samples = [x for _, x in sorted(model.design.samples.items())]
        self.values = np.concatenate([x.values for x in samples])
        flags = [
            np.zeros(len(x.values), bool) if x.censored is None else x.censored for x in samples
        ]
        self.censored = np.concatenate(flags)
        self.owner = np.concatenate([np.asarray(model.design.owner)[x.course] for x in samples])
        places = self.owner, np.arange(len(self.owner))
        shape = model.structure.individuals, len(self.owner)
        self.summing = sparse.csr_array((np.ones(shape[1]), places), shape)

    def at(self, offsets: np.ndarray, errors: Errors) -> Local:
        size = offsets.shape[1]
        shape = self.model.structure.individuals, size
        found = compiler.call(_evaluate, (), self.packed, np.broadcast_to(offsets, shape).T, errors)
        terms, slopes, means, sds = (np.nan_to_num(x, nan=-1e10).astype(float) for x in found)
        jacobian = (means[1 : size + 1] - means[size + 1 :]).T / (2 * STEP)
        residuals = (self.values - means[0]) / sds
        # A censored sample says little once the curve is below its limit.
        weights = np.where(self.censored, expit(-2 * residuals), 1) / sds**2
        products = (jacobian[:, None] * (jacobian * weights[:, None])[..., None]).reshape(
            -1, size**2
        )
        return Local(
            self.summing @ terms,
            self.summing @ (jacobian * slopes[:, None]),
            (self.summing @ products).reshape(-1, size, size),
            means[0],
            np.where(self.censored, np.nan, residuals),
        )

    def climb(
        self, start: np.ndarray, errors: Errors, prior: np.ndarray
    ) -> tuple[np.ndarray, Errors, float]:
        """Levenberg-Marquardt under a normal `prior` precision about `start`, and errors to suit.

        With one row, all individuals share it. Also gives the log density that it reached.
        """

        def evaluate(x: np.ndarray) -> list[np.ndarray]:
            parts = self.at(x, errors)[:3]
            height, gradient, precision = (y.sum(0)[None] if len(x) == 1 else y for y in parts)
            pull = (x - start) @ prior
            height = height - np.sum(pull * (x - start), axis=1) / 2
            return [x, height, gradient - pull, precision + prior]

        x = start.copy()
        for _ in range(3):
            best, damping = evaluate(x), np.full((len(x), 1, 1), 0.01)
            for _ in range(8):
                damped = best[3] * (1 + damping * np.eye(x.shape[1]))
                step = np.linalg.solve(damped, best[2][..., None])[..., 0]
                tried = evaluate(best[0] + step / np.abs(step).max(1, keepdims=True).clip(1))
                is_better = tried[1] > best[1]
                for old, new in zip(best, tried, strict=True):
                    old[is_better] = new[is_better]
                damping *= np.where(is_better, 0.2, 10)[:, None, None]
            x = best[0]
            scale = np.clip(np.sqrt(np.nanmean(self.at(x, errors).residuals ** 2)), 0.3, 10)
            errors = {name: scale * value for name, value in errors.items()}
        return x, errors, evaluate(x)[1].sum()

    def evidence(self, points: list[tuple[np.ndarray, Errors]]) -> Evidence:
        """In straightened coordinates, averaged over some offsets, each with its errors."""
        near = [self.at(*point) for point in points]
        moved = [compiler.call(_straightened, (), self.packed, point[0]) for point in points]
        straight, jacobians = (np.array(x, float) for x in zip(*moved, strict=True))
        back = np.linalg.inv(jacobians)
        precisions = back.swapaxes(-1, -2) @ np.array([x.precision for x in near]) @ back
        values, vectors = np.linalg.eigh(precisions.mean(axis=0))
        precision = vectors * values.clip(0, GREATEST_PRECISION)[:, None] @ vectors.swapaxes(1, 2)
        shift = np.einsum("nij,nj->ni", precision, straight.mean(axis=0))
        gradient = np.einsum("pni,pnij->nj", [x.gradient for x in near], back) / len(points)
        return shapes.single_precision(Evidence(precision.transpose(1, 2, 0), (shift + gradient).T))
