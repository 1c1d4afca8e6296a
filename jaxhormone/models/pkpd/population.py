"""Draws of a population's parameters, and new individuals from them."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.linalg import block_diag

from jaxhormone.models.pkpd.parameters import DRUG, RESPONSE, Link, linked, named
from jaxhormone.models.thinning import pooled, spaced


class Population(NamedTuple):
    """Arrays have a first axis of draws. On their `links`, individuals are `mean + root @ normal`.

    `clock` is the hour of the day at time 0, if it is known.
    """

    links: dict[str, Link]
    mean: np.ndarray
    root: np.ndarray
    errors: dict[str, np.ndarray]
    window: float = 0.0
    clock: float | None = None

    @property
    def typical(self) -> dict[str, np.ndarray]:
        return named(self.links, self.mean.T, self.window)

    def thinned(self, draws: int) -> Population:
        errors = {name: spaced(x, draws) for name, x in self.errors.items()}
        mean, root = spaced((self.mean, self.root), draws)
        return self._replace(mean=mean, root=root, errors=errors)

    def individuals(self, random: np.random.Generator, each: int = 1) -> dict[str, np.ndarray]:
        """So many from each draw, in its order, with their errors."""
        effects = random.normal(size=(*self.mean.shape, each))
        rows = (self.mean[..., None] + self.root @ effects).swapaxes(0, 1)
        errors = {name: np.repeat(x, each) for name, x in self.errors.items()}
        return named(self.links, rows.reshape(len(rows), -1), self.window) | errors

    def join(self, other: Population) -> Population:
        """With further parameters that are independent of these."""
        before, after = (0, len(other.links)), (len(self.links), 0)
        roots = (np.pad(x.root, ((0, 0), y, y)) for x, y in ((self, before), (other, after)))
        return self._replace(
            links=self.links | other.links,
            mean=np.hstack([self.mean, other.mean]),
            root=next(roots) + next(roots),
            errors=self.errors | other.errors,
            window=self.window + other.window,
        )

    def to_dataset(self, chains: int) -> xr.Dataset:
        axes = ("chain", "draw", "parameter", "factor")
        arrays = {"mean": self.mean, "root": self.root} | self.errors
        return xr.Dataset(
            {
                n: (axes[: x.ndim + 1], x.reshape(chains, -1, *x.shape[1:]))
                for n, x in arrays.items()
            }
        )

    @classmethod
    def from_dataset(cls, data: xr.Dataset, facts: dict) -> Population:
        """`facts` are the study's, from run.json."""
        own = slice(len(facts["links"]))
        data = data.isel(parameter=own, factor=own)
        arrays = {str(n): pooled(x.values) for n, x in data.data_vars.items()}
        mean, root = arrays.pop("mean"), arrays.pop("root")
        return cls(facts["links"], mean, root, arrays, facts["window"], facts["clock"])


ILLUSTRATIVE = {
    "cl": (0.51, 0.15),
    "cld": (0.92, 0.2),
    "vc": (0.9, 0.2),
    "vt": (0.68, 0.2),
    "kavg": (37.0, 0.5),
    "kout": (0.84, 0.45),
    "ic50": (0.02, 0.9),
    "alpha": (0.31, 0.6),
    "t0": (-2.15, 0.15),
    "imax": (0.91, 0.9),
    "n": (2.0, 0.5),
}
"""Typical values and spreads, in µg, L, kg and hours. docs/suppression.md has their sources."""
INTRAMUSCULAR_KA = 2.95


def illustrative() -> Population:
    links = {name: (DRUG | RESPONSE)[name].link for name in ILLUSTRATIVE}
    mean = np.array([linked(links[name], x[0]) for name, x in ILLUSTRATIVE.items()])
    correlation = block_diag(np.eye(4), [[1, 0.9], [0.9, 1]], np.eye(5))
    root = np.array([x[1:] for x in ILLUSTRATIVE.values()]) * np.linalg.cholesky(correlation)
    errors = {"drug_error": 0.15, "proportional_error": 0.15, "additive_error": 0.5}
    return Population(
        links, mean[None], root[None], {n: np.array([x]) for n, x in errors.items()}, clock=10.0
    )
