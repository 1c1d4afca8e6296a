"""Effects of groups, visits and covariates, as a table; and those of subjects fitted one by one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxhormone.data.series import Series
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution.design import Contrast, Design, design
from jaxhormone.results import summary
from jaxhormone.results.fit import Fit
from jaxhormone.results.groups import regress

COLUMNS = ["term", "group", "reference", "hormone", "quantity", "measure", "median", "lower"]
COLUMNS += ["upper", "probability_increase", "ess_bulk", "r_hat", "status"]
DIFFERENCES = ("lag", "mass_correlation", "approximate_entropy", "cross_approximate_entropy")
"""They may be zero or negative."""
COUNTS = ("pulse_count", "pulse_frequency", "pulsatile_")
"""They are zero without pulses, which is a finding, so their ratios are of arithmetic means."""
UNCOMPARED = ("coupled", "bayes_factor", "mass_effect", "error_correlation")


def row(
    contrast: Contrast, hormone: str, quantity: str, draws: np.ndarray | None, is_ratio: bool
) -> dict[str, Any]:
    """`draws` are of a difference, or of the log of a ratio."""
    labels = (*contrast[:3], hormone, quantity, "ratio" if is_ratio else "difference")
    found = {} if draws is None else summary.contrast(draws, is_ratio)
    return dict(zip(COLUMNS, labels, strict=False)) | found


def table(rows: Sequence[dict[str, Any]], plan: Design) -> pd.DataFrame:
    """By contrast."""
    order = [x[:3] for x in plan.contrasts]
    ordered = sorted(rows, key=lambda x: order.index((x["term"], x["group"], x["reference"])))
    return pd.DataFrame(ordered, columns=COLUMNS).replace({"reference": {"": np.nan}})


def contrasts(
    cohort: Sequence[Series], quantity: str, draws: np.ndarray
) -> dict[tuple[str, ...], np.ndarray]:
    """Draws of each contrast, from a column of draws of the quantity for each series.

    A series counts if the quantity is defined in most of its draws.
    """
    is_count, is_ratio = quantity.startswith(COUNTS), not quantity.startswith(DIFFERENCES)
    if is_ratio and not is_count:
        draws = np.log(np.where(draws > 0, draws, np.nan))
    kept = np.isfinite(draws).mean(axis=0) > 0.5
    try:
        plan = design([series for series, is_kept in zip(cohort, kept, strict=True) if is_kept])
    except InputError:
        return {}
    if not plan.contrasts:
        return {}
    means, variances = np.nanmean(draws[:, kept], axis=0), np.nanvar(draws[:, kept], axis=0)
    effects = regress(means, variances, plan.matrix, plan.person)
    found: dict[tuple[str, ...], np.ndarray] = {}
    for contrast in plan.contrasts:
        change = effects @ contrast.weights
        if is_count:
            middle = effects[:, 0] + effects @ _middle(plan, contrast)
            high, low = (
                np.maximum(middle + x * change, 1e-6 * means.max() + 1e-300) for x in (0.5, -0.5)
            )
            change = np.log(high / low)
        # A group's first subject may have dropped out, which turns its contrasts round.
        found[contrast[:3]] = change
        found[contrast.term, contrast.reference, contrast.group] = -change
    return found


def _middle(plan: Design, contrast: Contrast) -> np.ndarray:
    """From the average subject to halfway between two groups."""
    if contrast.term != "group":
        return 0 * contrast.weights
    both = plan.groups[contrast.group][1] + plan.groups[contrast.reference][1]
    return np.append(0, both[1:] / 2)


def add_effects(fit: Fit, cohort: Sequence[Series]) -> None:
    """To a fit of subjects one by one. Those that did not converge count, and mark the result."""
    usable = [x for x in cohort if fit.run["subjects"][x.subject]["status"] != "failed"]
    names = [x.subject for x in usable]
    if not (plan := design([x for x in cohort if not x.problem])).contrasts:
        return
    status = "not converged" if fit.problems.keys() & set(names) else "converged"
    posterior, rows = fit.posterior["posterior"].to_dataset().sel(subject=names), []
    for hormone, quantity in dict.fromkeys(
        zip(fit.summary["hormone"], fit.summary["quantity"], strict=True)
    ):
        if quantity in UNCOMPARED or quantity not in posterior:
            continue
        own = posterior[quantity]
        draws = (own.sel(hormone=hormone) if "hormone" in own.dims else own).values
        found = contrasts(usable, quantity, draws.reshape(-1, len(names)))
        is_ratio = not quantity.startswith(DIFFERENCES)
        rows += [
            row(x, hormone, quantity, found.get(x[:3]), is_ratio) | {"status": status}
            for x in plan.contrasts
        ]
    fit.add_table("effects", table(rows, plan))
