"""What `evaluate` returns."""

from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from tacitfit._families import Task, family_named


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """How well a model predicts rows that neither its fit nor its tuning saw.

    Attributes
    ----------
    scores : a row for each measure, with `score`, the ends `low` and `high` of its interval, the score of
        the kept columns alone as `baseline`, and `gain`, `gain_low` and `gain_high` over that. A gain is
        positive when the model is better, also for a measure of error.
    predictions : for each row of X: a number, each class's chance, or a log risk that is centred within its
        fold. They are NaN for a row that no fold held out.
    folds : each row's outer fold, or -1.
    observed, weights : y and `sample_weight`, as arrays.
    classes : the labels of the columns of `predictions`, for classes.
    horizon, survival : for survival, the median time of the events, and each row's chance of passing it,
        which the Brier score judges.
    method : a sentence on how the scores were made.
    """

    family: str
    method: str
    scores: pd.DataFrame
    predictions: np.ndarray
    folds: np.ndarray
    observed: np.ndarray
    weights: np.ndarray
    classes: np.ndarray | None = None
    horizon: float | None = None
    survival: np.ndarray | None = None

    @property
    def task(self) -> Task:
        return family_named(self.family).task

    def held_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`observed`, `predictions` and `weights`, for the rows that have a prediction."""
        rows = self.folds >= 0
        return self.observed[rows], self.predictions[rows], self.weights[rows]

    def confusion(self) -> pd.DataFrame:
        """For classes: how many rows of each observed class, down, had each likeliest class, across."""
        if self.classes is None:
            raise ValueError(f"A confusion table is for classes, and the family is {self.family}.")
        observed, chances, _ = self.held_out()
        counts = np.zeros((len(self.classes), len(self.classes)), int)
        np.add.at(counts, (np.searchsorted(self.classes, observed), chances.argmax(axis=1)), 1)
        return pd.DataFrame(counts, self.classes, self.classes).rename_axis(
            index="observed", columns="predicted"
        )

    def __repr__(self) -> str:
        return f"{self.scores.to_string(float_format='{:.4g}'.format)}\n\nFrom {self.method}."

    def _repr_html_(self) -> str:
        return f"{self.scores.to_html(float_format='{:.4g}'.format)}<p>From {escape(self.method)}.</p>"
