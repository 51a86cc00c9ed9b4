"""The report of `tacitfit fit`, in the order that a reader asks: effects, how well, which columns, how."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tacitfit import plot
from tacitfit._estimators.sparse.summary import settings_summary
from tacitfit._estimators.summary import Summary
from tacitfit._families.scores import SCORE_NAMES
from tacitfit._features.origin import origin_of
from tacitfit._inference.evaluation import Evaluation
from tacitfit._notes import counted, listing
from tacitfit._report.effects_wording import for_step
from tacitfit._report.markup import MOST_ROWS, figure, long_table, panel_figure, table, tag, write_page
from tacitfit._report.steps import steps_of
from tacitfit._report.wording import LOSS_CAPTION, figure_text, score_rows, score_tree, weight_scale
from tacitfit.plot._curves import panels

_MOST_CLASSES, _MOST_PANELS = 20, 12


def write_fit_report(
    path: Path,
    model: Any,
    evaluation: Evaluation,
    effects: Summary | None,
    findings: Summary,
    X: Any,
    *,
    sources: Sequence[Path],
    notes: Sequence[str],
) -> None:
    terms = model.coef_table()
    kept = list(dict.fromkeys(terms.loc[terms["kept"], "column"]))
    parts = [
        tag("p", _counts(model, evaluation), "quiet"),
        *(_effects(effects) if effects else ()),
        tag("h2", "How well it predicts"),
        tag("p", _headline(evaluation, kept)),
        long_table(score_rows(score_tree(evaluation), model), "numbers"),
        tag("p", _method(evaluation, kept), "quiet"),
        tag("h2", "Which columns are real"),
        *_findings(findings, kept),
        *(_curves(model) if model._curves else _terms(model, terms, X)),
        tag("h2", "Predictions for unseen rows"),
        *_checks(evaluation),
        tag("h2", "How the fit went"),
        *_fitting(model, X),
    ]
    title = f"Predicting {listing(origin_of(model).targets)} from {sources[0].name}"
    write_page(path, title, parts, sources=sources, notes=notes)


def _counts(model: Any, evaluation: Evaluation) -> str:
    y = evaluation.observed[evaluation.weights > 0]
    rows = counted(len(y), "row")
    if evaluation.task == "survival":
        rows += f" with {counted(int(y[:, -1].sum()), 'event')}"
    if evaluation.classes is not None and len(evaluation.classes) <= _MOST_CLASSES:
        rows += f" ({', '.join(f'{np.sum(y == label):,} {str(label)!r}' for label in evaluation.classes)})"
    facts = model.summary()._facts
    used = f"{facts['columns used']} columns" + (
        f" ({facts['terms used']} terms)" if "terms used" in facts else ""
    )
    return f"{rows}. The model is of the {evaluation.family} family, and uses {used}."


def _effects(effects: Summary) -> list[str]:
    notes = tag("p", " ".join(effects._notes), "quiet")
    return [tag("h2", effects._title), long_table(effects._rows, "numbers"), notes]


def _method(evaluation: Evaluation, kept: list[str]) -> str:
    text = f"From {evaluation.method}. A gain above 0 means better than {_baseline(kept)}."
    if "brier" in evaluation.scores.index:
        text += f" The Brier score is the squared error of the chance of passing time {evaluation.horizon:g}."
    return text


def _baseline(kept: list[str]) -> str:
    return "the kept columns alone" if kept else "a model with no columns"


def _headline(evaluation: Evaluation, kept: list[str]) -> str:
    name = "auc" if "auc" in evaluation.scores.index else evaluation.scores.index[0]
    row = evaluation.scores.loc[name]
    score, low, high, baseline = map(figure_text, row[["score", "low", "high", "baseline"]])
    verdict = (
        "clearly better" if row["gain_low"] > 0 else "worse" if row["gain_high"] < 0 else "not clearly better"
    )
    return (
        f"On rows that it had not seen, the model's {SCORE_NAMES[name]} is {score} "
        f"(95% interval {low} to {high}). That is {verdict} than the {baseline} of "
        f"{_baseline(kept)}{f' ({listing(kept)})' if kept else ''}."
    )


def _findings(findings: Summary, kept: list[str]) -> Iterator[str]:
    yield tag("p", f"{findings._title}{', beyond the kept columns' if kept else ''}.")
    if findings._rows:
        yield long_table(findings._rows, "findings")
    yield tag("p", " ".join(findings._notes), "quiet")


def _curves(model: Any) -> Iterator[str]:
    scale, count = weight_scale(model), min(len(model._curves), _MOST_PANELS)
    yield tag("h2", "The model's curves")
    caption = (
        f"What each of the strongest terms adds to {scale}. A band spans the folds, and bars show the rows."
    )
    yield panel_figure(caption, lambda picture: plot.curves(model, ax=panels(picture, count)))
    yield long_table(model.summary()._rows, "numbers")
    yield tag("p", f"A term's importance is how far it typically moves {scale}.", "quiet")


def _terms(model: Any, terms: pd.DataFrame, X: Any) -> Iterator[str]:
    if terms.empty:
        return
    ratio, folds = model._family.words.ratio, model._facts["folds"]
    weights, rows = terms.filter(regex="^weight"), []
    headers = [name.replace("weight", ratio or "weight", 1).replace("_", " ", 1) for name in weights]
    for term, step in zip(terms.index, steps_of(model, X, terms.index[:MOST_ROWS]), strict=False):
        figures = map(figure_text, for_step(weights.loc[term].to_numpy(), step, ratio))
        is_kept, share = terms.loc[term, ["kept", "folds"]]
        chosen = "kept" if is_kept else "" if np.isnan(share) else f"{share * folds:.0f}/{folds}"
        rows.append(
            {"term": term, "step": step.text, **dict(zip(headers, figures, strict=True)), "folds": chosen}
        )
    meaning = f"The {ratio} is" if ratio else f"A weight is the change in {weight_scale(model)}"
    yield tag("h2", f"The model's {ratio or 'weight'}s")
    yield long_table(rows, "numbers", len(terms))
    text = (
        f"{meaning} for the step. Folds counts those that chose the term. The weights are made to predict: "
        "most are shrunk, and having one does not make a column real."
    )
    yield tag("p", text, "quiet")


def _checks(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.task == "numbers":
        caption = "Each row against its prediction. Perfect ones lie on the line."
        yield figure(caption, lambda ax: plot.predicted(*evaluation.held_out()[:2], ax=ax))
    if evaluation.task == "survival":
        caption = "Observed survival, in groups by predicted risk. Curves far apart mean a useful model."
        yield figure(caption, lambda ax: plot.survival(evaluation, ax=ax))
    caption = "Calibration: rows are binned by their prediction. On the line, predictions mean what they say."
    yield figure(caption, lambda ax: plot.calibration(evaluation, ax=ax))
    if evaluation.task == "classes":
        caption = "The ROC curve: what each threshold on the chance would catch. The diagonal is guessing."
        yield figure(caption, lambda ax: plot.roc(evaluation, ax=ax))
        confusion = evaluation.confusion()
        if len(confusion) <= _MOST_CLASSES:
            header = ["observed", *(f"predicted {label}" for label in confusion)]
            yield table(confusion.itertuples(), header, "numbers")
            yield tag(
                "p", "Counts of rows, by their class and the one that was given the most chance.", "quiet"
            )


def _fitting(model: Any, X: Any) -> Iterator[str]:
    caption = "How the weights grow as the fit runs. The largest at the stop are named."
    yield figure(caption, lambda ax: plot.weights(model, X, ax=ax))
    yield figure(LOSS_CAPTION, lambda ax: plot.held_out_loss(model, ax=ax))
    summary = model.summary()
    yield table((summary._facts | settings_summary(model)._facts).items())
    yield from (tag("p", note, "quiet") for note in summary._notes)
