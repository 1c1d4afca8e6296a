"""Pulse error rates and the coverage of 95% intervals, with defaults, on fresh simulations.

python benchmarks/accuracy.py [--subjects 100] [--seed 2027] [STUDY ...]
"""

import argparse
from dataclasses import replace

import pandas as pd

import jaxhormone
from jaxhormone.models.deconvolution.simulate import SCENARIOS
from jaxhormone.results.scoring import score

STUDIES = {name: SCENARIOS[name] for name in ("paper", "irregular", "flat", "circadian", "strays")}
STUDIES["flat, 6 hours"] = replace(SCENARIOS["flat"], spacing=10, duration=360)
STUDIES["flat, circadian, strays"] = replace(SCENARIOS["flat"], rhythm=0.5, strays=0.02)
STUDIES["gh"] = jaxhormone.Scenario(
    half_life=(18, 18),
    baseline=(0.02, 0.02),
    error_sd=(0.08, 0.08),
    width=8,
    interval=150,
    interval_sd=50,
    mass_spread=1,
    spacing=10,
)
OPTIONS = {"gh": {"column": "lh", "hormone": "gh", "detection_limit": 0.1}}


def study(name: str, subjects: int, seed: int) -> dict[str, float]:
    series, pulses, parameters = jaxhormone.simulate(
        scenario=STUDIES[name], subjects=subjects, seed=seed
    )
    fit = jaxhormone.deconvolve(series, **OPTIONS.get(name, {}))
    result = {"converged": subjects - len(fit.problems), **score(pulses, fit.pulses, series)}
    result["series with no call"] = subjects - fit.pulses["subject"].nunique()
    for quantity, truth in parameters.set_index("subject").items():
        rows = fit.summary[fit.summary["quantity"] == quantity].set_index("subject")
        result[f"{quantity} coverage"] = truth.between(rows["lower"], rows["upper"]).mean()
    return result | {"seconds": fit.run["seconds"]["total"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), metavar="STUDY")
    options = parser.parse_args()
    jaxhormone.configure_jax()
    for name in options.studies:
        result = pd.Series(study(name, options.subjects, options.seed))
        print(f"\n{name}\n{result.round(4).to_string()}", flush=True)


if __name__ == "__main__":
    main()
