"""From a choice on a run to a model on the user's own columns."""

from dataclasses import dataclass

import numpy as np

from tacitfit._flow.path import Path
from tacitfit._flow.snapshots import SparseRows
from tacitfit._operators.dense_design import slices
from tacitfit._sparse.path.engine import Engine
from tacitfit._sparse.tuning.choice import Choice
from tacitfit._sparse.tuning.held_out import blended_losses
from tacitfit._sparse.tuning.rung import Rung

_CELLS_AT_A_TIME = 2**19


@dataclass(frozen=True)
class Fitted:
    coef: np.ndarray
    """(outputs, columns)."""
    intercept: np.ndarray
    predictor: np.ndarray
    """(rows, outputs), without the offset."""
    held_rows: np.ndarray
    """The rows that the folds held out, one fold after another. Some splitters repeat or skip rows."""
    held_predictor: np.ndarray
    """As `predictor`, for `held_rows`, each from the fold that did not train on it."""
    frequency: np.ndarray
    """NaN where a column was in every fold's model without being chosen."""
    rung: Rung
    blend: float
    path: Path
    folds: int
    cut_short: bool
    effects: np.ndarray
    """For each column with a weight, the size of that weight on the column as the flow saw it."""
    members: list[dict[str, object]]


def fitted_model(choice: Choice, shortfalls: list[str]) -> Fitted:
    problem = choice.run.engine.problem
    response, path = problem.response, _path(choice, shortfalls)
    coef = path._points.dense(choice.index).reshape(len(response.offset), -1)
    predictor = problem.design.multiply(coef.T)
    intercept = np.zeros(len(coef))
    if response.intercept:
        on_centred_columns = response.baseline + choice.weights[-1, 0]
        intercept = response.unit * on_centred_columns - problem.shares[-1] @ predictor
    used = coef.any(axis=0)
    return Fitted(
        coef=coef,
        intercept=intercept,
        predictor=predictor + intercept,
        held_rows=choice.held_out.rows,
        held_predictor=(choice.predictions.T + response.baseline) * response.unit,
        frequency=_selection_frequency(choice),
        rung=choice.run.rung,
        blend=choice.blend,
        path=path,
        folds=len(problem.splits),
        cut_short=choice.run.stop_reason.cut_short,
        effects=np.linalg.norm(coef[:, used] / response.unit[:, None], axis=0) / problem.scales[-1, used],
        members=[],
    )


def train_losses(engine: Engine, weights: np.ndarray) -> np.ndarray:
    """The full fit's, for its weights (times, working set, outputs)."""
    problem, rows = engine.problem, np.arange(engine.problem.design.shape[0])
    edges, size = np.array([0, len(rows)]), max(_CELLS_AT_A_TIME // problem.response.offset.size, 1)
    parts = (
        engine.predict(weights[None, part], len(problem.splits), rows, edges)
        for part in slices(len(weights), size)
    )
    return np.concatenate(
        [blended_losses(problem.losses[-1], part[None], np.zeros(1), edges).ravel() for part in parts]
    )


def _path(choice: Choice, shortfalls: list[str]) -> Path:
    run, count = choice.run, choice.scores.shape[1]
    response, width = run.engine.problem.response, run.engine.problem.design.shape[1]
    weights = run.full_fit(choice.blend)[:count]
    held, error = choice.curve
    return Path(
        times=run.times[:count],
        train_loss=response.reported(train_losses(run.engine, weights)),
        cv_loss=response.reported(held),
        cv_se=response.reported(error) if len(choice.scores) > 1 else None,
        best_index=choice.index,
        stop_reason="; ".join([str(run.stop_reason), *shortfalls]),
        _points=SparseRows(run.engine.coefs(weights * response.unit), (*response.shape, width)),
        _passes=run.engine.problem.design.passes,
    )


def _selection_frequency(choice: Choice) -> np.ndarray:
    problem = choice.run.engine.problem
    frequency = np.full(problem.design.shape[1], np.nan if choice.run.rung.dense and choice.index else 0.0)
    if not choice.run.rung.dense:
        columns, is_used = choice.supports()
        frequency[columns] = is_used[:-1].mean(axis=0)
    frequency[problem.layout.kept] = np.nan
    return frequency
