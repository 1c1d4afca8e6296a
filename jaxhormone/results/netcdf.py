"""posterior.nc. A large cohort's arrays go into it a subject at a time, without their padding."""

from pathlib import Path

import h5netcdf
import numpy as np
import xarray as xr

from jaxhormone.engine import spool

LARGE_BYTES = 1 << 22
PADDED_CHUNK = 8


def _is_large(variable: xr.DataArray) -> bool:
    is_drawn = {"draw", "subject"} <= set(variable.dims) and variable.dtype.kind == "f"
    return is_drawn and variable.nbytes > LARGE_BYTES


def _append(group: h5netcdf.Group, name: str, array: xr.DataArray) -> None:
    """A chunk that is never written takes no room, and reads as NaN."""
    for axis in array.sizes.keys() - group.dimensions.keys():
        group.dimensions[axis] = array.sizes[axis]
    is_padded, axis = array.dims[-1] not in ("subject", "draw"), array.get_axis_num("subject")
    chunks = [1 if x == "subject" else size for x, size in array.sizes.items()]
    chunks[-1] = min(chunks[-1], PADDED_CHUNK) if is_padded else chunks[-1]
    target = group.create_variable(
        name, array.dims, array.dtype, fillvalue=np.nan, chunks=tuple(chunks)
    )
    target.attrs.update(array.attrs)
    if labels := [str(x) for x in array.coords if x not in array.dims]:
        target.attrs["coordinates"] = " ".join(labels)
    values = array.values
    for subject, own in enumerate(np.moveaxis(values, axis, 0)):
        if is_padded:
            used = np.flatnonzero(~np.isnan(own).all(axis=tuple(range(own.ndim - 1))))
            own = own[..., : used.max(initial=0) + 1]
        index = [slice(size) for size in own.shape]
        target[(*index[:axis], subject, *index[axis:])] = own
        spool.release(values)


def write(tree: xr.DataTree, path: Path) -> None:
    groups = {name: node.to_dataset() for name, node in tree.children.items()}
    large = {name: [x for x in own if _is_large(own[x])] for name, own in groups.items()}
    small = {name: own.drop_vars(large[name]) for name, own in groups.items()}
    encoding = {
        f"/{name}": {x: {"zlib": True, "complevel": 1} for x in own} for name, own in small.items()
    }
    rest = xr.DataTree.from_dict({"/": tree.to_dataset(), **small})
    rest.to_netcdf(path, engine="h5netcdf", encoding=encoding)
    with h5netcdf.File(path, "a") as file:
        for name, variables in large.items():
            for variable in variables:
                _append(file[name], str(variable), groups[name][variable])
