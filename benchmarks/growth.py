"""Growth models: honesty on simulated cohorts, the Berkeley children, and speed.

python benchmarks/growth.py honesty | berkeley | speed [--cohorts 10] [--seed 2027]
"""

import argparse
import os
import time
import warnings
from pathlib import Path
from unittest import mock

import jax
import joblib
import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

import jaxhormone
from jaxhormone.models.growth import genetic
from jaxhormone.models.growth.learning import Scale
from jaxhormone.models.growth.network import ITERATIONS, Genes, Networks

TARGET, FRESH = "first_year_gain", 5000
LATER = ["id", "igf1_sds_change", "igfbp3_sds_change", "first_year_gain", "final_height_sds"]


def _study(scenario: str, seed: int, shuffled: bool = False) -> dict[str, float]:
    cohort, _, truth = jaxhormone.simulate("growth", scenario=scenario, seed=seed)
    fresh = jaxhormone.simulate(
        "growth", scenario=scenario, subjects=FRESH, seed=10**6 + seed
    ).series
    if shuffled:
        for table in (cohort, fresh):
            table[TARGET] = np.random.default_rng(seed).permutation(table[TARGET])
    model = jaxhormone.train_growth(cohort, target=TARGET, seed=seed)
    found, scores = (
        jaxhormone.predict_growth(model, fresh),
        model.metrics.query("split == 'cv'").set_index("model"),
    )
    is_true = model.inputs["input"].isin(truth.query("target == @TARGET")["input"])
    rmse = np.sqrt(np.mean(found["difference"] ** 2))
    return {
        "true kept": model.inputs["kept"][is_true].mean(),
        "others kept": model.inputs["kept"][~is_true].mean(),
        "coverage": np.mean(found["response"] == "as predicted"),
        "reported / fresh": scores["rmse"]["selected"] / rmse,
        "rmse / ridge": scores["rmse"]["selected"] / scores["rmse"]["ridge"],
        "r2": scores["r2"]["selected"],
        "P(poor) - share": found["probability_poor"].mean() - np.mean(found["observed"] < 0.5),
        "seconds": model.run["seconds"]["total"],
    }


def honesty(cohorts: int, seed: int) -> None:
    few = max(1, cohorts // 3)
    for scenario, count, shuffled in (
        ("paper", cohorts, False),
        ("linear", few, False),
        ("paper", few, True),
    ):
        table = pd.DataFrame(_study(scenario, seed + x, shuffled) for x in range(count))
        print(f"{count} {scenario}{', shuffled' * shuffled}")
        print(table.agg(["mean", "min", "max"]).round(3).to_string(), flush=True)


def berkeley(seed: int) -> None:
    path = Path(os.environ["JAXHORMONE_TEST_DATA"], "growth/berkeley_adult_height.csv")
    model = jaxhormone.train_growth(path, target="height_18", seed=seed)
    print(model, model.metrics.round(3), sep="\n")


def _peer(genes: Genes, x: np.ndarray, y: np.ndarray) -> MLPRegressor:
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    lbfgs = bool(genes.conjugate)
    return MLPRegressor(
        hidden_layer_sizes=[int(units) for units in (genes.first, genes.second) if units],
        activation="tanh",
        solver="lbfgs" if lbfgs else "adam",
        alpha=genes.decay,
        learning_rate_init=genes.rate,
        max_iter=int(genes.iterations),
        # The same budget as ours, which does not stop early.
        tol=0,
        n_iter_no_change=ITERATIONS,
        random_state=0,
    ).fit(x, y)


def speed(cohorts: int, seed: int) -> pd.Series:
    """scikit-learn trains the 500 networks that our search did. Validation picks each best."""
    cores, rows = joblib.cpu_count(), []
    train, validation = np.arange(163), np.arange(163, 217)
    for number in range(-1, cohorts):
        table = jaxhormone.simulate("growth", subjects=217 + FRESH, seed=seed + number).series
        x, y = (
            Scale.of(z[:217]).apply(z)
            for z in (table.drop(columns=LATER).to_numpy(float), table[TARGET].to_numpy())
        )
        with mock.patch.object(Networks, "train", wraps=Networks.train) as trained:
            start = time.perf_counter()
            ranked, _ = genetic.search(np.random.default_rng(seed), x, y, train, validation)
            ours = time.perf_counter() - start
        every = jax.tree.map(
            lambda *z: np.concatenate(z), *(z.args[1] for z in trained.call_args_list)
        )
        tasks = [
            joblib.delayed(_peer)(Genes(*z), x[train], y[train]) for z in zip(*every, strict=True)
        ]
        start = time.perf_counter()
        peers = joblib.Parallel(cores)(tasks[: 10 if number < 0 else None])
        theirs = time.perf_counter() - start
        best = max(peers, key=lambda peer: peer.score(x[validation], y[validation]))
        errors = (
            np.sqrt(np.mean((z - y[217:]) ** 2))
            for z in (ranked.predict(x[217:])[0], best.predict(x[217:]))
        )
        rows.append((ours, theirs, theirs / ours, *errors))
    # The first round only warms both up.
    table = pd.DataFrame(
        rows[1:], columns=["seconds", "theirs", "ratio", "test RMSE", "their RMSE"]
    )
    print(table.round(3), table.mean().round(3), sep="\n")
    return table.mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("honesty", "berkeley", "speed"))
    parser.add_argument("--cohorts", type=int, default=10)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    jaxhormone.configure_jax()
    if options.study == "berkeley":
        berkeley(options.seed)
    else:
        (honesty if options.study == "honesty" else speed)(options.cohorts, options.seed)


if __name__ == "__main__":
    main()
