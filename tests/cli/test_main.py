import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from jaxhormone.cli.main import app


@pytest.fixture
def run(tmp_path, monkeypatch, clear):
    monkeypatch.chdir(tmp_path)
    clear.series.to_csv("study.csv", index=False)
    return lambda line: CliRunner().invoke(app, line.split())


def test_deconvolve_writes_the_folder_and_report_rewrites_the_page(run, tmp_path):
    assert run("deconvolve study.csv --hormone LH --out fit --seed 3").exit_code == 0
    record = json.loads((tmp_path / "fit/run.json").read_text())
    assert (record["format_version"], record["seed"]) == (1, 3)
    assert 0 < record["seconds"]["sample"] < record["seconds"]["total"]
    columns = "subject hormone quantity unit mean sd lower upper ess_bulk r_hat status"
    assert " ".join(pd.read_csv("fit/summary.csv").columns) == columns
    page = (tmp_path / "fit/report.html").read_bytes()
    (tmp_path / "fit/report.html").unlink()
    assert run("report fit").exit_code == 0
    assert (tmp_path / "fit/report.html").read_bytes() == page


def test_an_unconverged_fit_exits_with_3_and_is_marked_everywhere(run, tmp_path):
    result = run("deconvolve study.csv --out fit --draws 20")
    assert result.exit_code == 3
    assert "s002: not converged" in result.output
    for name in ("summary.csv", "pulses.csv", "run.json", "report.html"):
        assert "not converged" in (tmp_path / "fit" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "line",
    [
        "deconvolve absent.csv --out fit",
        "deconvolve study.csv --out fit --time-unit weeks",
        "deconvolve study.csv --out fit --locations nowhere",
        "deconvolve study.csv --out study.csv",
        "simulate weather --out fit.csv",
        "report fit",
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(run, tmp_path, line):
    result = run(line)
    assert (result.exit_code, len(result.output.splitlines())) == (2, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["study.csv"]


def test_the_demo_is_what_simulate_makes_and_never_replaces_a_folder(run, tmp_path):
    (tmp_path / "jaxhormone-demo").mkdir()
    assert run("demo").exit_code == 0
    assert (
        run(
            "simulate deconvolution --out demo.csv --scenario irregular --subjects 4 --seed 1"
        ).exit_code
        == 0
    )
    called = pd.read_csv("jaxhormone-demo-2/pulses.csv").query("20 < time < 1420")
    truth = pd.read_csv("demo_pulses.csv")
    nearest = pd.merge_asof(
        called.sort_values("time"),
        truth.sort_values("time"),
        "time",
        by="subject",
        tolerance=30,
        direction="nearest",
    )
    assert nearest["mass_y"].notna().mean() > 0.96
    assert len(called) > 25
