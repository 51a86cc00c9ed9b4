"""Checks of a user's operator and measurements, made before any work."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import norm
from sklearn.exceptions import DataConversionWarning

from tacitfit._operators.matrix_free import Operator, Product, by_parts, dot, random_signs

DOT_TEST_TOLERANCE = 1e-3
"""Single precision passes. A wrong scale, order or conjugate is out by about 1."""


def is_operator(A: Any) -> bool:
    """Return whether `A` gives products in place of entries, as SciPy's and PyLops' operators do."""
    return callable(getattr(A, "matvec", None))


def checked_operator(A: Any, name: str) -> Operator:
    """Return an array, a sparse matrix or an operator as an `Operator`, once it has passed the dot test."""
    if not is_operator(A):
        matrix = _checked_matrix(A, name)
        is_complex = matrix.dtype.kind == "c"
        return Operator(
            matrix.shape, matrix.dot, lambda v: (v.conj() @ matrix).conj(), is_complex, is_complex
        )
    rows, columns = _checked_shape(A, name)
    forward, adjoint = _product_of(A, "matvec", rows, name), _product_of(A, "rmatvec", columns, name)
    random = np.random.default_rng(0)
    gives_complex = np.iscomplexobj(forward(random.standard_normal(columns))) or np.iscomplexobj(A)
    takes_complex = np.iscomplexobj(adjoint(random_signs(random, rows, gives_complex)))
    if takes_complex or gives_complex:
        forward = partial(_with_complex_output, forward, complex if takes_complex else float)
    operator = Operator((rows, columns), forward, adjoint, takes_complex, takes_complex or gives_complex)
    _dot_test(operator, name, random)
    return operator


def checked_measurements(y: Any, count: int) -> np.ndarray:
    """Return y as a vector of doubles, real or complex, with one for each of the `count` rows of A."""
    if y is None:
        raise ValueError("The fit requires y to be passed, but the target y is None.")
    values = np.asarray(y)
    if values.shape == (count, 1):
        warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 3)
    if values.size != count:
        raise ValueError(f"y has the shape {values.shape}, but there are {count:,} measurements.")
    values = values.astype(complex if values.dtype.kind == "c" else float).ravel()
    if not np.isfinite(values).all():
        raise ValueError(
            "y contains NaN or infinity. Leave a missing measurement out of both y and its matrix."
        )
    return values


def product_with(A: Any, signal: np.ndarray, model: str) -> np.ndarray:
    """Return `A @ signal`, for anything that `checked_operator` takes, with or without an adjoint."""
    A = A if is_operator(A) else _checked_matrix(A, "A")
    rows, columns = _checked_shape(A, "A")
    if columns != len(signal):
        raise ValueError(
            f"X has {columns} features, but {model} is expecting {len(signal)} features as input: "
            "one for each value of the signal."
        )
    if not is_operator(A):
        return A @ signal
    product = _product_of(A, "matvec", rows, "A")
    return product(signal.astype(complex)) if np.iscomplexobj(A) else by_parts(product, signal)


def checked_real_problem(X: Any, y: Any) -> tuple[Operator, np.ndarray]:
    """Return an operator and its measurements for the papers' flow, which is real."""
    operator = checked_operator(X, "X")
    values = checked_measurements(y, operator.shape[0])
    if operator.gives_complex or np.iscomplexobj(values):
        raise ValueError("X and y must be real. SparseSensor takes complex measurements.")
    return operator, values


def _checked_matrix(A: Any, name: str) -> np.ndarray | sp.csr_array:
    """Return a stored matrix as doubles, real or complex."""
    matrix = A if sp.issparse(A) else np.asarray(A)
    if matrix.ndim != 2:
        raise ValueError(
            f"{name} must be a matrix, a SciPy LinearOperator or a PyLops operator; got "
            f"{type(A).__name__} of shape {matrix.shape}. Reshape your data to one row for each measurement."
        )
    _checked_shape(matrix, name)
    kind = complex if matrix.dtype.kind == "c" else float
    matrix = sp.csr_array(matrix, dtype=kind) if sp.issparse(matrix) else matrix.astype(kind, copy=False)
    if not np.isfinite(matrix.data if sp.issparse(matrix) else matrix).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return matrix


def _checked_shape(A: Any, name: str) -> tuple[int, int]:
    rows, columns = map(int, A.shape)
    if not rows:
        raise ValueError(f"{name} holds no measurements.")
    if not columns:
        raise ValueError(f"{name} has 0 feature(s) (shape={(rows, 0)}) while a minimum of 1 is required.")
    return rows, columns


def _product_of(A: Any, method: str, length: int, name: str) -> Product:
    """Return an operator's product in double precision. It may overwrite its input, or reuse its output."""

    def product(vector: np.ndarray) -> np.ndarray:
        try:
            result = np.asarray(getattr(A, method)(vector.copy()))
        except (NotImplementedError, AttributeError) as error:  # the second is from PyLops' base class
            what = "adjoint" if method == "rmatvec" else "product"
            raise ValueError(f"{name} has no {what}: its {method} is missing ({error!r}).") from error
        except ValueError as error:
            raise ValueError(f"The {method} of {name}, whose shape is {A.shape}, failed: {error}") from error
        if result.size != length:
            raise ValueError(f"{name} has the shape {A.shape}, but its {method} gave {result.size} values.")
        if not np.isfinite(result).all():
            raise ValueError(f"The {method} of {name} gave NaN or infinity.")
        return result.astype(complex if np.iscomplexobj(result) else float).ravel()

    return product


def _with_complex_output(product: Product, kind: type, vector: np.ndarray) -> np.ndarray:
    return product(vector.astype(kind, copy=False)).astype(complex, copy=False)


def _dot_test(operator: Operator, name: str, random: np.random.Generator) -> None:
    """Check <A u, v> = <u, A* v>, for a random v, and for v = A u, which cannot hide a wrong scale."""
    u = _random_vector(random, operator.shape[1], operator.takes_complex)
    image = operator.forward(u)
    size = norm(image)
    for v in (random_signs(random, len(image), operator.gives_complex), image / (size or 1)):
        there, back = dot(image, v), dot(u, operator.adjoint(v))
        if abs(there - back) > DOT_TEST_TOLERANCE * size:
            raise ValueError(
                f"The adjoint of {name} fails the dot test: <A u, v> is {there:.6g}, but <u, A* v> is "
                f"{back:.6g}. rmatvec must be the conjugate transpose of matvec, not its inverse; "
                'for an FFT, use norm="ortho" in both.'
            )


def _random_vector(random: np.random.Generator, length: int, is_complex: bool) -> np.ndarray:
    """Return a vector of normal entries, which unlike signs never cancel exactly."""
    return random.standard_normal(2 * length).view(complex) if is_complex else random.standard_normal(length)
