"""The judgement of simulation-based calibration, for any model."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

BINS = 5


def check_ranks(truths: Mapping[str, ArrayLike], draws: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """Whether each true value ranks uniformly among its replicate's draws.

    `draws` has a row of nearly independent draws for each truth. `p_value` is a χ² test's, times
    the number of names. `mean_rank` runs from 0 to 1, and is high where the draws are too low.
    """
    # Fixed noise, which breaks ties.
    random, rows = np.random.default_rng(0), {}
    for name, values in truths.items():
        own, truth = np.asarray(draws[name]), np.asarray(values)[:, None]
        ranks = (own < truth).sum(axis=1) + random.integers((own == truth).sum(axis=1) + 1)
        places = own.shape[1] + 1
        bins = np.arange(places) * min(BINS, places) // places
        expected = np.bincount(bins) * len(ranks) / places
        p_value = stats.chisquare(
            np.bincount(bins[ranks], minlength=len(expected)), expected
        ).pvalue
        rows[name] = {
            "p_value": min(1, p_value * len(truths)),
            "mean_rank": ranks.mean() / own.shape[1],
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("unknown")
