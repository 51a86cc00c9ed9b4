from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter

from tacitfit.datasets import make_low_rank_entries


@pytest.fixture(scope="session")
def planted():
    """Makes a low-rank matrix: its entries, the same as a table with holes, and the whole truth."""

    def make(shape=(120, 80), rank=3, share=0.4, **options):
        count = round(share * shape[0] * shape[1])
        rows, columns, values, U, V = make_low_rank_entries(shape, rank, count, **options)
        table, truth = np.full(shape, np.nan), U @ V.T
        table[rows, columns] = values
        holes = np.isnan(table)
        return SimpleNamespace(
            entries=(rows, columns, values),
            table=table,
            truth=truth,
            holes=holes,
            error=lambda filled: np.sqrt(np.mean((np.asarray(filled) - truth)[holes] ** 2)),
            entry_error=lambda model: np.sqrt(
                np.mean((model.predict_entries(*np.nonzero(holes)) - truth[holes]) ** 2)
            ),
        )

    return make


@pytest.fixture(scope="session")
def panel():
    """Makes sensors that share a daily cycle and a drift, and that each wander on their own."""

    def make(height=600, width=12, seed=0, cycle=24):
        random, hours = np.random.default_rng(seed), np.arange(height)
        day = random.normal(size=cycle)[hours % cycle]
        drift, *own = lfilter([0.3], [1, -0.95], random.normal(size=(1 + width, height)))
        shared = np.column_stack([day, drift]) @ random.uniform(0.5, 1.5, (2, width))
        return 10 + shared + 0.5 * np.transpose(own) + 0.05 * random.normal(size=(height, width))

    return make


@pytest.fixture(scope="session")
def hide():
    """Makes a mask of holes of one shape."""

    def make(size, shape, seed=1):
        random, length = np.random.default_rng(seed), {"single cells": 1, "runs": 12, "whole rows": 3}[shape]
        lost = random.random((size[0] // length + 1, 1 if shape == "whole rows" else size[1])) < 0.15
        return np.broadcast_to(lost.repeat(length, axis=0)[: size[0]], size)

    return make
