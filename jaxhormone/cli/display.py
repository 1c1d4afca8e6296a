"""Progress and results in a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table

from jaxhormone.engine.protocol import Progress, Reporter
from jaxhormone.report import tables
from jaxhormone.results.fit import HEADLINES, Fit
from jaxhormone.results.learned import GrowthModel

MOST_ROWS = 20


@contextmanager
def progress() -> Iterator[Reporter]:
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
                doing = "Working" if state.finished else "Compiling"
            bar.update(task, description=doing, completed=state.finished, total=state.total)
            tenth = 10 * state.finished // max(state.total, 1)
            if not console.is_terminal and state.finished and tenth not in logged:
                logged.add(tenth)
                console.print(f"{state.finished} of {state.total} {state.noun} done")

        yield update


def _columns(fit: Fit) -> dict[str, dict[str, str]]:
    """Each column's cells, by subject."""

    def column(part: Fit, quantity: str) -> dict[str, str]:
        return {name: str(own.get(quantity, "–")) for name, own in tables.estimates(part).items()}

    if not fit.is_paired:
        return {
            tables.label(quantity): column(fit, quantity)
            for quantity in HEADLINES[fit.run["model"]]
        }
    names = [fit.run["settings"][role] for role in ("driver", "response")]
    return {
        "Link": {name: x.get("coupling") or "–" for name, x in fit.run["subjects"].items()},
        **{
            f"{tables.hormone_label(x)} pulses": column(fit.hormone(x), "pulse_count")
            for x in names
        },
        "Lag": column(fit.hormone("-".join(names)), "lag"),
    }


def _subjects(fit: Fit) -> Table:
    columns = _columns(fit)
    problems, more = fit.problems, len(fit.run["subjects"]) - MOST_ROWS
    caption = f"and {more:,} more" if more > 0 else None
    table = Table("Subject", *columns, box=box.SIMPLE_HEAD, caption=caption)
    for name in list(fit.run["subjects"])[:MOST_ROWS]:
        marked = f"{name} (!)" if name in problems else name
        table.add_row(marked, *(cells.get(name, "–") for cells in columns.values()))
    return table


def _protocols(fit: Fit) -> Table:
    """A row for each estimate, since four intervals do not fit in 80 columns."""
    table, problems = (
        Table("Protocol", "Quantity", "Mean (95% interval)", box=box.SIMPLE_HEAD),
        fit.problems,
    )
    for name, own in tables.estimates(fit).items():
        for quantity, estimate in own.items():
            table.add_row(name + " (!)" * (name in problems), tables.label(quantity), str(estimate))
    return table


def _population(fit: Fit) -> Table:
    table = Table("Typical value", "Mean (95% interval)", "Unit", box=box.SIMPLE_HEAD)
    for quantity, estimate in tables.estimates(fit)["population"].items():
        if not quantity.startswith(("tau_", "corr_")):
            table.add_row(tables.label(quantity), str(estimate), estimate.unit)
    return table


def _typical(fit: Fit) -> Table:
    table = Table("Population", "Typical value", "Mean (95% interval)", "Unit", box=box.SIMPLE_HEAD)
    for hormone in fit.summary.query("subject == 'population'")["hormone"].unique():
        for quantity, estimate in tables.estimates(fit.hormone(hormone))["population"].items():
            if not quantity.startswith(("tau_", "visit_sd_")):
                table.add_row(
                    tables.hormone_label(hormone),
                    tables.label(quantity),
                    str(estimate),
                    estimate.unit,
                )
    return table


def show(fit: Fit | GrowthModel, out: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if isinstance(fit, GrowthModel):
        console.print(f"Inputs kept: {', '.join(fit.inputs.query('kept')['input'])}")
    elif fit.run["model"] == "dst":
        console.print(_protocols(fit))
    elif len(studies := fit.run.get("studies", {})) == 1:
        console.print(_population(fit))
        routes = ", ".join(next(iter(studies.values()))["routes"])
        apparent = " only, so clearances and volumes are CL/F and V/F" * (routes == "depot")
        console.print(f"Routes of the doses: {routes}{apparent}")
    elif not studies:
        console.print(_subjects(fit))
        if "population" in fit.run:
            console.print(_typical(fit))
        if "effects" in fit.tables:
            console.print(f"Effects: {out / 'effects.csv'}", soft_wrap=True)
    for name, study in fit.run.get("studies", {}).items():
        for note in study.get("notes", ()):
            console.print(f"{name}: {note}", soft_wrap=True)
    console.print(fit.verdict, soft_wrap=True)
    console.print(
        f"Report: {out / 'report.html'} ({fit.run['seconds']['total']:.0f} s)", soft_wrap=True
    )
