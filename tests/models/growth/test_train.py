from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from typer.testing import CliRunner

import jaxhormone
from jaxhormone import InputError
from jaxhormone.cli.main import app
from jaxhormone.models.growth import genetic, validation
from jaxhormone.models.growth.network import Networks

TARGET, ODD = "first_year_gain", "=<b>$dose"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, cohort = tmp_path_factory.mktemp("growth"), jaxhormone.simulate("growth", seed=3)
    table = cohort.series.rename(columns={"dose": ODD})
    table.loc[::9, "gh_night"] = np.nan
    table.to_csv(folder / "cohort.csv", index=False)
    line = f"growth train {folder}/cohort.csv --target {TARGET} --folds 5 --out {folder}/model"
    assert CliRunner().invoke(app, line.split()).exit_code == 0
    fresh = jaxhormone.simulate("growth", subjects=3000, seed=4).series.rename(
        columns={"dose": ODD}
    )
    return folder / "model", cohort, fresh


def test_it_finds_the_inputs_beats_ridge_and_knows_its_error(trained):
    folder, cohort, fresh = trained
    model = jaxhormone.load_growth(folder)
    kept = set(model.inputs.query("kept")["input"].replace(ODD, "dose"))
    true = set(cohort.inputs.query("target == @TARGET")["input"])
    assert true <= kept and len(kept - true) <= 5 and len(model.inputs) == 17
    rmse = model.metrics.query("split == 'cv'").set_index("model")["rmse"]
    found = jaxhormone.predict_growth(model, fresh)
    assert rmse["selected"] < rmse["ridge"]
    assert rmse["selected"] == pytest.approx(np.sqrt(np.mean(found["difference"] ** 2)), rel=0.15)
    assert 0.91 < np.mean(found["response"] == "as predicted") < 0.99
    likely = found[found["probability_poor"] > 0.5]
    assert likely["probability_poor"].mean() == pytest.approx(
        np.mean(likely["observed"] < 0.5), abs=0.08
    )


def test_missing_and_unusual_inputs_are_flagged(trained, tmp_path):
    folder, _, fresh = trained
    table = (
        fresh.iloc[[0, 0, 0]].drop(columns=TARGET).assign(age=[10, np.nan, 19], id=["a", "b", "=c"])
    )
    table.to_csv(tmp_path / "new.csv", index=False)
    line = f"growth predict {folder} {tmp_path}/new.csv --out {tmp_path}/out.csv"
    assert CliRunner().invoke(app, line.split()).exit_code == 0
    found = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert list(found["imputed"]) == ["", "age", ""] and "age" in found["outside_range"][2]
    widths = found["upper"] - found["lower"]
    assert widths[1] > 1.1 * widths[0] and found["subject"][2] == "'=c"


def test_the_folder_holds_no_patient_and_makes_its_report_again(trained):
    folder, *_ = trained
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "This cohort is simulated" in page and "<b>" not in page
    assert not any("simulated-0" in x.read_text(encoding="utf-8") for x in folder.iterdir())
    assert CliRunner().invoke(app, ["report", str(folder)]).exit_code == 0
    assert (folder / "report.html").read_text(encoding="utf-8") == page


def test_both_algorithms_reach_the_same_minimum():
    random = np.random.default_rng(0)
    x = random.normal(size=(160, 17))
    genes = genetic.random_genes(random, 60, 160)
    genes = genes._replace(
        first=0 * genes.first + 2,
        second=0 * genes.second,
        decay=0 * genes.decay + 0.1,
        sparsity=0 * genes.decay,
    )
    y = np.tanh(2 * x[:, 0]) - np.tanh(x[:, 1] + 1)
    errors = np.std(Networks.train(random, genes, x, y).predict(x) - y, axis=1)
    assert np.median(errors[genes.conjugate]) < 0.06 > np.median(errors[~genes.conjugate])


@pytest.fixture
def small_search():
    with mock.patch.object(genetic, "POPULATION", 120), mock.patch.object(genetic, "ROUNDS", 1):
        yield


@pytest.mark.slow
@pytest.mark.ci
def test_held_out_rows_choose_nothing(small_search):
    random = np.random.default_rng(0)
    x, y, plan = random.normal(size=(64, 3)), random.normal(size=64), validation.Plan("paper", 2)
    first = validation.validate(x, y, plan)
    held = np.random.default_rng(0).permutation(64)[:32]
    x[held], y[held] = 50 * x[held], 9 - y[held]
    second = validation.validate(x, y, plan)
    assert first.folds[0].predictor.to_json() == second.folds[0].predictor.to_json()
    assert first.folds[1].predictor.to_json() != second.folds[1].predictor.to_json()


@pytest.mark.slow
@pytest.mark.ci
def test_the_estimator_finds_nothing_in_noise_and_ridge_in_a_line(small_search):
    random, regressor = np.random.default_rng(1), jaxhormone.GrowthRegressor(folds=2)
    x, noise = random.normal(size=(64, 3)), random.normal(size=64)
    assert clone(regressor).fit(x, noise).metrics_["r2"][0] < 0.05
    regressor.fit(x, x @ [3, -2, 1] + noise / 10)
    assert regressor.selected_ == "ridge"
    lower, upper = regressor.predict_interval([[1, 1, 1]])[0]
    assert lower < 2 < upper < lower + 1


def test_repeated_patients_and_unknown_targets_are_refused():
    cohort = jaxhormone.simulate("growth", subjects=40).series
    with pytest.raises(InputError, match="simulated-001 is there twice"):
        jaxhormone.train_growth(pd.concat([cohort, cohort[:1]]), target=TARGET)
    with pytest.raises(InputError, match="no column outcome"):
        jaxhormone.train_growth(cohort, target="outcome")
