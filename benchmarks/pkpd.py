"""PK/PD: recovery of simulated studies, agreement and speed beside Stan, and the test's speed.

    python benchmarks/pkpd.py recovery | stan | dst [--studies 50] [--seed 2027]

Stan runs if cmdstanpy finds CmdStan. Keep the machine otherwise idle. Stan's last run, on
ode_rk45, takes over an hour of one core.
"""

import argparse
import itertools
import re
import shutil
import tempfile
import time
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import jaxhormone
from jaxhormone.core import dosing, turnover
from jaxhormone.data import events, nonmem
from jaxhormone.data.study import Study
from jaxhormone.engine.diagnostics import diagnose
from jaxhormone.models.pkpd.parameters import CORRELATED, DRUG, ERRORS, RESPONSE, linked, natural
from jaxhormone.models.pkpd.simulate import TIMES

STAN_RUNS = {
    "pk": {"iter_warmup": 1000, "iter_sampling": 1000, "adapt_delta": 0.99},
    "pd_quadrature": {"iter_warmup": 500, "iter_sampling": 1000},
    "pd_rk45": {"iter_warmup": 250, "iter_sampling": 250},
}


def recovery(studies: int, seed: int) -> None:
    cohorts = [jaxhormone.simulate("pkpd", seed=seed + number) for number in range(studies)]
    fit = jaxhormone.fit_pkpd([x.series for x in cohorts])
    print(fit, fit.run["seconds"], sep="\n")
    stages = pd.concat(pd.DataFrame(x["stages"]).T for x in fit.run["studies"].values())
    columns = ["divergences", "largest_r_hat", "sweeps", "seconds"]
    print(stages[columns].astype(float).groupby(level=0).agg(["median", "max"]).T)
    truth = pd.concat(
        x.parameters.assign(subject=f"{number}/" + x.parameters["subject"])
        for number, x in enumerate(cohorts, 1)
    ).melt("subject", var_name="quantity")
    rows = fit.summary.merge(truth.dropna())
    rows["covered"] = rows["value"].between(rows["lower"], rows["upper"])
    rows["of"] = np.where(rows["subject"].str.endswith("population"), "population", "individuals")
    print(rows.pivot_table("covered", "quantity", "of", margins=True).round(3))


def stan_data(study: Study, fit: jaxhormone.Fit, run: str) -> dict:
    facts, kind = fit.run["studies"][study.name], "drug" if run == "pk" else "response"
    stage, table = facts["stages"][run[:2]], DRUG | RESPONSE
    courses = [x for x in study.courses if len(getattr(x, kind).times)]
    times, values, censored, _ = map(
        np.concatenate, zip(*(getattr(x, kind) for x in courses), strict=True)
    )
    posterior = fit.posterior["posterior"].to_dataset().sel(subject=study.individuals)
    pk = np.exp(np.log(posterior[["cl", "cld", "vc", "vt"]]).mean(("chain", "draw")))
    edges = dosing.timeline([], TIMES).start
    roots, weights = np.polynomial.legendre.leggauss(turnover.ROUGH.nodes)
    schedules = [x.doses or [dosing.Dose(0, 0, 1)] * 2 for x in courses]
    return {
        "stage": 1 + (kind == "response"),
        "by_quadrature": int("quadrature" in run),
        "animals": len(study.individuals),
        "courses": len(courses),
        "size": len(stage["centres"]),
        "samples": len(times),
        "knots": len(edges),
        "nodes": len(roots),
        "owner": [1 + study.individuals.index(x.individual) for x in courses],
        "counts": [len(getattr(x, kind).times) for x in courses],
        "doses": [[a.amount, b.amount / b.duration, b.duration] for a, b in schedules],
        "times": times,
        "values": np.log(values) if kind == "drug" else values,
        "censored": censored.astype(int),
        "knot": 1 + np.searchsorted(edges, times),
        "centres": [linked(table[n].link, x, facts["window"]) for n, x in stage["centres"].items()],
        "doubts": [table[name].doubt for name in stage["centres"]],
        "spreads": list(stage["spreads"].values()),
        "error_scales": [stage["error_scales"][name] for name in ERRORS[kind]],
        "window": facts["window"],
        "pk": pk.to_dataarray().values.T,
        "edges": edges,
        "roots": roots,
        "weights": weights,
    }


