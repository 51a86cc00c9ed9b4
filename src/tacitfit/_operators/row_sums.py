"""Weighted sums of the rows of a C-ordered X. Four rows go at a time, since loading the sums is the cost."""

import numpy as np

from tacitfit._compiling import lean_kernel


@lean_kernel
def add_moments(X: np.ndarray, begin: int, shift: np.ndarray, shares: np.ndarray, sums: np.ndarray) -> None:
    """Of the columns from `begin` on, less `shift`: `sums` is (2, folds, columns)."""
    last = len(X) - 1
    for i in range(0, len(X), 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        first, second, third, fourth = X[i, begin:], X[j, begin:], X[k, begin:], X[m, begin:]
        for fold in range(len(shares)):
            share, means, squares = shares[fold], sums[0, fold], sums[1, fold]
            p, q, r, s = share[i], share[j] * (j > i), share[k] * (k > j), share[m] * (m > k)
            for at in range(len(shift)):
                a, b = first[at] - shift[at], second[at] - shift[at]
                c, d = third[at] - shift[at], fourth[at] - shift[at]
                means[at] += p * a + q * b + r * c + s * d
                squares[at] += p * a * a + q * b * b + r * c * c + s * d * d


def row_products(X: np.ndarray, strip: slice, vectors: np.ndarray) -> np.ndarray:
    """vectors @ X[:, strip]."""
    count, rows = vectors.shape
    padded = np.zeros((count + -count % 3, rows + -rows % 4))
    padded[:count, :rows] = vectors
    products = np.zeros((len(padded), strip.stop - strip.start))
    _add_products(X, strip.start, padded, products)
    return products[:count]


@lean_kernel
def _add_products(X: np.ndarray, begin: int, vectors: np.ndarray, out: np.ndarray) -> None:
    """Three vectors at a time, which with their twelve factors fills the registers."""
    last = len(X) - 1
    for i in range(0, len(X), 4):
        first, second = X[i, begin:], X[min(i + 1, last), begin:]
        third, fourth = X[min(i + 2, last), begin:], X[min(i + 3, last), begin:]
        for v in range(0, len(vectors), 3):
            p0, p1, p2, p3 = vectors[v, i], vectors[v, i + 1], vectors[v, i + 2], vectors[v, i + 3]
            w, z = v + 1, v + 2
            q0, q1, q2, q3 = vectors[w, i], vectors[w, i + 1], vectors[w, i + 2], vectors[w, i + 3]
            r0, r1, r2, r3 = vectors[z, i], vectors[z, i + 1], vectors[z, i + 2], vectors[z, i + 3]
            by_p, by_q, by_r = out[v], out[w], out[z]
            for at in range(out.shape[1]):
                a, b, c, d = first[at], second[at], third[at], fourth[at]
                by_p[at] += p0 * a + p1 * b + p2 * c + p3 * d
                by_q[at] += q0 * a + q1 * b + q2 * c + q3 * d
                by_r[at] += r0 * a + r1 * b + r2 * c + r3 * d
