import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import jaxhormone
from jaxhormone import InputError, Mechanism, Parameter, Protocol
from jaxhormone.cli.main import app
from jaxhormone.models.pkpd.population import illustrative
from jaxhormone.models.pkpd.suppression import Herd


@pytest.fixture(scope="module")
def horses(tmp_path_factory):
    study, out = jaxhormone.simulate("pkpd", seed=2), tmp_path_factory.mktemp("horses") / "fit"
    table = study.series.assign(ID=study.series["ID"].replace(1, "<b>$x"))
    return (
        study.parameters.replace({"subject": {"1": "<b>$x"}}),
        jaxhormone.fit_pkpd(table, out),
        out,
    )


def test_the_papers_design_is_recovered(horses):
    truth, fit, out = horses
    assert fit.converged and not fit.posterior["sample_stats"]["diverging"].any()
    rows = jaxhormone.load(out).summary.merge(truth.melt("subject", var_name="quantity").dropna())
    assert len(rows) == 92 and rows["value"].between(rows["lower"], rows["upper"]).mean() > 0.85
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "E-BFMI" in page and "&lt;b&gt;$x" in page and "<b>" not in page


def test_the_suppression_test_from_a_saved_fit(horses, tmp_path):
    line = f"pkpd dst {horses[2]} --out {tmp_path}/dst --animals 2000 --specificity 0.5"
    line += " --protocol route=iv,hour=20:00,wait=12.5,name=night"
    assert CliRunner().invoke(app, line.split()).exit_code == 0
    result = jaxhormone.load(tmp_path / "dst")
    rows = result.summary.query("quantity == 'specificity'").set_index("subject")
    assert rows["mean"]["night"] > rows["mean"]["A"] > rows["mean"]["B"]
    assert (rows["upper"] - rows["lower"]).min() > 0.05
    cell = "route == 'im' and dose == 40 and hour == 17 and wait == 19 and threshold == 10"
    assert result.tables["map"].query(cell)["specificity"].item() == pytest.approx(
        rows["mean"]["A"], abs=1e-4
    )
    lowest = Protocol("low", "iv", 20, 12.5, result.subjects["lowest_dose"]["night"])
    again = jaxhormone.dst(horses[1], protocols=[lowest], animals=2000).summary.set_index(
        ["subject", "quantity"]
    )
    assert again["mean"]["low", "specificity"] == pytest.approx(0.5, abs=0.01)


def test_the_tests_figures_match_a_plain_simulation():
    """Euler's method through two days without drug, and then protocol A."""
    p, step = Herd(illustrative(), 10_000, 0).animals, 0.01
    depot = central = tissue = 0 * p["cl"]
    levels = np.stack([p["kavg"] / p["kout"]] * 2)
    for tick in range(-4800, 1900):
        depot = depot + 40 * (tick == 0)
        hours = 17 - 10 + (tick + 0.5) * step
        made = p["kavg"] * (1 + p["alpha"] * np.cos(np.pi / 12 * (hours - p["t0"])))
        left = 1
        if tick >= 0:
            left = 1 - p["imax"] * central ** p["n"] / (central ** p["n"] + p["ic50"] ** p["n"])
            flow, absorbed = p["cld"] * (tissue - central), depot * p["ka"]
            central = central + step * (absorbed - p["cl"] * central + flow) / p["vc"]
            tissue, depot = tissue - step * flow / p["vt"], depot - step * absorbed
        levels += step * (np.stack([made, made * left]) - p["kout"] * levels)
    sick, healthy = stats.norm.cdf(10, levels, np.hypot(0.15 * levels, 0.5)).mean(axis=1)
    found = jaxhormone.dst().summary.query("subject == 'A'").set_index("quantity")["mean"]
    ppv = 0.2 * (1 - sick) / (0.2 * (1 - sick) + 0.8 * (1 - healthy))
    np.testing.assert_allclose(found[:3], [1 - sick, healthy, ppv], atol=0.004)