def stan_quantities(draws: dict, data: dict, names: list[str]) -> dict[str, np.ndarray]:
    """Under our names."""
    found = {}
    for index, name in enumerate(names):
        typical = draws["shift"][:, index] + data["centres"][index]
        found[name] = natural((DRUG | RESPONSE)[name].link, typical, data["window"])
        found[f"tau_{name}"] = draws["tau"][:, index]
    kind = "drug" if data["stage"] == 1 else "response"
    for first, second in itertools.combinations(range(5 * (kind == "response")), 2):
        name = f"corr_{CORRELATED[first]}_{CORRELATED[second]}"
        found[name] = draws["correlations"][:, first, second]
    found |= dict(zip(ERRORS[kind], draws["errors"].T, strict=True))
    return {name: x.reshape(4, -1) for name, x in found.items()}


def stan_seconds(chain: Path) -> float:
    return float(re.findall(r"([\d.]+) seconds \(Total\)", chain.read_text())[0])


def stan(seed: int, runs: Iterable[str] = STAN_RUNS) -> list[float]:
    """Stan's ESS/s in each run: per core, with warm-up, on the slowest population parameter."""
    import cmdstanpy

    rates = []
    series = jaxhormone.simulate("pkpd", seed=seed).series
    (study,), fit = nonmem.read(series, events.Options())[0], jaxhormone.fit_pkpd(series)
    ours = fit.summary.query("subject == 'population'").set_index("quantity")
    with tempfile.TemporaryDirectory() as folder:
        source = shutil.copy(Path(__file__).with_name("held.stan"), folder)
        model = cmdstanpy.CmdStanModel(stan_file=source, stanc_options={"O1": True})
        for run in runs:
            data, stage = stan_data(study, fit, run), fit.run["studies"]["1"]["stages"][run[:2]]
            start = {"shift": [0] * data["size"], "tau": data["spreads"]}
            start["errors"] = [0.2, 1][: data["stage"]]
            start["effects"] = np.zeros((data["size"], data["animals"]))
            cores = joblib.cpu_count(only_physical_cores=True)
            result = model.sample(
                data,
                chains=4,
                parallel_chains=cores,
                seed=seed,
                inits=start,
                show_progress=False,
                output_dir=Path(folder, run),
                **STAN_RUNS[run],
            )
            draws = stan_quantities(result.stan_variables(), data, list(stage["centres"]))
            theirs = pd.DataFrame(
                [(x.mean(), x.std(), *diagnose(x)) for x in draws.values()],
                list(draws),
                ["mean", "sd", "ess_bulk", "r_hat"],
            )
            own = ours.loc[theirs.index]
            error = np.sqrt(sum(x["sd"] ** 2 / x["ess_bulk"] for x in (own, theirs)))
            z = (own["mean"] - theirs["mean"]).abs() / error
            seconds = sum(map(stan_seconds, Path(folder, run).glob("*.csv")))
            speeds = own["ess_bulk"].min() / stage["seconds"], theirs["ess_bulk"].min() / seconds
            print(
                f"{run}: largest |z| of {len(own)} means {z.max():.2f};",
                "SD ratios {:.2f} to {:.2f};".format(*(own["sd"] / theirs["sd"]).quantile([0, 1])),
                f"ESS/s {speeds[0]:.1f} against {speeds[1]:.2f},",
                f"ratio {speeds[0] / speeds[1]:.0f};",
                f"Stan took {seconds:.0f} s, with R-hat {theirs['r_hat'].max():.3f}",
                f"and {result.divergences.sum()} divergences",
                flush=True,
            )
            rates.append(speeds[1])
    return rates


def dst() -> None:
    for explore, state in itertools.product((False, True), ("first", "warm")):
        start = time.perf_counter()
        jaxhormone.dst(explore=explore)
        print(f"explore={explore}, {state}: {time.perf_counter() - start:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("recovery", "stan", "dst"))
    parser.add_argument("--studies", type=int, default=50)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    jaxhormone.configure_jax()
    if options.study == "recovery":
        recovery(options.studies, options.seed)
    elif options.study == "dst":
        dst()
    elif find_spec("cmdstanpy"):
        stan(options.seed)
    else:
        print("cmdstanpy is not installed, so Stan is skipped.")


if __name__ == "__main__":
    main()
