"""Scores in words, for the terminal and the page alike."""

from typing import Any

import numpy as np

from tacitfit._estimators.summary import Summary
from tacitfit._families import family_named
from tacitfit._families.scores import SCORE_NAMES
from tacitfit._features.origin import origin_of
from tacitfit._inference.evaluation import Evaluation
from tacitfit._report.score import MEASURE_NAMES

LOSS_CAPTION = "The fit stops where the held-out loss is low. That loss chose the model, so it flatters it."


def weight_scale(model: Any) -> str:
    """What the weights add up to."""
    scale = family_named(origin_of(model).family).words.predictor
    return f"{scale} of '{model.classes_[1]}'" if len(getattr(model, "classes_", ())) == 2 else scale


def figure_text(value: float) -> str:
    """Three digits, which is about all that a score or an effect knows, and no exponent if it is large."""
    if not np.isfinite(value):
        return "undefined" if np.isnan(value) else str(value)
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:#.3g}" if abs(value) >= 5e-13 else "0"


def with_interval(value: float, low: float, high: float) -> str:
    return f"{figure_text(value)} ({figure_text(low)} to {figure_text(high)})"


def score_tree(evaluation: Evaluation) -> dict[str, Any]:
    """What a model file keeps of an evaluation: no row's data."""
    scores = evaluation.scores
    return {
        "method": evaluation.method,
        "measures": scores["score"].to_dict(),
        "intervals": scores[["low", "high"]].T.to_dict("list"),
        "baseline": scores["baseline"].to_dict(),
        "gain": scores["gain"].to_dict(),
        "gain_intervals": scores[["gain_low", "gain_high"]].T.to_dict("list"),
    }


def score_rows(tree: dict[str, Any], model: Any) -> list[dict[str, str]]:
    baseline = "kept columns alone" if len(model._facts["kept"]) else "no columns"
    return [
        {
            "measure": SCORE_NAMES[name],
            "score (95% interval)": with_interval(value, *tree["intervals"][name]),
            baseline: figure_text(tree["baseline"][name]),
            "gain (95% interval)": with_interval(tree["gain"][name], *tree["gain_intervals"][name]),
        }
        for name, value in tree["measures"].items()
        if not name.startswith("baseline")  # the third column says that
    ]


def score_summary(tree: dict[str, Any], model: Any) -> Summary:
    """A completion's score has no intervals, and nor has one that was saved in format 1."""
    title = f"Score from {tree['method']}"
    if "intervals" in tree:
        return Summary(title, {}, score_rows(tree, model))
    return Summary(title, {MEASURE_NAMES[name]: value for name, value in tree["measures"].items()})
