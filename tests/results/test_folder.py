import json
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
import xarray as xr

import jaxhormone
from jaxhormone import InputError, load, save


@pytest.fixture
def saved(awkward_fit, tmp_path):
    save(awkward_fit, tmp_path / "fit")
    return tmp_path / "fit"


def test_a_fit_comes_back_whole(awkward_fit, saved):
    loaded = load(saved)
    pd.testing.assert_frame_equal(loaded.summary, awkward_fit.summary, check_exact=True)
    pd.testing.assert_frame_equal(loaded.pulses, awkward_fit.pulses, check_exact=True)
    xr.testing.assert_equal(loaded.posterior, awkward_fit.posterior)
    assert loaded.run == awkward_fit.run
    assert "\n'=1+1,lh," in (saved / "summary.csv").read_text()


def test_arviz_opens_the_posterior_and_agrees(awkward_fit, saved):
    # Here, because its import writes a file that two workers would race for.
    import arviz

    posterior = arviz.from_netcdf(saved / "posterior.nc").posterior
    assert posterior["half_life"].dims == ("chain", "draw", "subject")
    found = arviz.ess(posterior["half_life"].sel(subject="007").values)
    row = awkward_fit.summary.query("subject == '007' and quantity == 'half_life'")
    assert found == pytest.approx(row["ess_bulk"].item())


def test_only_a_fit_is_replaced_and_only_when_asked(awkward_fit, saved):
    with pytest.raises(InputError, match="--overwrite"):
        save(awkward_fit, saved)
    save(awkward_fit, saved, overwrite=True)
    assert [path.name for path in saved.parent.iterdir()] == ["fit"]
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        save(awkward_fit, saved, overwrite=True)


def test_a_failed_write_leaves_the_old_fit(awkward_fit, saved):
    before = {path: path.read_bytes() for path in saved.iterdir()}
    full = mock.patch.object(xr.DataTree, "to_netcdf", side_effect=OSError("full"))
    with full, pytest.raises(OSError, match="full"):
        save(awkward_fit, saved, overwrite=True)
    assert {path: path.read_bytes() for path in saved.parent.glob("*/*")} == before


def test_a_failed_report_does_not_lose_the_draws(awkward_fit, tmp_path):
    failing = mock.patch("jaxhormone.api.output.write_report", side_effect=MemoryError)
    with failing, pytest.raises(MemoryError):
        save(awkward_fit, tmp_path / "fit")
    assert load(tmp_path / "fit").run == awkward_fit.run


def test_other_folders_are_refused(saved):
    with pytest.raises(InputError, match="not a whole fit"):
        load(saved.parent)
    (saved / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="later version"):
        load(saved)


def test_a_fit_of_format_1_opens_whole(tmp_path):
    fit = load(Path(__file__).with_name("format_1"))
    assert fit.run["format_version"] == 1
    row = fit.summary.query("quantity == 'half_life'").iloc[0]
    draws = fit.posterior["posterior"]["half_life"].sel(subject=row["subject"])
    assert draws.mean() == pytest.approx(row["mean"])
    save(fit, tmp_path / "again")
    assert "data:image/png" in (tmp_path / "again/report.html").read_text(encoding="utf-8")


def test_a_pkpd_fit_of_format_1_still_gives_its_report_and_its_test(tmp_path):
    fit = load(Path(__file__).with_name("format_1_pkpd"))
    save(fit, tmp_path / "again")
    test = jaxhormone.dst(fit, animals=1000)
    expected = pd.read_csv(Path(__file__).with_name("format_1_pkpd.csv"))
    pd.testing.assert_series_equal(test.summary["mean"], expected["mean"], atol=1e-3)
    assert test.problems


def test_a_growth_model_of_format_1_still_predicts_the_same(tmp_path):
    model = jaxhormone.load_growth(Path(__file__).with_name("format_1_growth"))
    save(model, tmp_path / "again")
    expected = pd.read_csv(Path(__file__).with_name("format_1_growth.csv"))
    found = jaxhormone.predict_growth(tmp_path / "again", expected)
    columns = ["prediction", "lower", "upper", "probability_poor"]
    pd.testing.assert_frame_equal(found[columns], expected[columns], atol=1e-4)


def test_any_column_of_text_stays_text(tmp_path):
    fit = load(Path(__file__).with_name("format_1"))
    fit.add_table("courses", pd.DataFrame({"term": ["007", "1"], "=x": ["=1+1", "NA"], "n": 2.5}))
    save(fit, tmp_path / "fit")
    pd.testing.assert_frame_equal(load(tmp_path / "fit").tables["courses"], fit.tables["courses"])
    assert "term,'=x,n\n007,'=1+1," in (tmp_path / "fit/courses.csv").read_text()
