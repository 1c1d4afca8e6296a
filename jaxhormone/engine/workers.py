"""Other processes, for Python code that one interpreter would run on one core."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator

import joblib


def end_with(parent: int) -> None:
    """Otherwise a worker that is handing back a result would wait for ever for a killed run."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    # On Windows a launcher may stand between the two, and an orphan keeps its parent's number.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def spread[Result](
    function: Callable[..., Result], calls: Iterable[tuple], most: int
) -> Iterator[Result]:
    """`starmap` in at `most` so many processes, or here if that is under two."""
    count = max(min(most, joblib.cpu_count()), 1)
    with joblib.parallel_config("loky", initializer=end_with, initargs=(os.getpid(),)):
        parallel = joblib.Parallel(count, return_as="generator", max_nbytes=None)
    return parallel(joblib.delayed(function)(*arguments) for arguments in calls)
