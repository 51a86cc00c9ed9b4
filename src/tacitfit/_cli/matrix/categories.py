"""Which cells of a text column mean the same thing."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from tacitfit._io.table import Table
from tacitfit._names import loose, tidy
from tacitfit._notes import listing, note
from tacitfit._numbers import MISSING_WORDS, NumberStyle, has_leading_zero, number_text

NO_VALUE = ""
_EXACT_DIGITS = 15


def find_levels(table: Table, name: str) -> tuple[list[str], bool]:
    """The column's categories, commonest first, and whether letter case tells them apart."""
    spellings, codes = table.spellings(name)
    counts: Counter[str] = Counter()
    for text, count in zip(spellings, np.bincount(codes).tolist(), strict=True):
        counts[spelling(text, table)] += count
    match_case = _case_matters(counts)
    alike = defaultdict(list)
    for text, _ in counts.most_common():
        alike[_key(text, match_case)].append(text)
    for first, *others in alike.values():
        if others:
            note(f"In {name!r}, read {listing(others)} as {first!r}.")
    groups = sorted(alike.values(), key=lambda group: (-sum(counts[text] for text in group), loose(group[0])))
    return [group[0] for group in groups], match_case


def level_codes(table: Table, name: str, levels: Sequence[str], match_case: bool) -> np.ndarray:
    """Each row's position in `levels`, or -1."""
    position = {_key(level, match_case): index for index, level in enumerate(levels)}
    spellings, codes = table.spellings(name)

    def code(text: str) -> int:
        """A word such as NA is a level if the training rows made it one, and else means no value."""
        written = position.get(_key(_written(text, table.style), match_case), -1)
        return position.get(NO_VALUE, -1) if written < 0 and _means_no_value(text, table.style) else written

    return np.array([*map(code, spellings)], int)[codes]


def is_missing(table: Table, name: str) -> np.ndarray:
    spellings, codes = table.spellings(name)
    return np.array([spelling(text, table) == NO_VALUE for text in spellings], bool)[codes]


def spelling(text: str, table: Table) -> str:
    """A DataFrame has nulls of its own, so there NA is a word like any other."""
    return NO_VALUE if table.is_file and _means_no_value(text, table.style) else _written(text, table.style)


def _means_no_value(text: str, style: NumberStyle) -> bool:
    return text.lower() in MISSING_WORDS or text in style.missing or style.read(text) in style.missing_values


def _written(text: str, style: NumberStyle) -> str:
    """1, 1.0 and +1 are one category, since spreadsheets turn each into the others."""
    value = style.read(text)
    if value is None or not np.isfinite(value) or len(text) > _EXACT_DIGITS or has_leading_zero(text):
        return tidy(text)
    return number_text(value)


def _key(text: str, match_case: bool) -> str:
    if has_leading_zero(text) and len(text) <= _EXACT_DIGITS:  # a spreadsheet would drop it
        return str(int(text))
    return text if match_case else loose(text).rstrip(".") or text


def _case_matters(counts: Counter[str]) -> bool:
    """It does in short codes such as the genotypes AA, Aa and aa; "Male" and "male" are a slip."""
    in_use = Counter(text.lower() for text, count in counts.items() if len(text) <= 2 and count > 1)
    return any(n_spellings > 1 for n_spellings in in_use.values())
