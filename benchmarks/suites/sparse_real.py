"""Real regression, classification and survival sets on repeated outer folds: error and time beside peers."""

import json
from pathlib import Path

import numpy as np

from benchmarks.measuring import geometric_mean
from benchmarks.peers.sparse import METHODS
from benchmarks.real_sets import TASKS, real_set

OURS = ("tacitfit", "ensemble")
TIMED_SPLITS = 2
"""glmnet is fitted again on these, so that its time and ours come from one run."""
RATIOS = ("default over glmnet", "ensemble over glmnet", "ensemble over best", "speed", "ensemble speed")


def recorded_peers(name, data):
    """Return each peer's error from the last run of `sparse_real_peers`."""
    rows = json.loads((Path(__file__).parents[1] / "results" / "sparse_real_peers.json").read_text())["rows"]
    errors = {row.pop("data"): row for row in rows}.get(name, {})
    if errors.pop("folds", None) != data.checksum:
        raise RuntimeError(f"The peers have no record on these folds of {name}: run sparse_real_peers.")
    return errors


def compare_on(name):
    data = real_set(name)
    peers = recorded_peers(name, data)
    for own in OURS:  # loads the compiled code that this set needs
        METHODS[own](data.X, data.y, data.folds[:, :1], data.family)
    timed = METHODS["glmnet"](data.X, data.y, data.folds[:, :TIMED_SPLITS], data.family)
    fits = {own: METHODS[own](data.X, data.y, data.folds, data.family) for own in OURS}
    errors = peers | {method: data.error(each) for method, each in fits.items()}
    glmnet, default, ensemble = (
        np.mean([fit.seconds for fit in each[:TIMED_SPLITS]])
        for each in (timed, fits["tacitfit"], fits["ensemble"])
    )
    best = min(peers, key=errors.get)
    ratios = [errors["tacitfit"] / errors["glmnet"], errors["ensemble"] / errors["glmnet"]]
    ratios += [errors["ensemble"] / errors[best], glmnet / default, glmnet / ensemble]
    columns = np.median([fit.weights[:, 1:].any(axis=0).sum() for fit in fits["tacitfit"]])
    known = {"data": name, "shape": "{} x {}".format(*data.X.shape), "best peer": best, "columns": columns}
    return known | errors | dict(zip(RATIOS, ratios, strict=True)) | {"glmnet seconds": glmnet}


def run():
    for task, names in TASKS.items():
        rows = []
        for name in names:
            rows.append(compare_on(name))
            yield {"task": task} | rows[-1]
        for label, average in (("geometric mean", geometric_mean), ("median", np.median), ("least", min)):
            yield {"task": task, "data": label} | {key: average([row[key] for row in rows]) for key in RATIOS}
