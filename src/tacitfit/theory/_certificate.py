"""The optimality certificate in the proof of Gunasekar et al. (arXiv 1705.09280)."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tacitfit._flow.path import Path
from tacitfit._operators.measurements import as_measurements
from tacitfit.descent._matrix import DescentPath, checked_values


@dataclass(frozen=True, eq=False)
class Certificate:
    """How nearly a run's last X solves: minimize trace(X) subject to A(X) = y and X PSD.

    Attributes
    ----------
    accepted : whether the five measures below are all within the tolerance of their ideal.
    residual : `||A(X) - y|| / ||y||`; ideally 0.
    negativity : the size of X's most negative eigenvalue, over `||X||`; ideally 0.
    dual_eigenvalue : the largest eigenvalue of `A*(dual)`; ideally 1.
    slack : `||(I - A*(dual)) X|| / ||X||`; ideally 0.
    gap : `1 - lower_bound / trace(X)`; ideally 0.
    lower_bound : no PSD solution has a smaller nuclear norm, whether or not the measurements commute.
    dual : one multiplier for each measurement.
    """

    accepted: bool
    residual: float
    negativity: float
    dual_eigenvalue: float
    slack: float
    gap: float
    lower_bound: float
    dual: np.ndarray = field(repr=False)


def nuclear_certificate(A: Any, y: ArrayLike, path: Path, *, tol: float = 0.05) -> Certificate:
    """Test whether a run of `matrix_descent(A, y, psd=True)` ended at the least nuclear norm.

    The dual vector is the run's summed residual, scaled by `1 / log(1 / alpha)`. The proof starts at
    `U = alpha I`, and even then the conditions hold only to within about that scale, so `tol` is loose.
    """
    if not (isinstance(path, DescentPath) and path._psd):
        raise ValueError("path must come from matrix_descent(A, y, psd=True).")
    start, X = path.at(path.times[0]), path.at(path.times[-1])
    measurements = as_measurements(A, X.shape)
    target = checked_values(y, measurements)
    if len(path._residual_integral) != len(target):
        raise ValueError("path comes from a run on other measurements than A.")
    if not (X.any() and target.any()):
        raise ValueError("There is nothing to certify: y or the fitted matrix is zero.")

    # A start of size 1 has no logarithm to divide by; it is then judged on the plain sum.
    beta = max(1.0, -math.log(np.linalg.norm(start, 2)) / 2)
    dual = -4 * path._residual_integral / beta
    dual_matrix = measurements.adjoint(dual)
    dual_matrix = (dual_matrix + dual_matrix.T) / 2
    top = float(np.linalg.eigvalsh(dual_matrix)[-1])
    lower_bound = max(0.0, float(target @ dual) / top) if top > 0 else 0.0

    size = float(np.linalg.norm(X))
    residual = float(np.linalg.norm(measurements.apply(X) - target) / np.linalg.norm(target))
    negativity = max(0.0, -float(np.linalg.eigvalsh(X)[0])) / size
    slack = float(np.linalg.norm(X - dual_matrix @ X)) / size
    gap = 1 - lower_bound / float(np.trace(X))
    accepted = max(residual, negativity, abs(top - 1), slack, abs(gap)) < tol
    return Certificate(accepted, residual, negativity, top, slack, gap, lower_bound, dual)
