"""Whether counts are better predicted through a log link or by a straight line."""

from typing import Any

import numpy as np
from sklearn.base import clone

from tacitfit._selection.one_standard_error import choose_simplest

_FAMILIES = ("poisson", "gaussian")  # in a tie, the one that cannot predict a negative count


def family_for_counts(estimator: Any, X: Any, y: Any, **fit_params: Any) -> str:
    """Choose between the Poisson and the gaussian family by the held-out errors of a quick fit of each.

    The errors are taken after Anscombe's transform, on which small and large counts are equally noisy.
    """
    losses = []
    for name in _FAMILIES:
        with clone(estimator).set_params(family=name)._prepared(X, y, **fit_params) as prepared:
            fitted, response = prepared.pilot(), prepared.response
        rows = fitted.held_rows
        means = np.maximum(response.family.mean(fitted.held_predictor[:, 0]), 0)
        counts = response.unit[0] * response.target[0, rows]
        errors = response.weights[rows] * (np.sqrt(counts + 3 / 8) - np.sqrt(means + 3 / 8)) ** 2
        losses.append(np.bincount(np.unique(prepared.sampling.units[rows], return_inverse=True)[1], errors))
    return _FAMILIES[choose_simplest(losses)]
