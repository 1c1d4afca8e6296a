import functools
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

from jaxhormone.engine import hardware, traces

SCRIPT = """
import numpy as np, numpyro.distributions as dist
from jaxhormone.engine import compiler, traces
from jaxhormone.engine.packing import Packed

def describe(packed, other):
    print("traced")
    prior = packed.unpack()
    return dist.Normal(prior.concentration / prior.rate, other.loc - other.scale)

compiler.configure_jax()
traces.keep()
found = compiler.call(describe, (), Packed.of(dist.Gamma(6.0, 2.0)), dist.Normal(9.0, 4.0))
assert (found.loc, found.scale) == (3, 5)
"""
TRACED = []


def scaled(factor, x):
    TRACED.append(factor)
    return {"scaled": factor * x}


@pytest.fixture
def folder(tmp_path):
    before = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "cache"))
    traces.keep()
    TRACED.clear()
    yield tmp_path / "cache"
    jax.config.update("jax_compilation_cache_dir", before)


def run(factor, size=2, function=scaled):
    x = np.ones(size, np.float32)
    with hardware.computing_on(hardware.cpus()):
        return jax.jit(traces.kept(functools.partial(function, factor), (x,), hardware.cpus()[:1]))(
            x
        )


def test_a_function_is_traced_once_for_each_setting_shape_and_version(folder, monkeypatch):
    found = [run(*case)["scaled"].tolist() for case in [(2,), (2,), (3,), (2, 1), (3,)]]
    assert found == [[2, 2], [2, 2], [3, 3], [2], [3, 3]]
    assert TRACED == [2, 3, 2]
    monkeypatch.setattr(traces, "code_digest", functools.cache(lambda: "another"))
    run(3)
    assert TRACED == [2, 3, 2, 3]


@pytest.mark.parametrize(
    "damage", [lambda x: x[:100], lambda x: b"", lambda x: x[:300] + bytes(50) + x[350:]]
)
def test_a_damaged_trace_is_made_again(folder, damage):
    run(2)
    (path,) = folder.glob("*-trace")
    path.write_bytes(damage(path.read_bytes()))
    assert run(2)["scaled"].tolist() == run(2)["scaled"].tolist() == [2, 2]
    assert TRACED == [2, 2]


def test_nothing_is_kept_of_source_that_changed_during_the_command(folder, monkeypatch):
    monkeypatch.setattr(traces, "TRACED_LIBRARIES", ())
    assert run(2)["scaled"].tolist() == [2, 2]
    assert not list(folder.glob("*-trace"))


def test_nothing_is_kept_when_jaxs_cache_is_off(folder, request):
    request.addfinalizer(lambda: jax.config.update("jax_enable_compilation_cache", True))
    jax.config.update("jax_enable_compilation_cache", False)
    run(2)
    assert not list(folder.glob("*-trace"))


def test_a_folder_that_cannot_be_written_only_costs_time(folder):
    folder.touch()
    assert run(2)["scaled"].tolist() == [2, 2]


def test_a_function_without_a_name_is_never_kept(folder):
    assert [run(2, 1, lambda a, x, b=b: a * x + b).item() for b in (1, 2)] == [3, 4]
    assert not list(folder.glob("*-trace"))


def test_other_processes_find_a_trace_of_priors(tmp_path):
    def is_traced(seed):
        settings = {"PYTHONHASHSEED": str(seed), "JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", SCRIPT]
        return bool(subprocess.check_output(command, env=os.environ | settings))

    assert list(map(is_traced, range(3))) == [True, False, False]
