"""The result of training a predictive model."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from jaxhormone.results.fit import displayed, printed

TABLES = ("metrics", "inputs", "search", "cancellation", "sensitivity", "agreement")


@dataclass(frozen=True, repr=False, eq=False)
class GrowthModel:
    """The contents of model.json, run.json and the `TABLES`. None of them holds a patient's row."""

    parameters: dict[str, Any]
    run: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    @property
    def metrics(self) -> pd.DataFrame:
        return self.tables["metrics"]

    @property
    def inputs(self) -> pd.DataFrame:
        return self.tables["inputs"]

    @property
    def verdict(self) -> str:
        row, run = self.metrics.query("model == 'selected' and split == 'cv'").iloc[0], self.run
        patients = f"{run['patients']} {'simulated ' * run['simulated']}patients"
        heading = f"Model of {run['target']} from {patients}: {run['selected']}"
        scores = f"cross-validated RMSE {row['rmse']:.3g}, R² {row['r2']:.2f}"
        return "\n".join([f"{heading}, {scores}", *(f"  {note}" for note in run["notes"])])

    def _headlines(self) -> pd.DataFrame:
        return self.inputs.set_index("input")[["kept", "survival"]]

    def __repr__(self) -> str:
        return printed(self.verdict, self._headlines())

    def _repr_html_(self) -> str:
        return displayed(self.verdict, self._headlines())
