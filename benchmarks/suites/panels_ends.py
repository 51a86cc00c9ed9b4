"""One series of a panel loses its last four years: what 90% intervals cover, and the printed error."""

import numpy as np
import pandas as pd

from benchmarks.measuring import DATA
from tacitfit import MatrixCompleter

YEARS, SMALL_TABLES, SEEDS = 4, 60, range(8)


def panel(name):
    return pd.read_csv(DATA / "raw" / f"{name}.csv").pivot(index="time", columns="unit", values="outcome")


def measured(truth, unit, ordered):
    given = truth.copy()
    given.loc[given.index[-YEARS:], unit] = np.nan
    model = MatrixCompleter(ordered=ordered).set_output(transform="pandas").fit(given)
    low, high, filled, real = (
        each[unit][-YEARS:] for each in (*model.transform_interval(given), model.transform(given), truth)
    )
    return (
        real.between(low, high).mean(),
        model.hole_errors_.loc[unit, "ends"] ** 2,
        np.mean((filled - real) ** 2),
    )


def run():
    states, random = panel("prop99"), np.random.default_rng(0)
    for name, truth, step in (("prop99", states.drop(columns="California"), 1), ("penn", panel("penn"), 3)):
        small = [
            truth[random.choice(truth.columns, 4, replace=False)].iloc[first : first + 12]
            for first in random.integers(len(truth) - 11, size=SMALL_TABLES)
        ]
        cases = {
            name: [(truth, unit) for unit in truth.columns[::step]],
            f"{name}, 12 x 4": [(each, each.columns[0]) for each in small],
        }
        for problem, tables in cases.items():
            for ordered in ("auto", False):
                coverage, printed, true = np.mean([measured(*each, ordered) for each in tables], axis=0)
                yield {
                    "panel": problem,
                    "ordered": ordered,
                    "coverage": coverage,
                    "printed_over_true": np.sqrt(printed / true),
                }
    given = states.assign(California=states["California"].where(states.index < 1989))
    fills = (
        MatrixCompleter(random_state=seed).set_output(transform="pandas").fit_transform(given)
        for seed in SEEDS
    )
    effects = [(states - each)["California"].loc[1989:].mean() for each in fills]
    yield {
        "panel": "prop99, California after 1988",
        "least_effect": min(effects),
        "greatest_effect": max(effects),
    }