@pytest.mark.slow
@pytest.mark.ci
def test_cefamandole_agrees_with_nlme_and_a_bad_study_fails_alone(shared_data):
    data = pd.read_csv(shared_data / "pk/cefamandole.csv").set_axis(["ID", "TIME", "DV"], axis=1)
    table = pd.concat([pd.DataFrame({"ID": data["ID"].unique(), "TIME": 0, "AMT": 15}), data])
    fit = jaxhormone.fit_pkpd([table, table.head(8)], time_unit="min")
    assert list(fit.problems) == ["2/population"]
    found = fit.summary.query("subject == '1/population'").set_index("quantity")["mean"]
    for name, (low, high) in {
        "cl": (117, 169),
        "cld": (26, 45),
        "vc": (67, 90),
        "vt": (31, 45),
    }.items():
        assert low < 1000 * found[name] < high
    with pytest.raises(InputError, match="no fit of the built-in cortisol model"):
        jaxhormone.dst(fit, study="1")


@pytest.mark.slow
@pytest.mark.ci
def test_an_oral_drug_with_one_compartment_is_recovered(tmp_path):
    hours, random, rows = np.array([0.25, 0.5, 1, 2, 4, 6, 9, 12, 24]), np.random.default_rng(0), []
    truth = {"cl": 2.8, "vc": 32, "ka": 1.5}
    for person in range(8):
        cl, vc, ka = random.lognormal(np.log([*truth.values()]), 0.2)
        curve = 300 / (vc - cl / ka) * (np.exp(-cl / vc * hours) - np.exp(-ka * hours))
        values = curve * random.lognormal(0, 0.1, len(hours))
        rows += [(person, 0, 300, None), *((person, t, 0, x) for t, x in np.c_[hours, values])]
    table = pd.DataFrame(rows, columns=["ID", "TIME", "AMT", "DV"])
    fit = jaxhormone.fit_pkpd(table, tmp_path / "fit", route="depot", compartments=1)
    found = fit.summary.query("subject == 'population'").set_index("quantity")
    assert fit.converged and "vt" not in found.index
    assert all(found["lower"][x] < y < found["upper"][x] for x, y in truth.items())
    assert "followed one compartment" in (tmp_path / "fit/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_scripts_mechanism_is_fitted_after_an_absorbed_dose():
    hours, random, rows = np.array([0.25, 0.5, 1, 2, 4, 8]), np.random.default_rng(0), []
    for animal in "abc":
        rows.append((animal, 0, 10, None, None))
        drug = 10 * 2 / 1.7 * (np.exp(-0.3 * hours) - np.exp(-2 * hours))
        exposure = 10 * 2 / 1.7 * (-np.expm1(-0.3 * hours) / 0.3 + np.expm1(-2 * hours) / 2)
        for kind, curve in ((1, drug), (2, 5 + 0.7 * exposure)):
            values = curve * random.lognormal(0, 0.1, len(hours))
            rows += [(animal, t, 0, kind, x) for t, x in zip(hours, values, strict=True)]
    mechanism = Mechanism(
        {"start": Parameter(3), "gain": Parameter(1)},
        initial=lambda time, p: p["start"],
        derivative=lambda time, state, drug, p: p["gain"] * drug,
    )
    table = pd.DataFrame(rows, columns=["ID", "TIME", "AMT", "DVID", "DV"])
    options = {"route": "depot", "centres": {"ka": 2.5}, "chains": 1, "draws": 100}
    fit = jaxhormone.fit_pkpd(table, mechanism=mechanism, **options)
    found = fit.summary.query("subject == 'a'").set_index("quantity")["mean"]
    np.testing.assert_allclose(found[["start", "gain"]], [5, 0.7], rtol=0.25)
    assert not fit.converged and fit.run["studies"]["1"]["stages"]["pk"]["centres"][
        "ka"
    ] == pytest.approx(2.5)
