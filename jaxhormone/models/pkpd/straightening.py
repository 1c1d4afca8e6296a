"""Coordinates in which the drug's likelihood is nearer to Gaussian.

Data often fix the total volume but not how it is split, which is a curved ridge in the logs. So
`vc` gives way to the total, `vt` to the ratio, and `cld` to itself over the square of the
peripheral share, which sets the spread of residence times. The Jacobian's determinant is 1.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from jaxhormone.models.pkpd.model import Model

Vector = Float[Array, " parameters"]
NAMES = ("cl", "cld", "vc", "vt")


def is_curved(model: Model) -> bool:
    return model.structure.has_tissue


def _own(model: Model) -> slice:
    first = model.structure.names.index("cl")
    return slice(first, first + len(NAMES))


def _share(model: Model, split: Scalar) -> Scalar:
    """The offset of the peripheral volume's share, as a log."""
    *_, central, peripheral = model.centres[_own(model)]
    return jax.nn.softplus(central - peripheral) - jax.nn.softplus(central - peripheral - split)


def straighten(model: Model, offsets: Vector) -> Vector:
    if not is_curved(model):
        return offsets
    cl, cld, vc, vt = offsets[_own(model)]
    share = _share(model, vt - vc)
    moved = cl, cld - 2 * share, vt - share, vt - vc
    return offsets.at[_own(model)].set(jnp.stack(moved))


def bend(model: Model, straight: Vector) -> Vector:
    if not is_curved(model):
        return straight
    cl, cld, total, split = straight[_own(model)]
    share = _share(model, split)
    moved = cl, cld + 2 * share, total + share - split, total + share
    return straight.at[_own(model)].set(jnp.stack(moved))


def jacobian(model: Model, offsets: Vector) -> Float[Array, "parameters parameters"]:
    return jax.jacfwd(straighten, 1)(model, offsets)
