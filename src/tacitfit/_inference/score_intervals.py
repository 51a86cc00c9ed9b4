"""Intervals for the score that a fitted model will have on new rows, from its cross-validated score.

They allow for the rows that were scored, by the jackknife, and for refitting, by how much the fits differ.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri, stdtrit

Scorer = Callable[[np.ndarray], dict[str, float]]
"""From a mask of the rows that count to the measures."""

_MOST_UNITS = 200  # more are pooled at random, which leaves their variance known to 10%
_SHARED_TRAINING = 1.1  # folds that share training rows have correlated errors, which the jackknife misses
_UNSEEN_TAIL = 3.0  # times the usual allowance for skewness, which a sample of a long tail far understates
_ERRORS = ("rmse", "mae", "log_loss", "brier")  # less is better, down to 0
_PAIRS = ("auc", "concordance")
_SHARES = ("accuracy", "baseline_accuracy", *_PAIRS)


def score_table(
    model: Scorer, baseline: Scorer, fits: Sequence[Scorer], units: np.ndarray, cases: int, coverage: float
) -> pd.DataFrame:
    """Tabulate the held-out scores of a model and of its baseline, and the gain, with intervals.

    `fits` score each fold's fit, and last the fit on all rows, on the same rows. `units` labels the rows
    that depend on each other. `cases` counts the independent rows of the rarer class, or the events.
    """
    codes, everything = np.unique(units, return_inverse=True)[1], np.ones(len(units), bool)
    pools = np.random.default_rng(0).permutation(codes.max() + 1)[codes] % _MOST_UNITS
    masks = [everything, *(pools != pool for pool in range(pools.max() + 1))]
    scores, baselines = (pd.DataFrame(map(scorer, masks)) for scorer in (model, baseline))
    refits, rows = pd.DataFrame(fit(everything) for fit in fits), {}
    for name in scores:
        sign, values = -1 if name in _ERRORS else 1, scores[name].to_numpy()
        gains = sign * (values - baselines[name].to_numpy())
        reach, gain_reach = (_jackknife(each, name not in _SHARES, coverage) for each in (values, gains))
        if name in _SHARES:
            reach = _as_binomial(values[0], reach[0], cases if name in _PAIRS else codes.max() + 1, coverage)
        low, high = _with_refitting(values[0], reach, refits[name], coverage)
        ends = np.clip([low, high], 0 if name in _ERRORS + _SHARES else -np.inf, np.inf if sign < 0 else 1)
        gain_ends = _with_refitting(gains[0], gain_reach, sign * refits[name], coverage)
        rows[name] = [values[0], *ends, baselines[name][0], gains[0], *gain_ends]
    columns = ["score", "low", "high", "baseline", "gain", "gain_low", "gain_high"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns)


def _jackknife(values: np.ndarray, may_be_skewed: bool, coverage: float) -> np.ndarray:
    """Return how far an interval reaches down and up. `values` is a score, and then that without each unit.

    The side of a long tail is lengthened by the Cornish-Fisher expansion of Student's statistic.
    """
    left_out = values[1:][np.isfinite(values[1:])]
    if (count := len(left_out)) < 2:
        return np.full(2, np.nan)
    influence, tail = (count - 1) * (left_out.mean() - left_out), (1 + coverage) / 2
    spread, quantiles = influence.std(), np.full(2, stdtrit(count - 1, tail))
    if may_be_skewed and spread:
        skew = np.mean((influence / spread) ** 3) / np.sqrt(count)
        quantiles[int(skew > 0)] += _UNSEEN_TAIL * abs(skew) * (2 * ndtri(tail) ** 2 + 1) / 6
    return _SHARED_TRAINING * quantiles * spread / np.sqrt(count - 1)


@np.errstate(all="ignore")
def _as_binomial(share: float, reach: float, units: int, coverage: float) -> np.ndarray:
    """Return the reach of Korn and Graubard's interval, which keeps a width even for a perfect score."""
    tail = (1 + coverage) / 2
    trials = share * (1 - share) * (ndtri(tail) / reach) ** 2 if 1e-12 < share < 1 - 1e-12 else units
    right, wrong = share * trials, (1 - share) * trials
    ends = betaincinv([right, right + 1], [wrong + 1, wrong], [1 - tail, tail])
    return np.nan_to_num(np.abs(ends - share))


def _with_refitting(score: float, reach: np.ndarray, refits: pd.Series, coverage: float) -> np.ndarray:
    """Add the variance among the folds' fits, and stretch the interval to hold Burman's corrected score.

    His correction is how much better the fit on all rows is than the folds' fits.
    """
    by_fold = refits.iloc[:-1]
    spread, shift = np.nan_to_num([by_fold.std(), refits.iloc[-1] - by_fold.mean()])
    down, up = np.hypot(reach, ndtri((1 + coverage) / 2) * spread)
    return score + np.array([min(shift, 0) - down, max(shift, 0) + up])
