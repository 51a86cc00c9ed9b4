"""The papers' own iterations, step for step. The fast engines are tested against them."""

from tacitfit.descent._matrix import matrix_descent
from tacitfit.descent._sparse import sparse_descent

__all__ = ["matrix_descent", "sparse_descent"]
