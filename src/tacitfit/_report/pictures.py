"""The report's pictures, as SVG."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from tacitfit import plot
from tacitfit._report.score import Score

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser draws the text, so names in any script show
    "svg.hashsalt": "tacitfit",
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MOST_CLASSES = 20
_MOST_DOTS_PER_CLASS = 500


def pictures(model: Any, score: Score, X: Any) -> list[tuple[str, bytes]]:
    """Each picture with its caption."""
    drawings: list[tuple[str, Callable[[Axes], object]]] = [_score_drawing(score)]
    if hasattr(model, "coef_"):
        caption = "How the weights grow as the fit runs. The largest at the stop are named."
        drawings.append((caption, lambda ax: plot.weights(model, X, ax=ax)))
    else:
        caption = "How the directions of the matrix grow as the fit runs."
        drawings.append((caption, lambda ax: plot.singular_values(model, ax=ax)))
    if model.path_.cv_loss is not None:
        caption = (
            "The fit stops where the held-out loss is low. That loss chose the model, so it flatters it."
        )
        drawings.append((caption, lambda ax: plot.held_out_loss(model, ax=ax)))
    return [(caption, _svg(draw)) for caption, draw in drawings]


def _svg(draw: Callable[[Axes], object]) -> bytes:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(7.5, 4), layout="constrained")
        draw(figure.add_subplot())
        file = io.BytesIO()
        figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
    return file.getvalue()


def _score_drawing(score: Score) -> tuple[str, Callable[[Axes], object]]:
    if score.is_survival:
        caption = "Observed survival of unseen rows, in thirds by their predicted risk."
        return caption, lambda ax: _survival(score, ax)
    if (classes := score.classes) is not None:
        caption = "The chance that each unseen row was given of its true class. Further right is better."
        return caption, lambda ax: _chances(score, classes, ax)
    unit = f", in {score.unit}" if score.unit else ""
    caption = f"Predictions for data that the model had not seen{unit}. Perfect ones lie on the line."
    return caption, lambda ax: plot.predicted(score.observed, score.predicted, ax=ax)


def _chances(score: Score, classes: np.ndarray, ax: Axes) -> None:
    shown = classes[:_MOST_CLASSES]
    jitter = np.random.default_rng(0)
    for index, label in enumerate(shown):
        chances = score.predicted[score.observed == label, index][:_MOST_DOTS_PER_CLASS]
        ax.scatter(chances, index + jitter.uniform(-0.25, 0.25, len(chances)), s=16, alpha=0.6, linewidths=0)
    ax.set_yticks(range(len(shown)), [str(label) for label in shown], parse_math=False)
    ax.set(xlim=(-0.02, 1.02), xlabel="predicted chance of the observed class", ylabel="observed class")


def _survival(score: Score, ax: Axes) -> None:
    thirds = np.array_split(np.argsort(score.predicted), 3)
    for rows, label in zip(thirds, ("lowest risk", "middle", "highest risk"), strict=True):
        time, event = score.observed[rows].T
        curve = stats.ecdf(stats.CensoredData.right_censored(time, event == 0)).sf
        ax.step([0, *curve.quantiles], [1, *curve.probabilities], where="post", label=label)
    ax.set(ylim=(0, 1.02), xlabel="time", ylabel="share without the event")
    ax.legend(frameon=False)
