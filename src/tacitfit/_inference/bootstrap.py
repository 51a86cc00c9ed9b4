"""Scores with intervals, from resampling the held-out rows or their groups."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

Scorer = Callable[[np.ndarray], dict[str, float]]
"""From how many times each row counts to the measures."""

_RESAMPLES = 500  # the ends of a 95% interval then move by about 3% of its width with the seed
_ERRORS = {"rmse", "mae", "log_loss"}  # for these, less is better


def score_table(model: Scorer, baseline: Scorer, units: np.ndarray, coverage: float) -> pd.DataFrame:
    """`units` labels the rows that are drawn together. Both scorers see the same draws."""
    labels, unit = np.unique(units, return_inverse=True)
    random, count = np.random.default_rng(0), len(labels)

    def both(counts: np.ndarray) -> list[list[float]]:
        return [list(scorer(counts).values()) for scorer in (model, baseline)]

    names = list(model(np.ones(len(unit))))
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
    scores, baselines = np.array([both(np.ones(len(unit))), *(both(each[unit]) for each in draws)]).swapaxes(
        0, 1
    )
    gains = (scores - baselines) * [-1 if name in _ERRORS else 1 for name in names]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a measure may never be defined
        (low, gain_low), (high, gain_high) = np.nanquantile(
            [scores[1:], gains[1:]], [(1 - coverage) / 2, (1 + coverage) / 2], axis=1
        )
    columns = {"score": scores[0], "low": low, "high": high, "baseline": baselines[0]}
    return pd.DataFrame(columns | {"gain": gains[0], "gain_low": gain_low, "gain_high": gain_high}, names)
