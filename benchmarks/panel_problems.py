"""Panels, whose rows are in time order, with holes of three patterns. Errors are in standard deviations."""

from dataclasses import dataclass

import numpy as np

from benchmarks.measuring import load_shared

PANELS = (
    "birmingham_parking",
    "seattle_speed",
    "china_temperature",
    "electricity",
    "germany_pm10",
    "fred_md",
)
SEEDS = range(3)


def _stretches(shape, length, share, random):
    """Each column loses `share` of its stretches of `length` rows, which start where they like."""
    lost = random.random((shape[0] // length + 2, shape[1])) < share
    places = (np.arange(shape[0])[:, None] + random.integers(length, size=shape[1])) // length
    return np.take_along_axis(lost, places, axis=0)


def _whole_rows(shape, random):
    count = shape[0] // 3
    lost = random.permutation(count + 1) < round(0.1 * count)
    return np.broadcast_to(lost.repeat(3)[: shape[0], None], shape)


HOLES = {
    "cells": lambda shape, random: random.random(shape) < 0.2,
    "runs": lambda shape, random: _stretches(shape, 24, 0.2, random),
    "rows": _whole_rows,
}


@dataclass(frozen=True)
class Case:
    truth: np.ndarray
    is_test: np.ndarray

    @classmethod
    def of(cls, name, holes, seed):
        truth = load_shared(name)["M"].astype(float)
        return cls(truth, HOLES[holes](truth.shape, np.random.default_rng(seed)) & ~np.isnan(truth))

    @property
    def given(self):
        return np.where(self.is_test, np.nan, self.truth)

    @property
    def spreads(self):
        return np.nanstd(self.truth, axis=0)

    def rmse(self, filled):
        return float(np.sqrt(np.mean(((filled - self.truth) / self.spreads)[self.is_test] ** 2)))
