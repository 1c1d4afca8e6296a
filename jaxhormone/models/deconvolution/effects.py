"""Effects of groups, visits and covariates, as a table; and those from the subjects' draws."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jaxhormone.data.series import Series
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution.design import Contrast, Design, design
from jaxhormone.models.deconvolution.quantities import UNITS
from jaxhormone.models.deconvolution.windows import TimeWindow, locate
from jaxhormone.models.thinning import spaced
from jaxhormone.results import summary
from jaxhormone.results.fit import Fit
from jaxhormone.results.groups import regress

COLUMNS = ["term", "group", "reference", "hormone", "quantity", "measure", "median", "lower"]
COLUMNS += ["upper", "probability_increase", "ess_bulk", "r_hat", "status"]
DIFFERENCES = ("lag", "mass_correlation", "approximate_entropy", "cross_approximate_entropy")
"""They may be zero or negative."""
COUNTS = ("pulse_count", "pulse_frequency", "pulsatile_")
"""They are zero without pulses, which is a finding, so their ratios are of arithmetic means."""
SMALLEST_SHARE = 0.01
"""Of the cohort's mean. A count is taken as no lower, so that a ratio to none is finite."""
FEWEST_PULSING = 4
"""Among series that have none. With fewer, where the pulses fell is mostly chance."""
TOTALS = ("pulse_count", "pulsatile_secretion", "basal_secretion")
"""They grow with the time observed, so their rates are compared."""
KINETIC = ("half_life", "fast_", "slow_", "pulse_width", "width_spread", "skew", "basal_secretion")
"""Without pulses, a series alone gives their prior, whose error all such series share."""
ENTROPIES = ("approximate_entropy", "cross_approximate_entropy")
UNEQUAL_SAMPLES = 1.1
"""From this ratio on, entropies are adjusted for the number of samples, which they depend on."""
UNCOMPARED = ("coupled", "bayes_factor", "mass_effect", "error_correlation")
DERIVED = (
    "pulsatile_fraction",
    "peak_secretion_rate",
    "concentration_amplitude",
    "interval_cv",
    "baseline_range",
    "mass_range",
    *ENTROPIES,
)
"""With those of windows, what a population's subjects have and its model has no parameter for."""
IMPUTATIONS = 20
Found = dict[tuple[str, ...], np.ndarray]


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


def _on_log_scale(
    means: np.ndarray, variances: np.ndarray, plan: Design
) -> tuple[np.ndarray, np.ndarray]:
    """Linearised about a regression with a log link, whose effects are ratios of means."""
    from sklearn.linear_model import GammaRegressor

    scale = means.mean()
    shares = np.maximum(means / scale, SMALLEST_SHARE)
    regression = GammaRegressor(alpha=0, fit_intercept=False, solver="newton-cholesky")
    fitted = regression.fit(plan.matrix, shares).predict(plan.matrix)
    # To see none says only that the mean is small, as for a Poisson count.
    doubts = np.maximum(variances / scale**2, SMALLEST_SHARE * (shares == SMALLEST_SHARE))
    return np.log(fitted) + shares / fitted - 1, doubts / fitted**2


def _is_sparse(means: np.ndarray) -> bool:
    return means.min() <= means.mean() / 10 and np.sum(means > means.mean() / 2) < FEWEST_PULSING


def _is_ratio(quantity: str, draws: np.ndarray) -> bool:
    """A script's own parameter may have either sign."""
    return not (quantity.startswith(DIFFERENCES) or np.any(draws < 0))


def contrasts(
    cohort: Sequence[Series], quantity: str, draws: np.ndarray, whole: Design | None = None
) -> Found:
    """Draws of each contrast, from a column of draws of the quantity for each series.

    A series counts if the quantity is defined in most of its draws.
    """
    is_count, is_ratio = quantity.startswith(COUNTS), _is_ratio(quantity, draws)
    if is_ratio and not is_count:
        draws = np.log(np.where(draws > 0, draws, np.nan))
    kept = np.isfinite(draws).mean(axis=0) > 0.5
    try:
        plan = design(list(itertools.compress(cohort, kept)), whole)
    except InputError:
        return {}
    if not plan.contrasts:
        return {}
    moments = np.nanmean(draws[:, kept], axis=0), np.nanvar(draws[:, kept], axis=0)
    if is_count and _is_sparse(moments[0]):
        return {}
    means, variances = _on_log_scale(*moments, plan) if is_count else moments
    effects = regress(means, variances, plan.matrix, plan.person)
    found: Found = {}
    for contrast in plan.contrasts:
        found[contrast[:3]] = change = effects @ contrast.weights
        # A group's first subject may have dropped out, which turns its contrasts round.
        found[contrast.term, contrast.reference, contrast.group] = -change
    return found


