"""Real tables that lose cells of some predictors, and the regression that is then run on them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.measuring import DATA

HIDDEN_SHARE, DRAWS = 0.35, 10


@dataclass(frozen=True)
class Analysis:
    """`design` gives y, then a predictor for each of `hidden`, and then the other predictors."""

    file: str
    hidden: list[str]
    design: Callable[[pd.DataFrame], list]

    def whole(self):
        return pd.read_csv(DATA / "raw" / self.file).drop(columns="id", errors="ignore").dropna()

    def given(self, whole, seed):
        random = np.random.default_rng(seed)
        return whole.assign(
            **{name: whole[name].mask(random.random(len(whole)) < HIDDEN_SHARE) for name in self.hidden}
        )

    def slopes(self, table):
        """The least squares slopes of the hidden columns, and their standard errors."""
        y, *columns = np.array(self.design(table), float)
        X = np.column_stack([*columns, np.ones(len(y))])
        weights, (squares,) = np.linalg.lstsq(X, y)[:2]
        errors = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * squares / (len(y) - X.shape[1]))
        return weights[: len(self.hidden)], errors[: len(self.hidden)]


ANALYSES = {
    "cps1985": Analysis(
        "cps1985.csv.gz",
        ["education", "union"],
        lambda d: [
            np.log(d["wage"]),
            d["education"],
            d["union"] == "yes",
            d["experience"],
            d["gender"] == "male",
        ],
    ),
    "pbc": Analysis(
        "pbc.csv.gz",
        ["albumin", "copper", "hepato"],
        lambda d: [np.log(d["bili"]), d["albumin"], np.log(d["copper"]), d["hepato"], d["age"]],
    ),
}
