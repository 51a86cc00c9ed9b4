"""An estimate of how a model does on new data, with the predictions behind it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

MEASURE_NAMES = {
    "r2": "R squared",
    "r2_within_columns": "R squared within columns",
    "rmse": "root mean squared error",
    "baseline_rmse": "the same for filling in column means",
    "mae": "mean absolute error",
    "deviance_explained": "share of deviance explained",
    "accuracy": "accuracy",
    "baseline_accuracy": "accuracy of the commonest class",
    "log_loss": "log loss",
    "auc": "area under the ROC curve",
    "concordance": "concordance",
}


@dataclass(frozen=True)
class Score:
    method: str
    measures: dict[str, float]
    observed: np.ndarray
    predicted: np.ndarray  # for classes, one column of chances for each
    classes: np.ndarray | None = None
    is_survival: bool = False
    unit: str = ""  # of `observed` and `predicted`, where it is not the data's own

    def to_tree(self) -> dict[str, Any]:
        """What a model file keeps: no row's data."""
        return {
            "method": self.method,
            "measures": {name: float(value) for name, value in self.measures.items()},
        }
