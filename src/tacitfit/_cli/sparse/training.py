"""From `fit`'s file and flags to the arguments of an estimator and of its `fit`."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import tacitfit
from tacitfit._cli.common import read_with_labels
from tacitfit._cli.sparse.targets import Target, flag_of, labels_of, named_numeric
from tacitfit._features.origin import TrainingFile
from tacitfit._features.variants import variant_names
from tacitfit._io.reading import Contents
from tacitfit._io.table import Table
from tacitfit._names import Names, matrix_names
from tacitfit._notes import listing, note
from tacitfit._operators.genotypes import Genotypes

# For each flag that names a column, the argument of `fit` that the column becomes.
_FIT_PARAMS = {
    "weight": "sample_weight",
    "offset": "offset",
    "fold_group": "groups",
    "fold_time": "times",
    "strata": "strata",
}
_ROLES = ("event", "entry", "id", *_FIT_PARAMS)


@dataclass(frozen=True)
class Training:
    X: Any
    target: Target
    fit_params: dict[str, Any]
    column_arguments: dict[str, Any]
    """The estimator's arguments that name columns."""
    origin: TrainingFile


def prepare(args: Namespace) -> Training:
    typed = {role: getattr(args, role) for role in _ROLES if getattr(args, role)}
    contents = read_with_labels(args, [*args.target, *typed.values()], args.keep)
    if (side := contents.named_columns()) is None:
        raise ValueError(
            f"{contents.source} is a bare matrix. Give the target in a second file, with --labels."
        )
    roles = {role: side.names.find(name, flag_of(role)) for role, name in typed.items()}
    index = contents.data.index_name if isinstance(contents.data, Table) else None
    named = (*args.target, *args.keep, *args.numeric, *args.categorical, *roles.values())
    own_id = contents.id_name or (None if index in map(side.names.get, named) else index)
    taken = [*roles.values(), own_id]
    names = side.names.find_all(args.target, "--target") or [_only_label(contents, side, taken, args.keep)]
    target = Target.read(side, names, roles, args)
    rows, taken = target.rows, [*names, *taken]
    origin = TrainingFile(
        target.family,
        names,
        roles.get("id") or own_id,
        roles.get("offset"),
        contents.first_index,
        n_rows=len(rows),
        n_dropped_rows=len(side) - len(rows),
        strata=roles.get("strata"),
        is_libsvm=contents.is_ragged,
        marks=list(args.missing),
    )
    if isinstance(contents.data, Table):
        table = contents.with_covariates(side.names.find_all(args.keep, "--keep") if contents.labels else [])
        unused = {*filter(None, taken), *table.names.find_all(args.drop, "--drop")}
        X = _frame(table.without(*unused).take(rows), side, args)
        keys = {name: name for name in X.columns}
    else:
        X, keys = _matrix(contents, side, rows, taken, args)
    fit_params = _fit_params(side.take(rows), roles, args)
    if isinstance(contents.data, Table) and contents.data.weights is not None:
        fit_params.setdefault("sample_weight", contents.data.weights[rows])
    return Training(X, target, fit_params, _column_arguments(keys, side, args), origin)


def _only_label(contents: Contents, side: Table, taken: list[str | None], kept: list[str]) -> str:
    labels = contents.labels or side
    names = [name for name in labels.columns if name not in [*taken, *map(labels.names.get, kept)]]
    if contents.labels is None or len(names) != 1:
        raise ValueError(f"Name the column to predict with --target: one of {listing(names)}.")
    return names[0]


def _frame(table: Table, side: Table, args: Namespace) -> pd.DataFrame:
    categorical, numeric = (
        [name for name in names if name in table.columns]
        for names in (side.names.find_all(args.categorical, "--categorical"), named_numeric(side, args))
    )
    if both := [name for name in numeric if name in categorical]:
        raise ValueError(f"{listing(both)} cannot be both --numeric and --categorical.")
    frame = table.frame(text=categorical, numbers=numeric)
    for name in categorical:
        frame[name] = frame[name].astype("category")
    frame.attrs["categorical"] = categorical
    return frame


def _matrix(
    contents: Contents, side: Table, rows: np.ndarray, taken: list[Any], args: Namespace
) -> tuple[Any, dict[str, Any]]:
    """Return these rows of a matrix, beside the columns of --labels that --keep names.

    Also return the key by which the estimator knows each name.
    """
    matrix: Any = contents.data
    if args.drop:
        raise ValueError(f"--drop needs a table. Beside {args.file}, only the columns in --keep are used.")
    names = []
    if args.keep or args.feature_group or args.numeric:
        is_genotypes = isinstance(matrix, Genotypes)
        names = (
            variant_names(matrix.variants)
            if is_genotypes
            else matrix_names(range(matrix.shape[1]), contents.first_index)
        )
    kept = Names([*side.columns, *names], f"{side.source}, with {contents.source},").find_all(
        args.keep, "--keep"
    )
    covariates = [name for name in kept if name in side.columns]
    if clash := [name for name in covariates if name in taken]:
        raise ValueError(f"--keep: {listing(clash)} already has another part, so it cannot be a covariate.")
    keys = {name: position for position, name in enumerate(names)} | {name: name for name in covariates}
    if len(rows) == len(side) and not covariates:
        return matrix, keys
    if not (covariates or isinstance(matrix, np.memmap)):
        return matrix[rows], keys
    joined = tacitfit.join_columns(matrix, _frame(side.only(covariates), side, args))
    return joined[rows], keys  # which copies no file into memory


def _fit_params(table: Table, roles: dict[str, str], args: Namespace) -> dict[str, Any]:
    params = {}
    for role, name in roles.items():
        if role in ("weight", "offset", "fold_time"):
            params[_FIT_PARAMS[role]] = table.only([name]).frame(numbers=[name] * (role != "fold_time"))[name]
        elif role in _FIT_PARAMS:
            params[_FIT_PARAMS[role]] = labels_of(table.only([name]).frame(text=[name])[name])
    if args.fold_shuffle:
        params["groups"] = np.arange(len(table))
    elif "id" in roles and not {"groups", "times"} & params.keys():
        ids = table.text(roles["id"])
        if args.folds <= len(set(ids)) < len(ids) and all(ids):
            note(f"Rows that share their {roles['id']!r} were held out together (--fold-shuffle overrules).")
            params["groups"] = ids
    return params


def _column_arguments(keys: dict[str, Any], side: Table, args: Namespace) -> dict[str, Any]:
    predictors = Names(keys if args.keep or args.feature_group else (), f"the usable part of {args.file}")
    numeric = Names({*side.columns, *keys} if args.numeric else (), args.file).find_all(
        args.numeric, "--numeric"
    )
    groups = [
        [keys[name] for name in predictors.find_all(each, "--feature-group")] for each in args.feature_group
    ]
    return {
        "keep": [keys[name] for name in predictors.find_all(args.keep, "--keep")] or None,
        "feature_groups": groups or None,
        "numeric": [keys.get(name, name) for name in numeric] or None,
    }
