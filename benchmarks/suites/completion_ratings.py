"""Prediction of a random 10% of real ratings."""

from benchmarks.completion_comparison import compare
from benchmarks.completion_problems import RATINGS, real
from benchmarks.peers.completion import iterative_imputer, offsets_only, soft_impute, surprise


def run():
    for name in RATINGS:
        splits = [real(name, seed) for seed in range(2)]
        yield from compare(name, splits, [soft_impute, surprise, iterative_imputer, offsets_only])
