"""Large arrays in unnamed temporary files, mapped so that they take memory only while in use."""

import mmap
import os
import pickle
import tempfile
from typing import Any

import numpy as np

SMALL_BYTES, SEGMENT_BYTES = 1 << 12, 1 << 26


def _mapped(size: int) -> np.ndarray:
    """Ordinary memory, if the temporary folder has no room."""
    try:
        with tempfile.TemporaryFile() as file:
            # Writing to a mapping that the disk cannot back would kill the process.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            file.truncate(size)
            return np.frombuffer(mmap.mmap(file.fileno(), size), np.uint8)
    except OSError:
        return np.empty(size, np.uint8)


def empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = int(np.prod(shape)) * dtype.itemsize
    if size < SEGMENT_BYTES // 8 or dtype.hasobject:
        return np.empty(shape, dtype)
    return _mapped(size).view(dtype).reshape(shape)


def release(array: Any) -> None:
    """Give back the memory that using it took, if it is in a file. Its values stay."""
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    if isinstance(array, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.madvise(mmap.MADV_DONTNEED)


class Spool:
    """Many results share each file, since a process may have only so many open."""

    def __init__(self) -> None:
        self.free = np.empty(0, np.uint8)

    def _moved(self, buffer: pickle.PickleBuffer) -> np.ndarray:
        content = np.frombuffer(buffer.raw(), np.uint8)
        if content.size > self.free.size:
            self.free = _mapped(max(content.size, SEGMENT_BYTES))
        place, self.free = self.free[: content.size], self.free[-(-content.size // 64) * 64 :]
        place[:] = content
        release(place)
        return place

    def keep(self, result: Any) -> Any:
        """A copy whose arrays are in files, or the result itself if it cannot be copied."""
        large: list[pickle.PickleBuffer] = []

        def stays(buffer: pickle.PickleBuffer) -> bool:
            if not (is_small := buffer.raw().nbytes < SMALL_BYTES):
                large.append(buffer)
            return is_small

        try:
            rest = pickle.dumps(result, protocol=5, buffer_callback=stays)
        except pickle.PicklingError, AttributeError, TypeError:
            return result
        return pickle.loads(rest, buffers=map(self._moved, large))
