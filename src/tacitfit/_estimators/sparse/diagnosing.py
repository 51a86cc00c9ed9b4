"""Running the diagnostics on the input of a sparse fit."""

import numpy as np
import pandas as pd

from tacitfit._estimators.sparse.prepared import Prepared, strongest_terms
from tacitfit._features.diagnostics import Diagnostic, leaks, odd_numbers
from tacitfit._features.inputs import is_table
from tacitfit._features.matrix_columns import is_in_memory
from tacitfit._features.targets import target_names
from tacitfit._sparse.tuning.fitted import Fitted

_EXAMINED_TERMS = 100
"""The first so many, and the strongest so many, which bounds the cost on a wide X."""
_MOST_LEAKS = 3
"""A leak is among the strongest columns of the model."""


def diagnose(prepared: Prepared, fitted: Fitted) -> list[Diagnostic]:
    """Examine an X that is in memory: its numbers for codes, and a table's strongest columns for leaks."""
    matrix, strongest = prepared.encoded.matrix, strongest_terms(fitted)
    found: list[Diagnostic] = []
    if is_in_memory(matrix):
        first = np.arange(min(matrix.shape[1], _EXAMINED_TERMS))
        found += odd_numbers(
            matrix, np.union1d(first, strongest[:_EXAMINED_TERMS]), prepared.encoder.feature_names
        )
    if is_table(prepared.X):
        positions = pd.unique(prepared.terms.source[strongest])[:_MOST_LEAKS]
        columns = [prepared.table.at(position) for position in positions]
        found += leaks(columns, _targets(prepared), np.flatnonzero(prepared.response.weights))
    return found


def _targets(prepared: Prepared) -> dict[str, np.ndarray]:
    """Return each part of y that a column should not give away. Only measurements are floats."""
    response, names = prepared.response, [repr(str(name)) for name in target_names(prepared.y)]
    if response.family.task == "numbers":
        return dict(zip(names, response.target, strict=False))
    if response.family.task == "classes":
        return {names[0]: pd.factorize(np.ravel(prepared.y))[0]}
    y = response.family.check(prepared.y, len(response.weights))
    time, event = names[-2:] if len(names) > 1 else ("the time", "the event")
    return {time: y[:, -2], event: y[:, -1] > 0}
