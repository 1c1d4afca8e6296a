"""The pulse generator: speed beside its published sampler, and calibration.

python benchmarks/generator.py speed | calibration [--subjects N] [--seed 2027]
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import joblib
import numpy as np
import pandas as pd
from speed import ratios

import jaxhormone
from jaxhormone.engine.diagnostics import diagnose

FIVE = ("k", "d", "f", "tau_on", "tau_off")
BINS = [0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1]


def baseline(series: pd.DataFrame) -> dict[str, float]:
    from generator_baseline import ITERATIONS, WARMUP, chain

    data = series["time (min)"].to_numpy(copy=True), series["lh"].to_numpy(copy=True)
    chain(0, *data, 1, 1)
    start = time.perf_counter()
    draws = np.stack([chain(seed, *data, WARMUP, ITERATIONS) for seed in range(4)])
    seconds = time.perf_counter() - start
    ess, r_hat = zip(*(diagnose(x) for x in np.moveaxis(draws, -1, 0)), strict=True)
    return {"baseline": min(ess) / seconds, "its R-hat": max(r_hat), "its seconds": seconds}


def speed(subjects: int, seed: int) -> None:
    """ESS per second of one core, on the slowest of the five, and the wait for one series."""
    series = jaxhormone.simulate("generator", subjects=subjects, seed=seed).series
    each, table = dict(list(series.groupby("subject"))), pd.DataFrame()
    for priors in ("paper", "default"):
        jaxhormone.generator(series.head(49), priors=priors, draws=10)
        for name, own in each.items():
            fit = jaxhormone.generator(own, priors=priors)
            ess = fit.summary.loc[fit.summary["quantity"].isin(FIVE), "ess_bulk"].min()
            wait = fit.run["seconds"]["total"]
            table.loc[name, priors] = ess / fit.subjects["seconds"].item()
            table.loc[name, f"{priors}, wait"] = wait if fit.converged else np.nan
    if find_spec("numba"):
        with ThreadPoolExecutor(joblib.cpu_count(only_physical_cores=True)) as cores:
            table = table.join(pd.DataFrame(cores.map(baseline, each.values()), list(each)))
        for priors in ("paper", "default"):
            print(priors, ratios(table[priors], table["baseline"]))
    print(table.round(2).to_string())


def calibration(subjects: int, seed: int) -> None:
    """Coverage by f, and how often a pulse was within reach, by the probability given to that."""
    series, pulses, truth = jaxhormone.simulate("generator", subjects=subjects, seed=seed)
    fit, truth = jaxhormone.generator(series), truth.set_index("subject")
    print(fit, fit.run["seconds"], fit.subjects["seconds"].describe(), sep="\n")
    rows = {x: fit.summary[fit.summary["quantity"] == x].set_index("subject") for x in FIVE}
    covered = pd.DataFrame({x: truth[x].between(y["lower"], y["upper"]) for x, y in rows.items()})
    print(covered.mean(), covered.groupby(np.where(truth["f"] < 0.5, "low f", "high f")).mean())
    minutes, calls = [], []
    for name in truth.index:
        curves = fit.posterior["curves"].to_dataset().sel(subject=name)
        onsets = pulses.loc[pulses["subject"] == name, "time"].to_numpy()
        called = fit.pulses[fit.pulses["subject"] == name]
        for parts, times, stated in (
            (minutes, curves["time"].values, curves["pulse_probability"].values),
            (calls, called["time"].to_numpy(), called["probability"].to_numpy()),
        ):
            near = (np.abs(times[:, None] - onsets) <= float(curves["reach"])).any(axis=1)
            parts.append(pd.DataFrame({"stated": stated, "observed": near}))
    for table in map(pd.concat, (minutes, calls)):
        bins = table.groupby(pd.cut(table["stated"], BINS, include_lowest=True), observed=True)
        print(bins.mean().assign(count=bins.size()).round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("speed", "calibration"))
    parser.add_argument("--subjects", type=int)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    jaxhormone.configure_jax()
    study, subjects = (speed, 6) if options.study == "speed" else (calibration, 100)
    study(options.subjects or subjects, options.seed)


if __name__ == "__main__":
    main()
