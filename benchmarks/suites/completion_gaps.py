"""Completion of sensor tables with contiguous gaps."""

from benchmarks.completion_comparison import compare
from benchmarks.completion_problems import with_gaps
from benchmarks.peers.completion import iterative_imputer, offsets_only, soft_impute

GAPS = {"hangzhou_metro, whole days": 108, "canada_temperature, 30 days": 30}


def run():
    for name, length in GAPS.items():
        splits = [with_gaps(name.split(",")[0], length, seed) for seed in range(2)]
        yield from compare(name, splits, [soft_impute, iterative_imputer, offsets_only])
