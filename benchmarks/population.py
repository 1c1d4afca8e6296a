"""The population fit: its speed, what pooling gains, and how often it finds a false effect.

python benchmarks/population.py women|scaling|pooling|null|weak [--count N]

`women` needs JAXHORMONE_TEST_DATA, and runs bayespulse if `Rscript` can load it.
Speeds are in CPU seconds, so they hold on a busy machine.
"""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from speed import has_peer, run_r

import jaxhormone
from jaxhormone.engine.diagnostics import diagnose
from jaxhormone.models.deconvolution.simulate import SCENARIOS

NULL = replace(SCENARIOS["groups"], effects={})
MAIN = ["pulse_frequency", "baseline", "half_life", "pulse_mass", "error_sd"]
PEER_MAIN = ["mean_count", "baseline_mean", "halflife_mean", "mass_mean", "errorsq"]
PEER_ITERATIONS = 50_000


def timed(data: pd.DataFrame, **options: object) -> tuple[jaxhormone.Fit, float]:
    """With the compiling done before."""
    options |= {"hormone": "lh", "population": True, "device": "cpu"}
    jaxhormone.deconvolve(data, **options | {"chains": 1, "draws": 10})
    start = time.process_time()
    return jaxhormone.deconvolve(data, **options), time.process_time() - start


def women(seeds: int = 3) -> None:
    path = Path(os.environ["JAXHORMONE_TEST_DATA"], "lh-fsh-women", "a_lh_1.txt")
    table = pd.read_csv(path, sep="\t", header=None).rename(columns={0: "time"})
    table = table.melt("time", var_name="subject", value_name="concentration")
    for seed in range(seeds):
        fit, seconds = timed(table, seed=seed)
        rows = fit.summary.query("subject == 'population'").set_index("quantity")
        rates = rows["ess_bulk"] / seconds
        print(rows[["mean", "lower", "upper", "ess_bulk"]].round(3), fit.run["population"])
        print(
            f"{seconds:.0f} s; ESS/s: main {rates[MAIN].min():.1f}, all {rates.min():.1f}",
            flush=True,
        )
    if has_peer():
        draws, seconds = run_r("bayespulse_population.R", table, PEER_ITERATIONS)
        sizes = draws.drop(columns="iteration").apply(lambda x: diagnose(x.to_numpy()[None])[0])
        rates = sizes / seconds
        print(f"bayespulse ESS/s: main {rates[PEER_MAIN].min():.3f}, all {rates.min():.3f}")


def scaling(draws: int = 500) -> None:
    for subjects in (10, 50, 200):
        table = jaxhormone.simulate(scenario=NULL, subjects=subjects, seed=1).series
        fit, seconds = timed(table, chains=1, draws=draws)
        rows = fit.summary.query("subject == 'population'").set_index("quantity")["ess_bulk"]
        print(
            f"{subjects} subjects: {seconds:.1f} s; ESS {rows[MAIN].round().to_dict()}", flush=True
        )


def pooling(cohorts: int = 6) -> None:
    """Cohorts of ten, whose half-lives vary by 20%."""
    errors = []
    for seed in range(cohorts):
        table, _, truth = jaxhormone.simulate(scenario=NULL, subjects=10, seed=1000 + seed)
        for population in (False, True):
            fit = jaxhormone.deconvolve(table, population=population, chains=1, draws=600)
            rows = truth.merge(fit.summary.query("quantity == 'half_life'"))
            covered = rows["half_life"].between(rows["lower"], rows["upper"]).mean()
            errors.append((population, np.mean((rows["mean"] - rows["half_life"]) ** 2), covered))
    found = (
        pd.DataFrame(errors, columns=["population", "rmse", "coverage"])
        .groupby("population")
        .mean()
    )
    print(found.assign(rmse=found["rmse"] ** 0.5))


def _exclusions(scenario: jaxhormone.Scenario, subjects: int, studies: int, draws: int) -> None:
    """The percentage of intervals that exclude no effect, and the typical estimate."""

    def study(seed: int) -> pd.DataFrame:
        table = jaxhormone.simulate(scenario=scenario, subjects=subjects, seed=seed).series
        options = {"group": "group", "window": "late=180-360", "chains": 1, "draws": draws}
        return jaxhormone.deconvolve(table, population=True, **options).tables["effects"]

    with ThreadPoolExecutor(joblib.cpu_count()) as cores:
        effects = pd.concat(cores.map(study, range(studies))).dropna(subset="median")
    none = (effects["measure"] == "ratio") * 1
    effects["excluded"] = 100 * ((effects["lower"] > none) | (effects["upper"] < none))
    columns = {"excluded": "mean", "median": "median", "measure": "size"}
    print(effects.groupby("quantity", sort=False).agg(columns).round(2).to_string())


def null(studies: int = 200) -> None:
    """Five against five, with no difference."""
    _exclusions(NULL, 10, studies, 500)


def weak(studies: int = 40) -> None:
    """Six against six, whose pulses have a tenth of the mass and differ in nothing else."""
    _exclusions(replace(NULL, effects={"pulse_mass": 0.1}), 12, studies, 2500)


def main() -> None:
    studies = {x.__name__: x for x in (women, scaling, pooling, null, weak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--count", type=int, help="of seeds, draws, cohorts or studies")
    options = parser.parse_args()
    jaxhormone.configure_jax()
    studies[options.study](*[options.count] * bool(options.count))


if __name__ == "__main__":
    main()
