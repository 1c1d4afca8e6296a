import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name):
    assert len((EXAMPLES / name).read_text(encoding="utf-8").splitlines()) < 60
    return runpy.run_path(str(EXAMPLES / name))


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run("from_python.py")
    assert names["fit"].converged
    assert (tmp_path / "s001.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
@pytest.mark.ci
def test_a_new_pulse_shape_is_fitted():
    names = run("pulse_shape.py")
    assert names["fit"].converged
    np.testing.assert_allclose(names["fit"].pulses["time"], names["centres"], atol=4)
    assert names["fit"].means["pulse_width"].item() == pytest.approx(8, abs=2)


@pytest.mark.slow
@pytest.mark.ci
def test_a_new_mechanism_is_fitted():
    names = run("pd_mechanism.py")
    np.testing.assert_allclose(names["typical"]["mean"], list(names["truth"].values()), rtol=0.4)


def test_a_new_state_space_model_is_filtered():
    names = run("state_space.py")
    assert names["estimate"] == pytest.approx(45, rel=0.15)
    assert np.corrcoef(names["path"], np.array(names["masses"]))[0, 1] > 0.9
