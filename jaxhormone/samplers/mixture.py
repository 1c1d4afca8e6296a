"""Proposals from a Gaussian mixture that is fitted to warm-up draws."""

import warnings
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

COMPONENTS = 6
TAIL_SHARE, TAIL_WIDTH = 0.15, 2.0
"""Each component has a wider twin, so that the proposal's tails are not the lighter."""


class Mixture(NamedTuple):
    """`log_heights` are the log densities that the components add at their means."""

    log_weights: Float[Array, " components"]
    log_heights: Float[Array, " components"]
    means: Float[Array, "components size"]
    roots: Float[Array, "components size size"]
    inverse_roots: Float[Array, "components size size"]

    def _log_terms(self, position: Array) -> Array:
        whitened = jnp.sum(self.inverse_roots * (position - self.means)[:, None], axis=-1)
        return self.log_heights - jnp.sum(whitened**2, axis=-1) / 2

    def propose(self, key: PRNGKeyArray, position: Array, novelty: Scalar) -> tuple[Array, Scalar]:
        """A proposal, and its term of the log acceptance ratio.

        With a `novelty` of 1 it is a draw from the mixture. Below that, it renews that share of the
        variance within a component that explains `position`. Both leave the mixture as it is.
        """
        component_key, noise_key = jax.random.split(key)
        terms = self._log_terms(position)
        chosen = jax.random.categorical(
            component_key, jnp.where(novelty < 1, terms, self.log_weights)
        )
        noise = self.roots[chosen] @ jax.random.normal(noise_key, position.shape, position.dtype)
        mean = self.means[chosen]
        proposed = mean + jnp.sqrt(1 - novelty) * (position - mean) + jnp.sqrt(novelty) * noise
        return proposed, jax.nn.logsumexp(terms) - jax.nn.logsumexp(self._log_terms(proposed))


def _with_tails(weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> Mixture:
    log_weights = np.log(np.concatenate([(1 - TAIL_SHARE) * weights, TAIL_SHARE * weights]))
    roots = np.linalg.cholesky(np.concatenate([covariances, TAIL_WIDTH**2 * covariances]))
    log_heights = log_weights - np.linalg.slogdet(roots).logabsdet
    parts = log_weights, log_heights, np.tile(means, (2, 1)), roots, np.linalg.inv(roots)
    return Mixture(*(x.astype(np.float32) for x in parts))  # type: ignore[arg-type]


def around(centre: np.ndarray, scales: np.ndarray) -> Mixture:
    """A first guess, with the shapes of a fitted mixture."""
    covariances = np.tile(np.diag(scales**2), (COMPONENTS, 1, 1))
    means = np.tile(centre, (COMPONENTS, 1))
    return _with_tails(np.full(COMPONENTS, 1 / COMPONENTS), means, covariances)


def fit(draws: np.ndarray) -> Mixture:
    """To draws along the first axis."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    centre, scales = draws.mean(axis=0, dtype=float), draws.std(axis=0, dtype=float) + 1e-4
    size, standard = len(centre), (draws - centre) / scales
    model = GaussianMixture(
        COMPONENTS, reg_covar=1e-3, tol=0.001, max_iter=100, init_params="k-means++", random_state=0
    )
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.mixture")
    model.fit(standard)
    # A component of few draws knows little of its shape, so it borrows that of the others.
    own = (lambda n: n / (n + 3 * size))(model.weights_ * len(draws))[:, None, None]
    pooled = np.tensordot(model.weights_, model.covariances_, 1)
    covariances = (own * model.covariances_ + (1 - own) * pooled) * np.outer(scales, scales)
    # A chain sticks where the proposal is too light, and a rare component's weight is unsure.
    weights = model.weights_**0.3
    return _with_tails(weights / weights.sum(), centre + model.means_ * scales, covariances)
