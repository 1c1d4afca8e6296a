"""Which layout a cohort's subjects start in, and how long they stay."""

import math
from collections import Counter
from collections.abc import Hashable
from concurrent.futures import Executor

from jaxhormone.engine import hardware
from jaxhormone.engine.chains import Route
from jaxhormone.engine.cores import Cores
from jaxhormone.engine.protocol import Sampler, Settings
from jaxhormone.engine.wide import Wide

CHAINS_PER_CORE = 64
"""Of one padded size. From so many on, a GPU repays its longer compilation."""


def choose(
    sampler: Sampler, settings: Settings, groups: Counter[Hashable], threads: Executor, count: int
) -> Route:
    cores, devices = Cores(sampler, threads, count), hardware.named(settings.device)
    if settings.layout == "wide":
        return Route(cores, Wide(sampler, devices, groups, settings.chains))
    if settings.device != "gpu":
        least = CHAINS_PER_CORE * count / settings.chains
        groups = Counter({group: size for group, size in groups.items() if size >= least})
    if settings.layout == "cores" or devices[0].platform == "cpu" or not groups:
        return Route(cores)
    # The larger the cohort, the longer its slow subjects fill a batch.
    patience = math.inf if settings.draws else max(1.5 * sampler.review[0], groups.total())
    return Route(cores, Wide(sampler, devices, groups, settings.chains), patience)
