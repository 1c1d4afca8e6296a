"""How the wait falls with a second core, and grows with the cohort: python benchmarks/cohorts.py

Whole commands with a warm compilation cache and 500 draws, so that every subject is the same work.
It takes about a quarter of an hour on two cores. Keep the machine otherwise idle.
"""

import os
import sys
import tempfile
from pathlib import Path

import speed

import jaxhormone

SIZES, FEW, DRAWS = (100, 1000), 40, 500


def timed(work: Path, subjects: int, *options: str) -> dict[str, float]:
    source = work / "cohort.csv"
    jaxhormone.simulate(subjects=subjects, seed=1).series.to_csv(source, index=False)
    arguments = ["deconvolve", str(source), "--draws", str(DRAWS), *options]
    cache = Path(os.environ.get("JAX_COMPILATION_CACHE_DIR", work / "cache"))
    fit, found = speed.run_ours(sys.executable, arguments, cache)
    return found | {"fitting_seconds": fit.run["seconds"]["sample"]}


def on_cores(work: Path, count: int) -> float:
    """The fitting alone. The command inherits the limit, so its other threads are held too."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        return timed(work, FEW, "--cores", str(count))["fitting_seconds"]
    finally:
        os.sched_setaffinity(0, allowed)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        timed(work := Path(folder), FEW)
        one, two = (on_cores(work, count) for count in (1, 2))
        print(f"{FEW} subjects: {one:.1f} s on one core, {two:.1f} s on two", flush=True)
        for size in SIZES:
            print(f"{size} subjects: {timed(work, size)}", flush=True)


if __name__ == "__main__":
    main()
