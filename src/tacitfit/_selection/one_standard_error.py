"""The one rule by which every engine chooses among candidate models: the paired one-standard-error rule."""

from collections.abc import Sequence

import numpy as np


def choose_simplest(
    losses: Sequence[np.ndarray] | np.ndarray, repeats: np.ndarray | None = None, errors: float = 1.0
) -> int:
    """Return the index of the first candidate whose loss is within one paired standard error of the least.

    `losses` holds, for each candidate from simplest to richest, its loss on each of the same held-out rows,
    already multiplied by the row's weight. Rows count as independent, so sum those that move together
    first. `repeats` is the number of identical observations that each row stands for, and `errors` the
    number of standard errors. A candidate with a loss that is not finite is chosen only if all have one.
    """
    table = np.array([np.ravel(each) for each in losses], float)
    usable = np.flatnonzero(np.isfinite(table).all(axis=1))
    if not len(usable):
        return 0
    table = table[usable]
    excess = table - table[table.sum(axis=1).argmin()]
    return int(usable[np.argmax(excess.sum(axis=1) <= errors * standard_error(excess, repeats))])


def standard_error(terms: np.ndarray, repeats: np.ndarray | None = None) -> np.ndarray:
    """Return the standard error of the sum of independent `terms`, along the last axis."""
    repeats = np.ones(terms.shape[-1]) if repeats is None else repeats
    means = terms.sum(axis=-1, keepdims=True) / repeats.sum()
    return np.sqrt(np.sum((terms - repeats * means) ** 2 / repeats, axis=-1))
