"""Differences between groups of subjects that were fitted one by one."""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from jaxhormone.results.fit import Fit
from jaxhormone.results.summary import contrast

COLUMNS = ["group", "reference", "subjects", "reference_subjects", "quantity", "measure"]
COLUMNS += ["median", "lower", "upper", "probability_increase"]
DRAWS = 4000
INFORMED = (0.3, 0.6, 1.0)
"""Shares of a subject's posterior precision that may come from its data, not from its prior."""


def regress(
    means: np.ndarray, variances: np.ndarray, design: np.ndarray, person: np.ndarray
) -> np.ndarray:
    """Draws of the effects in a random-effects regression of subjects' posterior means.

    A mean errs by its posterior variance times the share that is `INFORMED`. Series differ by one
    SD, and people with several by another. All three are summed out on a grid.
    """
    scale = np.sqrt(means.var() + variances.mean()) or 1.0
    sds, visits = scale * np.geomspace(0.02, 6, 24), np.bincount(person)
    grids = np.meshgrid(INFORMED, sds, sds if visits.max() > 1 else 0.0)
    informed, own, shared = (x.reshape(-1, 1) for x in grids)
    columns, order = np.column_stack([design, means]), np.argsort(person)

    def by_person(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[:, order], visits.cumsum() - visits, axis=1)

    weights = 1 / (informed * variances + own**2)
    # Each person's deviation is summed out by the Sherman-Morrison formula.
    weighted, inflation = weights[..., None] * columns, 1 + shared**2 * by_person(weights)
    sums = by_person(weighted)
    moments = columns.T @ weighted - sums.mT @ (sums * (shared**2 / inflation)[..., None])
    factor = np.linalg.cholesky(moments[:, :-1, :-1])
    whitened = np.linalg.solve(factor, moments[:, :-1, -1:])
    log_weights = np.log(weights).sum(axis=1) - np.log(inflation).sum(axis=1)
    log_weights -= moments[:, -1, -1] - (whitened**2).sum(axis=(1, 2))
    log_weights = log_weights / 2 - np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(axis=1)
    # A flat prior on log SD above the subjects' own errors gives Student's t where those vanish.
    typical = np.median(variances)
    for sd in (own[:, 0], shared[:, 0])[: 1 + (visits.max() > 1)]:
        log_weights += np.log(sd / np.sqrt(sd**2 + typical))
    # Fixed noise: the comparison is a function of the draws.
    random, chances = np.random.default_rng(0), np.exp(log_weights - log_weights.max())
    chosen = random.choice(len(chances), DRAWS, p=chances / chances.sum())
    noise = random.standard_normal((DRAWS, design.shape[1], 1))
    return (np.linalg.inv(factor).mT[chosen] @ (whitened[chosen] + noise))[..., 0]


def difference(reference: np.ndarray, group: np.ndarray, is_fraction: bool = False) -> np.ndarray:
    """Draws of that between two groups' means, from a column of draws for each subject.

    Fractions are averaged as log odds, so that each group's stays between 0 and 1.
    """
    draws = np.hstack([reference, group])
    if is_fraction:
        draws = logit(np.clip(draws, 1e-6, 1 - 1e-6))
    design = np.repeat(np.eye(2), [reference.shape[1], group.shape[1]], axis=0)
    means = regress(draws.mean(axis=0), draws.var(axis=0), design, np.arange(len(design)))
    return np.diff(expit(means) if is_fraction else means)[:, 0]


def compare_groups(fit: Fit, measures: Mapping[str, str]) -> pd.DataFrame:
    """Each group against each earlier one, by a "ratio" or a "difference" of each quantity.

    Only converged subjects count. A group with fewer than two has blank results.
    """
    subjects, posterior = fit.subjects, fit.posterior["posterior"].to_dataset()
    used = subjects[subjects["status"] == "converged"]
    members = {group: used.index[used["group"] == group] for group in subjects["group"].unique()}
    fractions, rows = set(fit.summary.query("unit == 'fraction'")["quantity"]), []
    for (reference, group), name in itertools.product(itertools.combinations(members, 2), measures):
        both, is_ratio = (members[reference], members[group]), measures[name] == "ratio"
        row = dict(
            zip(
                COLUMNS,
                (group, reference, len(both[1]), len(both[0]), name, measures[name]),
                strict=False,
            )
        )
        if min(map(len, both)) > 1:
            draws = (posterior[name].sel(subject=x).values.reshape(-1, len(x)) for x in both)
            first, second = (np.log(x) if is_ratio else x for x in draws)
            row |= contrast(difference(first, second, name in fractions and not is_ratio), is_ratio)
        rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS)
