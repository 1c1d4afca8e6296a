"""Each parameter's scale, prior and unit."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import logit

Link = Literal["log", "logit", "phase", "softplus", "identity"]


class Parameter(NamedTuple):
    """Individuals are normal on the scale of `link`, about a typical value near `centre`.

    On that scale, `doubt` is the prior SD of the typical value, and `spread` the centre of the
    prior of the SD between individuals.
    """

    centre: float
    link: Link = "log"
    spread: float = 0.3
    doubt: float = 1.0
    unit: str = ""


DRUG = {
    "cl": Parameter(1, spread=0.2, unit="volume/h"),
    "cld": Parameter(1, spread=0.2, unit="volume/h"),
    "vc": Parameter(1, spread=0.2, unit="volume"),
    "vt": Parameter(1, spread=0.2, unit="volume"),
    "ka": Parameter(1, unit="1/h"),
    "bioavailability": Parameter(0.7, "logit", doubt=1.5, unit="fraction"),
}
RESPONSE = {
    "kavg": Parameter(1, unit="concentration/h"),
    "kout": Parameter(0.7, unit="1/h"),
    "ic50": Parameter(1, spread=0.5, unit="concentration"),
    "alpha": Parameter(0.25, "logit", 0.4, 2.5, "fraction"),
    "t0": Parameter(0, "phase", 0.2, 2.5, "h"),
    "imax": Parameter(0.85, "logit", 0.5, unit="fraction"),
    "n": Parameter(2, unit="ratio"),
}
SCALED = ("cl", "cld", "vc", "vt", "ka", "kavg", "kout", "ic50", "t0")
"""Their centres come from the data."""
TIED = (("cl", "cld"), ("vc", "vt"))
"""Equal in the pooled fit, which would take differences between individuals for a deep tissue."""
TISSUE = ("cld", "vt")
CORRELATED = ("kavg", "kout", "ic50", "alpha", "t0")
ERRORS = {"drug": ("drug_error",), "response": ("proportional_error", "additive_error")}


def natural(link: Link, x: Any, window: Any = 0.0) -> Any:
    """Of NumPy or JAX arrays. A phase lies within 12 hours of `window`."""
    maths = x.__array_namespace__()
    match link:
        case "log":
            return maths.exp(x)
        case "logit":
            return (1 + maths.tanh(x / 2)) / 2
        case "phase":
            return window + 12 * maths.tanh(x / 2)
        case "softplus":
            return maths.logaddexp(x, 0.0)
    return x


def linked(link: Link, value: Any, window: float = 0.0) -> Any:
    """The inverse of `natural`. It is not finite for an impossible value."""
    with np.errstate(all="ignore"):
        match link:
            case "log":
                return np.log(value)
            case "logit":
                return logit(value)
            case "phase":
                return logit(np.clip((value - window + 12) % 24 / 24, 0.01, 0.99))
            case "softplus":
                return value + np.log(-np.expm1(-value))
    return value


def named(links: Mapping[str, Link], rows: Any, window: Any) -> dict[str, Any]:
    """From a row of linked values for each parameter."""
    return {name: natural(links[name], rows[index], window) for index, name in enumerate(links)}
