"""The peers for panels. Each fills a table of standardized columns, and gives it back with its seconds."""

import warnings

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn.impute import KNNImputer

from benchmarks.completion_problems import hidden
from benchmarks.measuring import cpu_timed
from benchmarks.peers import completion
from benchmarks.peers.external import ENVIRONMENTS

FACTORS, EM_STEPS = 3, 10


def interpolation(table):
    return cpu_timed(lambda: pd.DataFrame(table).interpolate(limit_direction="both").fillna(0).to_numpy())


def soft_impute(table):
    holes = np.isnan(table)
    result, filled = completion.soft_impute(hidden(table, holes)), table.copy()
    filled[holes] = result["predictions"]
    return filled, result["seconds"]


def iterative_imputer(table):
    return cpu_timed(
        completion.IterativeImputer(keep_empty_features=True, random_state=0).fit_transform, table
    )


def knn_imputer(table):
    return cpu_timed(KNNImputer(keep_empty_features=True).fit_transform, table)


def dynamic_factors(table):
    """DynamicFactorMQ, with autoregressive factors and column errors, smoothed over the whole table."""
    from statsmodels.tsa.statespace.dynamic_factor_mq import DynamicFactorMQ

    def fill():
        is_seen, smoothed = np.nanstd(table, axis=0) > 0, np.zeros(table.shape)  # it refuses other columns
        model = DynamicFactorMQ(table[:, is_seen], factors=FACTORS, factor_orders=2, standardize=False)
        smoothed[:, is_seen] = model.fit(maxiter=EM_STEPS, disp=False).smoother_results.smoothed_forecasts.T
        return np.where(np.isnan(table), smoothed, table)

    return cpu_timed(fill)


def filled_by(peer, given):
    """The peer's fill in the table's own units, and its seconds."""
    means, spreads = np.nanmean(given, axis=0), np.nanstd(given, axis=0)
    spreads[spreads == 0] = 1
    with warnings.catch_warnings(action="ignore"):  # that a limit on the iterations was reached
        filled, seconds = peer((given - means) / spreads)
    return means + spreads * filled, seconds


PEERS = {
    peer.__name__: peer
    for peer in (interpolation, soft_impute, iterative_imputer, knn_imputer, dynamic_factors)
}


@Memory(ENVIRONMENTS / "fits", verbose=0).cache
def remembered_fill(name, given):
    return filled_by(PEERS[name], given)[0]
