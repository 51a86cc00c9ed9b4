"""Pictures of a fit. Each draws on `ax`, or on a new figure, and returns the axes."""

from tacitfit.plot._paths import held_out_loss, singular_values, weights
from tacitfit.plot._predictions import predicted

__all__ = ["held_out_loss", "predicted", "singular_values", "weights"]
