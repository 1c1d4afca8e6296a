"""A few padded sizes, so that a ragged cohort compiles a few times.

A subject's sizes depend on that subject alone, and so its draws do too.
"""

from collections.abc import Sequence

import jax
import numpy as np

from jaxhormone.engine.protocol import PyTree


def round_up(size: int, smallest: int) -> int:
    """To `smallest` times 1, 2, 3, 4, 6, 8, 12, ..."""
    multiple = 1
    while multiple * smallest < size:
        multiple += max(1, 1 << multiple.bit_length() >> 2)
    return multiple * smallest


def resize(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Cut each axis, or pad it with zeros."""
    resized = np.zeros(shape, array.dtype)
    common = tuple(map(slice, np.minimum(shape, array.shape)))
    resized[common] = array[common]
    return resized


def pad_series(series: PyTree, smallest: int = 64) -> PyTree:
    return jax.tree.map(lambda x: resize(x, (round_up(len(x), smallest), *x.shape[1:])), series)


def stack(trees: Sequence[PyTree]) -> PyTree:
    columns = zip(*map(jax.tree.leaves, trees), strict=True)
    return jax.tree.unflatten(jax.tree.structure(trees[0]), map(np.array, columns))


def unstack(tree: PyTree) -> list[PyTree]:
    leaves, structure = jax.tree.flatten(tree)
    return [jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True)]


def single_precision(tree: PyTree) -> PyTree:
    def convert(leaf: object) -> np.ndarray:
        array = np.asarray(leaf)
        return array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)

    with jax.enable_x64(False):
        return jax.tree.map(convert, tree)
