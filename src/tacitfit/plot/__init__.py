"""Pictures of a fit. Each draws on `ax`, or on a new figure, and returns the axes."""

from tacitfit.plot._curves import curves
from tacitfit.plot._evaluations import calibration, roc, survival
from tacitfit.plot._paths import held_out_loss, singular_values, weights
from tacitfit.plot._predictions import predicted

__all__ = [
    "calibration",
    "curves",
    "held_out_loss",
    "predicted",
    "roc",
    "singular_values",
    "survival",
    "weights",
]
