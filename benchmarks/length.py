"""What a sweep of the deconvolution costs as the record grows: python benchmarks/length.py"""

import jaxhormone

DAYS, DRAWS = (1, 3, 10), 50


def milliseconds(days: int) -> float:
    series = jaxhormone.simulate(scenario=jaxhormone.Scenario(duration=1440 * days), subjects=1)
    fit = jaxhormone.deconvolve(series.series, chains=1, draws=DRAWS * (20 if days == 1 else 1))
    return 1000 * (fit.subjects["seconds"] / fit.subjects["sweeps"]).item()


if __name__ == "__main__":
    jaxhormone.configure_jax()
    costs = {days: milliseconds(days) for days in DAYS}
    for days, cost in costs.items():
        print(f"{days:2} days: {cost:6.2f} ms a sweep, {cost / costs[1]:.0f} times one day's")
