"""The target columns as an estimator's `y`, and the family that suits them."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tacitfit._families import family_named, family_names, family_of_classes
from tacitfit._families.family import Family
from tacitfit._features.categories import NO_VALUE, find_levels, is_missing, level_codes, spelling
from tacitfit._io.numbers import has_leading_zero
from tacitfit._io.table import Table
from tacitfit._names import loose
from tacitfit._notes import counted, listing, note

CLASS_FAMILIES = family_names("classes")
_SURVIVAL_FLAGS = ("event_value", "entry", "strata", "ties")
_MOST_CLASS_CODES = 10
_LARGEST_COUNT = 1000
_EVENT_WORDS = {
    **dict.fromkeys(["1", "true", "yes", "y", "dead", "died", "deceased", "event"], 1.0),
    **dict.fromkeys(["0", "false", "no", "n", "alive", "living", "censored"], 0.0),
}


def flag_of(role: str) -> str:
    return "--" + role.replace("_", "-")


@dataclass(frozen=True)
class Target:
    """The columns that make up y. For survival, the one in `names` is the time."""

    family: Family
    names: list[str]
    event: str | None
    event_values: list[str]
    entry: str | None

    @classmethod
    def chosen(cls, table: Table, names: list[str], roles: dict[str, str], args: Namespace) -> Self:
        for role, name in roles.items():
            if name in names:
                raise ValueError(f"{name!r} cannot be both the target and {flag_of(role)}.")
        if "event" not in roles and (
            flags := [flag_of(role) for role in _SURVIVAL_FLAGS if getattr(args, role)]
        ):
            raise ValueError(f"{flags[0]} is for survival, which needs the time as --target, and --event.")
        family = family_named(args.family or _guess_family(table, names, "event" in roles, "offset" in roles))
        if (family.task == "survival") != ("event" in roles):
            raise ValueError(
                "Survival needs the cox family, the time as --target, and --event; "
                "no other family takes --event."
            )
        if family.task != "numbers" and len(names) > 1:
            raise ValueError(f"The {family.name} family takes one target; got {listing(names)}.")
        if args.balanced and family.task != "classes":
            raise ValueError(f"--balanced is for classes, and the family is {family.name}.")
        if family.task == "classes" and not args.family:
            _check_classes_are_not_numbers(table, names[0])
        return cls(family, names, roles.get("event"), args.event_value, roles.get("entry"))

    def rows(self, table: Table) -> np.ndarray:
        """The positions of the rows that have a target."""
        has_y = np.ones(len(table), bool)
        for name in self.names:
            is_labels = self.family.task == "classes" and table.parse(name)[1].any()
            has_y &= ~(is_missing(table, name) if is_labels else np.isnan(table.numbers(name)))
        if self.event:
            has_y &= ~is_missing(table, self.event)
        needed = listing([*self.names, self.event] if self.event else self.names)
        if not has_y.any():
            raise ValueError(f"No row of {table.source} has a value in {needed}.")
        if not has_y.all():
            note(f"Dropped {counted(np.sum(~has_y), 'row')} with no value in {needed}.")
        return np.flatnonzero(has_y)

    def values(self, table: Table) -> np.ndarray:
        family = self.family
        if family.task == "classes":
            return _class_labels(table, self.names[0], family)
        columns = [table.numbers(name) for name in self.names]
        for name, values in zip(self.names, columns, strict=True):
            if (is_refused := family.refuses(values)).any():
                sign = ", which is negative" if values[is_refused][0] < 0 else ""
                raise ValueError(
                    f"{table.cell(name, is_refused)}{sign}, but a {family.name} target "
                    f"must be {family.words.allowed}."
                )
        if self.entry:
            columns.insert(0, table.complete_numbers(self.entry))
            if (is_late := columns[0] >= columns[1]).any():
                raise ValueError(
                    f"{table.cell(self.entry, is_late)}, but the start must come before the stop time."
                )
        if self.event:
            columns.append(_event_flags(table, self.event, self.event_values))
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def parts(self, y: np.ndarray) -> dict[str, np.ndarray]:
        """Each column of y that a predictor should not give away. Only measurements are floats."""
        if self.event:
            return {self.names[0]: y[:, -2], self.event: y[:, -1] > 0}
        return dict(zip(self.names, y.reshape(len(y), -1).T, strict=True))


def _guess_family(table: Table, names: Sequence[str], has_event: bool, has_offset: bool) -> str:
    if has_event:
        family, reason = "cox", "--event is given"
    elif len(names) > 1:
        family, reason = "gaussian", "there are several targets"
    else:
        family, reason = _family_of_column(table, names[0], has_offset)
    note(f"Guessed the family {family}, since {reason} (--family sets this).")
    return family


def _family_of_column(table: Table, name: str, has_offset: bool) -> tuple[str, str]:
    numbers, is_word = table.parse(name)
    numbers = numbers[~np.isnan(numbers)]
    values, counts = np.unique(numbers, return_counts=True)
    if is_word.sum() > len(numbers) and len(values) <= _MOST_CLASS_CODES:
        labels = [level for level in find_levels(table, name)[0] if level != NO_VALUE]
        return family_of_classes(len(labels)).name, f"{name!r} holds the labels {listing(labels)}"
    if len(values) == 2:
        return "binomial", f"{name!r} takes two values"
    if len(values) > 2 and name in table.categorical:
        return "multinomial", f"the file declares {name!r} to be categories"
    if len(values) > 2 and not (values % 1).any() and values[0] >= 0:
        is_run = values[0] <= 1 and values[-1] - values[0] == len(values) - 1
        is_balanced = 3 * counts.min() > counts.mean() and not (np.diff(counts) < 0).all()
        if is_run and is_balanced and len(values) <= _MOST_CLASS_CODES and not has_offset:
            return "multinomial", f"{name!r} looks like codes for {len(values)} classes"
        leans_right = np.mean((numbers - numbers.mean()) ** 3) > 0.5 * numbers.std() ** 3
        if has_offset or (values[0] == 0 and leans_right and values[-1] <= _LARGEST_COUNT):
            return "poisson", f"{name!r} looks like counts"
    return "gaussian", f"{name!r} holds numbers"


def _check_classes_are_not_numbers(table: Table, name: str) -> None:
    """A stray word among class codes must not become a class of its own unasked."""
    numbers, is_word = table.parse(name)
    if 0 < is_word.sum() <= np.isfinite(numbers).sum():
        raise ValueError(f"{table.not_a_number(name, is_word)} If it is a class, add --family multinomial.")


def labels_of(table: Table, name: str) -> np.ndarray:
    """Whole numbers stay numbers, so that they sort as numbers; other labels are text."""
    levels, match_case = find_levels(table, name)
    is_whole = all(level.removeprefix("-").isdecimal() and not has_leading_zero(level) for level in levels)
    return np.array([*map(int, levels)] if is_whole else levels)[level_codes(table, name, levels, match_case)]


def _class_labels(table: Table, name: str, family: Family) -> np.ndarray:
    labels = labels_of(table, name)
    classes = np.unique(labels).tolist()
    if len(classes) > 2 and family == family_of_classes(2):
        raise ValueError(f"--family {family.name} needs two classes, but {name!r} holds {listing(classes)}.")
    if len(classes) > max(_MOST_CLASS_CODES, len(table) / 2):
        is_word = table.parse(name)[1]
        example = table.cell(name, is_word if is_word.any() else ~is_word)
        raise ValueError(
            f"{example}. With {len(classes):,} different values, it holds neither classes nor plain numbers."
        )
    return labels


def _event_flags(table: Table, name: str, event_values: list[str]) -> np.ndarray:
    """1 for an event, and 0 for a censored row."""
    levels, match_case = find_levels(table, name)
    words = _EVENT_WORDS
    if event_values:
        words = dict.fromkeys(map(loose, levels), 0.0)
        for value in event_values:
            if (word := loose(spelling(value, table))) not in words:
                raise ValueError(f"--event-value: {name!r} is never {value!r}; it holds {listing(levels)}.")
            words[word] = 1.0
    flags = np.array([words.get(loose(level), -1) for level in levels])[
        level_codes(table, name, levels, match_case)
    ]
    if (flags < 0).any():
        raise ValueError(
            f"{table.cell(name, flags < 0)}, but --event takes 1 or yes for an event, 0 or no if censored. "
            "Name what marks an event with --event-value, such as --event-value 2 for R's 1 and 2."
        )
    return flags
