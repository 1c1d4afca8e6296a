"""Checkpoints, and several processes and devices, on the toy chain."""

import errno
import json
import os
import signal
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest

from jaxhormone import InputError
from jaxhormone.engine import host, runner, traces
from jaxhormone.engine.chains import Chains
from jaxhormone.engine.checkpoint import Checkpoint
from jaxhormone.engine.protocol import Settings
from tests.engine import toy
from tests.engine.toy import TOY, cohort, draws_of, job


@pytest.fixture(scope="module")
def unbroken():
    return runner.run(TOY, cohort(), Settings())


def script(out, environment=(), stderr=None, **options):
    command = [sys.executable, toy.__file__, out, json.dumps(options)]
    return subprocess.Popen(
        command, stderr=stderr, env=os.environ | {"JAX_PLATFORMS": "cpu"} | dict(environment)
    )


def resume(out, jobs=None, **settings):
    checkpoint = Checkpoint(out, resume=True)
    return runner.run(
        TOY, jobs or cohort(), Settings(max_sweeps=10**8, checkpoint=checkpoint, **settings)
    )


def test_a_killed_run_resumes_to_the_same_draws(tmp_path, unbroken, monkeypatch):
    assert script(tmp_path / "fit", kill=True).wait(120) == -signal.SIGKILL
    starts, sample = [], Chains.sample

    def watched(self, *arguments):
        starts.append((self.padded.job.series[0], self.tally.sweeps))
        return sample(self, *arguments)

    monkeypatch.setattr(Chains, "sample", watched)
    resumed = resume(tmp_path / "fit")
    np.testing.assert_array_equal(draws_of(resumed), draws_of(unbroken))
    assert [x.sweeps for x in resumed.outcomes] == [x.sweeps for x in unbroken.outcomes]
    first = dict(reversed(starts))
    assert 0.1 not in first, "a finished subject was sampled again"
    assert first[0.97] > 1000, "the broken subject began again"


def test_ctrl_c_stops_the_run_and_keeps_what_finished(tmp_path):
    # A shell starts background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt(state):
        if state[:3] == (2, 6, None):
            os.kill(os.getpid(), signal.SIGINT)

    settings = Settings(cores=1, max_sweeps=10**8, checkpoint=Checkpoint(tmp_path / "fit"))
    with pytest.raises(KeyboardInterrupt):
        runner.run(TOY, [*cohort(), job(1)], settings, interrupt)
    assert len(list(tmp_path.glob("fit.checkpoint/*/*.npz"))) >= 2


def test_a_full_disk_ends_the_run_with_its_remedy(tmp_path, unbroken, monkeypatch):
    save = np.savez

    def filling(file, **arrays):
        if len(list(tmp_path.rglob("*.npz"))) >= 2:
            file.write(b"PK")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(file, **arrays)

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"No space.*--resume"):
        patch.setattr(np, "savez", filling)
        resume(tmp_path / "fit")
    next(tmp_path.rglob("*.npz")).write_bytes(b"")
    np.testing.assert_array_equal(draws_of(resume(tmp_path / "fit")), draws_of(unbroken))


@pytest.mark.parametrize("change", [{"seed": 1}, {"chains": 2}, {"jobs": [job(0.2)]}])
def test_other_data_or_settings_are_not_resumed(tmp_path, change):
    resume(tmp_path / "fit", [job(0.1)])
    kept = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="other data, settings"):
        resume(tmp_path / "fit", **({"jobs": [job(0.1)]} | change))
    assert sorted(tmp_path.rglob("*")) == kept


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def on_loopback(outs, **options):
    """The exit code and the error output of a process for each of `outs`."""
    address = free_address()
    bound = {"JAX_COORDINATOR_BIND_ADDRESS": address}
    processes = [
        script(out, bound, subprocess.PIPE, address=f"{address},{len(outs)},{index}", **options)
        for index, out in enumerate(outs)
    ]
    try:
        return [(x.communicate(timeout=120)[1].decode(), x.returncode) for x in processes]
    finally:
        for process in processes:
            process.kill()


def test_two_processes_give_what_one_does(tmp_path, unbroken):
    for index, (errors, code) in enumerate(on_loopback([tmp_path / "fit"] * 2)):
        assert code == 0, errors
        np.testing.assert_array_equal(np.load(tmp_path / f"fit{index}.npy"), draws_of(unbroken))


def test_the_command_joins_before_anything_starts_jax(tmp_path):
    address = free_address()
    arguments = ["deconvolve", "absent.csv", "--out", "fit", "--cluster", f"{address},1,0"]
    ended = subprocess.run(
        [sys.executable, "-m", "jaxhormone", *arguments],
        cwd=tmp_path,
        env=os.environ | {"JAX_COORDINATOR_BIND_ADDRESS": address},
        capture_output=True,
        text=True,
    )
    assert (ended.returncode, "absent.csv" in ended.stderr) == (2, True), ended.stderr


@pytest.mark.slow
def test_when_one_process_stops_all_do(tmp_path):
    (tmp_path / "blocked.checkpoint").touch()
    first, second = on_loopback([tmp_path / "fit", tmp_path / "blocked"], endless=True)
    assert "Another machine has stopped" in first[0]
    assert "cannot be written" in second[0]


def test_two_devices_give_what_one_does(tmp_path, unbroken):
    assert script(tmp_path / "fit", {"JAX_NUM_CPU_DEVICES": "2"}, layout="wide").wait(120) == 0
    np.testing.assert_allclose(np.load(tmp_path / "fit.npy"), draws_of(unbroken), atol=1e-4)


def test_processes_do_the_hosts_work_and_leave_what_cannot_be_sent(monkeypatch):
    monkeypatch.setattr(host, "FEWEST_CORES", 1)
    monkeypatch.setattr(host, "SUBJECTS_PER_PROCESS", 2)
    with (unsendable := threading.Lock()):
        jobs = [
            job(finish=lambda *_: os.getpid()),
            job(finish=lambda *_: unsendable and os.getpid()),
        ]
        sent, left = runner.run(TOY, jobs, Settings()).outcomes
    assert sent.result not in (None, os.getpid())
    assert left.result == os.getpid()


KILLED_WHILE_A_WORKER_IS_BUSY = """
import os, signal, time
from jaxhormone.engine import host
host.FEWEST_CORES = 1
processes = host.Host(1, 100).processes
processes.submit(int).result()
busy = processes.submit(time.sleep, 100)
while not busy.running():
    time.sleep(0.1)
time.sleep(0.5)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_workers_end_with_a_killed_run():
    # The output stays open for as long as any of them lives.
    command = [sys.executable, "-c", KILLED_WHILE_A_WORKER_IS_BUSY]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == -signal.SIGKILL


def test_a_run_of_another_checkout_is_not_resumed(tmp_path, monkeypatch):
    runner.run(TOY, [job(0.1)], Settings(max_sweeps=10**8, checkpoint=Checkpoint(tmp_path / "fit")))
    assert resume(tmp_path / "fit", [job(0.1)]).outcomes[0].status == "converged"
    monkeypatch.setattr(traces, "code_digest", lambda: "another")
    with pytest.raises(InputError, match="other data, settings or versions"):
        resume(tmp_path / "fit", [job(0.1)])
