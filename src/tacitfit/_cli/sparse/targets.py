"""The target columns as an estimator's `y`, and the family that they suggest."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tacitfit._families import family_named, family_of_classes
from tacitfit._families.family import Family
from tacitfit._features.frames import first_cell, parse_numbers, source_of, style_of
from tacitfit._features.levels import NO_VALUE, Factor, note_spellings, spelling
from tacitfit._features.missing_codes import without_codes
from tacitfit._io.table import Table
from tacitfit._names import loose
from tacitfit._notes import counted, listing, note
from tacitfit._numbers import has_leading_zero

_SURVIVAL_FLAGS = ("event_value", "entry", "strata", "ties")
_MOST_CLASS_CODES = 10
_LARGEST_COUNT = 1000
_EVENT_WORDS = {
    **dict.fromkeys(["1", "true", "yes", "y", "dead", "died", "deceased", "event"], 1.0),
    **dict.fromkeys(["0", "false", "no", "n", "alive", "living", "censored"], 0.0),
}


def flag_of(role: str) -> str:
    return "--" + role.replace("_", "-")


def named_numeric(table: Table, args: Namespace) -> list[str]:
    """Return the table's columns that --numeric names. It may also name those of a matrix beside it."""
    names = []
    for pattern in args.numeric:
        with suppress(ValueError):
            names += table.names.find_all([pattern], "--numeric")
    return names


@dataclass(frozen=True)
class Target:
    y: Any
    rows: np.ndarray
    """The positions of the rows that have a target, and so are in y."""
    family: str
    guessed_since: str | None

    @classmethod
    def read(cls, table: Table, names: list[str], roles: dict[str, str], args: Namespace) -> Self:
        """For survival, the one column in `names` is the time."""
        _check_flags(names, roles, args)
        cells = _target_cells(table, names, args)
        family, reason = (args.family, None) if args.family else _guess_family(cells, roles)
        task = family_named(family).task
        _check_family(family_named(family), names, roles, args)
        if task == "classes":
            cells = table.only(names).frame(text=names).mask(cells.isna())
        if event := roles.get("event"):
            cells[event] = table.only([event]).frame(text=[event])[event]
        rows = _rows_with_values(cells)
        cells = cells.iloc[rows]
        if task == "classes":
            return cls(_class_labels(cells[names[0]], family), rows, family, reason)
        if event:
            cells[event] = _event_flags(cells[event], args.event_value)
        if entry := roles.get("entry"):
            cells.insert(0, entry, table.take(rows).complete_numbers(entry))
        return cls(cells if cells.shape[1] > 1 else cells[names[0]], rows, family, reason)


def _check_flags(names: list[str], roles: dict[str, str], args: Namespace) -> None:
    for role, name in roles.items():
        if name in names:
            raise ValueError(f"{name!r} cannot be both the target and {flag_of(role)}.")
    flags = [flag_of(role) for role in _SURVIVAL_FLAGS if getattr(args, role)]
    if flags and "event" not in roles:
        raise ValueError(f"{flags[0]} is for survival, which needs the time as --target, and --event.")


def _check_family(family: Family, names: list[str], roles: dict[str, str], args: Namespace) -> None:
    if (family.task == "survival") != ("event" in roles):
        raise ValueError(
            "Survival needs the cox family, the time as --target, and --event; no other family takes --event."
        )
    if family.task != "numbers" and len(names) > 1:
        raise ValueError(f"The {family.name} family takes one target; got {listing(names)}.")
    if args.balanced and family.task != "classes":
        raise ValueError(f"--balanced is for classes, and the family is {family.name}.")


def _target_cells(table: Table, names: list[str], args: Namespace) -> pd.DataFrame:
    """Return numbers, with NaN for a code such as -999, or else labels."""
    task = args.family and family_named(args.family).task
    is_labels = task == "classes" or names[0] in table.names.find_all(args.categorical, "--categorical")
    cells = table.only(names).frame(text=names if is_labels else ())
    may_be_labels = is_labels or not (task or args.event or len(names) > 1)
    for name in names:
        values, is_word = parse_numbers(cells[name])
        if is_word.any() and not may_be_labels:
            raise ValueError(f"{first_cell(cells[name], is_word)}, which is not a plain number.")
        if not is_word.any():
            is_trusted = name in named_numeric(table, args)
            values = values if is_trusted else without_codes(values, [name])
            is_declared = may_be_labels and (is_labels or cells[name].dtype == "category")
            cells[name] = pd.Categorical(values) if is_declared else values
    return cells


