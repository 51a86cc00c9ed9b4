"""What the two iterations share: which points to record, and when a run has diverged."""

import numpy as np

from tacitfit._checks import check_count

# A loss this many times that of the start, or of the zero model, does not come back.
BLOW_UP = 1e8


def recorded_iterations(n_iter: int, record: int) -> list[int]:
    """Return at most `record` evenly spaced iterations, from 0 to `n_iter`."""
    check_count("n_iter", n_iter, 1)
    check_count("record", record, 2)
    return np.linspace(0, n_iter, min(record, n_iter + 1)).round().astype(int).tolist()


def divergence(step: float, iteration: int) -> FloatingPointError:
    return FloatingPointError(
        f"Descent diverged at iteration {iteration}: the step size is too large. "
        f"Try less than step={step:g}, or a smaller start."
    )
