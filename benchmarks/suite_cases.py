"""One measurement of `suite.py`, which runs each in a process of its own and reads its JSON."""

import json
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import generator
import growth
import numpy as np
import pandas as pd
import pkpd
import speed

import jaxhormone
from jaxhormone.data.read import Options, read
from jaxhormone.engine import hardware

SEED = 2027
MAIN = {"generator": generator.FIVE, "deconvolution": speed.MAIN_QUANTITIES}
MAIN["pairs"] = MAIN["deconvolution"]
FITS: dict[str, Callable] = {
    "deconvolution": jaxhormone.deconvolve,
    "pairs": partial(jaxhormone.deconvolve, driver="lh", response="fsh"),
    "generator": jaxhormone.generator,
    "pkpd": jaxhormone.fit_pkpd,
    "growth": partial(jaxhormone.train_growth, target=growth.TARGET),
}


def cohort(model: str, size: int) -> Any:
    """A PK/PD subject is a study of six animals, and a growth subject is a patient."""
    if model == "pkpd":
        studies = (jaxhormone.simulate(model, seed=SEED + i).series for i in range(size))
        return pd.concat(table.assign(STUDY=i + 1) for i, table in enumerate(studies))
    name, scenario = ("deconvolution", "pairs") if model == "pairs" else (model, "paper")
    return jaxhormone.simulate(name, scenario=scenario, subjects=size, seed=SEED).series


def _sampled(model: str, fit: jaxhormone.Fit) -> dict[str, float]:
    """`ess` is summed over the subjects, each on its slowest main quantity."""
    rows, units = fit.summary[fit.summary["sd"] > 0], fit.run.get("studies", fit.run["subjects"])
    is_main = (
        rows["quantity"].isin(MAIN[model])
        if model in MAIN
        else rows["subject"].str.endswith("population")
    )
    return {
        "converged": sum(unit["status"] == "converged" for unit in units.values()),
        "ess": rows[is_main].groupby("subject")["ess_bulk"].min().sum(),
        "wide_share": fit.subjects["wide_sweeps"].sum() / max(fit.subjects["sweeps"].sum(), 1),
    }


def ours(model: str, device: str, size: int, draws: int | None) -> dict[str, float]:
    """A first short fit compiles, and the second is timed. Neither writes a folder."""
    fit, data = FITS[model], cohort(model, size)
    short, full = ({}, {}) if model == "growth" else ({"draws": 10}, {"draws": draws})
    # A batch's program depends on the cohort's size, and its slow subjects end on the cores.
    firsts = [(data, device)] if device == "gpu" or model == "growth" else []
    firsts += [(cohort(model, 1), "cpu")] if model != "growth" and not (firsts and draws) else []
    compiling = sum(fit(x, device=on, **short).run["seconds"]["compile"] for x, on in firsts)
    start = time.perf_counter()
    result = fit(data, device=device, **full)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    on_gpu = hardware.gpus()[0].memory_stats()["peak_bytes_in_use"] if device == "gpu" else 0
    return {
        "seconds": seconds,
        "compile_seconds": compiling,
        "late_compile_seconds": result.run["seconds"]["compile"],
        "gigabytes": peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024),
        "gpu_gigabytes": on_gpu / 1e9,
    } | ({"converged": size} if model == "growth" else _sampled(model, result))


def peer(model: str) -> dict[str, Any]:
    """On one core and the first subject, or nothing if the peer is not installed."""
    if model in ("deconvolution", "pairs") and speed.has_peer():
        table = cohort(model, 1).rename(columns={"time (min)": "time"})
        return {"peer": "bayespulse", **speed.run_peer(table, 10_000)}
    if model == "generator" and find_spec("numba"):
        found = generator.baseline(read(cohort(model, 1), Options("lh"), ["lh"]).series[0])
        rates = {"seconds": found["its seconds"], "ess_per_second": found["baseline"]}
        return {"peer": "published scheme in numba", **rates}
    if model == "pkpd" and find_spec("cmdstanpy"):
        rates = pkpd.stan(SEED, [run for run in pkpd.STAN_RUNS if "rk45" not in run])
        return {"peer": "Stan on our quadrature", "ess_per_second": min(rates)}
    if model == "growth":
        return {"peer": "scikit-learn, one search", "seconds": growth.speed(1, SEED)["theirs"]}
    return {}


if __name__ == "__main__":
    jaxhormone.configure_jax()
    case = json.loads(sys.argv[1])
    found = ours(**case) if "device" in case else peer(**case)
    print(json.dumps(found, default=np.generic.item))
