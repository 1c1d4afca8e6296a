"""A subject's data as compiled programs take it: flattened once, in an order that never changes.

NumPyro distributions are slow to flatten, and list their fields in an order that differs from one
process to the next, which would defeat the compilation cache.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import numpy as np

from jaxhormone.engine.protocol import PyTree


class _Marker(NamedTuple):
    position: int


def _markers(node: object) -> Iterator[int]:
    """Visit attributes by name."""
    if isinstance(node, _Marker):
        yield node.position
    elif isinstance(node, list | tuple):
        for child in node:
            yield from _markers(child)
    elif not jax.tree_util.all_leaves([node]):
        fields = node if isinstance(node, dict) else getattr(node, "__dict__", {})
        for name in sorted(fields):
            yield from _markers(fields[name])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    leaves: list
    structure: jax.tree_util.PyTreeDef = field(metadata={"static": True})
    order: tuple[int, ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, tree: PyTree) -> Packed:
        leaves, structure = jax.tree.flatten(tree)
        marked = jax.tree.unflatten(structure, map(_Marker, range(len(leaves))))
        order = tuple(dict.fromkeys([*_markers(marked), *range(len(leaves))]))
        return cls([np.asarray(leaves[i]) for i in order], structure, order)

    def unpack(self) -> PyTree:
        leaves = dict(zip(self.order, self.leaves, strict=True))
        return jax.tree.unflatten(self.structure, [leaves[i] for i in sorted(leaves)])
