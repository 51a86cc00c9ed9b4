"""The effects that `fit --keep` prints."""

from typing import Any

import pandas as pd

import tacitfit
from tacitfit._notes import counted, note

_MOST_CELLS = 1e9  # of X, times the kept columns. Each costs a fit, and in a cohort they are only covariates


def kept_effects(model: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> pd.DataFrame | None:
    """Return a row for each kept term, or None with a note of why. The model is worth having either way."""
    if len(model.keep) * X.shape[0] * X.shape[1] > _MOST_CELLS:
        fits = counted(len(model.keep), "more fit")
        note(f"Skipped the kept columns' effects, which would take {fits}. tacitfit.effects gives them.")
        return None
    try:
        return tacitfit.effects(model, X, y, **fit_params).reset_index()
    except ValueError as error:
        note(str(error))
        return None
