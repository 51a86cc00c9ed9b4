"""On the panels: what 90% intervals cover, printed over true errors, and the cost of a false order."""

import numpy as np
import pandas as pd

from benchmarks.measuring import geometric_mean
from benchmarks.panel_problems import HOLES, PANELS, SEEDS, Case
from tacitfit import MatrixCompleter

PATTERNS = {"cells": "single cells", "runs": "runs", "rows": "whole rows"}


def honesty(case, holes, ordered):
    model = MatrixCompleter(ordered=ordered)
    errors = model.fit_transform(case.given) - case.truth
    low, high = model.transform_interval(case.given, 0.9)
    printed = np.broadcast_to(model.hole_errors_[PATTERNS[holes]], errors.shape)
    is_printed = case.is_test & ~np.isnan(printed)
    printed, true = (np.mean((each / case.spreads)[is_printed] ** 2) for each in (printed, errors))
    return {
        "coverage": np.mean(((low <= case.truth) & (case.truth <= high))[case.is_test]),
        "printed_over_true": np.sqrt(printed / true),
    }


def shuffled_loss(case, seed):
    order = np.random.default_rng(seed).permutation(len(case.truth))
    case = Case(case.truth[order], case.is_test[order])
    ordered, plain = (MatrixCompleter(ordered=flag).fit_transform(case.given) for flag in (True, False))
    return case.rmse(ordered) / case.rmse(plain)


def run():
    for holes in HOLES:
        cases = [(panel, seed, Case.of(panel, holes, seed)) for panel in PANELS for seed in SEEDS]
        for ordered in (True, False):
            results = pd.DataFrame(
                {"panel": panel} | honesty(case, holes, ordered) for panel, _, case in cases
            )
            by_panel = results.groupby("panel").agg({"coverage": "mean", "printed_over_true": geometric_mean})
            yield {
                "holes": holes,
                "ordered": ordered,
                "coverage": by_panel["coverage"].mean(),
                "printed_over_true": geometric_mean(by_panel["printed_over_true"]),
            } | {f"{end}_{name}": by_panel[name].agg(end) for name in by_panel for end in ("min", "max")}
        losses = pd.Series([shuffled_loss(case, seed) for _, seed, case in cases])
        by_panel = losses.groupby([panel for panel, _, _ in cases]).agg(geometric_mean)
        yield {"holes": holes, "shuffled_over_plain": geometric_mean(losses), "worst_panel": by_panel.max()}
