"""Findings at `fdr=0.1` with missing cells, dependent rows or signed weights, over 100 seeds each."""

import warnings

import numpy as np

from benchmarks.findings_cases import CASES
from benchmarks.findings_problems import SEEDS, marks


def measured(draw, seeds):
    with warnings.catch_warnings(action="ignore"):  # the notes on what was detected
        cases = (draw(np.random.default_rng(seed)) for seed in range(seeds))
        return marks([(list(case.findings()["columns"]), case.true) for case in cases])


def run():
    for name, draw in CASES.items():
        yield {"case": name, **measured(draw, SEEDS)}
