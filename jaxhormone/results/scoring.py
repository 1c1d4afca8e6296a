"""Called pulses against true ones."""

import pandas as pd

from jaxhormone.results.agreement import match

TOLERANCE = 30


def _match(
    truth: pd.DataFrame, calls: pd.DataFrame, times: pd.Series, tolerance: float
) -> dict[str, float]:
    """One to one. Unmatched pulses count from the first sample to one interval before the last."""
    rows, columns = match(truth["time"].to_numpy(), calls["time"].to_numpy(), tolerance)
    found, right = truth.iloc[rows], calls.iloc[columns]

    def counted(pulses: pd.DataFrame) -> int:
        return int(pulses["time"].between(times.iloc[0], times.iloc[-2]).sum())

    totals: dict[str, float] = {
        "true": counted(truth),
        "missed": counted(truth.drop(found.index)),
        "false": counted(calls.drop(right.index)),
        "matched": len(found),
    }
    for name in ("time", "mass"):
        values = found[name].to_numpy()
        covered = (right[f"{name}_lower"] <= values) & (values <= right[f"{name}_upper"])
        totals |= {f"{name} coverage": covered.sum(), f"{name} bias": (right[name] - values).sum()}
    return totals


def score(
    truth: pd.DataFrame, calls: pd.DataFrame, series: pd.DataFrame, tolerance: float = TOLERANCE
) -> dict[str, float]:
    """Of one hormone in a cohort: counts, the error rate, and matched pulses' bias and coverage."""
    totals = pd.DataFrame(
        _match(
            truth[truth["subject"] == name],
            calls[calls["subject"] == name],
            own["time (min)"],
            tolerance,
        )
        for name, own in series.groupby("subject")
    ).sum()
    counts = {name: float(totals[name]) for name in ("true", "missed", "false")}
    if not totals["true"]:
        return counts
    means = totals.filter(regex="bias|coverage") / totals["matched"]
    rate = (counts["missed"] + counts["false"]) / counts["true"]
    return counts | {"error rate": rate} | {str(name): x for name, x in means.items()}
