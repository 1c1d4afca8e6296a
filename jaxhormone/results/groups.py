"""Differences between groups of subjects that were fitted one by one."""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd

from jaxhormone.results.fit import Fit
from jaxhormone.results.summary import contrast

COLUMNS = ["group", "reference", "subjects", "reference_subjects", "quantity", "measure"]
COLUMNS += ["median", "lower", "upper", "probability_increase"]
REPEATS = 4


def _group_means(random: np.random.Generator, draws: np.ndarray) -> np.ndarray:
    """For each draw of the subjects, draws of the mean of the population that they sample."""
    draws, count = np.tile(draws, (REPEATS, 1)), draws.shape[1]
    error = draws.std(axis=1, ddof=1) / np.sqrt(count)
    return draws.mean(axis=1) + error * random.standard_t(count - 1, len(draws))


def compare_groups(fit: Fit, measures: Mapping[str, str]) -> pd.DataFrame:
    """Each group against each earlier one, by a "ratio" or a "difference" of each quantity.

    Only converged subjects count. A group with fewer than two has blank results.
    """
    subjects, posterior = fit.subjects, fit.posterior["posterior"].to_dataset()
    used = subjects[subjects["status"] == "converged"]
    members = {group: used.index[used["group"] == group] for group in subjects["group"].unique()}
    # Fixed noise: the comparison is a function of the draws.
    random, rows = np.random.default_rng(0), []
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
            first, second = (_group_means(random, np.log(x) if is_ratio else x) for x in draws)
            row |= contrast(second - first, is_ratio)
        rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS)
