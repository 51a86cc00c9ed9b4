"""From `fit`'s file and flags to a problem: which column plays which part."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._cli.common import read_with_labels
from tacitfit._cli.sparse import doubts
from tacitfit._cli.sparse.covariates import wide_input
from tacitfit._cli.sparse.row_data import ROW_READERS
from tacitfit._cli.sparse.targets import Target, flag_of
from tacitfit._features.encoding import Numbers
from tacitfit._features.kinds import Kind, sort_columns
from tacitfit._features.origin import TrainingFile
from tacitfit._features.record import TableRecord
from tacitfit._inference.sample import Sample
from tacitfit._io.reading import Contents, matrix_names
from tacitfit._io.table import Table
from tacitfit._names import Names
from tacitfit._notes import listing, note

_ROLES = ("event", "entry", "id", *ROW_READERS)


@dataclass(frozen=True)
class Training:
    problem: Sample
    keep: np.ndarray | None
    feature_groups: np.ndarray | None
    encoding: TableRecord | None
    origin: TrainingFile

    def attach(self, model: Any, score: dict[str, Any] | None) -> None:
        """Give the fitted model what it needs to read new files, and to describe itself."""
        model._record, model._origin = self.encoding, replace(self.origin, score=score)


def prepare(args: Namespace) -> Training:
    typed = {role: getattr(args, role) for role in _ROLES if getattr(args, role)}
    contents = read_with_labels(args, [*args.target, *typed.values()], args.keep)
    if (side := contents.named_columns()) is None:
        raise ValueError(
            f"{contents.source} is a bare matrix. Give the target in a second file, with --labels."
        )
    roles = {role: side.names.find(name, flag_of(role)) for role, name in typed.items()}
    taken = [*roles.values(), contents.id_name]
    names = side.names.find_all(args.target, "--target") or [_only_label(contents, side, taken, args.keep)]
    target = Target.chosen(side, names, roles, args)
    rows, taken = target.rows(side), [*names, *taken]
    record, id_name = None, roles.get("id") or contents.id_name

    if isinstance(contents.data, Table):
        kept = side.names.find_all(args.keep, "--keep") if contents.labels else []
        table = contents.with_covariates(kept).take(rows)
        record, unnamed_id = _learn_predictors(table, args, taken)
        id_name = id_name or unnamed_id
        X = pd.DataFrame(record.encode(table), columns=record.features, copy=False)
        X.attrs["checked"] = True  # the notes here name flags, so the estimator need not make its own
        problem = _problem(X, side.take(rows), target, roles)
        doubts.note_leaks(table, record, X.to_numpy(), target.parts(problem.y))
    elif wide := wide_input(contents, rows, args, taken):
        X, record = wide
        problem = _problem(X, side.take(rows), target, roles)
    else:
        if args.drop or args.categorical or args.numeric:
            raise ValueError(
                f"--drop, --categorical and --numeric need a table, and {args.file} is a bare matrix."
            )
        # A row with no target borrows another's labels, and `take` then removes it or its weight.
        stand_ins = np.full(len(side), rows[0])
        stand_ins[rows] = rows
        problem = _problem(contents.data, side.take(stand_ins), target, roles)
        problem = problem.take(rows) if len(rows) < len(side) else problem
    doubts.note_codes_in_matrix(contents.data, contents.first_index)
    _note_doubts(side.take(rows), record, target, roles)

    origin = TrainingFile(
        target.family.name,
        names,
        id_name,
        roles.get("offset"),
        contents.first_index,
        n_rows=len(rows),
        n_dropped_rows=len(side) - len(rows),
        strata=roles.get("strata"),
        is_libsvm=contents.is_ragged,
    )
    if record is None and not (args.keep or args.feature_group):
        return Training(problem, None, None, record, origin)
    owners = record.owners if record else matrix_names(problem.X.shape[1], contents.first_index)
    return Training(problem, *_keep_and_groups(args, owners), record, origin)


def _only_label(contents: Contents, side: Table, taken: list[str | None], kept: list[str]) -> str:
    labels = contents.labels or side
    names = [name for name in labels.columns if name not in [*taken, *map(labels.names.get, kept)]]
    if contents.labels is None or len(names) != 1:
        raise ValueError(f"Name the column to predict with --target: one of {listing(names)}.")
    return names[0]


def _learn_predictors(table: Table, args: Namespace, taken: list[str | None]) -> tuple[TableRecord, Any]:
    """The encoding, and the first id column that was left out, if any."""
    unused = {*taken, *table.names.find_all(args.drop, "--drop")}
    kinds = sort_columns(
        table,
        [name for name in table.columns if name not in unused],
        categorical=table.names.find_all(args.categorical, "--categorical"),
        numeric=table.names.find_all(args.numeric, "--numeric"),
        wanted=table.names.find_all(args.keep, "--keep"),
    )
    if not (record := TableRecord.learn(table, kinds)).columns:
        raise ValueError(f"{table.source} has no column to predict from, beside targets, ids and dates.")
    if texts := list(record.references):
        note(f"Read {listing(texts)} as categories: each value is compared with the commonest.")
    return record, next((name for name, kind in kinds.items() if kind is Kind.ID), None)


def _problem(X: Any, table: Table, target: Target, roles: dict[str, str]) -> Sample:
    row_data = {
        field: read(table, roles[role]) for role, (field, read) in ROW_READERS.items() if role in roles
    }
    return Sample(X, target.values(table), target.family.name, **row_data)


def _note_doubts(side: Table, record: TableRecord | None, target: Target, roles: dict[str, str]) -> None:
    measured = [column.name for column in record.columns if isinstance(column, Numbers)] if record else []
    measured += [] if target.family.task == "classes" else target.names
    doubts.note_missing_codes((name, side.style.read_column(side.columns[name])[0]) for name in measured)
    if "fold_group" not in roles and "fold_time" not in roles:
        other_parts = {*target.names, *(name for role, name in roles.items() if role != "id")}
        y = next(iter(target.parts(target.values(side)).values()))
        doubts.note_repeated_ids(side, [name for name in side.columns if name not in other_parts], y)


def _keep_and_groups(args: Namespace, column_of_feature: list[str]) -> tuple[Any, Any]:
    """`keep` and `feature_groups` for the estimator. A text column's indicators are always one group."""
    owners, n_features = pd.Series(column_of_feature), len(column_of_feature)
    if not (args.keep or args.feature_group) and owners.is_unique:
        return None, None
    if args.positive and not owners.is_unique:
        unordered = listing(owners[owners.duplicated()].unique())
        raise ValueError(
            f"--positive has no meaning for the categories in {unordered}. Leave them out with --drop."
        )
    predictors = Names(owners.unique(), f"the usable part of {args.file}")
    keep = owners.isin(predictors.find_all(args.keep, "--keep")).to_numpy()
    groups, is_grouped = pd.factorize(owners)[0], np.zeros(n_features, bool)
    for typed in args.feature_group:
        members = owners.isin(predictors.find_all(typed, "--feature-group")).to_numpy()
        if (members & is_grouped).any():
            raise ValueError(
                f"--feature-group: {listing(owners[members & is_grouped].unique())} is in two groups."
            )
        groups[members] = groups[members][0]
        is_grouped |= members
    return keep if keep.any() else None, groups if len(np.unique(groups)) < n_features else None
