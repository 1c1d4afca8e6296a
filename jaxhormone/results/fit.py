"""The result of fitting any model."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import xarray as xr

FORMAT_VERSION = 1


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

    def only(self, subject: str) -> "Fit":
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

    def hormone(self, name: str) -> "Fit":
        """A paired fit cut down to one hormone, or to the link with both names: "lh-fsh"."""
        tables = (table[table["hormone"] == name] for table in (self.summary, self.pulses))
        groups = {group: x.to_dataset() for group, x in self.posterior.children.items()}
        for group, x in groups.items():
            if name in x.indexes.get("hormone", ()):
                groups[group] = x.sel(hormone=name, drop=True)
        return Fit(next(tables), next(tables), xr.DataTree.from_dict(groups), self.run)

    def __repr__(self) -> str:
        units = self.run.get("studies", self.run["subjects"])
        failing = {name: x for name, x in units.items() if x["status"] != "converged"}
        heading = (
            f"Fit of {self.run['model']}: {len(units) - len(failing)} of {len(units)} converged"
        )
        if self.run["model"] == "dst":
            heading = (
                f"Suppression test of {len(units)} protocols ({self.run['settings']['source']})"
            )
        lines = (f"  {name}: {x['status']}: {x['message']}" for name, x in failing.items())
        return "\n".join([heading, *lines])
