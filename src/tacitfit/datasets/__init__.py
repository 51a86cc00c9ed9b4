"""Seeded problem generators, used by the papers' experiments and by the benchmarks."""

from tacitfit.datasets._sparse import make_sparse_problem

__all__ = ["make_sparse_problem"]
