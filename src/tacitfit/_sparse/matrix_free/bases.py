"""From a signal's measurements to the problem in its basis, and back."""

import numpy as np

from tacitfit._flow.progress import Meter
from tacitfit._operators.matrix_free import Operator, by_parts, cosine_transform
from tacitfit._sparse.matrix_free.recovery import Problem, Recovery
from tacitfit._sparse.matrix_free.wavelets import wavelet_coefficients


def recover_signal(
    A: Operator,
    y: np.ndarray,
    basis: Operator | str | None,
    shape: tuple[int, ...],
    *,
    positive: bool,
    noise: float | None,
    random: np.random.Generator,
    meter: Meter,
) -> tuple[np.ndarray, np.ndarray, Recovery]:
    """Return the flat signal, its coefficients and the run. `basis` is as `SparseSensor` takes it."""
    if np.iscomplexobj(y) and not A.gives_complex:
        A = A.on_complex_input()

    def problem(design: Operator) -> Problem:
        design = design.on_real_input() if positive and design.takes_complex else design
        return Problem.scaled(design, y.astype(complex) if design.gives_complex else y, noise, random)

    # A projection on a convex set that holds the truth, such as the non-negative signals, adds no error.
    def projected(signal: np.ndarray) -> np.ndarray:
        return np.maximum(signal, 0) if positive else signal

    if basis == "wavelet":
        recovery = problem(A).recover_in_wavelets(shape, positive, meter)
        signal = projected(recovery.weights)
        return signal, wavelet_coefficients(signal, shape), recovery
    if basis == "dct":
        cosines = cosine_transform(shape)
        recovery = problem(A.after(cosines)).recover_coefficients(False, meter)
        signal = projected(cosines.forward(recovery.weights))
        return signal, cosines.adjoint(signal) if positive else recovery.weights, recovery
    if isinstance(basis, Operator):
        recovery = problem(A.after(basis)).recover_coefficients(positive, meter)
        coefs = recovery.weights
        return (
            basis.forward(coefs) if basis.takes_complex else by_parts(basis.forward, coefs),
            coefs,
            recovery,
        )
    recovery = problem(A).recover_coefficients(positive, meter)
    return recovery.weights.copy(), recovery.weights, recovery
