"""Pulse error rates and the coverage of 95% intervals, with defaults, on fresh simulations.

python benchmarks/accuracy.py [--subjects 100] [--seed 2027]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import jaxhormone
from jaxhormone.models.deconvolution.simulate import SCENARIOS

TOLERANCE = 30
STUDIES = SCENARIOS | {"flat, 6 hours": replace(SCENARIOS["flat"], spacing=10, duration=360)}


def match(truth: pd.DataFrame, calls: pd.DataFrame, times: pd.Series) -> dict[str, int]:
    """One to one. Unmatched pulses count from the first sample to one interval before the last."""
    distances = np.abs(truth["time"].to_numpy()[:, None] - calls["time"].to_numpy())
    rows, columns = linear_sum_assignment(np.where(distances <= TOLERANCE, distances, 1e9))
    close = distances[rows, columns] <= TOLERANCE
    found, right = truth.iloc[rows[close]], calls.iloc[columns[close]]

    def counted(pulses: pd.DataFrame) -> int:
        return int(pulses["time"].between(times.iloc[0], times.iloc[-2]).sum())

    def covered(name: str) -> int:
        values = found[name].to_numpy()
        return int(((right[f"{name}_lower"] <= values) & (values <= right[f"{name}_upper"])).sum())

    return {
        "true": counted(truth),
        "missed": counted(truth.drop(found.index)),
        "false": counted(calls.drop(right.index)),
        "matched": len(found),
        "time": covered("time"),
        "mass": covered("mass"),
    }


def study(scenario: jaxhormone.Scenario, subjects: int, seed: int) -> dict[str, float]:
    series, pulses, parameters = jaxhormone.simulate(
        scenario=scenario, subjects=subjects, seed=seed
    )
    fit = jaxhormone.deconvolve(series)
    counts = pd.DataFrame(
        match(
            pulses[pulses["subject"] == name],
            fit.pulses[fit.pulses["subject"] == name],
            own["time (min)"],
        )
        for name, own in series.groupby("subject")
    ).sum()
    result = {"converged": subjects - len(fit.problems), **counts[["true", "missed", "false"]]}
    result["series with no call"] = subjects - fit.pulses["subject"].nunique()
    if counts["true"]:
        result["error rate"] = (counts["missed"] + counts["false"]) / counts["true"]
        result |= {f"coverage: pulse {x}": counts[x] / counts["matched"] for x in ("time", "mass")}
    for quantity, truth in parameters.set_index("subject").items():
        rows = fit.summary[fit.summary["quantity"] == quantity].set_index("subject")
        result[f"coverage: {quantity}"] = truth.between(rows["lower"], rows["upper"]).mean()
    return result | {"seconds": fit.run["seconds"]["total"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    jaxhormone.configure_jax()
    for name, scenario in STUDIES.items():
        result = pd.Series(study(scenario, options.subjects, options.seed))
        print(f"\n{name}\n{result.round(4).to_string()}", flush=True)


if __name__ == "__main__":
    main()
