"""Experiments on matrix factorization: Gunasekar et al. (arXiv 1705.09280)."""