def _imputed(cohort: Sequence[Series], quantity: str, draws: np.ndarray, whole: Design) -> Found:
    """The same for a population, whose subjects err together: each draw is a study of its own."""
    each = [contrasts(cohort, quantity, x[None], whole) for x in spaced(draws, IMPUTATIONS)]
    return {
        key: np.concatenate([x[key][i::IMPUTATIONS] for i, x in enumerate(each) if key in x])
        for key, count in Counter(itertools.chain(*each)).items()
        if 2 * count > IMPUTATIONS
    }


def _comparable(
    cohort: Sequence[Series], quantity: str, draws: np.ndarray, window: TimeWindow | None
) -> tuple[Sequence[Series], np.ndarray]:
    """Where records, or their parts within the window, differ in length."""
    spans = [window.spans(x) if window else x.times[None, [0, -1]] for x in cohort]
    if quantity.startswith(TOTALS):
        return cohort, draws / [np.ptp(x, axis=1).sum() or np.nan for x in spans]
    sizes = np.array(
        [np.count_nonzero(locate(x, y.times)) for x, y in zip(spans, cohort, strict=True)]
    )
    known = sizes[np.isfinite(draws[0])]
    if quantity.startswith(ENTROPIES) and any(known > UNEQUAL_SAMPLES * min(known, default=0)):
        cohort = [
            replace(x, covariates={**x.covariates, "log samples": np.log(max(size, 1))})
            for x, size in zip(cohort, sizes, strict=True)
        ]
    return cohort, draws


def add_effects(
    fit: Fit, members: Sequence[Sequence[Series]], windows: Sequence[TimeWindow]
) -> None:
    """From the subjects' own draws. Those that did not converge count, and mark the result.

    `members` has each subject's one series or two. A population keeps the effects that it has.
    """
    usable = [x for x in members if fit.run["subjects"][x[0].subject]["status"] != "failed"]
    names, is_pooled = [x[0].subject for x in usable], "population" in fit.run
    if not (plan := design([x[0] for x in (usable if is_pooled else members)])).contrasts:
        return
    status = "not converged" if fit.problems.keys() & set(names) else "converged"
    posterior = fit.posterior["posterior"].to_dataset().sel(subject=names)
    hormones = posterior.indexes.get("hormone", ())
    modelled = fit.tables["effects"].fillna({"reference": ""}) if is_pooled else pd.DataFrame()
    rows: list[Any] = modelled.to_dict("records")
    within = {f"{name}_{x.name}": x for x in windows for name in (*UNITS, *ENTROPIES)}
    for hormone, quantity in dict.fromkeys(
        zip(fit.summary["hormone"], fit.summary["quantity"], strict=True)
    ):
        window = within.get(quantity)
        is_own = not is_pooled or window or quantity.startswith(DERIVED)
        if quantity in UNCOMPARED or quantity not in posterior or not is_own:
            continue
        own = posterior.sel(hormone=hormone) if hormone in hormones else posterior
        needs_pulses = quantity.startswith(KINETIC) and not is_pooled
        draws = own[quantity].where(own["pulse_count"] > 0) if needs_pulses else own[quantity]
        sides = [x[-1] if x[-1].hormone == hormone else x[0] for x in usable]
        cohort, draws = _comparable(sides, quantity, draws.values.reshape(-1, len(names)), window)
        is_shared = is_pooled and not quantity.startswith(ENTROPIES)
        found = (_imputed if is_shared else contrasts)(cohort, quantity, draws, plan)
        rows += [
            row(x, hormone, quantity, found.get(x[:3]), _is_ratio(quantity, draws))
            | {"status": status}
            for x in plan.contrasts
        ]
    fit.add_table("effects", table(rows, plan))
