"""Each proposal alone must leave a Poisson process as it is, however unevenly it is aimed."""

from functools import partial

import jax
import jax.numpy as jnp
import pytest

from jaxhormone.core.locations import Points, Poisson, Window, gaps
from jaxhormone.samplers import birth_death, jumps
from jaxhormone.samplers.metropolis import accept
from tests.judging import LARGEST_Z, invariance_scores, worst

WINDOW, INTERVAL, SLOTS = Window(0.0, 100.0), 30.0, 20
UNEVEN = jumps.Tuning(WINDOW, None, None, 3.0, 10.0).aimed(jnp.array([1.0, 8, 1, 0.3, 3]))


def features(points):
    lengths = jnp.where(points.active[1:], jnp.diff(points.times), jnp.inf)
    bins = {x: jnp.sum(points.active & (UNEVEN.bin(points.times) == x)) * 1.0 for x in range(5)}
    return bins | {
        5: jnp.sum(points.times - 50, where=points.active),
        6: jnp.sum(lengths < 10) * 1.0,
    }


def replicate(kind, power, key):
    def step(points, uniforms):
        jump = kind(uniforms[1:], points, UNEVEN)
        moved = birth_death._splice(points, jnp.arange(SLOTS), jump)[0]
        log_ratio = power * jump.log_ratio - (moved.count - points.count) * jnp.log(INTERVAL)
        log_ratio = jnp.where(jnp.all(gaps(moved, WINDOW) > 0), log_ratio, -jnp.inf)
        return accept(uniforms[0], log_ratio, moved, points)[0], None

    keys = jax.random.split(key)
    times, count = Poisson(None).sample(keys[0], SLOTS, WINDOW, {"interval": INTERVAL})
    start = Points(times, count.astype(jnp.int32))
    end, _ = jax.lax.scan(step, start, jax.random.uniform(keys[1], (40, 5), minval=1e-7))
    return features(start), features(end)


@pytest.mark.parametrize("kind", [jumps.birth_or_death, jumps.split_or_merge, jumps.leap])
def test_a_poisson_process_stays_one_unless_the_ratio_is_broken(kind):
    run = jax.jit(jax.vmap(partial(replicate, kind), (None, 0)))
    keys = jax.random.split(jax.random.key(0), 20_000)
    assert worst(invariance_scores(*jax.device_get(run(1.0, keys)))) < LARGEST_Z
    assert worst(invariance_scores(*jax.device_get(run(0.9, keys)))) > LARGEST_Z
