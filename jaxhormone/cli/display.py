"""Progress and results in a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table

from jaxhormone.engine.protocol import Progress
from jaxhormone.report import tables
from jaxhormone.results.fit import Fit

MOST_ROWS = 20
SHOWN = ("pulse_count", "half_life", "baseline")


@contextmanager
def progress() -> Iterator[Callable[[Progress], None]]:
    """A live bar in a terminal, and a line for each tenth of the cohort in a log."""
    console, logged = Console(stderr=True), set()
    columns = "{task.description}", bars.BarColumn(), bars.MofNCompleteColumn()
    with bars.Progress(
        *columns,
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("Reading", total=None)

        def update(state: Progress) -> None:
            if state.finished == state.total:
                doing = "Writing the report"
            elif state.ess is not None:
                doing = f"Sampling (ESS {state.ess:4.0f})"
            else:
                doing = "Sampling" if state.finished else "Compiling"
            bar.update(task, description=doing, completed=state.finished, total=state.total)
            tenth = 10 * state.finished // max(state.total, 1)
            if not console.is_terminal and state.finished and tenth not in logged:
                logged.add(tenth)
                console.print(f"{state.finished} of {state.total} subjects done")

        yield update


def show(fit: Fit, out: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    estimates, subjects = tables.estimates(fit), fit.run["subjects"]
    if len(subjects) <= MOST_ROWS:
        table = Table("Subject", *(tables.LABELS[q] for q in SHOWN), box=box.SIMPLE_HEAD)
        for name in subjects:
            marked = f"{name} (!)" if name in fit.problems else name
            table.add_row(marked, *(str(estimates[name][quantity]) for quantity in SHOWN))
        console.print(table)
    console.print(repr(fit), soft_wrap=True)
    console.print(
        f"Report: {out / 'report.html'} ({fit.run['seconds']['total']:.0f} s)", soft_wrap=True
    )
