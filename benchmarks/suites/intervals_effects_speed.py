"""`effects` beside DoubleML on the same studies: coverage, width and time."""

import numpy as np

from benchmarks.measuring import cpu_timed
from benchmarks.peers.effects import double_ml
from benchmarks.suites.intervals_effects import ours, summary
from benchmarks.treatment_problems import study

STUDIES = 40


def run():
    studies = [study(seed, "gaussian", 200, 500)[:2] for seed in range(STUDIES)]
    for name, method in {"effects": lambda X, y: ours("gaussian", X, y), "DoubleML": double_ml}.items():
        estimates, seconds = zip(*(cpu_timed(method, X, y) for X, y in studies), strict=True)
        yield {"method": name, "median seconds": np.median(seconds)} | summary(estimates)
