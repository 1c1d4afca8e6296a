"""Approximate entropy (Pincus 1991), of one series or between two."""

import numpy as np

TOLERANCE = 0.2
"""In SDs. With runs of one sample, this is the ApEn(1, 20%) of the endocrine literature."""


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def approximate_entropy(templates: np.ndarray, others: np.ndarray | None = None) -> float:
    """How unlikely a sample that matches a template is to go on matching at the next.

    With `others`, matches are sought there: cross-ApEn. A template without a match counts as having
    one, as it would match itself in its own series.
    """
    first = _standard(templates)
    second = first if others is None else _standard(others)
    close = np.abs(first[:, None] - second) <= TOLERANCE
    single, double = (
        np.log(np.maximum(x.sum(axis=1), 1) / x.shape[1]).mean()
        for x in (close, close[:-1, :-1] & close[1:, 1:])
    )
    return float(single - double)
