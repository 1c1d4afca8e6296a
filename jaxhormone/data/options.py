"""What the user says about a table of series."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxhormone.data import times
from jaxhormone.errors import InputError


@dataclass(frozen=True)
class Options:
    """How to read a table, where it does not say."""

    hormone: str | None = None
    column: str | None = None
    time_unit: str | None = None
    time_column: str | None = None
    subject_column: str | None = None
    decimal: str | None = None
    detection_limit: float | None = None
    group: str | None = None
    visit: str | None = None
    covariates: Sequence[str] = ()

    def __post_init__(self) -> None:
        # A list, as it comes back from run.json.
        named = [self.covariates] if isinstance(self.covariates, str) else self.covariates or ()
        object.__setattr__(self, "covariates", list(dict.fromkeys(named)))
        if self.time_unit is not None and self.time_unit.lower() not in times.UNITS:
            raise InputError(f"--time-unit is {self.time_unit!r}. Give s, min, h or d.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is {self.decimal!r}. Give . or ,")
        if self.detection_limit is not None and not 0 < self.detection_limit < np.inf:
            raise InputError(
                f"--detection-limit is {self.detection_limit}. Give a positive number."
            )
