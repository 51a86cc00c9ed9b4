"""Held-out predictions against what happened. Each function takes the result of `tacitfit.evaluate`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import roc_curve

from tacitfit._families import Task
from tacitfit._families.survival import kaplan_meier
from tacitfit._inference.evaluation import Evaluation
from tacitfit.plot._axes import given_or_new, legend_beside

_MOST_BINS, _LEAST_BINS, _ROWS_PER_BIN = 10, 3, 25
_MOST_CURVES = 10
_MOST_STEPS = 2000


def calibration(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """What was predicted against what was observed, in equal bins of the prediction.

    That is a mean for numbers, a share for classes, and for survival the share that passes `horizon`.
    """
    _check(evaluation, "calibration")
    ax, lines, names = given_or_new(ax), [], []
    if evaluation.survival is None:
        quantity = "mean" if evaluation.classes is None else "share of the class"
        for name, observed, predictions, weights in _outputs(evaluation):
            points = [
                [np.average(each[rows], weights=weights[rows]) for each in (predictions, observed)]
                for rows in _bins(predictions)
            ]
            lines += ax.plot(*np.transpose(points), "o-")
            names.append(name)
    else:
        quantity = f"survival to time {evaluation.horizon:.4g}"
        known = np.isfinite(evaluation.survival)
        chances, y, weights = (
            evaluation.survival[known],
            evaluation.observed[known],
            evaluation.weights[known],
        )
        points = []
        for rows in _bins(chances):
            times, alive = kaplan_meier(y[rows], weights[rows])
            points.append(
                [np.average(chances[rows], weights=weights[rows]), alive[times <= evaluation.horizon][-1]]
            )
        ax.plot(*np.reshape(points, (-1, 2)).T, "o-")
    if evaluation.task != "numbers":
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    middle = float(np.mean(ax.get_xlim()))
    ax.axline((middle, middle), slope=1, color="0.3", linewidth=1)
    ax.set(xlabel=f"predicted {quantity}", ylabel=f"observed {quantity}")
    if len(lines) > 1 or evaluation.classes is not None:
        legend_beside(ax, lines, names)
    return ax


def roc(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The ROC curve of the second of two classes, or of each class against the rest."""
    _check(evaluation, "roc", "classes")
    ax, lines, names = given_or_new(ax), [], []
    for name, is_class, chances, weights in _outputs(evaluation):
        if 0 < is_class.sum() < len(is_class):
            lines += ax.plot(*_thinned(*roc_curve(is_class, chances, sample_weight=weights)[:2]))
            names.append(name)
    ax.plot([0, 1], [0, 1], color="0.3", linewidth=1)
    ax.set(xlabel="false positive rate (1 - specificity)", ylabel="true positive rate (sensitivity)")
    legend_beside(ax, lines, names)
    return ax


def survival(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Kaplan-Meier curves of the held-out rows, in thirds by their predicted risk."""
    _check(evaluation, "survival", "survival")
    ax, (y, risk, weights) = given_or_new(ax), evaluation.held_out()
    thirds = _bins(risk, 3)
    labels = ["lowest risk", "middle", "highest risk"] if len(thirds) == 3 else ["lower risk", "higher risk"]
    for rows, label in zip(thirds, labels if len(thirds) > 1 else ["all rows"], strict=True):
        ax.step(*_thinned(*kaplan_meier(y[rows], weights[rows])), where="post", label=label)
    ax.set(ylim=(0, 1.02), xlabel="time", ylabel="share without the event")
    ax.legend(frameon=False)
    return ax


def _check(evaluation: Any, name: str, task: Task | None = None) -> None:
    if not isinstance(evaluation, Evaluation):
        raise ValueError(
            f"plot.{name} takes the result of tacitfit.evaluate; got {type(evaluation).__name__}."
        )
    if task not in (None, evaluation.task):
        raise ValueError(f"plot.{name} is for {task}, and the family is {evaluation.family}.")


def _outputs(evaluation: Evaluation) -> Iterator[tuple[object, np.ndarray, np.ndarray, np.ndarray]]:
    """The name, observed values, predictions and weights of each target, or of each class worth a curve."""
    observed, predictions, weights = evaluation.held_out()
    if (classes := evaluation.classes) is None:
        observed, predictions = (each.reshape(len(weights), -1) for each in (observed, predictions))
        names: list[object] = [f"target {index}" for index in range(observed.shape[1])]
    else:
        observed, names = observed[:, None] == classes, list(classes)
    for index in range(int(classes is not None and len(classes) == 2), min(len(names), _MOST_CURVES)):
        yield names[index], observed[:, index], predictions[:, index], weights


def _bins(values: np.ndarray, count: int | None = None) -> list[np.ndarray]:
    """Rows in about equal bins, from the least value up. Equal values share a bin."""
    count = count or int(np.clip(len(values) // _ROWS_PER_BIN, _LEAST_BINS, _MOST_BINS))
    bins = count * np.searchsorted(np.sort(values), values) // max(len(values), 1)
    return [np.flatnonzero(bins == each) for each in np.unique(bins)]


def _thinned(*curves: np.ndarray) -> list[np.ndarray]:
    """A page has no room for a million steps."""
    shown = np.unique(np.linspace(0, len(curves[0]) - 1, _MOST_STEPS).astype(int))
    return [curve[shown] for curve in curves]
