"""Routes and doses, on a saved fit and on tables, so that nothing is sampled."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxhormone
from jaxhormone import InputError, Protocol
from jaxhormone.cli import display
from jaxhormone.data import nonmem
from jaxhormone.data.events import Options
from jaxhormone.models.pkpd.predictive import dose_groups


@pytest.fixture
def fit():
    return jaxhormone.load(Path(__file__).parents[2] / "results/format_1_pkpd")


@pytest.fixture
def oral(fit):
    """As if its doses had been absorbed, at 0.1 per hour."""
    (facts,) = fit.run["studies"].values()
    facts["links"]["ka"] = "log"
    latent = fit.posterior["latent"].to_dataset().pad(parameter=(0, 1), factor=(0, 1))
    fit.posterior["latent"] = xr.DataTree(latent.fillna({"mean": np.log(0.1), "root": 0}))
    return fit


def specificity(fit, **options):
    summary = jaxhormone.dst(fit, animals=1000, **options).summary
    return summary.query("quantity == 'specificity'").set_index("subject")["mean"]


@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_a_study_in_other_units_needs_the_tests_dose(fit, factor):
    fit.posterior["predictive"]["most_dose"] = fit.posterior["predictive"]["most_dose"] * factor
    with pytest.raises(InputError, match=r"largest total dose.*--dose"):
        specificity(fit)
    assert len(specificity(fit, dose=40 * factor)) == 2


def test_a_fits_absorption_serves_only_its_own_route(oral):
    with pytest.raises(InputError, match="--depot"):
        specificity(oral)
    by_mouth = specificity(oral, depot="oral", protocols=[Protocol("own", "oral", 17, 19)])
    assert by_mouth["own"] == specificity(oral, depot="im")["A"] > by_mouth["A"] + 0.05


def test_a_route_without_data_is_refused(fit):
    with pytest.raises(InputError, match="Give im or iv"):
        specificity(fit, protocols=[Protocol("own", "oral", 17, 19)])
    with pytest.raises(InputError, match="Omit --depot"):
        specificity(fit, depot="oral")


def test_a_fit_of_absorbed_doses_alone_is_called_apparent(fit, tmp_path, capsys):
    fit.run["studies"]["1"]["routes"] = ["depot"]
    display.show(fit, tmp_path)
    jaxhormone.save(fit, tmp_path / "fit")
    assert "CL/F" in capsys.readouterr().out
    assert "CL/F" in (tmp_path / "fit/report.html").read_text(encoding="utf-8")


def test_a_narrow_terminal_shows_whole_intervals(fit, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    display.show(jaxhormone.dst(fit, animals=1000), tmp_path)
    assert "…" not in capsys.readouterr().out


def test_the_predictive_check_parts_routes():
    doses = [(10, "iv", 0), (10, "oral", 0), (10, "iv", 3), (10.5, "oral", 0), (99, "iv", 0)]
    rows = [x for i, dose in enumerate(doses) for x in ((i, 0, None, *dose), (i, 1, 5, 0, None, 0))]
    table = pd.DataFrame(rows, columns=["ID", "TIME", "DV", "AMT", "ROUTE", "DUR"])
    assert list(dose_groups(nonmem.read(table, Options())[0][0])) == [0, 3, 2, 3, 1]
