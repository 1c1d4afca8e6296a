"""How every sampler's tests judge agreement."""

import numpy as np
from scipy import stats

LARGEST_Z = 4.2


def worst(scores):
    assert np.isfinite(list(scores.values())).all(), scores
    return max(abs(z) for z in scores.values())


def invariance_scores(start, end):
    """Of the change in two moments, over independent chains that began at exact draws."""
    scores = {}
    for name, before in start.items():
        for power in (1, 2):
            change = (end[name] - before.mean()) ** power - (before - before.mean()) ** power
            scores[name, power] = change.mean() / stats.sem(change)
    # A parameter that never moved would pass the above.
    assert all(np.corrcoef(start[name], end[name])[0, 1] < 0.9 for name in start)
    return scores


def least_rank_p_value(truths, draws):
    """That the truth's rank among its draws is uniform, corrected for the number of features."""
    random, p_values = np.random.default_rng(0), []
    for name, truth in truths.items():
        own, truth = draws[name], np.asarray(truth)[:, None]
        ranks = (own < truth).sum(axis=1) + random.integers((own == truth).sum(axis=1) + 1)
        bins = min(5, own.shape[1] + 1)
        counts = np.bincount(ranks * bins // (own.shape[1] + 1), minlength=bins)
        p_values.append(stats.chisquare(counts).pvalue)
    return min(p_values) * len(p_values)
