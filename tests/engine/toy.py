"""A toy chain: an AR(1) process that needs `demand` slots after sweep 200.

As a script it fits a cohort with a checkpoint, and saves the draws: toy.py OUT OPTIONS_AS_JSON
"""

import json
import os
import signal
import sys

import jax
import jax.numpy as jnp
import numpy as np

from jaxhormone.engine import cluster, runner, subject
from jaxhormone.engine.checkpoint import Checkpoint
from jaxhormone.engine.protocol import Job, Sampler, Settings


def init(key, data, capacity):
    return {"x": jax.random.normal(key), "slots": jnp.zeros(capacity)}


def step(key, data, chain, iteration, tuned):
    correlation, demand = data[:2]
    x = correlation * chain["x"] + jnp.sqrt(1 - correlation**2) * jax.random.normal(key)
    demand, capacity = jnp.where(iteration > 200, demand, 0), len(chain["slots"])
    return {"x": x, "slots": (jnp.arange(capacity) < demand) * 1.0}, demand > capacity


TOY = Sampler(init, step, lambda chain: chain)


def job(correlation=0.0, demand=0, finish=lambda data, draws: draws):
    series = np.array([correlation, demand])
    return Job(series, 32, lambda padded: padded, lambda draws: {"x": draws["x"]}, finish)


def cohort():
    """The third is slow, and grows."""
    return [job(0.1), job(0.5), job(0.97, 40), job(0.3), job(0.9)]


def draws_of(run):
    return np.array([outcome.result["x"] for outcome in run.outcomes])


def main(out, address="", kill=False, layout="auto", endless=False):
    if address:
        cluster.join(address)
    subject.SAVING_SECONDS, looks = 0, []

    def progress(state):
        looks.extend([state] * (state.finished == 2 and state.ess is not None))
        if kill and len(looks) == 8:
            os.kill(os.getpid(), signal.SIGKILL)

    settings = Settings(
        cores=1, max_sweeps=10**8, layout=layout, shared=bool(address), checkpoint=Checkpoint(out)
    )
    run = runner.run(TOY, [job(1), job(0)] if endless else cohort(), settings, progress)
    np.save(f"{out}{run.device.get('process', '')}.npy", draws_of(run))


if __name__ == "__main__":
    main(sys.argv[1], **json.loads(sys.argv[2]))