def _rows_with_values(cells: pd.DataFrame) -> np.ndarray:
    has_y, needed = cells.notna().all(axis=1).to_numpy(), listing(cells.columns.tolist())
    if not has_y.any():
        raise ValueError(f"No row of {source_of(cells)} has a value in {needed}.")
    if not has_y.all():
        note(f"Dropped {counted(np.sum(~has_y), 'row')} with no value in {needed}.")
    return np.flatnonzero(has_y)


def _guess_family(targets: pd.DataFrame, roles: dict[str, str]) -> tuple[str, str]:
    """Return the family, and the reason for it."""
    if "event" in roles:
        return "cox", "--event is given"
    if targets.shape[1] > 1:
        return "gaussian", "there are several targets"
    cells = targets.iloc[:, 0].dropna()
    if cells.dtype.kind != "f":
        labels = Factor(cells).levels()[0]
        return family_of_classes(len(labels)).name, f"{cells.name!r} holds the labels {listing(labels)}"
    values, counts = np.unique(cells, return_counts=True)
    if len(values) == 2:
        return "binomial", f"{cells.name!r} takes two values"
    if len(values) > 2 and not (values % 1).any() and values[0] >= 0:
        is_run = values[0] <= 1 and values[-1] - values[0] == len(values) - 1
        is_balanced = 3 * counts.min() > counts.mean() and not (np.diff(counts) < 0).all()
        if is_run and is_balanced and len(values) <= _MOST_CLASS_CODES and "offset" not in roles:
            return "multinomial", f"{cells.name!r} looks like codes for {len(values)} classes"
        leans_right = np.mean((cells - cells.mean()) ** 3) > 0.5 * cells.std(ddof=0) ** 3
        if "offset" in roles or (values[0] == 0 and leans_right and values[-1] <= _LARGEST_COUNT):
            return "poisson", f"{cells.name!r} looks like counts"
    return "gaussian", f"{cells.name!r} holds numbers"


def labels_of(cells: pd.Series) -> pd.Series:
    """Give each label one spelling. Whole numbers stay numbers, so that they sort as numbers."""
    levels, match_case = (factor := Factor(cells)).levels()
    note_spellings([factor])
    is_whole = all(level.removeprefix("-").isdecimal() and not has_leading_zero(level) for level in levels)
    labels = [int(level) if is_whole else None if level == NO_VALUE else level for level in levels]
    result = pd.Series(
        pd.Series(labels).to_numpy()[factor.codes(levels, match_case)], cells.index, name=cells.name
    )
    result.attrs = cells.attrs
    return result


def _class_labels(cells: pd.Series, family: str) -> pd.Series:
    labels = labels_of(cells)
    classes = sorted(labels.unique())
    if len(classes) > 2 and family == family_of_classes(2).name:
        raise ValueError(f"--family {family} needs two classes, but {cells.name!r} holds {listing(classes)}.")
    if len(classes) > max(_MOST_CLASS_CODES, len(cells) / 2):
        is_word = parse_numbers(cells)[1]
        raise ValueError(
            f"{first_cell(cells, is_word if is_word.any() else ~is_word)}. "
            f"With {len(classes):,} different values, it holds neither classes nor plain numbers."
        )
    return labels.astype("category")


def _event_flags(cells: pd.Series, event_values: list[str]) -> np.ndarray:
    """Return 1 for an event, and 0 for a censored row."""
    levels, match_case = (factor := Factor(cells)).levels()
    note_spellings([factor])
    words = _EVENT_WORDS
    if event_values:
        words = dict.fromkeys(map(loose, levels), 0.0)
        for value in event_values:
            if (word := loose(spelling(value, style_of(cells)))) not in words:
                raise ValueError(
                    f"--event-value: {cells.name!r} is never {value!r}; it holds {listing(levels)}."
                )
            words[word] = 1.0
    flags = np.array([words.get(loose(level), -1) for level in levels])[factor.codes(levels, match_case)]
    if (flags < 0).any():
        raise ValueError(
            f"{first_cell(cells, flags < 0)}, but --event takes 1 or yes for an event, 0 or no if censored. "
            "Name what marks an event with --event-value, such as --event-value 2 for R's 1 and 2."
        )
    return flags
