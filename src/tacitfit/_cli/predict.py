"""`tacitfit predict`: a saved model applied to a file."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._cli.common import read_with_labels, table_result
from tacitfit._cli.result import Result
from tacitfit._cli.sparse.new_rows import model_input
from tacitfit._estimators.loading import load_for_prediction
from tacitfit._features.frames import first_cell
from tacitfit._features.levels import Factor, spelling
from tacitfit._features.origin import TrainingFile, encoder_of, origin_of
from tacitfit._io.reading import Contents
from tacitfit._io.table import Table
from tacitfit._io.writing import check_outputs, check_table_ending
from tacitfit._names import loose, numbered_repeats
from tacitfit._notes import listing
from tacitfit._numbers import NumberStyle, number_text

NamedColumn = tuple[str, np.ndarray]
_FROM_PYTHON = TrainingFile("", [], id=None, offset=None, first_index=0, n_rows=0, n_dropped_rows=0)


def run(args: Namespace, notes: list[str]) -> Result:
    check_outputs([args.out], [args.model, args.file, args.labels])
    check_table_ending(args.out)
    model = load_for_prediction(args.model)
    model.n_jobs = args.threads
    if args.times and not hasattr(model, "predict_survival"):
        raise ValueError(f"--times is for survival models, and {args.model} is not one.")
    if args.strata and not args.times:
        raise ValueError("--strata chooses the baseline of a survival curve, so it needs --times.")
    if args.interval and not (hasattr(model, "predict_interval") or hasattr(model, "transform_interval")):
        raise ValueError(f"--interval is for regression or completion, and {args.model} is neither.")
    if hasattr(model, "support_"):
        return table_result(_predict_rows(model, args), args)
    if not hasattr(model, "predict_entries"):
        how = (
            "serves 'tacitfit recommend'"
            if hasattr(model, "recommend")
            else "takes its input from Python only"
        )
        raise ValueError(f"{args.model} is a {type(model).__name__}, which {how}.")
    from tacitfit._cli.matrix.new_entries import apply_completer  # slow to load

    return apply_completer(model, args)


def _predict_rows(model: Any, args: Namespace) -> pd.DataFrame:
    origin = origin_of(model) or _FROM_PYTHON
    strata_name = (args.strata or origin.strata) if args.times else None
    expected = [*(column.name for column in encoder_of(model).columns), origin.offset, strata_name]
    args.missing = [*args.missing, *origin.marks]
    contents = read_with_labels(args, list(filter(None, expected)))
    if isinstance(contents.data, Table) and contents.labels is None:
        contents = replace(contents, data=contents.data.with_empty_rows())
    ids = _ids(contents, args.id, origin.id)
    X = model_input(model, contents, [*ids, origin.offset, strata_name, *origin.targets], args.first_index)
    offset = _offset(contents, origin.offset)
    columns = [*ids.items(), *_predictions(model, X, offset, origin.targets)]
    if args.times:
        chances = model.predict_survival(
            X, args.times, offset=offset, **_strata(model, contents, strata_name)
        )
        columns += zip((f"survival_{number_text(time)}" for time in args.times), chances.T, strict=True)
    if args.interval:
        ends = model.predict_interval(X, coverage=args.interval, offset=offset)
        for name, values in zip(("low", "high"), ends, strict=True):
            columns += _by_target(name, values, origin.targets)
    names, values = zip(*columns, strict=True)
    return pd.DataFrame(dict(zip(numbered_repeats(names), values, strict=True)))


def _ids(contents: Contents, typed: str | None, saved: str | None) -> dict[str, np.ndarray]:
    """The column that --id names, or else the training file's, or else the one that matched the labels."""
    table = contents.named_columns()
    if table is None:
        if typed:
            raise ValueError(f"--id: {contents.source} is a bare matrix. Give the ids with --labels.")
        return {}
    name = (
        table.names.find(typed, "--id") if typed else (saved and table.names.get(saved)) or contents.id_name
    )
    return {name: table.text(name)} if name else {}


def _side_column(contents: Contents, name: str, what: str) -> tuple[Table, str]:
    if (table := contents.named_columns()) is None:
        raise ValueError(f"The model needs the {what} {name!r}. Give it in a second file, with --labels.")
    return table, table.names.find(name, f"The model's {what}")


def _offset(contents: Contents, name: str | None) -> np.ndarray | None:
    return None if name is None else Table.complete_numbers(*_side_column(contents, name, "offset"))


def _strata(model: Any, contents: Contents, name: str | None) -> dict[str, np.ndarray]:
    """The argument that gives each row's stratum, as the model's own label."""
    if (labels := getattr(model, "strata_", None)) is None:
        if name:
            raise ValueError("--strata: the model was fitted without strata.")
        return {}
    if name is None:
        raise ValueError(
            "The model has a baseline for each stratum. Name the column of strata with --strata."
        )
    table, name = _side_column(contents, name, "strata")
    levels = [spelling(label, NumberStyle()) for label in labels]
    cells = table.only([name]).frame(levels={name: levels})[name]
    codes = Factor(cells).codes(levels, match_case=len({*map(loose, levels)}) < len(levels))
    if (codes < 0).any():
        raise ValueError(f"{first_cell(cells, codes < 0)}, but the model's strata are {listing(levels)}.")
    return {"strata": labels[codes]}


def _predictions(model: Any, X: Any, offset: np.ndarray | None, targets: Sequence[str]) -> list[NamedColumn]:
    if not hasattr(model, "classes_"):
        name = "log_risk" if hasattr(model, "predict_survival") else "prediction"
        return _by_target(name, model.predict(X, offset=offset), targets)
    chances = model.predict_proba(X, offset=offset)
    return [
        ("prediction", model.predict(X, offset=offset)),
        *_by_target("probability", chances, model.classes_),
    ]


def _by_target(name: str, values: np.ndarray, targets: Sequence[object]) -> list[NamedColumn]:
    if values.ndim == 1:
        return [(name, values)]
    suffixes = targets if len(targets) else range(values.shape[1])
    return [(f"{name}_{suffix}", column) for suffix, column in zip(suffixes, values.T, strict=True)]
