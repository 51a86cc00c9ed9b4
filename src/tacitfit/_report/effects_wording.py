"""Findings and the effects of kept columns in words, for the terminal and the page alike."""

from typing import Any

import numpy as np
import pandas as pd

from tacitfit._estimators.summary import Summary, format_cell
from tacitfit._notes import counted, listing
from tacitfit._report.steps import Step, steps_of
from tacitfit._report.wording import figure_text, weight_scale, with_interval

_LEAST_RATE = 0.001  # the tests' tails are not known to more digits
_DRIFTING = 0.05


def with_term_names(effects: pd.DataFrame, model: Any) -> pd.DataFrame:
    """Call the kept terms as the model's file does, which may count a bare matrix's columns from 1."""
    names = [model._encoder.feature_names[term] for term in model._facts["kept"]]
    return effects.assign(term=np.repeat(names, len(effects) // len(names)))


def effects_summary(effects: pd.DataFrame, model: Any, X: Any) -> Summary:
    """`effects` has the columns of `tacitfit.effects`, and its index as columns too."""
    effects, ratio, rows = effects.dropna(subset="effect"), model._family.words.ratio, []
    for effect, step in zip(effects.to_dict("records"), steps_of(model, X, effects["term"]), strict=True):
        ends = for_step([effect["effect"], effect["low"], effect["high"]], step, ratio)
        row = {name: str(effect[name]) for name in ("term", "class", "target") if name in effect}
        row |= {"step": step.text, f"{ratio or 'effect'} (95% interval)": with_interval(*ends)}
        rows.append(row | {"p": _rate(effect["p_value"])} | _steadiness(effect))
    against = f", against the class '{model.classes_[0]}'" if "class" in effects else ""
    notes = [
        f"{_meaning(model)} for the step{against}, with no shrinkage.",
        "It is adjusted for the columns that predict the outcome or that column, and not for absent ones.",
    ]
    return Summary("Effects of the kept columns", {}, rows, notes + _drift_notes(effects, effects["term"]))


def findings_summary(findings: pd.DataFrame, fdr: float, model: Any, X: Any) -> Summary:
    title = f"{counted(len(findings), 'finding')} at a false discovery rate of {fdr:g}"
    if findings.empty:
        return Summary(title, {}, notes=["No column could be told from chance. Some may still have effects."])
    leads = findings.get("term", findings["lead"])
    rows = [
        {"lead": lead} | _finding_cells(finding, step, model)
        for lead, finding, step in zip(
            leads, findings.to_dict("records"), steps_of(model, X, leads), strict=True
        )
    ]
    if not any(row["or one of"] for row in rows):
        rows = [{name: cell for name, cell in row.items() if name != "or one of"} for row in rows]
    notes = [
        "Each row very likely holds one real effect: its lead, or a column too like it to tell apart.",
        f"{_meaning(model)} for the lead's step, with no shrinkage. Selection inflates it.",
        "Least FDR is the strictest rate at which the row is still found.",
    ]
    return Summary(title, {}, rows, notes + _drift_notes(findings, leads))


def for_step(weights: Any, step: Step, ratio: str | None) -> np.ndarray:
    with np.errstate(over="ignore"):
        scaled = step.size * np.atleast_1d(weights)
        return np.exp(scaled) if ratio else scaled


def _meaning(model: Any) -> str:
    ratio = model._family.words.ratio
    if ratio and hasattr(model, "classes_"):
        return f"The {ratio} is that of '{model.classes_[1]}',"
    return f"The {ratio} is" if ratio else f"The effect is the change in {weight_scale(model)}"


def _finding_cells(finding: dict[Any, Any], step: Step, model: Any) -> dict[str, str]:
    places = (name for name in ("chromosome", "position", "allele") if name in finding)
    row = {name: "" if pd.isna(finding[name]) else format_cell(finding[name]) for name in places}
    ratio = model._family.words.ratio
    effects, header = for_step(finding["effect"], step, ratio), ratio or "effect"
    headers = [f"{header} {output}" for output in model._output_names()] if len(effects) > 1 else [header]
    row |= {"rows late": str(finding["lag"])} if "lag" in finding else {}
    row |= {"step": step.text} | dict(zip(headers, map(figure_text, effects), strict=True))
    if np.isnan(effects).all():
        row |= {"step": ""} | dict.fromkeys(headers, "a curve")
    others = listing(finding["columns"][1:]) + ("" if finding.get("located", True) else " (not located)")
    return row | {"least FDR": _rate(finding["fdr"])} | _steadiness(finding) | {"or one of": others}


def _rate(value: float) -> str:
    return "" if np.isnan(value) else f"< {_LEAST_RATE}" if value < _LEAST_RATE else f"{value:.3f}"


def _steadiness(record: dict[Any, Any]) -> dict[str, str]:
    return {"PH p": _rate(record["proportional_p"])} if "proportional_p" in record else {}


def _drift_notes(table: pd.DataFrame, names: pd.Series) -> list[str]:
    if "proportional_p" not in table:
        return []
    text = "PH p is Schoenfeld's test of proportional hazards."
    if drifting := names[table["proportional_p"] < _DRIFTING].tolist():
        text += f" The ratio of {listing(drifting)} seems to change with time, so read it as an average."
    return [text]
