"""How many cells are held out for tuning, and how often."""

import math

from tacitfit._operators.entries import HashedHoldout

# Fewer held-out cells than the first give a noisy stop and rough errors. More than the second add nothing.
_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 200, 100_000
# A tall table's columns are variables, and each should get an error of its own.
_ENOUGH_PER_COLUMN = 15
# Each further fold costs a run of the flow, so together they pass over no more cells than this.
_MOST_FOLDS, _MOST_REPEATED_CELLS = 10, 20_000


def holdout_for(count: int, fraction: float, seed: int, fold: int = 0) -> HashedHoldout:
    return HashedHoldout(min(fraction, _MOST_HELD_OUT / max(count, 1)), seed, fold)


def fold_count(count: int, fraction: float, shape: tuple[int, ...], *, err_together: bool = False) -> int:
    """Return the number of folds for `count` cells. Cells that `err_together` get all that are affordable."""
    affordable = max(1, min(_MOST_FOLDS, int(1 / fraction), _MOST_REPEATED_CELLS // max(count, 1)))
    enough = max(_ENOUGH_HELD_OUT, _ENOUGH_PER_COLUMN * shape[1] * (shape[0] >= 2 * shape[1]))
    needed = math.ceil(enough / (fraction * max(count, 1)))
    return affordable if err_together else min(affordable, needed)
