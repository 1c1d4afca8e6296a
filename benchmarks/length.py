"""What a sweep of the deconvolution costs as the record grows: python benchmarks/length.py"""

import pandas as pd

import jaxhormone

DAYS, ROUNDS, DRAWS_OF_A_DAY = (1, 3, 10), 5, 2000


def milliseconds(days: int) -> float:
    series = jaxhormone.simulate(scenario=jaxhormone.Scenario(duration=1440 * days), subjects=1)
    fit = jaxhormone.deconvolve(series.series, chains=1, draws=DRAWS_OF_A_DAY // days)
    return 1000 * (fit.subjects["seconds"] / fit.subjects["sweeps"]).item()


if __name__ == "__main__":
    jaxhormone.configure_jax()
    # In turns, since a machine's speed drifts.
    rounds = pd.DataFrame({days: milliseconds(days) for days in DAYS} for _ in range(ROUNDS))
    for days, cost in (costs := rounds.median()).items():
        print(f"{days:2} days: {cost:6.2f} ms a sweep, {cost / costs[1]:.1f} times one day's")
