"""The matrix completion peers. Each takes a `Split` and gives its test predictions and its seconds."""

import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from benchmarks.measuring import timed
from benchmarks.peers.external import PeerFailed, run_script

TUNING_SECONDS = 20
NARROW = 100


def _run(script, split, values):
    arrays = {
        "rows": split.rows,
        "columns": split.columns,
        "values": values,
        "held": split.held,
        "test_rows": split.test_rows,
        "test_columns": split.test_columns,
    }
    result = run_script(script, arrays, {"shape": split.shape, "tuning_seconds": TUNING_SECONDS})
    return result | {"predictions": np.array(result["predictions"])}


def _offsets(split, used, shrinkage):
    rows, columns, values = split.rows[used], split.columns[used], split.values[used]
    mean, (height, width) = values.mean(), split.shape
    row_counts, column_counts = np.bincount(rows, minlength=height), np.bincount(columns, minlength=width)
    by_row = np.zeros(height)
    for _ in range(8):
        by_column = np.bincount(columns, values - mean - by_row[rows], width) / (column_counts + shrinkage)
        by_row = np.bincount(rows, values - mean - by_column[columns], height) / (row_counts + shrinkage)
    return lambda rows, columns: mean + by_row[rows] + by_column[columns]


def _tuned_offsets(split):
    def loss(shrinkage):
        errors = _offsets(split, ~split.held, shrinkage)(split.rows, split.columns) - split.values
        return np.mean(errors[split.held] ** 2)

    return _offsets(split, slice(None), min((0.1, 1, 2, 4, 10, 30, 1000), key=loss))


def offsets_only(split):
    """The floor: shrunk row and column means."""
    offsets, seconds = timed(_tuned_offsets, split)
    return {"predictions": offsets(split.test_rows, split.test_columns), "seconds": seconds}


def soft_impute(split):
    """softImpute on what tuned offsets leave. The offsets' time is not counted against it."""
    offsets = _tuned_offsets(split)
    result = _run("soft_impute.R", split, split.values - offsets(split.rows, split.columns))
    result["predictions"] += offsets(split.test_rows, split.test_columns)
    return result


def surprise(split):
    return _run("surprise_svd.py", split, split.values)


def iterative_imputer(split):
    """IterativeImputer along the shorter side, with its number of rounds tuned."""
    if min(split.shape) > NARROW:
        raise PeerFailed(f"skipped: both sides are longer than {NARROW}")
    upright = np.transpose if split.shape[1] > split.shape[0] else np.asarray

    def complete(used, rounds):
        imputer = IterativeImputer(max_iter=rounds, keep_empty_features=True, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return upright(imputer.fit_transform(upright(split.table(used))))

    began, losses, capped = time.perf_counter(), {}, False
    for rounds in (1, 3, 10):
        # A setting is tried only if it and a refit with it, three times the last one each, fit the cap.
        if capped := 6 * (time.perf_counter() - began) > TUNING_SECONDS:
            break
        errors = complete(~split.held, rounds)[split.rows, split.columns] - split.values
        losses[rounds] = np.mean(errors[split.held] ** 2)
    filled = complete(slice(None), min(losses, key=losses.get))
    predictions = filled[split.test_rows, split.test_columns]
    return {"predictions": predictions, "seconds": time.perf_counter() - began, "capped": capped}
