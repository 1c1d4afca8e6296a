"""Intervals and probabilities from the errors of cross-validation."""

from typing import NamedTuple

import numpy as np

from jaxhormone.errors import InputError

LEVELS = np.linspace(0, 1, 201)


class Errors(NamedTuple):
    """Quantiles of the held-out errors of `rows`, observed less predicted, and of their sizes.

    `changes` is the second moment of what setting each input to its mean does to a prediction,
    over the mean squared error.
    """

    rows: int
    signed: np.ndarray
    sizes: np.ndarray
    changes: np.ndarray

    @classmethod
    def of(cls, errors: np.ndarray, changes: np.ndarray) -> Errors:
        # At the rank level (n + 1), which is conformal prediction's allowance for a new patient.
        quantiles = (np.quantile(x, LEVELS, method="weibull") for x in (errors, np.abs(errors)))
        moment = changes @ changes.T / len(errors) / max(np.mean(errors**2), 1e-300)
        return cls(len(errors), next(quantiles), next(quantiles), moment)

    def widening(self, missing: np.ndarray) -> np.ndarray:
        """For each row: an imputed input adds its effect's variance to the error's."""
        return np.sqrt(1 + np.sum(missing @ self.changes * missing, axis=1).clip(0))

    def half_width(self, level: float) -> float:
        most = min(self.rows / (self.rows + 1), LEVELS[-2])
        if not 0 < level <= most:
            raise InputError(
                f"--level is {level}. Give a fraction of at most {np.floor(1e3 * most) / 1e3}."
            )
        return float(np.interp(level, LEVELS, self.sizes))

    def below(self, error: np.ndarray) -> np.ndarray:
        """The probability of an error lower than this. It never claims certainty."""
        least = 1 / (self.rows + 1)
        return np.interp(error, self.signed, LEVELS).clip(least, 1 - least)
