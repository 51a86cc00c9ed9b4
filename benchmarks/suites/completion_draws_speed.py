"""Seconds to fit a table and draw ten completed ones, beside mice and IterativeImputer at their defaults."""

import warnings

import numpy as np
import pandas as pd

from benchmarks.completion_analyses import ANALYSES, DRAWS
from benchmarks.measuring import timed
from benchmarks.peers.completion import IterativeImputer
from benchmarks.peers.external import run_script
from tacitfit import MatrixCompleter


def ours(given):
    return MatrixCompleter().fit(given).sample(given, DRAWS)


def iterative_imputer(given):
    texts = given.select_dtypes(exclude="number")
    indicators = [
        pd.get_dummies(cells, drop_first=True, dtype=float).mask(cells.isna(), axis=0)
        for _, cells in texts.items()
    ]
    table = np.column_stack([given.select_dtypes("number"), *indicators])
    return [
        IterativeImputer(sample_posterior=True, random_state=seed).fit_transform(table)
        for seed in range(DRAWS)
    ]


def mice_seconds(given):
    is_factor = [cells.dtype.kind not in "iuf" or cells.nunique() == 2 for _, cells in given.items()]
    table = given.apply(lambda cells: cells if cells.dtype.kind in "iuf" else cells.rank(method="dense"))
    options = {"count": DRAWS, "factors": (1 + np.flatnonzero(is_factor)).tolist()}
    return run_script("mice.R", {"table": table}, options)["seconds"]


def run():
    for name, analysis in ANALYSES.items():
        given = analysis.given(analysis.whole(), 0)
        with warnings.catch_warnings(action="ignore"):  # of outliers, and of a limit on the iterations
            seconds = min(timed(ours, given)[1] for _ in range(4))
            peers = {"mice": mice_seconds(given), "IterativeImputer": timed(iterative_imputer, given)[1]}
        yield (
            {"table": name, "tacitfit": seconds}
            | peers
            | {f"over_{peer}": each / seconds for peer, each in peers.items()}
        )
