"""An estimate of how a completion does on new cells, with the predictions behind it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tacitfit._families.scores import SCORE_NAMES

MEASURE_NAMES = SCORE_NAMES | {
    "category_accuracy": "share of categories right",
    "r2_within_columns": "R squared within columns",
    "baseline_rmse": "the same for filling in column means",
}


@dataclass(frozen=True)
class Score:
    method: str
    measures: dict[str, float]
    observed: np.ndarray
    predicted: np.ndarray
    unit: str = ""  # of `observed` and `predicted`, where it is not the data's own

    def to_tree(self) -> dict[str, Any]:
        """What a model file keeps: no row's data."""
        return {
            "method": self.method,
            "measures": {name: float(value) for name, value in self.measures.items()},
        }
