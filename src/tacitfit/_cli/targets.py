"""The target columns as an estimator's `y`, and the family that suits them."""

from collections.abc import Sequence

import numpy as np

from tacitfit._notes import listing, note
from tacitfit._tables.categories import NO_VALUE, find_levels, is_missing, level_codes
from tacitfit._tables.names import loose
from tacitfit._tables.numbers import has_leading_zero
from tacitfit._tables.table import Table

CLASS_FAMILIES = ("binomial", "multinomial")
_MOST_CLASS_CODES = 10
_LARGEST_COUNT = 1000
_EVENT_WORDS = {
    **dict.fromkeys(["1", "true", "yes", "y", "dead", "died", "deceased", "event"], 1.0),
    **dict.fromkeys(["0", "false", "no", "n", "alive", "living", "censored"], 0.0),
}


def guess_family(table: Table, names: Sequence[str], has_event: bool, has_offset: bool) -> str:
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
        return "binomial" if len(
            labels
        ) == 2 else "multinomial", f"{name!r} holds the labels {listing(labels)}"
    if len(values) == 2:
        return "binomial", f"{name!r} takes two values"
    if len(values) > 2 and not (values % 1).any() and values[0] >= 0:
        is_run = values[0] <= 1 and values[-1] - values[0] == len(values) - 1
        is_balanced = 3 * counts.min() > counts.mean() and not (np.diff(counts) < 0).all()
        if is_run and is_balanced and len(values) <= _MOST_CLASS_CODES and not has_offset:
            return "multinomial", f"{name!r} looks like codes for {len(values)} classes"
        leans_right = np.mean((numbers - numbers.mean()) ** 3) > 0.5 * numbers.std() ** 3
        if has_offset or (values[0] == 0 and leans_right and values[-1] <= _LARGEST_COUNT):
            return "poisson", f"{name!r} looks like counts"
    return "gaussian", f"{name!r} holds numbers"


def has_target(table: Table, name: str, family: str) -> np.ndarray:
    is_labels = family in CLASS_FAMILIES and table.parse(name)[1].any()
    return ~(is_missing(table, name) if is_labels else np.isnan(table.numbers(name)))


def check_classes_are_not_numbers(table: Table, name: str) -> None:
    """A stray word among class codes must not become a class of its own unasked."""
    numbers, is_word = table.parse(name)
    if 0 < is_word.sum() <= np.isfinite(numbers).sum():
        raise ValueError(f"{table.not_a_number(name, is_word)} If it is a class, add --family multinomial.")


def class_labels(table: Table, name: str, family: str) -> np.ndarray:
    """Whole numbers stay numbers, so that they sort as numbers; other labels are text."""
    levels, match_case = find_levels(table, name)
    codes = level_codes(table, name, levels, match_case)
    classes = [level for level in levels if level != NO_VALUE]
    if family == "binomial" and len(classes) > 2:
        raise ValueError(f"--family binomial needs two classes, but {name!r} holds {listing(classes)}.")
    if len(classes) > max(_MOST_CLASS_CODES, len(table) / 2):
        is_word = table.parse(name)[1]
        example = table.cell(name, is_word if is_word.any() else codes >= 0)
        raise ValueError(
            f"{example}. With {len(classes):,} different values, it holds neither classes nor plain numbers."
        )
    is_whole = all(level.removeprefix("-").isdecimal() and not has_leading_zero(level) for level in classes)
    filled = [level or classes[0] for level in levels]  # such rows are dropped later
    return np.array([int(level) for level in filled] if is_whole else filled)[codes]


def event_flags(table: Table, name: str) -> np.ndarray:
    """1 for an event, 0 for a censored row, NaN where it is unknown."""
    levels, match_case = find_levels(table, name)
    codes = level_codes(table, name, levels, match_case)
    flags = np.array([(_EVENT_WORDS | {NO_VALUE: np.nan}).get(loose(level), -1) for level in levels])[codes]
    if (flags < 0).any():
        raise ValueError(
            f"{table.cell(name, flags < 0)}, but --event takes 1 or yes for an event, 0 or no if censored."
        )
    return flags
