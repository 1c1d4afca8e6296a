"""A script's own pieces, checked before a fit waits for them to compile."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Distribution

from jaxhormone.core.locations import Points, Window
from jaxhormone.engine import compiler
from jaxhormone.errors import InputError

RESERVED = ("half_life", "width", "error_sd", "mass_spread", "median_mass", "baseline", "initial")
_USES: dict[str, Callable] = {
    "shape": lambda piece, x, own: piece.response(x, x[0], own),
    "elimination": lambda piece, x, own: piece.phases(own),
    "baseline": lambda piece, x, own: piece.curves(x, x[0]),
    "masses": lambda piece, x, own: piece.log_factor(x, own),
    "widths": lambda piece, x, own: (),
    "error": lambda piece, x, own: (
        piece.log_density(x, x, own),
        piece.log_cdf(x, x, own),
        piece.core(x, own),
        piece.sample(jax.random.key(0), x, own),
    ),
    "location prior": lambda piece, x, own: piece.log_density(
        Points(x, jnp.int32(2)), Window(x[0], x[1]), own
    ),
}


def _use(kind: str, piece: Any, numbers: jax.Array) -> Any:
    priors = [x.log_prob(numbers[0]) for x in piece.priors.values()]
    return priors, _USES[kind](piece, numbers, defaultdict(lambda: numbers[0]))


def check(kind: str, piece: Any, like: type) -> None:
    """That it has what those of the class `like` have, and can be compiled."""
    if isinstance(piece, type):
        raise InputError(f"The {kind} is the class {piece.__name__}. Give an instance of it.")
    label, numbers = f"{kind} {type(piece).__name__}", np.ones(4, np.float32)
    needed = [x for x in vars(like) if not x.startswith("_")]
    if missing := [x for x in needed if not hasattr(piece, x)]:
        raise InputError(f"The {label} has no {missing[0]}. Give it {', '.join(needed)}.")
    if any(np.asarray(x).dtype.kind not in "biuf" for x in jax.tree.leaves(piece)):
        raise InputError(f"Make the {label} a NamedTuple of numbers and distributions.")
    if not isinstance(piece.priors, Mapping):
        raise InputError(f"Make `priors` of the {label} a property that is a dict.")
    for name, prior in piece.priors.items():
        if name in RESERVED:
            raise InputError(f"The {label} has a prior for {name}. Give it another name.")
        if not isinstance(prior, Distribution):
            raise InputError(f"The {label} has {name}={prior}. Give a NumPyro distribution.")
    compiler.watch(type(piece), f"The {label}", partial(_use, kind), piece, numbers)
    if kind == "baseline" and "drift" not in piece.priors and len(piece.curves(numbers, 1.0)):
        raise InputError(f"The {label} needs a prior named drift. Give it one.")


def check_names(*pieces: Any) -> None:
    names = Counter(name for piece in pieces for name in piece.priors)
    if shared := [name for name, count in names.items() if count > 1]:
        raise InputError(f"Two pieces have a prior for {shared[0]}. Give yours another name.")
