"""A fitted sparse model in words, and as a table."""

import math
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._estimators.sparse.curves.tables import term_rows
from tacitfit._estimators.summary import Summary, format_cell
from tacitfit._notes import listing


def summarize(model: Any) -> Summary:
    """Say what a user can act on: the rows, the columns and their weights, the loss, and any diagnostics."""
    path, known = model.path_, model._facts
    tuning_loss = format_cell(known.get("tuning_loss", float(path.cv_loss[path.best_index])))
    facts = {
        "rows": known["rows"],
        **{name: known[name] for name in ("events", "strata", "ties") if known.get(name)},
        **_counts(model),
        "tuning loss": f"{tuning_loss} ({known['loss']}, {known['folds']} folds)",
        **({"sampling": known["sampling"]} if "sampling" in known else {}),
    }
    if len(model._members) > 1:
        facts["ensemble"] = "; ".join(f"{each['share']:.0%} {each['member']}" for each in model._members)
    if "threshold" in known:
        facts["Huber threshold"] = ", ".join(map(format_cell, known["threshold"]))
    if getattr(model, "fit_intercept", False):
        facts["intercept"] = ", ".join(map(format_cell, np.atleast_1d(model.intercept_).tolist()))
    return Summary(
        type(model).__name__,
        facts,
        _rows(model) if model._curves is None else term_rows(model),
        _notes(model),
    )


def settings_summary(model: Any) -> Summary:
    """Say what the tuning chose, which only someone who wants to repeat the run needs."""
    facts = {
        "start": "large (dense)" if model.init_scale_ == math.inf else f"{model.init_scale_:.3g}",
        "depth": model.depth_,
        "stop time": model.stop_time_,
        "average": model.average_,
        "run ended": model.path_.stop_reason,
    }
    return Summary("The ensemble's largest member" if len(model._members) > 1 else "The chosen run", facts)


def _counts(model: Any) -> dict[str, str]:
    terms = f"{np.count_nonzero(model.support_)} of {len(model.support_)}"
    if not model._encoder.references:
        return {"columns used": terms}
    columns = f"{len(model._encoder.used(model.support_))} of {len(model._encoder.names)}"
    return {"columns used": columns} | ({} if terms == columns or model._curves else {"terms used": terms})


def _notes(model: Any) -> list[str]:
    known = model._facts
    notes = ["The tuning loss chose this model, so it flatters it. Score new rows to judge it."]
    free = np.delete(model.support_, known["kept"])
    if len(free) and _is_dense(model):
        how = "is in the average" if len(model._members) > 1 else "predicted best"
        notes.append(f"This model is dense: a ridge-like fit {how}, and nothing was selected.")
    elif len(free) and not free.any():
        other = "other " * bool(len(known["kept"]))
        notes.append(
            f"No {other}column was selected: no fit predicted clearly better than the model without any."
        )
    if known.get("suggests_ensemble"):
        notes.append(
            "Many columns seem to matter a little, so ensemble=True (--ensemble) may predict better."
        )
    if bent := known.get("suggests_curves"):
        names = listing(_names(model, np.array(bent)))
        notes.append(
            f"The held-out errors bend with {names}, so curves=True (--curves) should predict better."
        )
    return [*notes, *known.get("notes", []), *map(str, model._diagnostics)]


def weights_table(model: Any) -> pd.DataFrame:
    used, encoder, ratio = _in_order(model), model._encoder, model._family.words.ratio
    terms = _names(model, used)
    columns = [encoder.owners[term] for term in used] if encoder.columns else terms
    table: dict[str, Any] = {"column": columns}
    if references := encoder.references:
        table["reference"] = [references.get(column) for column in columns]
    table |= _by_output(model, "weight", used, "_")
    if ratio:
        with np.errstate(over="ignore"):
            weights = _by_output(model, ratio.replace(" ", "_"), used, "_")
            table |= {name: np.exp(values) for name, values in weights.items()}
    table |= {"kept": np.isin(used, model._facts["kept"]), "folds": _selection_frequency(model, used)}
    return pd.DataFrame(table, pd.Index(terms, name="term"))


def _rows(model: Any) -> list[dict[str, Any]]:
    used, folds = _in_order(model), model._facts["folds"]
    cells = {"term" if model._encoder.references else "column": _names(model, used)}
    cells |= {name: weights.tolist() for name, weights in _by_output(model, "weight", used, " ").items()}
    shares, is_kept = _selection_frequency(model, used), np.isin(used, model._facts["kept"])
    if is_kept.any() or not np.isnan(shares).all():
        cells["folds"] = [
            "kept" if kept else "" if np.isnan(share) else f"{share * folds:.0f}/{folds}"
            for kept, share in zip(is_kept, shares, strict=True)
        ]
    return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]


def _names(model: Any, terms: np.ndarray) -> list[str]:
    names = model._encoder.feature_names
    return [names[term] for term in terms.tolist()]


def _in_order(model: Any) -> np.ndarray:
    """Kept columns first, then by how far a column moves the prediction. A category's terms stay together."""
    used, effects = np.flatnonzero(model.support_), model._facts["effects"]
    if model._encoder.references:
        column = pd.factorize(np.array([model._encoder.owners[term] for term in used], object))[0]
        effects = np.bincount(column, effects**2)[column]
    return used[np.lexsort((-effects, ~np.isin(used, model._facts["kept"])))]


def _by_output(model: Any, name: str, used: np.ndarray, separator: str) -> dict[str, np.ndarray]:
    coef = np.atleast_2d(model.coef_)[:, used]
    names = [name] if len(coef) == 1 else [f"{name}{separator}{output}" for output in model._output_names()]
    return dict(zip(names, coef, strict=True))


def _selection_frequency(model: Any, used: np.ndarray) -> np.ndarray:
    """NaN where the folds had no choice. Models of format 1 hold a 1 there."""
    had_no_choice = np.isin(used, model._facts["kept"]) | _is_dense(model)
    return np.where(had_no_choice, np.nan, model.selection_frequency_[used])


def _is_dense(model: Any) -> bool:
    has_no_choice = np.isnan(np.delete(model.selection_frequency_, model._facts["kept"])).any()
    return bool(has_no_choice or (model.init_scale_ == math.inf and model.path_.best_index > 0))
