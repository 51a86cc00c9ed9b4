"""Tables with a column of text, and a fifth of all cells hidden. Errors are in standard deviations."""

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks.measuring import DATA
from tacitfit import MatrixCompleter


def with_class(load):
    bunch = load(as_frame=True)
    return bunch.data.assign(kind=bunch.target_names[bunch.target])


TABLES = {
    "iris": lambda: with_class(datasets.load_iris),
    "wine": lambda: with_class(datasets.load_wine),
    "breast_cancer": lambda: with_class(datasets.load_breast_cancer),
    "Hitters": lambda: pd.read_csv(DATA / "raw" / "Hitters.csv").dropna(),
}


def scores(truth, seed):
    given = truth.mask(np.random.default_rng(seed).random(truth.shape) < 0.2)
    numbers, texts = truth.select_dtypes("number"), truth.select_dtypes(exclude="number")
    filled, alone = (
        MatrixCompleter().fit_transform(given),
        MatrixCompleter().fit_transform(given[list(numbers)]),
    )

    def on_holes(values):
        return values.to_numpy(float)[given[list(values)].isna().to_numpy()].mean()

    return {
        "levels_right": on_holes(filled[list(texts)] == texts),
        "by_the_commonest": on_holes(texts == given[list(texts)].mode().iloc[0]),
        "rmse": on_holes(((numbers - filled[list(numbers)]) / numbers.std()) ** 2) ** 0.5,
        "without_categories": on_holes(((numbers - alone) / numbers.std()) ** 2) ** 0.5,
    }


def run():
    for name, load in TABLES.items():
        yield {"table": name, **pd.DataFrame(scores(load(), seed) for seed in range(3)).mean()}
