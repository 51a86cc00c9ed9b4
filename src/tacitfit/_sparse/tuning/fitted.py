"""From a choice on the ladder to a model on the user's own columns."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from tacitfit._flow.path import Path
from tacitfit._flow.progress import Meter
from tacitfit._flow.snapshots import SparseRows
from tacitfit._sparse.path.problem import Problem
from tacitfit._sparse.tuning.choice import Choice
from tacitfit._sparse.tuning.ladder import Climb, Ladder, climb
from tacitfit._sparse.tuning.rung import Rung, Settings, run_nothing


@dataclass(frozen=True)
class Fitted:
    coef: np.ndarray
    """(outputs, columns)."""
    intercept: np.ndarray
    predictor: np.ndarray
    """(rows, outputs), without the offset."""
    frequency: np.ndarray
    rung: Rung
    blend: float
    path: Path
    folds: int
    cut_short: bool
    effects: np.ndarray
    """For each column with a weight, the size of that weight on the column as the flow saw it."""


def fit_problem(
    problem: Problem, ladder: Ladder, settings: Settings, meter: Meter, coef_shape: tuple[int, ...]
) -> Fitted:
    if problem.has_signal:
        climbed = climb(problem, ladder, settings, meter)
    else:
        run = run_nothing(problem, ladder.rungs(problem)[0], settings)
        climbed = Climb(
            Choice(run, problem.fold_shares, 0, float(settings.blends[0]), run.scores[..., 0]), []
        )
    choice, response = climbed.choice, problem.response
    path = _path(problem, climbed, coef_shape)
    coef = path._points.dense(choice.index).reshape(len(response.offset), -1)
    predictor = problem.design.multiply(coef.T)
    intercept = np.zeros(len(coef))
    if response.intercept:
        on_centred_columns = response.baseline + choice.run.weights(-1, choice.index, choice.blend)[1][0]
        intercept = response.unit * on_centred_columns - np.average(
            predictor, axis=0, weights=response.weights
        )
    used = coef.any(axis=0)
    return Fitted(
        coef=coef,
        intercept=intercept,
        predictor=predictor + intercept,
        frequency=_selection_frequency(problem, choice),
        rung=choice.run.rung,
        blend=choice.blend,
        path=path,
        folds=len(choice.shares),
        cut_short=choice.run.cut_short,
        effects=np.linalg.norm(coef[:, used] / response.unit[:, None], axis=0) / problem.scales[-1, used],
    )


def _path(problem: Problem, climbed: Climb, coef_shape: tuple[int, ...]) -> Path:
    choice, response, run = climbed.choice, problem.response, climbed.choice.run
    count = choice.scores.shape[1]
    rows: sp.csr_array = run.engine.coefs(run.stretches[-1], choice.blend)[:count]
    rows.data *= np.broadcast_to(response.unit, len(response.offset))[rows.indices // problem.design.shape[1]]
    held, error = choice.curve
    return Path(
        times=run.times[:count],
        train_loss=response.reported(choice.scores[-1]),
        cv_loss=response.reported(held),
        cv_se=response.reported(error) if len(choice.shares) > 1 else None,
        best_index=choice.index,
        stop_reason="; ".join([run.stop_reason, *climbed.shortfalls][run.cut_short :]),
        _points=SparseRows(rows, coef_shape),
        _passes=problem.design.passes,
    )


def _selection_frequency(problem: Problem, choice: Choice) -> np.ndarray:
    folds = range(len(choice.shares))
    if choice.run.rung.dense and choice.index:
        return np.mean(problem.scales[:-1] > 0, axis=0)
    woken = np.concatenate([choice.support(fold) for fold in folds])
    if choice.run.rung.dense:
        woken = np.repeat(problem.layout.kept, len(folds))
    return np.bincount(woken, minlength=problem.design.shape[1]) / len(folds)
