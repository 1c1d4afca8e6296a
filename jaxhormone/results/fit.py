"""The result of fitting any model."""

import html
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import xarray as xr

FORMAT_VERSION = 1
HEADLINES = {
    "deconvolution": ("pulse_count", "half_life", "baseline"),
    "paired deconvolution": ("pulse_count", "half_life", "lag"),
    "generator": ("pulse_count", "k", "f", "half_life"),
    "pkpd": ("cl", "vc", "terminal_half_life", "ic50"),
    "dst": ("sensitivity", "specificity", "ppv", "npv"),
}
MOST_PRINTED = 10


def printed(verdict: str, table: pd.DataFrame) -> str:
    rows = table.to_string(max_rows=2 * MOST_PRINTED, float_format="{:.3g}".format, na_rep="–")
    return f"{verdict}\n\n{rows}"


def displayed(verdict: str, table: pd.DataFrame) -> str:
    """`printed`, for a notebook."""
    rows = table.to_html(max_rows=2 * MOST_PRINTED, float_format="{:.3g}".format, na_rep="–")
    return f'<p style="white-space: pre-wrap">{html.escape(verdict)}</p>{rows}'


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """The contents of summary.csv, pulses.csv, posterior.nc, run.json and any further `tables`."""

    summary: pd.DataFrame
    pulses: pd.DataFrame
    posterior: xr.DataTree
    run: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def subjects(self) -> pd.DataFrame:
        """Each subject's status, its reason, and its counts of samples, indexed by name."""
        return pd.DataFrame.from_dict(self.run["subjects"], orient="index").rename_axis("subject")

    @property
    def means(self) -> pd.DataFrame:
        """A row for each subject: its status, and the posterior mean of each quantity."""
        rows = self.summary
        names = rows["hormone"] + " " + rows["quantity"] if self.is_paired else rows["quantity"]
        table = rows.assign(name=names).pivot_table("mean", "subject", "name", sort=False)
        status = rows.groupby("subject", sort=False)["status"].first()
        return pd.concat([status, table], axis=1)

    @property
    def problems(self) -> dict[str, str]:
        """The subjects that failed or did not converge, and why."""
        return {
            name: f"{subject['status']}: {subject['message']}"
            for name, subject in self.run["subjects"].items()
            if subject["status"] != "converged"
        }

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def is_paired(self) -> bool:
        return "driver" in self.run["settings"]

    def add_table(self, name: str, table: pd.DataFrame) -> None:
        self.tables[name] = table
        self.run["tables"] = list(self.tables)

    def only(self, subject: str) -> Fit:
        """The same fit, cut down to one subject."""
        tables = (table[table["subject"] == subject] for table in (self.summary, self.pulses))
        groups = {
            name: x.to_dataset().sel(subject=[subject])
            for name, x in self.posterior.children.items()
            if "subject" in x.dims
        }
        run = self.run | {"subjects": {subject: self.run["subjects"][subject]}, "tables": []}
        fit = Fit(next(tables), next(tables), xr.DataTree.from_dict(groups), run)
        for name, table in self.tables.items():
            if "subject" in table:
                fit.add_table(name, table[table["subject"] == subject])
        return fit

    def hormone(self, name: str) -> Fit:
        """A paired fit cut down to one hormone, or to the link with both names: "lh-fsh"."""
        tables = (table[table["hormone"] == name] for table in (self.summary, self.pulses))
        groups = {group: x.to_dataset() for group, x in self.posterior.children.items()}
        for group, x in groups.items():
            if name in x.indexes.get("hormone", ()):
                groups[group] = x.sel(hormone=name, drop=True)
        return Fit(next(tables), next(tables), xr.DataTree.from_dict(groups), self.run)

    @property
    def verdict(self) -> str:
        """How many converged, and why the first few others did not."""
        units = self.run.get("studies", self.run["subjects"])
        failing = {name: x for name, x in units.items() if x["status"] != "converged"}
        heading = (
            f"Fit of {self.run['model']}: {len(units) - len(failing)} of {len(units)} converged"
        )
        if self.run["model"] == "dst":
            heading = (
                f"Suppression test of {len(units)} protocols ({self.run['settings']['source']})"
            )
        lines = [f"  {name}: {x['status']}: {x['message']}" for name, x in failing.items()]
        more = [f"  and {len(lines) - MOST_PRINTED:,} more"] * (len(lines) > MOST_PRINTED)
        return "\n".join([heading, *lines[:MOST_PRINTED], *more])

    def _headlines(self) -> pd.DataFrame:
        means, wanted = self.means, ("status", *HEADLINES.get(self.run["model"], ()))
        return means[[name for name in means.columns if name.split()[-1] in wanted]]

    def __repr__(self) -> str:
        return printed(self.verdict, self._headlines())

    def _repr_html_(self) -> str:
        return displayed(self.verdict, self._headlines())
