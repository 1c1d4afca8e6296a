"""Small sigmoid networks of one shape, whose unused units are masked, and their training."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Scalar

from jaxhormone.engine import compiler, shapes
from jaxhormone.samplers.metropolis import choose

Weights = dict[str, Any]
MOST_UNITS = 8, 4
ITERATIONS = 400
ROW_PADDING = 16


class Genes(NamedTuple):
    """A network's shape and training. With no `second` units it has one hidden layer.

    `decay` penalises squared weights, and `sparsity` each input's weights as a group.
    """

    first: Any
    second: Any
    conjugate: Any
    rate: Any
    iterations: Any
    decay: Any
    sparsity: Any


class Perceptron(nn.Module):
    """Patients lie along the last axis, which a CPU vectorises; the layers are too narrow to."""

    @nn.compact
    def __call__(self, x: Float[Array, "inputs rows"], first: Array, second: Array) -> Array:
        def layer(name: str, x: Array, units: int) -> tuple[Array, Array]:
            kernel = self.param(name, nn.initializers.normal(len(x) ** -0.5), (units, len(x)))
            return kernel, self.param(f"{name}_bias", nn.initializers.normal(0.5), (units, 1))

        def used(units: int, count: Array) -> Array:
            return jnp.arange(units) < count

        # tanh is the logistic sigmoid, centred and scaled: the same networks, and easier to train.
        kernel, bias = layer("first", x, MOST_UNITS[0])
        lower = jnp.tanh(kernel @ x + bias)
        # One more row of the second layer is the output of a network without that layer.
        kernel, bias = layer("second", lower, MOST_UNITS[1] + 1)
        summed = (kernel * used(len(lower), first)) @ lower + bias
        upper = jnp.tanh(summed[:-1])
        kernel, bias = layer("output", upper, 1)
        deep = jnp.sum((kernel * used(len(upper), second)).T * upper, axis=0) + bias[0]
        return jnp.where(second > 0, deep, summed[-1])


def forward(weights: Weights, genes: Genes, x: Float[Array, "inputs rows"]) -> Array:
    return Perceptron().apply({"params": weights}, x, genes.first, genes.second)  # type: ignore[return-value]


class Search(NamedTuple):
    """Conjugate gradients at one evaluation a step: `tried` is the next, along `direction`."""

    position: Array
    loss: Scalar
    gradient: Array
    direction: Array
    length: Scalar

    @property
    def tried(self) -> Array:
        return self.position + self.length * self.direction

    def update(self, loss: Scalar, gradient: Array) -> Search:
        """Polak-Ribière from a good enough point, or else a better length from a parabola."""
        before, after = self.gradient @ self.direction, gradient @ self.direction
        is_lower = loss < self.loss + 1e-4 * self.length * before
        secant = jnp.where(after > before, before / (before - after), 4)
        parabola = -before * self.length / (2 * (loss - self.loss - before * self.length))
        factor = jnp.where(
            is_lower, jnp.minimum(secant, 4), jnp.clip(jnp.nan_to_num(parabola), 0.1, 0.5)
        )
        memory = jnp.maximum(
            gradient @ (gradient - self.gradient) / (self.gradient @ self.gradient + 1e-30), 0
        )
        direction = memory * self.direction - gradient
        direction = jnp.where(direction @ gradient < 0, direction, -gradient)
        length = self.length * jnp.clip(factor * before / (direction @ gradient - 1e-30), 0.1, 4)
        moved = Search(self.tried, loss, gradient, direction, length)
        is_done = is_lower & ((jnp.abs(after) < -0.4 * before) | (after > 0) | (secant >= 4))
        return choose(is_done, moved, self._replace(length=self.length * factor))


def _train_one(x: Array, y: Array, seed: Array, genes: Genes, used: Array) -> Weights:
    start = Perceptron().init(jax.random.key(seed), x, genes.first, genes.second)["params"]
    flat, unravel = ravel_pytree(start)

    def objective(flat: Array) -> Scalar:
        weights = unravel(flat)
        misfit = jnp.sum(used * (forward(weights, genes, x) - y) ** 2)
        squares = sum(jnp.sum(w**2) for name, w in weights.items() if "bias" not in name)
        live = weights["first"] * (jnp.arange(MOST_UNITS[0]) < genes.first)[:, None]
        groups = jnp.sqrt(jnp.sum(live**2, axis=0) + 1e-3).sum()
        return (misfit + genes.decay * squares + genes.sparsity * groups) / used.sum()

    def iterate(index: Array, state: tuple[Array, Any, Search]) -> tuple[Array, Any, Search]:
        position, moments, search = state
        # Either algorithm takes one gradient a step, so a generation can mix them.
        loss, gradient = jax.value_and_grad(objective)(
            jnp.where(genes.conjugate, search.tried, position)
        )
        step, moments = adam.update(gradient, moments)
        first = Search(flat, loss, gradient, -gradient, jnp.float32(0.1))
        search = choose(index == 0, first, search.update(loss, gradient))
        remaining = jnp.clip(4 - 4 * index / genes.iterations, 0, 1)
        moved = jnp.where(
            genes.conjugate, search.position, position - remaining * genes.rate * step
        )
        return jnp.where(index < genes.iterations, moved, position), moments, search

    adam, zero = optax.scale_by_adam(), jnp.zeros(())
    state = flat, adam.init(flat), Search(flat, zero, flat, flat, zero)
    return unravel(jax.lax.fori_loop(0, ITERATIONS, iterate, state)[0])


def _train(x: Array, y: Array, seeds: Array, genes: Genes, used: Array) -> Weights:
    return jax.vmap(_train_one, (None, None, 0, 0, 0))(x, y, seeds, genes, used)


def _predict(weights: Weights, genes: Genes, x: Array) -> Array:
    return jax.vmap(forward, (0, 0, None))(weights, genes, x)


def padded(rows: np.ndarray) -> np.ndarray:
    """Along the last axis, so that folds of nearly one size compile once."""
    return shapes.resize(rows, (*rows.shape[:-1], -(-rows.shape[-1] // ROW_PADDING) * ROW_PADDING))


class Networks(NamedTuple):
    """Each array has a first axis of networks."""

    genes: Genes
    weights: Weights

    @classmethod
    def train(
        cls,
        random: np.random.Generator,
        genes: Genes,
        x: np.ndarray,
        y: np.ndarray,
        used: Any = 1.0,
    ) -> Networks:
        """All in one vectorised call. `used` marks each network's rows of `x`."""
        seeds = random.integers(2**31, size=len(genes.first))
        used = padded(np.broadcast_to(used, (len(seeds), len(y))).astype(float))
        return cls(genes, compiler.call(_train, (), padded(x.T), padded(y), seeds, genes, used))

    def predict(self, x: np.ndarray) -> np.ndarray:
        """With axes network and row."""
        parts = np.array_split(x, -(-len(x) // 4096))
        found = (
            compiler.call(_predict, (), self.weights, self.genes, padded(p.T))[:, : len(p)]
            for p in parts
        )
        return np.hstack(list(found)).astype(float)

    def take(self, index: np.ndarray) -> Networks:
        return jax.tree.map(lambda x: x[index], self)
