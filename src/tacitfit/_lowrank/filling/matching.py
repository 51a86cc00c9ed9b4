"""Chained equations with predictive mean matching: each hole borrows its value from a row that is like it."""

import numpy as np
from scipy.spatial import KDTree

# The nearest rows that a donor is drawn from, as in R's mice.
_DONORS = 5
# A column with fewer values for each predictor would be overfitted, and keeps the draws that it has.
_LEAST_ROWS_PER_PREDICTOR = 4
# In rows. It settles collinear predictors, such as a category's indicators, and shrinks next to nothing.
_RIDGE = 0.01


def match_holes(
    scores: np.ndarray, holes: np.ndarray, groups: list[slice], random: np.random.Generator
) -> None:
    """Draw the holes of a complete, standardized table again, in place, one group of columns at a time.

    The donors and their regression come from a bootstrap of the observed rows, which carries the
    uncertainty of the model.
    """
    width = scores.shape[1]
    for group in groups:
        is_hole = holes[:, group.start]
        known = np.flatnonzero(~is_hole)
        if not is_hole.any() or len(known) < _LEAST_ROWS_PER_PREDICTOR * width:
            continue
        donors, others = scores[random.choice(known, len(known))], np.r_[: group.start, group.stop : width]
        centred = donors - donors.mean(axis=0)
        gram = centred.T @ centred + _RIDGE * np.eye(width)
        slopes = np.zeros((width, group.stop - group.start))
        slopes[others] = np.linalg.solve(gram[np.ix_(others, others)], gram[others, group])
        # Equal predictions would always meet the same few donors.
        offered, asked = (each @ slopes for each in (donors, scores[is_hole]))
        offered, asked = (each + 1e-6 * random.standard_normal(each.shape) for each in (offered, asked))
        nearest = KDTree(offered).query(asked, _DONORS)[1]
        chosen = nearest[np.arange(len(asked)), random.integers(_DONORS, size=len(asked))]
        drawn = donors[chosen, group]
        if drawn.shape[1] == 1:  # the donor's residual, taken to the nearest observed value
            drawn = nearest_of(np.unique(scores[known, group.start]), drawn + asked - offered[chosen])
        scores[is_hole, group] = drawn


def nearest_of(choices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the nearest of the sorted `choices` to each value."""
    return choices[np.searchsorted((choices[1:] + choices[:-1]) / 2, values)]
