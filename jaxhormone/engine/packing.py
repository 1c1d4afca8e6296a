"""A subject's data as compiled programs take it: flattened once, which is slow for priors."""

from dataclasses import dataclass, field

import jax
import numpy as np

from jaxhormone.engine.protocol import PyTree


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    leaves: list
    structure: jax.tree_util.PyTreeDef = field(metadata={"static": True})

    @classmethod
    def of(cls, tree: PyTree) -> Packed:
        leaves, structure = jax.tree.flatten(tree)
        return cls([np.asarray(leaf) for leaf in leaves], structure)

    def unpack(self) -> PyTree:
        return jax.tree.unflatten(self.structure, self.leaves)
