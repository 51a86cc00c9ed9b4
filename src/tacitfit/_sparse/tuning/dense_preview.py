"""Whether the large start is so far behind an earlier rung that its run can be saved.

The run needs every fold's components, which is most of its cost. A preview needs one set.
"""

import math
from collections.abc import Iterator

import numpy as np

from tacitfit._flow.driver import follow
from tacitfit._sparse.losses import SQUARED
from tacitfit._sparse.path.dense_limit import CHEAP_TO_FACTOR, DenseLimit
from tacitfit._sparse.path.problem import Problem
from tacitfit._sparse.tuning.stop_rule import Mark, PastTheMinimum

_FAR_BEHIND = 1.1
_FAR_BEHIND_ON_A_FOLD = 1.25
"""One fold is a rough guide, so it is also asked only where the run is costly."""
_FEWEST_ROWS = 150
"""A preview that is scored on fewer can be off by over a tenth."""


def is_far_behind(problem: Problem, engine: DenseLimit, to_beat: np.ndarray, growth: np.ndarray) -> bool:
    """`to_beat` has a held-out loss for each fold, and `growth` is the time grid over its first time."""
    if problem.response.kind == SQUARED and not len(problem.layout.kept):
        bar = _FAR_BEHIND * float(problem.fold_shares @ to_beat)
        return len(problem.folds[-1].train) >= _FEWEST_ROWS and _ridge_loss(problem, engine) > bar
    if min(problem.design.shape) <= CHEAP_TO_FACTOR or len(problem.folds[0].scorer.held) < _FEWEST_ROWS:
        return False
    first = engine.components(0)
    if not first.count:
        return False
    return not _first_fold_reaches(engine, _FAR_BEHIND_ON_A_FOLD * to_beat[0], first.first_time() * growth)


def _first_fold_reaches(engine: DenseLimit, loss: float, times: np.ndarray) -> bool:
    def marks() -> Iterator[Mark]:
        fold = engine.start(0)
        for time in times:
            stretch = fold.advance(engine.flow, np.array([time]))
            fold.state = stretch.end
            yield Mark(time, stretch.train_losses[0], stretch.scores.min(), 0, 0)

    has_ended = PastTheMinimum(0.0, math.inf, math.inf, dense=True)
    run = follow(
        marks(),
        lambda seen: "reached" if seen[-1].held_loss <= loss else has_ended(seen),
        max_steps=len(times),
    )
    return run.points[-1].held_loss <= loss


def _ridge_loss(problem: Problem, engine: DenseLimit) -> float:
    """The least leave-one-out loss on the rows that the folds hold out. It flatters ridge."""
    whole, weights = problem.folds[-1], problem.response.weights
    held = np.concatenate([fold.scorer.held for fold in problem.folds[:-1]])
    scored = (np.bincount(held, minlength=len(weights)) * weights)[whole.train]
    target = whole.loss.target - whole.loss.offset
    errors = left_out_errors(engine.components(-1).train, len(problem.free), target, whole.loss.share)
    return float(np.min(errors @ scored) / scored.sum() / 2)


def left_out_errors(columns: np.ndarray, free: int, target: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Ridge's squared leave-one-out errors (penalties, rows), on columns that are orthogonal under `share`.

    The first `free` columns have no penalty. Ridge predicts much as the stopped flow does.
    """
    squares = columns**2
    variances = squares @ share
    penalties = np.geomspace(1e-3 * variances[free:].min(), 1e2 * variances[free:].max(), 40)
    gains = 1 / (variances + np.outer(penalties, np.arange(len(columns)) >= free))
    errors = sum((values - (gains * (columns @ (share * values))) @ columns) ** 2 for values in target)
    return errors / np.maximum(1 - share * (gains @ squares), 1e-12) ** 2
