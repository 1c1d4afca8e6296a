"""The same method as a scikit-learn regressor."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxhormone.models.growth import tables
from jaxhormone.models.growth.validation import Plan, validate


class GrowthRegressor(RegressorMixin, BaseEstimator):
    """Inputs are numbers, with NaN for a missing one.

    After `fit`: `metrics_` as in metrics.csv, `selected_`, and for each input `support_`, whether
    cancellation kept it, and `survival_`, the share of folds in which it did.
    """

    def __init__(
        self,
        method: str = "default",
        folds: int = 10,
        random_state: int = 0,
        cores: int | None = None,
    ) -> None:
        self.method, self.folds, self.random_state, self.cores = method, folds, random_state, cores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> GrowthRegressor:
        values, target = validate_data(
            self, X, y, dtype=float, ensure_all_finite="allow-nan", y_numeric=True
        )
        found = validate(
            values, target, Plan(self.method, self.folds, self.random_state, self.cores)
        )
        self.predictor_, self.errors_ = found.final.predictor, found.errors
        self.metrics_: pd.DataFrame = tables.metrics(found, values, target)
        self.selected_, self.support_ = self.predictor_.selected, self.predictor_.kept
        self.survival_ = found.survival
        return self

    def _values(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False)

    def predict(self, X: Any) -> np.ndarray:
        values = self._values(X)
        return self.predictor_.predict(values)

    def predict_interval(self, X: Any, level: float = 0.95) -> np.ndarray:
        """A row of lower and upper ends for each patient."""
        missing = np.isnan(self._values(X))
        half_width = self.errors_.half_width(level) * self.errors_.widening(missing)
        return self.predict(X)[:, None] + half_width[:, None] * [-1, 1]
