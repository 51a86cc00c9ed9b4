"""From a choice on a run to a model on the user's own columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from tacitfit._flow.path import Path
from tacitfit._flow.snapshots import SparseRows
from tacitfit._operators.dense_design import slices
from tacitfit._sparse.path.engine import Engine
from tacitfit._sparse.tuning.candidate import Candidate
from tacitfit._sparse.tuning.choice import Choice
from tacitfit._sparse.tuning.held_out import averaged_losses
from tacitfit._sparse.tuning.run import Run

_CELLS_AT_A_TIME = 2**19


@dataclass(frozen=True)
class Fitted:
    """A linear model on the user's columns, with what cross-validation showed about it."""

    coef: np.ndarray
    """(outputs, columns)."""
    intercept: np.ndarray
    predictor: np.ndarray
    """(rows, outputs), without the offset."""
    held_rows: np.ndarray
    """The rows that the folds held out, one fold after another. Some splitters repeat or skip rows."""
    held_predictor: np.ndarray
    """As `predictor`, for `held_rows`, each from the fold that did not train on it."""
    held_loss: float
    frequency: np.ndarray
    """The share of folds that chose each column; NaN where it was in every model without being chosen."""
    candidate: Candidate
    average: float
    path: Path
    folds: int
    cut_short: bool
    effects: np.ndarray
    """For each column with a weight, the size of that weight on the column as the flow saw it."""
    members: list[dict[str, object]]
    could_spread: bool
    """Whether an ensemble would have more members than this model."""


def fitted_model(parts: list[tuple[float, Choice]], tried: list[Run], *, could_spread: bool) -> Fitted:
    """Return the weighted average of some choices. The first has the largest weight, and gives the path."""
    largest = parts[0][1]
    problem, held_out = largest.run.engine.problem, largest.held_out
    response, short = problem.response, [run for run in tried if run.stop_reason.cut_short]
    path = path_of(
        largest, [f"{run.candidate}: {run.stop_reason}" for run in short if run is not largest.run]
    )

    def stack(of: Callable[[Choice], np.ndarray]) -> np.ndarray:
        return reduce(np.add, (weight * of(choice) for weight, choice in parts))

    coef = stack(lambda choice: path._points.dense(choice.index) if choice is largest else _coef(choice))
    coef, held = coef.reshape(len(response.offset), -1), stack(lambda choice: choice.predictions)
    predictor = problem.design.multiply(coef.T)
    intercept = np.zeros(len(coef))
    if response.intercept:
        on_centred_columns = response.baseline + stack(lambda choice: choice.weights[-1, 0])
        intercept = response.unit * on_centred_columns - problem.shares[-1] @ predictor
    used = coef.any(axis=0)
    return Fitted(
        coef=coef,
        intercept=intercept,
        predictor=predictor + intercept,
        held_rows=held_out.rows,
        held_predictor=(held.T + response.baseline) * response.unit,
        held_loss=float(response.reported(held_out(held)[0].sum())),
        frequency=_selection_frequency([choice for _, choice in parts]),
        candidate=largest.run.candidate,
        average=largest.average,
        path=path,
        folds=len(problem.splits),
        cut_short=bool(short),
        effects=np.linalg.norm(coef[:, used] / response.unit[:, None], axis=0) / problem.scales[-1, used],
        members=[{"member": str(choice.run.candidate), "share": weight} for weight, choice in parts],
        could_spread=could_spread,
    )


def _coef(choice: Choice) -> np.ndarray:
    engine = choice.run.engine
    response = engine.problem.response
    weights = choice.run.full_fit(choice.average)[choice.index, None] * response.unit
    return engine.coefs(weights).toarray().reshape(*response.shape, -1)


def train_losses(engine: Engine, weights: np.ndarray) -> np.ndarray:
    """Return the training loss of the fit on all rows, from its weights (times, working set, outputs)."""
    problem, rows = engine.problem, np.arange(engine.problem.design.shape[0])
    edges, size = np.array([0, len(rows)]), max(_CELLS_AT_A_TIME // problem.response.offset.size, 1)
    parts = (
        engine.predict(weights[None, part], len(problem.splits), rows, edges)
        for part in slices(len(weights), size)
    )
    return np.concatenate(
        [averaged_losses(problem.losses[-1], part[None], np.zeros(1), edges).ravel() for part in parts]
    )


def path_of(choice: Choice, shortfalls: list[str]) -> Path:
    """Return a choice's run as users see it. `shortfalls` say which other runs were cut short."""
    run, count = choice.run, choice.scores.shape[1]
    response, width = run.engine.problem.response, run.engine.problem.design.shape[1]
    weights = run.full_fit(choice.average)[:count]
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


def _selection_frequency(members: list[Choice]) -> np.ndarray:
    problem, members = members[0].run.engine.problem, [member for member in members if member.index]
    frequency = np.zeros(problem.design.shape[1])
    if any(member.run.candidate.dense for member in members):
        return frequency + np.nan
    for fold in range(len(problem.splits) if members else 0):
        chosen = [columns[is_used[fold]] for columns, is_used in (each.supports() for each in members)]
        frequency[np.concatenate(chosen)] += 1  # a column that several members use counts once
    frequency[problem.layout.kept] = np.nan
    return frequency / max(len(problem.splits), 1)
