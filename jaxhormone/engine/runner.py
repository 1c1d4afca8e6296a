"""Run a cohort on every core. One subject's failure is its status, never the cohort's."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor

import joblib
import scipy.linalg  # noqa: F401  # Loads the BLAS that JAX calls, so that it can be limited.
from threadpoolctl import threadpool_limits

from jaxhormone.engine import compiler
from jaxhormone.engine.protocol import Job, Outcome, Progress, Run, Sampler, Settings
from jaxhormone.engine.subject import SubjectError, run_subject


def run(
    sampler: Sampler,
    jobs: Sequence[Job | Outcome],
    settings: Settings,
    progress: Callable[[Progress], None] | None = None,
) -> Run:
    """A core runs one chain at a time, which on a CPU is faster than vectorising over chains.

    An `Outcome` in place of a job is that of a subject that cannot be fitted.
    """
    count = settings.cores or joblib.cpu_count()
    stop = threading.Event()
    finished: list[Outcome] = []

    def report(ess: float | None = None) -> None:
        if progress:
            progress(Progress(len(finished), len(jobs), ess))

    def attempt(job: Job | Outcome) -> Outcome:
        try:
            outcome = (
                run_subject(sampler, job, settings, cores, stop, report)
                if isinstance(job, Job)
                else job
            )
        except CancelledError:
            raise
        except SubjectError as error:
            outcome = Outcome("failed", f"{error}.")
        except Exception as error:
            logging.getLogger(__name__).debug("A subject failed", exc_info=True)
            outcome = Outcome("failed", f"{type(error).__name__}: {error}")
        finished.append(outcome)
        report()
        return outcome

    report()
    start, compiled_before = time.perf_counter(), compiler.compile_seconds()
    with (
        threadpool_limits(1, user_api="blas"),
        ThreadPoolExecutor(count) as cores,
        # Enough subjects that cores have chains to run while another subject is being diagnosed.
        ThreadPoolExecutor(count) as subjects,
    ):
        try:
            outcomes = list(subjects.map(attempt, jobs))
        finally:
            stop.set()
    compiling = compiler.compile_seconds() - compiled_before
    # Other subjects may have been sampling while one waited for the compiler.
    busy = sum(outcome.seconds for outcome in outcomes) / count
    return Run(outcomes, count, compiling, max(time.perf_counter() - start - compiling, busy))
