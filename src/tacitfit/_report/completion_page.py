"""The report of `tacitfit complete`: how well it fills, what it filled, what it set aside, then how."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tacitfit import plot
from tacitfit._report.completion_wording import hole_errors_summary, outliers_summary, settings_summary
from tacitfit._report.filled_series import FilledSeries
from tacitfit._report.markup import figure, long_table, table, tag, write_page
from tacitfit._report.score import MEASURE_NAMES, Score
from tacitfit._report.wording import LOSS_CAPTION


def write_completion_report(
    path: Path,
    model: Any,
    score: Score,
    series: Sequence[FilledSeries],
    *,
    sources: Sequence[Path],
    notes: Sequence[str],
) -> None:
    summary = model.summary()
    parts = [
        tag("p", summary._title, "quiet"),
        tag("h2", "How well it predicts"),
        *_scores(model, score),
        *([tag("h2", "What was filled")] if series else []),
        *(figure(each.caption, each.draw) for each in series),
        *_outliers(model),
        tag("h2", "The model"),
        table(summary._facts.items()),
        *(tag("p", note) for note in summary._notes),
        tag("h2", "How the fit went"),
        table(settings_summary(model)._facts.items()),
        *_fitting(model),
    ]
    write_page(path, f"Completing {sources[0].name}", parts, sources=sources, notes=notes)


def _scores(model: Any, score: Score) -> Iterator[str]:
    yield table(((MEASURE_NAMES[name], value) for name, value in score.measures.items()), style="numbers")
    yield tag("p", f"From {score.method}.", "quiet")
    if len(score.observed):
        unit = f", in {score.unit}" if score.unit else ""
        yield figure(
            f"Predictions for data that the model had not seen{unit}. Perfect ones lie on the line.",
            lambda ax: plot.predicted(score.observed, score.predicted, ax=ax),
        )
    if errors := hole_errors_summary(model):
        yield tag("p", f"{errors._title}, in each column's own units:")
        yield long_table(errors._rows, "numbers")


def _outliers(model: Any) -> Iterator[str]:
    if outliers := outliers_summary(model):
        yield tag("h2", "Outliers")
        yield tag("p", f"{outliers._title}.")
        yield long_table(outliers._rows, "numbers")


def _fitting(model: Any) -> Iterator[str]:
    yield figure(
        "How the directions of the matrix grow as the fit runs.",
        lambda ax: plot.singular_values(model, ax=ax),
    )
    if model.path_.cv_loss is not None:
        yield figure(LOSS_CAPTION, lambda ax: plot.held_out_loss(model, ax=ax))
