"""`tacitfit predict`: a saved model applied to a file."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._cli.common import read_with_labels, table_result
from tacitfit._cli.new_entries import fill_rows, predict_pairs
from tacitfit._cli.new_rows import model_input, saved_record
from tacitfit._cli.result import Result
from tacitfit._estimators.saving import load
from tacitfit._notes import listing, note
from tacitfit._tables.names import numbered_repeats
from tacitfit._tables.numbers import number_text
from tacitfit._tables.origin import origin_of
from tacitfit._tables.reading import Contents
from tacitfit._tables.writing import check_outputs, check_table_ending


def run(args: Namespace, notes: list[str]) -> Result:
    check_outputs([args.out], [args.model, args.file, args.labels])
    check_table_ending(args.out)
    model = load(args.model)
    if args.times and not hasattr(model, "predict_survival"):
        raise ValueError(f"--times is for survival models, and {args.model} is a {type(model).__name__}.")
    if hasattr(model, "coef_"):
        return table_result(_predict_rows(model, args), args)
    if not hasattr(model, "predict_entries"):
        raise ValueError(f"{args.model} is a {type(model).__name__}, which takes its input from Python only.")
    if not hasattr(model, "n_features_in_"):
        return table_result(predict_pairs(model, args), args)
    filled, has_header = fill_rows(model, args)
    return table_result(filled, args, has_header)


def _predict_rows(model: Any, args: Namespace) -> pd.DataFrame:
    record = vars(origin) if (origin := origin_of(model)) else {}
    expected = getattr(saved_record(model), "names", [])
    contents = read_with_labels(args, list(filter(None, [*expected, record.get("offset")])))
    ids = _ids(contents, args.id, record.get("id"))
    if not ids and (skipped := getattr(contents.data, "empty_rows", ())):
        note(f"Skipped the empty rows {listing(skipped)} of {args.file}, so later predictions move up.")
    X = model_input(model, contents, not_features=[*ids, record.get("offset"), *record.get("targets", [])])
    vars(model).pop("feature_names_in_", None)  # the columns are matched, and X has no names to check
    offset = _offset(contents, record.get("offset"))
    columns = [*ids.items(), *_predictions(model, X, offset, args.times, record.get("targets"))]
    names, values = zip(*columns, strict=True)
    return pd.DataFrame(dict(zip(numbered_repeats(names), values, strict=True)))


def _ids(contents: Contents, typed: str | None, saved: str | None) -> dict[str, np.ndarray]:
    """The column that --id names, or else the one that the training file had, if this file has it too."""
    table = contents.named_columns()
    if table is None:
        if typed:
            raise ValueError(f"--id: {contents.source} is a bare matrix. Give the ids with --labels.")
        return {}
    name = table.names.find(typed, "--id") if typed else saved and table.names.get(saved)
    return {name: table.text(name)} if name else {}


def _offset(contents: Contents, name: str | None) -> np.ndarray | None:
    if name is None:
        return None
    if (table := contents.named_columns()) is None:
        raise ValueError(f"The model needs the offset {name!r}. Give it in a second file, with --labels.")
    return table.complete_numbers(table.names.find(name, "The model's offset"))


def _predictions(
    model: Any, X: Any, offset: np.ndarray | None, times: list[float] | None, targets: list[str] | None
) -> list[tuple[str, np.ndarray]]:
    predicted = model.predict(X, offset=offset)
    if hasattr(model, "classes_"):
        chances = model.predict_proba(X, offset=offset)
        labels = [f"probability_{label}" for label in model.classes_]
        return [("prediction", predicted), *zip(labels, chances.T, strict=True)]
    if times:
        chances = model.predict_survival(X, times, offset=offset)
        labels = [f"survival_{number_text(time)}" for time in times]
        return [("log_risk", predicted), *zip(labels, chances.T, strict=True)]
    if predicted.ndim == 2:
        labels = [f"prediction_{target}" for target in targets or range(predicted.shape[1])]
        return list(zip(labels, predicted.T, strict=True))
    return [("log_risk" if hasattr(model, "predict_survival") else "prediction", predicted)]
