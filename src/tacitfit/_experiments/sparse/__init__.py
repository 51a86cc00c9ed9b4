"""Experiments on sparse regression: Li, Nguyen, Hegde and Wong (arXiv 2108.05574)."""
