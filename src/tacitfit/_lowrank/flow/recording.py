"""What is kept of each step of a run, and the `Path` made from it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tacitfit._flow.path import Path
from tacitfit._flow.reasons import StopReason
from tacitfit._flow.snapshots import Factors
from tacitfit._lowrank.flow.model import Model, Pair
from tacitfit._lowrank.flow.stepping import FactorFlow, MatrixLoss, Step

Errors = Callable[[Model], np.ndarray]
"""A model's errors on the held-out data, scaled so that their mean square is the loss."""

# Columns below this share of the problem's size are left out of the record.
_VISIBLE = 1e-7
_MOST_BYTES = 32 << 20
_BATCH_NUMBERS = 1 << 16


class Fold(NamedTuple):
    """The loss without some of the data, and a model's errors on that part."""

    problem: MatrixLoss
    errors: Errors


@dataclass(eq=False)
class MatrixPoint:
    time: float
    train_loss: float
    step: Step
    errors: np.ndarray
    held_loss: float
    grams: Pair
    model: Model | None


def visible(flow: FactorFlow) -> Model:
    """Return the flow's model without the columns that are too small to matter."""
    shown = flow.masses() > _VISIBLE
    if shown.all():
        return flow.model
    return flow.model.with_factors([factor.compress(shown, axis=1) for factor in flow.model.factors])


def record(flow: FactorFlow, steps: Iterable[Step], held_out: Errors | None) -> Iterator[MatrixPoint]:
    """Yield a point for each step. All keep their models if these fit in memory, and otherwise none does."""
    holders: list[MatrixPoint] = []
    room = _MOST_BYTES
    for step in steps:
        model = visible(flow)
        left, right = model.factors
        errors = held_out(model) if held_out else np.zeros(1)
        loss = float(np.square(errors).sum(dtype=float)) / len(errors)
        holders.append(
            MatrixPoint(flow.time, flow.loss, step, errors, loss, (left.T @ left, right.T @ right), model)
        )
        yield holders[-1]
        room -= sum(array.nbytes for array in (*model.factors, *model.offsets))
        while room < 0 and holders:
            holders.pop().model = None


def held_out_curve(points: Sequence[MatrixPoint]) -> tuple[np.ndarray, np.ndarray]:
    """Return the held-out loss at each point, and its standard error."""
    spread = np.array([np.square(point.errors).std(dtype=float) for point in points])
    return np.array([point.held_loss for point in points]), spread / np.sqrt(len(points[0].errors))


def to_path(
    points: Sequence[MatrixPoint],
    stop_reason: StopReason,
    best_index: int | None,
    unit: float,
    as_factors: Callable[[Model], Pair],
) -> Path:
    """Make a path in the data's units: `unit` is the flow's 1, and `as_factors` converts a model."""
    models = [point.model for point in points if point.model is not None]
    pairs = list(map(as_factors, models)) if len(models) == len(points) else []
    loss, se = (None, None) if best_index is None else np.multiply(held_out_curve(points), unit**2)
    return Path(
        times=np.array([point.time for point in points]) / unit,
        train_loss=np.array([point.train_loss for point in points]) * unit**2,
        cv_loss=loss,
        cv_se=se,
        best_index=len(points) - 1 if best_index is None else best_index,
        stop_reason=str(stop_reason),
        _points=Factors([left for left, _ in pairs], [right for _, right in pairs], spectra(points) * unit),
    )


def spectra(points: Sequence[MatrixPoint]) -> np.ndarray:
    """Return the singular values of each point's `U @ V.T`, largest first and padded with zeros."""
    sizes = np.array([len(point.grams[0]) for point in points])
    values = np.zeros((len(points), max(1, sizes.max())))
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        for batch in np.array_split(alike, min(len(alike), 1 + len(alike) * size**2 // _BATCH_NUMBERS)):
            values[batch, :size] = _spectra(*np.array([points[k].grams for k in batch], float).swapaxes(0, 1))
    return values


def _spectra(lefts: np.ndarray, rights: np.ndarray) -> np.ndarray:
    width = lefts.shape[1]
    # Rounding can leave a Gram matrix just short of positive definite.
    roots = np.linalg.cholesky(lefts + np.eye(width) * (1e-7 * width * lefts + 1e-300))
    return np.sqrt(np.maximum(np.linalg.eigvalsh(roots.mT @ rights @ roots)[:, ::-1], 0))
