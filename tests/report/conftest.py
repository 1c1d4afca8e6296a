from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import jaxhormone

SAVED = Path(__file__).parents[1] / "results"


def replicated(names):
    """The saved fit's subject under each name. Only the last has not converged."""
    fit = jaxhormone.load(SAVED / "format_1")
    states = dict.fromkeys(names, "converged") | {names[-1]: "not converged"}

    def table(one):
        rows = one.loc[list(one.index) * len(names)].reset_index(drop=True)
        subjects = pd.Series(names).repeat(len(one)).reset_index(drop=True)
        return rows.assign(subject=subjects, status=subjects.map(states))

    groups = {
        group: x.to_dataset().isel(subject=[0] * len(names)).assign_coords(subject=names)
        for group, x in fit.posterior.children.items()
    }
    subjects = {x: fit.run["subjects"]["s001"] | {"status": states[x]} for x in names}
    run = fit.run | {"subjects": subjects}
    return jaxhormone.Fit(table(fit.summary), table(fit.pulses), xr.DataTree.from_dict(groups), run)


@pytest.fixture(scope="session")
def named():
    return replicated(["<b>", "=1+1", "../x", "$^$"])
