"""Seeded problem generators, used by the papers' experiments and by the benchmarks."""

from tacitfit.datasets._matrix import make_low_rank_entries, make_sensing_problem
from tacitfit.datasets._sparse import make_sparse_problem

__all__ = ["make_low_rank_entries", "make_sensing_problem", "make_sparse_problem"]
