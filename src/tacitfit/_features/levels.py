"""Which cells of a column of categories mean the same level."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._features.frames import factorized, numbers_in, style_of
from tacitfit._names import loose, tidy
from tacitfit._notes import listing, note
from tacitfit._numbers import NumberStyle, has_leading_zero, number_text

NO_VALUE = ""
EXACT_DIGITS = 15  # that a float is sure to keep


class Factor:
    """A column by its distinct values, so that its rows are searched only once."""

    def __init__(self, cells: pd.Series) -> None:
        self.cells, self.name = cells, cells.name

    @cached_property
    def _factorized(self) -> tuple[np.ndarray, list[Any]]:
        return factorized(self.cells)

    @property
    def positions(self) -> np.ndarray:
        """Each row's among the distinct values, or -1 for a null."""
        return self._factorized[0]

    @property
    def distinct(self) -> list[Any]:
        """The values that are not null."""
        return self._factorized[1]

    def by_row(self, values: Any) -> np.ndarray:
        """Give each row the one of `values` that goes with its one of `texts`."""
        return np.asarray(values)[self.positions]

    @cached_property
    def texts(self) -> list[str]:
        """The spelling of each distinct value, and last that of a null."""
        style = style_of(self.cells)
        return [*(spelling(value, style) for value in self.distinct), NO_VALUE]

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows hold each of `texts`."""
        return np.roll(np.bincount(self.positions + 1, minlength=len(self.distinct) + 1), -1)

    @cached_property
    def spellings(self) -> tuple[list[list[str]], bool]:
        """Each level's spellings, commonest first in both, and whether letter case tells levels apart."""
        counts: Counter[str] = Counter()
        for text, count in zip(self.texts, self.counts.tolist(), strict=True):
            counts[text] += count
        match_case, alike = _case_matters(counts), defaultdict(list)
        for text, _ in (+counts).most_common():
            alike[_key(text, match_case)].append(text)
        return sorted(
            alike.values(), key=lambda texts: (-sum(map(counts.__getitem__, texts)), loose(texts[0]))
        ), match_case

    def levels(self) -> tuple[list[str], bool]:
        """Return the levels as text, commonest first, and whether letter case tells them apart."""
        return [texts[0] for texts in self.spellings[0]], self.spellings[1]

    def codes(self, levels: Sequence[str], match_case: bool) -> np.ndarray:
        """Return each row's position in `levels`, or -1."""
        position = {_key(level, match_case): index for index, level in enumerate(levels)}
        return self.by_row([position.get(_key(text, match_case), -1) for text in self.texts])

    def is_hole(self) -> np.ndarray:
        return self.by_row([text == NO_VALUE for text in self.texts])


class FactorsByName(dict[str, Factor]):
    """A frame's columns by name. Each is made when it is first asked for, and all steps of a fit share it."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.names = frame, frame.columns.tolist()
        self._numbers: tuple[list[str], np.ndarray] | None = None

    @cached_property
    def kinds(self) -> list[str]:
        """NumPy's letter for each column's type."""
        return [dtype.kind for dtype in self.frame.dtypes.tolist()] if self.names else []

    def clear(self) -> None:
        super().clear()
        self._numbers = None

    def at(self, position: int) -> Factor:
        """By position, which also serves where names repeat."""
        return (
            self[self.names[position]]
            if self.frame.columns.is_unique
            else Factor(self.frame.iloc[:, position])
        )

    def numbers(self, names: list[str]) -> np.ndarray:
        """Return `numbers_in` these columns. The last answer is kept."""
        if self._numbers is None or self._numbers[0] != names:
            self._numbers = names, numbers_in(self.frame, names)
        return self._numbers[1]

    def __missing__(self, name: str) -> Factor:
        return self.setdefault(name, Factor(self.frame[name]))


def note_spellings(factors: Iterable[Factor]) -> None:
    """Say, in one note, which spellings were read as one level."""
    merged = {each.name: many for each in factors if (many := [t for t in each.spellings[0] if len(t) > 1])}
    if merged:
        first, other, *_ = next(iter(merged.values()))[0]
        note(f"In {listing(list(merged))}, read like spellings as one level, such as {other!r} as {first!r}.")


def spelling(value: Any, style: NumberStyle) -> str:
    """Write a value as a level. 1, 1.0 and +1 are one level, since spreadsheets turn each into the others."""
    text = str(value).strip()
    if style.missing and style.is_named_missing(text):
        return NO_VALUE
    number = style.read(text) if isinstance(value, str) else NumberStyle().read(text)
    if number is None or not np.isfinite(number) or len(text) > EXACT_DIGITS or has_leading_zero(text):
        return tidy(text)
    return number_text(number)


def _key(text: str, match_case: bool) -> str:
    if has_leading_zero(text) and len(text) <= EXACT_DIGITS:  # a spreadsheet would drop it
        return str(int(text))
    return text if match_case else loose(text).rstrip(".") or text


def _case_matters(counts: Counter[str]) -> bool:
    """It does in short codes such as the genotypes AA, Aa and aa; "Male" and "male" are a slip."""
    in_use = Counter(text.lower() for text, count in counts.items() if len(text) <= 2 and count > 1)
    return any(n_spellings > 1 for n_spellings in in_use.values())
