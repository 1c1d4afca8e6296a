"""Means and intervals of draws."""

import numpy as np

INTERVAL = 0.95


def interval(draws: np.ndarray) -> np.ndarray:
    """Equal-tailed, over the first axis."""
    return np.quantile(draws, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)


def summarise(draws: np.ndarray) -> dict[str, float]:
    """Over the draws in which the quantity is defined; blank if most leave it undefined."""
    defined = draws[~np.isnan(draws)]
    if len(defined) < draws.size / 2:
        return dict.fromkeys(("mean", "sd", "lower", "upper"), np.nan)
    lower, upper = interval(defined)
    return {"mean": defined.mean(), "sd": defined.std(ddof=1), "lower": lower, "upper": upper}
