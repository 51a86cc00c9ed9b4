"""Chosen cells of a product of factors."""

import numpy as np

from tacitfit._compiling import kernel


def cell_products(left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`(left @ right.T)[rows, columns]`, for factors of any width."""
    products = np.zeros(len(rows), left.dtype)
    _add_cell_products(left, right, rows, columns, products)  # numba cannot return an array during a Ctrl-C
    return products


@kernel
def _add_cell_products(
    left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray, products: np.ndarray
) -> None:
    for e in range(len(rows)):
        row, column, product = left[rows[e]], right[columns[e]], products[e]
        for q in range(len(row)):
            product += row[q] * column[q]
        products[e] = product
