"""Completion of a planted 1000 x 1000 matrix of rank 10, from 10% of its cells."""

from benchmarks.completion_comparison import compare
from benchmarks.completion_problems import SIMULATED, simulated
from benchmarks.peers.completion import soft_impute


def run():
    for name in SIMULATED:
        yield from compare(name, [simulated(name, seed) for seed in range(3)], [soft_impute])
