"""Whether a linear fit's held-out residuals bend with a column."""

import numpy as np
from scipy.special import chdtrc

from tacitfit._estimators.sparse.prepared import Prepared, strongest_terms
from tacitfit._features.columns import Categories
from tacitfit._features.curves.screening import column_tests
from tacitfit._features.matrix_columns import is_in_memory
from tacitfit._sparse.tuning.fitted import Fitted

_MOST_ROWS, _FEWEST_COLUMNS, _MOST_COLUMNS, _SHARE_OF_CELLS = 1000, 16, 50, 0.03
"""The check reads a small part of X, the model's strongest columns first, so that it costs little."""
_FALSE_ALARMS, _CLEAR_GAIN = 1e-3, 0.05
"""The share of linear truths that may get the hint, and that of the error which bends must explain."""


def bending_features(prepared: Prepared, fitted: Fitted) -> list[int]:
    """Return the features that would clearly predict better as curves, from the most bent down."""
    matrix, response = prepared.encoded.matrix, prepared.response
    if prepared.curves or not is_in_memory(matrix):
        return []
    is_open = np.ones(matrix.shape[1], bool)
    is_open[prepared.layout.kept] = False
    for column, span in prepared.encoder.spans():
        is_open[span] &= not isinstance(column, Categories)
    some = slice(None, None, -(-len(fitted.held_rows) // _MOST_ROWS))
    rows, strongest = fitted.held_rows[some], strongest_terms(fitted)
    features = np.append(strongest, np.flatnonzero(~fitted.coef.any(axis=0)))
    count = np.clip(int(_SHARE_OF_CELLS * matrix.size / len(rows)), _FEWEST_COLUMNS, _MOST_COLUMNS)
    features = features[is_open[features]][:count]
    if not len(features):
        return []
    predictor = (fitted.held_predictor[some] / response.unit - response.baseline).T
    residuals = response.loss(rows).at(predictor).residual
    residuals -= residuals.mean(axis=1, keepdims=True)
    tests = column_tests(matrix.T[np.ix_(features, rows)].astype(float, copy=False), residuals)
    bends, freedom = np.sum(tests.bins - tests.line, axis=0), np.sum(tests.freedom - 1, axis=0)
    is_bent = (freedom > 0) & (chdtrc(freedom, np.maximum(bends, 0)) < _FALSE_ALARMS / len(features))
    gains = (bends - freedom) * is_bent / residuals.size
    order = np.argsort(-gains, kind="stable")[: is_bent.sum()]
    return features[order].tolist() if gains.sum() > _CLEAR_GAIN else []
