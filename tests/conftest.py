import os
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxhormone
from jaxhormone.engine import compiler, hardware, traces

# As the command line does, and before anything starts JAX.
jaxhormone.configure_jax()

# Eight hours of clear pulses, which converge at once and share one compiled shape.
CLEAR = jaxhormone.Scenario(error_sd=(0.06, 0.06), baseline=(1.5, 1.5), spacing=10, duration=480)


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """A new one for each run, which its workers share, unless the environment names one."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    jax.config.update("jax_compilation_cache_dir", str(folder / "programs"))


@pytest.fixture(autouse=True)
def fresh_traces():
    """A command that one test runs must not hide from the next what that patches."""
    traces._is_keeping = False
    yield
    traces._is_keeping = False


@pytest.fixture(autouse=True)
def exactness_on_a_gpu(request):
    """Where there is one, the samplers' checks run on it, with their replicates side by side."""
    with compiler.using(hardware.gpus()[:1] if "exactness" in request.path.name else ()):
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not (folder := os.environ.get("JAXHORMONE_TEST_DATA")):
        pytest.skip("JAXHORMONE_TEST_DATA does not name the folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def clear():
    return jaxhormone.simulate(scenario=CLEAR, subjects=3, seed=5)


def series_of(simulation, subject="s001", name=None, **changes):
    rows = simulation.series[simulation.series["subject"] == subject]
    fields = {"times": rows["time (min)"].to_numpy(), "values": rows["lh"].to_numpy()}
    return jaxhormone.Series(name or subject, **(fields | {"hormone": "lh"} | changes))


@pytest.fixture(scope="session")
def awkward_fit(clear):
    """Names that mean something to HTML, spreadsheets or pandas, and a subject that fails."""
    cohort = [
        series_of(clear, "s001", "<b>x</b>"),
        series_of(clear, "s002", "=1+1"),
        series_of(clear, "s003", "007"),
        jaxhormone.Series("NA", np.arange(3.0), np.ones(3), hormone="lh"),
    ]
    return jaxhormone.deconvolve(cohort)
