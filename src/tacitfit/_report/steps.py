"""The change in a column that its effect is shown for, since that of one dollar or one day is unreadable."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tacitfit._estimators.sparse.training_range import dense_columns
from tacitfit._features.as_design import as_design
from tacitfit._features.inputs import new_input
from tacitfit._notes import gathered_notes
from tacitfit._threads import Workers

_ROUND = np.array([1, 2, 5, 10])


class Step(NamedTuple):
    size: float
    text: str


def steps_of(model: Any, X: Any, names: Sequence[str]) -> list[Step]:
    """Return a step for each of these terms: from a category's reference level, or a round number."""
    encoder = model._encoder
    terms = pd.Index(encoder.features).get_indexer(pd.Index(names))
    distinct, references = np.unique(terms), encoder.references
    with gathered_notes():  # the fit has made them
        matrix = new_input(encoder, X, np.isin(np.arange(len(model.support_)), terms)).matrix
    design, steps = as_design(matrix, Workers()), {}
    for term, values in zip(distinct, dense_columns(design, distinct).T, strict=True):
        if (owner := encoder.owners[term]) in references and encoder.features[term] != owner:
            steps[term] = Step(1.0, f"from {references[owner]}")
        else:
            steps[term] = Step(size := round_step(values), f"+{size:,.12g}")
    return [steps[term] for term in terms]


def round_step(values: np.ndarray) -> float:
    """Return 1, 2 or 5 times a power of ten: the nearest to the interquartile range, or else the spread."""
    is_whole, low, high = np.array_equal(values, values.round()), values.min(), values.max()
    if low == high or (is_whole and high - low <= 2):  # yes or no, or copies of an allele
        return 1.0
    if np.isin(values, [low, high]).all():
        return float(f"{high - low:.6g}")
    spread = max(np.ptp(np.quantile(values, [0.25, 0.75])) or values.std(), is_whole)
    candidates = _ROUND * 10 ** np.floor(np.log10(spread))
    return float(candidates[np.abs(np.log(candidates / spread)).argmin()])
