"""A new PD mechanism, solved by diffrax: a drug that stimulates the hormone's production."""

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

import jaxhormone
from jaxhormone import Mechanism, Parameter


def derivative(time, hormone, drug, p):
    return p["kout"] * (p["base"] * (1 + p["slope"] * drug) - hormone)


stimulation = Mechanism(
    parameters={"base": Parameter(15), "kout": Parameter(1), "slope": Parameter(0.3)},
    initial=lambda time, p: p["base"],
    derivative=derivative,
    rtol=1e-3,
)

# Three animals get a bolus. The table is in NONMEM's layout: DVID 1 is the drug, 2 the hormone.
truth = {"base": 20, "kout": 0.8, "slope": 0.2}
hours, random, rows = np.array([0.1, 0.5, 1.5, 3, 6, 12]), np.random.default_rng(0), []


def drug(time):
    return 7 * np.exp(-1.5 * time) + 3 * np.exp(-0.25 * time)


hormone = solve_ivp(lambda t, y: derivative(t, y, drug(t), truth), (0, 12), [20], t_eval=hours).y[0]
for animal in "abc":
    rows.append((animal, 0, 10, None, None))
    for kind, curve in ((1, drug(hours)), (2, hormone)):
        values = curve * random.lognormal(0, 0.08, len(hours))
        rows += [(animal, t, 0, kind, x) for t, x in zip(hours, values, strict=True)]
table = pd.DataFrame(rows, columns=["ID", "TIME", "AMT", "DVID", "DV"])

# One short chain, to try the mechanism out. Omit `chains` and `draws` to run until it converges.
fit = jaxhormone.fit_pkpd(table, mechanism=stimulation, route="iv", chains=1, draws=100)
typical = fit.summary.query("subject == 'population'").set_index("quantity").loc[list(truth)]
print(typical[["mean", "lower", "upper", "status"]].assign(truth=truth))
