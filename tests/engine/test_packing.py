import os
import subprocess
import sys

SCRIPT = """
import jax, numpy as np, numpyro.distributions as dist
from jaxhormone.engine.packing import Packed
packed = Packed.of({"b": dist.Gamma(1.0, 2.0), "a": dist.LogNormal(3.0, 4.0)})
assert packed.unpack()["b"].rate == 2 and packed.unpack()["a"].loc == 3
print(np.array(packed.leaves))
"""


def test_leaves_have_one_order_in_every_process():
    def order(seed):
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment)

    assert len({order(seed) for seed in range(4)}) == 1
