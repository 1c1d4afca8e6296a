"""Table 3 of Carlson, Johnson and Brown (2009), with their priors and with our defaults.

    python benchmarks/table3.py [--subjects 100] [--seed 2027] [--draws N] [--chains 4]

Fresh LH and FSH are fitted as pairs and alone. Without --draws, every fit runs until it has
converged, which takes hours on two cores: FSH alone mixes slowly.
"""

import argparse

import numpy as np
import pandas as pd
import xarray as xr

import jaxhormone
from jaxhormone.models.deconvolution.simulate import SCENARIOS, Simulation
from jaxhormone.results.scoring import score
from jaxhormone.results.summary import interval

PRIORS = {"paper's priors": jaxhormone.PaperPriors(shift=0), "defaults": "default"}
PUBLISHED = {
    # Mean of the posterior means, or their bias, and coverage: paired, then alone.
    "lh baseline": (0.84, 96, 0.94, 94),
    "lh half-life": (56.89, 96, 55.85, 93),
    "lh width²": (15.15, 98, 15.04, 98),
    "lh mean log mass": (1.23, 96, 1.23, 95),
    "lh variance of log mass": (0.14, 94, 0.21, 97),
    "fsh baseline": (2.38, 92, 3.02, 99),
    "fsh half-life": (330.05, 97, 487.76, 68),
    "fsh width²": (89.54, 99, 122.80, 100),
    "fsh mean log mass": (-0.75, 97, -1.32, 100),
    "fsh variance of log mass": (0.12, 91, 0.47, 100),
    "lag": (13.86, 95, None, None),
    "mass correlation": (0.61, 92, None, None),
    "lh count, bias": (-0.24, 99, -0.31, 98),
    "fsh count, bias": (-0.24, 99, -4.63, 63),
    "lh secretion, bias": (0.93, 92, 0.59, 91),
    "fsh secretion, bias": (0.24, 95, -3.08, 54),
    "lh pulse time, bias": (0.24, 97, -0.029, 93),
    "lh pulse mass, bias": (0.10, 93, 0.086, 88),
    "fsh pulse time, bias": (-0.85, 96, -1.22, 98),
    "fsh pulse mass, bias": (0.025, 96, -0.094, 84),
    "lh error rate, %": (2.1, None, 3.5, None),
    "fsh error rate, %": (2.1, None, None, None),
}


def cell(value: float | None, coverage: float | None = None) -> str:
    if value is None:
        return "–"
    return f"{value:.3g}" + ("" if coverage is None else f" ({coverage:.0f}%)")


def judge(draws: xr.DataArray, truth: float | np.ndarray, centre: float | np.ndarray = 0) -> str:
    """Over the subjects that have the quantity."""
    values = draws.stack(sample=("chain", "draw")).transpose("sample", "subject").values
    (lower, upper), has = interval(values), ~np.isnan(values[0])
    covered = (lower <= truth) & (truth <= upper)
    return cell((values.mean(axis=0) - centre)[has].mean(), 100 * covered[has].mean())


def parameters(name: str) -> dict[str, float]:
    own = SCENARIOS["pairs"] if name == "lh" else SCENARIOS["pairs"].response
    return {
        "baseline": own.baseline[0],
        "half-life": own.half_life[0],
        "width²": own.width**2,
        "mean log mass": np.log(own.median_mass),
        "variance of log mass": own.mass_spread**2,
    }


def hormone_cells(fit: jaxhormone.Fit, name: str, truth: Simulation) -> dict[str, str]:
    posterior, latent = fit.posterior["posterior"], fit.posterior["latent"]
    draws = (
        posterior["baseline"],
        posterior["half_life"],
        posterior["pulse_width"] ** 2,
        np.log(latent["median_mass"]),
        latent["mass_spread"] ** 2,
    )
    true = parameters(name)
    cells = dict(zip(true, map(judge, draws, true.values(), strict=True), strict=True))
    pulses, times = truth.pulses[truth.pulses["hormone"] == name], truth.series["time (min)"]
    inside = pulses[pulses["time"].between(times.min(), times.max())].groupby("subject")["mass"]
    for label, quantity, totals in (
        ("count", "pulse_count", inside.size().to_numpy()),
        ("secretion", "pulsatile_secretion", inside.sum().to_numpy()),
    ):
        cells[f"{label}, bias"] = judge(posterior[quantity], totals, totals)
    scores = score(pulses, fit.pulses, truth.series)
    for x in ("time", "mass"):
        cells[f"pulse {x}, bias"] = cell(scores[f"{x} bias"], 100 * scores[f"{x} coverage"])
    cells["error rate, %"] = cell(100 * scores["error rate"])
    return {f"{name} {label}": text for label, text in cells.items()}


def effort(*fits: jaxhormone.Fit) -> dict[str, str]:
    return {
        "converged": " and ".join(str(len(x.subjects) - len(x.problems)) for x in fits),
        "seconds of sampling": " and ".join(f"{x.run['seconds']['sample']:.0f}" for x in fits),
    }


def paired_cells(truth: Simulation, **options: object) -> dict[str, str]:
    fit = jaxhormone.deconvolve(truth.series, driver="lh", response="fsh", **options)
    posterior, response = fit.posterior["posterior"], SCENARIOS["pairs"].response
    cells = {
        "lag": judge(posterior["lag"], response.lag),
        "mass correlation": judge(posterior["mass_correlation"], response.mass_correlation),
        "called coupled": str((fit.subjects["coupling"] == "coupled").sum()),
        "fitted with a link": str(fit.subjects["linked"].sum()),
    }
    for name in ("lh", "fsh"):
        cells |= hormone_cells(fit.hormone(name), name, truth)
    return cells | effort(fit)


def single_cells(truth: Simulation, **options: object) -> dict[str, str]:
    lh, fsh = (jaxhormone.deconvolve(truth.series, hormone=x, **options) for x in ("lh", "fsh"))
    return hormone_cells(lh, "lh", truth) | hormone_cells(fsh, "fsh", truth) | effort(lh, fsh)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"subjects": 100, "seed": 2027, "draws": None, "chains": 4}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    jaxhormone.configure_jax()
    truth = jaxhormone.simulate(scenario="pairs", subjects=options.subjects, seed=options.seed)
    response = SCENARIOS["pairs"].response
    true = {f"{x} {label}": value for x in ("lh", "fsh") for label, value in parameters(x).items()}
    true |= {"lag": response.lag, "mass correlation": response.mass_correlation}
    sampling = {"draws": options.draws, "chains": options.chains}
    for title, first, cells in (("Paired", 0, paired_cells), ("Alone", 2, single_cells)):
        columns = {
            "true": {label: cell(true.get(label)) for label in PUBLISHED},
            "published": {label: cell(*x[first : first + 2]) for label, x in PUBLISHED.items()},
            **{name: cells(truth, priors=x, **sampling) for name, x in PRIORS.items()},
        }
        table = pd.DataFrame(columns).dropna(subset="defaults").fillna("–")
        print(
            f"\n{title}: means, with the coverage of 95% intervals\n{table.to_string()}", flush=True
        )


if __name__ == "__main__":
    main()
