"""Everything that is chosen from training rows: scaling, shape, inputs, and network or ridge."""

from typing import Any, NamedTuple

import jax
import numpy as np
from sklearn.linear_model import RidgeCV

from jaxhormone.models.growth import genetic
from jaxhormone.models.growth.cancellation import Cancellation, cancel
from jaxhormone.models.growth.network import Genes, Networks

INNER_FOLDS = 5
SHAPES = genetic.REPLACED // INNER_FOLDS
"""So that an ensemble trains in the program that a generation has compiled."""


class Scale(NamedTuple):
    """A missing value becomes the mean."""

    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Scale:
        known = np.ma.masked_invalid(values)
        mean, sd = (np.ma.filled(x, 0.0) for x in (known.mean(axis=0), known.std(axis=0)))
        # An input that never varied can have taught nothing.
        return cls(mean, np.where(sd > 1e-12 * np.abs(mean), sd, 1e300))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.nan_to_num((values - self.mean) / self.sd)


class Predictor(NamedTuple):
    """`slopes` are ridge's. The networks see only the `kept` inputs."""

    inputs: Scale
    target: Scale
    slopes: np.ndarray
    kept: np.ndarray
    networks: Networks
    selected: str

    def predict(self, values: np.ndarray, model: str = "selected") -> np.ndarray:
        x, model = self.inputs.apply(values), self.selected if model == "selected" else model
        y = (
            x @ self.slopes
            if model == "ridge"
            else self.networks.predict(x * self.kept).mean(axis=0)
        )
        return self.target.mean + self.target.sd * y

    @property
    def used(self) -> np.ndarray:
        return self.kept | (self.selected == "ridge")

    def to_json(self) -> dict[str, Any]:
        parts = {"inputs": self.inputs._asdict(), "target": self.target._asdict()}
        parts |= {"genes": self.networks.genes._asdict(), "weights": self.networks.weights}
        parts |= {"slopes": self.slopes, "kept": self.kept}  # type: ignore[dict-item]
        return jax.tree.map(lambda x: np.asarray(x).tolist(), parts) | {"selected": self.selected}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Predictor:
        x = jax.tree.map(np.array, saved, is_leaf=lambda x: isinstance(x, list))
        scales, networks = (
            (Scale(**x[n]) for n in ("inputs", "target")),
            Networks(Genes(**x["genes"]), x["weights"]),
        )
        return cls(next(scales), next(scales), x["slopes"], x["kept"], networks, saved["selected"])


class Lesson(NamedTuple):
    """`full` is the search's best network, on all inputs. `scores` are of its last generation."""

    predictor: Predictor
    cancellation: Cancellation
    full: Predictor
    generation: Genes
    scores: np.ndarray


def _single(
    random: np.random.Generator,
    best: Networks,
    x: np.ndarray,
    y: np.ndarray,
    parts: list[np.ndarray],
) -> tuple[Networks, Cancellation]:
    """The paper's way, with the cut and the best of many new starts chosen on validation rows."""
    train, validation = parts
    found = cancel(best, x[validation], y[validation], np.ones((1, len(validation)), bool))
    x, genes = x * found.kept, best.take(np.zeros(genetic.REPLACED, int)).genes
    reduced = Networks.train(random, genes, x[train], y[train])
    errors = np.sum((reduced.predict(x[validation]) - y[validation]) ** 2, axis=1)
    return reduced.take(np.argsort(errors)[:1]), found


def _ensemble(
    random: np.random.Generator, ranked: Networks, x: np.ndarray, y: np.ndarray
) -> tuple[Networks, Cancellation, float]:
    """The best shapes, each trained on its own folds. Also estimates its squared error."""
    genes = ranked.take(np.repeat(np.arange(SHAPES), INNER_FOLDS)).genes
    folds = random.permuted(np.tile(np.arange(len(y)) % INNER_FOLDS, (SHAPES, 1)), axis=1)
    held = (folds[:, None] == np.arange(INNER_FOLDS)[:, None]).reshape(-1, len(y))
    found = cancel(Networks.train(random, genes, x, y, ~held), x, y, held)
    reduced = Networks.train(random, genes, x * found.kept, y, ~held)
    error = np.mean((np.sum(reduced.predict(x * found.kept) * held, axis=0) / SHAPES - y) ** 2)
    # These rows chose the inputs, which flatters the reduced networks but not the full ones.
    return reduced, found, (error + found.errors[0]) / 2


def learn(
    random: np.random.Generator,
    values: np.ndarray,
    target: np.ndarray,
    method: str,
    train: int | None = None,
) -> Lesson:
    """The search trains on the first `train` rows, by default three quarters, and validates on the
    rest. So the rows must be in random order.
    """
    scales = Scale.of(values), Scale.of(target)
    x, y = scales[0].apply(values), scales[1].apply(target)
    parts = np.split(np.arange(len(y)), [train or 3 * len(y) // 4])
    ridge = RidgeCV(alphas=np.geomspace(1e-3, 1e5, 33)).fit(x, y)
    ranked, scores = genetic.search(random, x, y, *parts)
    best, selected = ranked.take(np.arange(1)), "network"
    if method == "paper":
        networks, found = _single(random, best, x, y, parts)
    else:
        networks, found, error = _ensemble(random, ranked, x, y)
        selected = "network" if error < -ridge.best_score_ else "ridge"
    predictor = Predictor(*scales, ridge.coef_, found.kept, networks, selected)
    full = predictor._replace(kept=found.kept | True, networks=best, selected="network")
    return Lesson(predictor, found, full, ranked.genes, scores * scales[1].sd)
