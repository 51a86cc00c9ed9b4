"""What the two papers prove, as functions to check runs against."""

from tacitfit.theory._certificate import nuclear_certificate
from tacitfit.theory._coherence import coherence
from tacitfit.theory._sparse import (
    error_bounds,
    is_incoherent,
    minimax_rate,
    noise_level,
    start_and_step,
    stopping_window,
)

__all__ = [
    "coherence",
    "error_bounds",
    "is_incoherent",
    "minimax_rate",
    "noise_level",
    "nuclear_certificate",
    "start_and_step",
    "stopping_window",
]
