"""How often pairs are called coupled: true ones, swapped ones, and ones with a flat response.

    python benchmarks/coupling.py [--subjects 100] [--seed 2027]

The verdict comes before the fit and does not depend on its length, so that is cut to the least.
"""

import argparse

import numpy as np
import pandas as pd

import jaxhormone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    jaxhormone.configure_jax()
    table = jaxhormone.simulate(scenario="pairs", **vars(options)).series
    responses = {
        "true": table["fsh"],
        "swapped": np.roll(table["fsh"], len(table) // options.subjects),
        "flat": np.random.default_rng(options.seed).lognormal(1.5, 0.005**0.5, len(table)),
    }
    verdicts = {
        name: jaxhormone.deconvolve(
            table.assign(fsh=values), driver="lh", response="fsh", chains=1, draws=10
        ).subjects["coupling"]
        for name, values in responses.items()
    }
    print(pd.DataFrame(verdicts).apply(pd.Series.value_counts).fillna(0).astype(int))


if __name__ == "__main__":
    main()
