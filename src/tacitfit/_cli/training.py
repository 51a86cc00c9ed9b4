"""From `fit`'s file and flags to a problem: which column plays which part."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._cli import targets
from tacitfit._cli.common import read_with_labels
from tacitfit._cli.problem import Problem
from tacitfit._notes import counted, listing, note
from tacitfit._tables.categories import find_levels, is_missing, level_codes
from tacitfit._tables.kinds import Kind, kind_of
from tacitfit._tables.names import Names
from tacitfit._tables.origin import TrainingFile
from tacitfit._tables.reading import Contents, matrix_names
from tacitfit._tables.record import TableRecord
from tacitfit._tables.table import Table

_ROLES = ("event", "weight", "offset", "fold_group", "fold_time", "id")


@dataclass(frozen=True)
class Training:
    problem: Problem
    keep: np.ndarray | None
    feature_groups: np.ndarray | None
    encoding: TableRecord | None
    origin: TrainingFile

    @property
    def record(self) -> dict[str, Any]:
        return vars(self.origin) | {"columns": self.encoding and self.encoding.to_tree()["columns"]}

    def attach(self, model: Any, score: dict[str, Any] | None) -> None:
        """Give the fitted model what it needs to read new files, and to describe itself."""
        model._record, model._origin = self.encoding, replace(self.origin, score=score)
        model._table = self.record | {"score": score}


def prepare(args: Namespace) -> Training:
    typed = {role: getattr(args, role) for role in _ROLES if getattr(args, role)}
    contents = read_with_labels(args, [*args.target, *typed.values()])
    side = _side_table(contents)
    roles = {role: side.names.find(name, "--" + role.replace("_", "-")) for role, name in typed.items()}
    target_names = side.names.find_all(args.target, "--target") or [_only_label(contents, roles)]
    for role, name in roles.items():
        if name in target_names:
            raise ValueError(f"{name!r} cannot be both the target and --{role.replace('_', '-')}.")
    family = _choose_family(args, side, target_names, roles)
    has_y = _rows_with_target(side, target_names, roles.get("event"), family)
    rows = np.flatnonzero(has_y)

    record = None
    if isinstance(contents.data, Table):
        table = contents.data.take(rows)
        record, id_name = _learn_predictors(table, args, [*target_names, *roles.values(), contents.id_name])
        roles.setdefault("id", contents.id_name or id_name)
        X = pd.DataFrame(record.encode(table), columns=record.features, copy=False)
        problem = _problem(X, side.take(rows), target_names, roles, family)
    else:
        if args.drop or args.categorical:
            raise ValueError(f"--drop and --categorical need a table, and {args.file} is a bare matrix.")
        # A row with no target borrows another's labels, and `take` then removes it or its weight.
        stand_ins = np.where(has_y, np.arange(len(side)), rows[0])
        problem = _problem(contents.data, side.take(stand_ins), target_names, roles, family)
        problem = problem if has_y.all() else problem.take(rows)

    origin = TrainingFile(
        family,
        target_names,
        roles.get("id"),
        roles.get("offset"),
        contents.first_index,
        n_rows=len(rows),
        n_dropped_rows=len(side) - len(rows),
    )
    if record is None and not (args.keep or args.feature_group):
        return Training(problem, None, None, record, origin)
    owners = record.owners if record else matrix_names(problem.X.shape[1], contents.first_index)
    return Training(problem, *_keep_and_groups(args, owners), record, origin)


def _side_table(contents: Contents) -> Table:
    if (side := contents.named_columns()) is None:
        raise ValueError(
            f"{contents.source} is a bare matrix. Give the target in a second file, with --labels."
        )
    return side


def _only_label(contents: Contents, roles: dict[str, str]) -> str:
    names = [
        name for name in (contents.labels or _side_table(contents)).columns if name not in roles.values()
    ]
    if contents.labels is None or len(names) != 1:
        raise ValueError(f"Name the column to predict with --target: one of {listing(names)}.")
    return names[0]


def _choose_family(args: Namespace, table: Table, names: list[str], roles: dict[str, str]) -> str:
    family = args.family or targets.guess_family(table, names, "event" in roles, "offset" in roles)
    if (family == "cox") != ("event" in roles):
        raise ValueError(
            "Survival needs the cox family, the time as --target, and --event; no other family takes --event."
        )
    if family in (*targets.CLASS_FAMILIES, "cox") and len(names) > 1:
        raise ValueError(f"The {family} family takes one target; got {listing(names)}.")
    if args.balanced and family not in targets.CLASS_FAMILIES:
        raise ValueError(f"--balanced is for classes, and the family is {family}.")
    if family in targets.CLASS_FAMILIES and not args.family:
        targets.check_classes_are_not_numbers(table, names[0])
    return family


def _rows_with_target(table: Table, names: list[str], event: str | None, family: str) -> np.ndarray:
    has_y = np.logical_and.reduce([targets.has_target(table, name, family) for name in names])
    if event:
        has_y &= ~is_missing(table, event)
    needed = listing([*names, event] if event else names)
    if not has_y.any():
        raise ValueError(f"No row of {table.source} has a value in {needed}.")
    if not has_y.all():
        note(f"Dropped {counted(np.sum(~has_y), 'row')} with no value in {needed}.")
    return has_y


def _learn_predictors(table: Table, args: Namespace, taken: list[str | None]) -> tuple[TableRecord, Any]:
    """The encoding, and the first id column that was left out, if any."""
    unused = {*taken, *table.names.find_all(args.drop, "--drop")}
    categorical = table.names.find_all(args.categorical, "--categorical")
    names = [name for name in table.columns if name not in unused]
    kinds = {name: Kind.CATEGORIES if name in categorical else kind_of(table, name) for name in names}
    if not (record := TableRecord.learn(table, kinds)).columns:
        raise ValueError(f"{table.source} has no column to predict from, beside targets, ids and dates.")
    if texts := list(record.references):
        note(f"Read {listing(texts)} as categories: each value is compared with the commonest.")
    return record, next((name for name, kind in kinds.items() if kind is Kind.ID), None)


def _problem(X: Any, table: Table, names: list[str], roles: dict[str, str], family: str) -> Problem:
    if family in targets.CLASS_FAMILIES:
        y = targets.class_labels(table, names[0], family)
    else:
        columns = [table.numbers(name) for name in names]
        for name, values in zip(names, columns, strict=True):
            if family in ("poisson", "cox") and (values < 0).any():
                raise ValueError(f"{table.cell(name, values < 0)}, but a {family} target cannot be negative.")
        if family == "cox":
            columns.append(targets.event_flags(table, roles["event"]))
        y = columns[0] if len(columns) == 1 else np.column_stack(columns)

    def read(role: str, reader: Any) -> np.ndarray | None:
        return reader(table, roles[role]) if role in roles else None

    return Problem(
        X,
        y,
        family,
        weights=read("weight", _row_weights),
        offset=read("offset", Table.complete_numbers),
        fold_groups=read("fold_group", _group_codes),
        fold_times=read("fold_time", _times),
    )


def _row_weights(table: Table, name: str) -> np.ndarray:
    if ((weights := table.complete_numbers(name)) < 0).any():
        raise ValueError(f"{table.cell(name, weights < 0)}, but a weight cannot be negative.")
    return weights


def _group_codes(table: Table, name: str) -> np.ndarray:
    if (is_empty := is_missing(table, name)).any():
        raise ValueError(f"{table.cell(name, is_empty)}, but --fold-group needs a value in every row.")
    return level_codes(table, name, *find_levels(table, name))


def _times(table: Table, name: str) -> np.ndarray:
    if not table.parse(name)[1].any():
        return table.complete_numbers(name)
    dates = pd.to_datetime(table.text(name), format="ISO8601", errors="coerce", utc=True)
    if dates.hasnans:
        raise ValueError(
            f"{table.cell(name, dates.isna())}, but --fold-time takes numbers or dates such as 2024-01-31."
        )
    return dates.tz_convert(None).to_numpy()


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
