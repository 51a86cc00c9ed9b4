"""Completion of real matrices with random holes."""

from benchmarks.completion_comparison import compare
from benchmarks.completion_problems import HIDDEN_SHARES, real
from benchmarks.peers.completion import iterative_imputer, offsets_only, soft_impute, surprise


def run():
    for name in HIDDEN_SHARES:
        splits = [real(name, seed) for seed in range(2)]
        yield from compare(name, splits, [soft_impute, surprise, iterative_imputer, offsets_only])
