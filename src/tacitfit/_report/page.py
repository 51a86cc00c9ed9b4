"""The report of `tacitfit complete`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tacitfit._report.markup import figure, table, tag, write_page
from tacitfit._report.score import MEASURE_NAMES, Score
from tacitfit._report.wording import LOSS_CAPTION


def write_report(
    path: Path, model: Any, score: Score, *, sources: Sequence[Path], notes: Sequence[str]
) -> None:
    from tacitfit import plot  # matplotlib is slow to load

    summary, unit = model.summary(), f", in {score.unit}" if score.unit else ""
    parts = [
        tag("p", summary._title, "quiet"),
        tag("h2", "How well it predicts"),
        table(((MEASURE_NAMES[name], value) for name, value in score.measures.items()), style="numbers"),
        tag("p", f"From {score.method}.", "quiet"),
        figure(
            f"Predictions for data that the model had not seen{unit}. Perfect ones lie on the line.",
            lambda ax: plot.predicted(score.observed, score.predicted, ax=ax),
        ),
        tag("h2", "The model"),
        table(summary._facts.items()),
        *(tag("p", note) for note in summary._notes),
        tag("h2", "How the fit went"),
        figure(
            "How the directions of the matrix grow as the fit runs.",
            lambda ax: plot.singular_values(model, ax=ax),
        ),
    ]
    if model.path_.cv_loss is not None:
        parts.append(figure(LOSS_CAPTION, lambda ax: plot.held_out_loss(model, ax=ax)))
    write_page(path, f"Completing {sources[0].name}", parts, sources=sources, notes=notes)
