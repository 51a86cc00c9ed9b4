"""The default fit on spoilt tables and ratings, and what its watchfulness costs on clean ones."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.completion_problems import RATINGS, real
from benchmarks.measuring import cpu_timed, geometric_mean
from benchmarks.panel_problems import PANELS, SEEDS, Case
from tacitfit import MatrixCompleter

TABLES = (*PANELS, "lung_proteomics", "ames_housing", "insteval_ratings")


def subgroup(random):
    table = random.normal(size=(300, 3)) @ random.normal(size=(3, 12)) / 3**0.5 + 0.3 * random.normal(
        size=(300, 12)
    )
    table[:15, :4] += 30
    return table


def rain(random):
    wetness = 0.8 * random.normal(size=(1500, 1)) + 0.6 * random.normal(size=(1500, 12))
    return np.round(8 * np.maximum(wetness - 0.4, 0) ** 2.2 * random.lognormal(0, 0.4, wetness.shape), 1)


def riders(random):
    """Daily counts at 21 stations, which fall together at weekends and on holidays."""
    days = np.arange(1500)[:, None]
    busy = np.where((days % 7 > 4) | (random.random(days.shape) < 0.03), 0.3, 1) * (
        1 + 0.1 * np.sin(days / 58)
    )
    means = random.lognormal(7, 1, 21) * busy ** random.uniform(0.6, 1.5, 21)
    return random.poisson(means * random.lognormal(0, 0.05, means.shape)).astype(float)


SIMULATED = {f"simulated {each.__name__}": each for each in (subgroup, rain, riders)}


def moved(values, spreads, random):
    """2% of the cells, by ten standard deviations either way."""
    return values + 10 * spreads * random.choice([-1, 0, 1], values.shape, p=[0.01, 0.98, 0.01])


def coded(values, spreads, random):
    """One cell of -9999."""
    values = values.copy()
    values.flat[random.choice(np.flatnonzero(~np.isnan(values)))] = -9999
    return values


def table_problem(name, seed):
    """The given values, their spreads, and the error of a model that is fitted to such values."""
    if name in SIMULATED:
        truth = SIMULATED[name](random := np.random.default_rng(seed))
        case = Case(truth, random.random(truth.shape) < 0.2)
    else:
        case = Case.of(name, "cells", seed)
    return case.given, case.spreads, lambda model, values: case.rmse(model.fit_transform(values))


def ratings_problem(name, seed):
    split = real(name, seed)

    def error(model, values):
        model.fit(replace(split, values=values).given())
        return split.rmse(model.predict_entries(split.test_rows, split.test_columns))

    return split.values, split.values.std(), error


def ratios(values, spreads, error, seed):
    trusting, trusting_seconds = cpu_timed(error, MatrixCompleter(robust=False), values)
    clean, seconds = cpu_timed(error, model := MatrixCompleter(), values)
    row = {"clean": clean / trusting, "clean_time": seconds / trusting_seconds}
    for spoil in (moved, coded):
        spoilt = spoil(values, spreads, np.random.default_rng([seed, 1]))
        row[spoil.__name__] = error(MatrixCompleter(), spoilt) / clean
    return row, len(model.outliers_)


def run():
    rows = []
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that there are outliers
        ratios(*table_problem(TABLES[0], 0), 0)  # loads the compiled code
        for name in (*TABLES, *RATINGS, *SIMULATED):
            problem = ratings_problem if name in RATINGS else table_problem
            seeds, counts = zip(*(ratios(*problem(name, seed), seed) for seed in SEEDS), strict=True)
            rows.append(pd.DataFrame(seeds).apply(geometric_mean))
            yield {"problem": name, **rows[-1], "flagged_in_clean": np.mean(counts)}
    yield {"problem": "mean", **pd.DataFrame(rows).apply(geometric_mean)}
