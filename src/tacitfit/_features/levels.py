"""Which cells of a column of categories mean the same level."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._features.frames import factorized, style_of
from tacitfit._names import loose, tidy
from tacitfit._notes import listing, note
from tacitfit._numbers import NumberStyle, has_leading_zero, number_text

NO_VALUE = ""
EXACT_DIGITS = 15  # that a float is sure to keep


def find_levels(cells: pd.Series) -> tuple[list[str], bool]:
    """Return the column's levels as text, commonest first, and whether letter case tells them apart."""
    texts, codes = _spellings(cells)
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True):
        counts[text] += count
    match_case = _case_matters(counts)
    alike = defaultdict(list)
    for text, _ in (+counts).most_common():
        alike[_key(text, match_case)].append(text)
    if merged := [f"{listing(others)} as {first!r}" for first, *others in alike.values() if others]:
        note(f"In {cells.name!r}, read {'; '.join(merged[:3])}{' and so on' * (len(merged) > 3)}.")
    groups = sorted(alike.values(), key=lambda group: (-sum(counts[text] for text in group), loose(group[0])))
    return [group[0] for group in groups], match_case


def level_codes(cells: pd.Series, levels: Sequence[str], match_case: bool) -> np.ndarray:
    """Return each row's position in `levels`, or -1."""
    position = {_key(level, match_case): index for index, level in enumerate(levels)}
    texts, codes = _spellings(cells)
    return np.array([position.get(_key(text, match_case), -1) for text in texts], int)[codes]


def is_hole(cells: pd.Series) -> np.ndarray:
    texts, codes = _spellings(cells)
    return np.array([text == NO_VALUE for text in texts])[codes]


def spelling(value: Any, style: NumberStyle) -> str:
    """Write a value as a level. 1, 1.0 and +1 are one level, since spreadsheets turn each into the others."""
    text = str(value).strip()
    if style.missing and style.is_named_missing(text):
        return NO_VALUE
    number = style.read(text) if isinstance(value, str) else NumberStyle().read(text)
    if number is None or not np.isfinite(number) or len(text) > EXACT_DIGITS or has_leading_zero(text):
        return tidy(text)
    return number_text(number)


def _spellings(cells: pd.Series) -> tuple[list[str], np.ndarray]:
    codes, distinct = factorized(cells)
    style = style_of(cells)
    texts = [*(spelling(value, style) for value in distinct), NO_VALUE]
    return texts, codes % len(texts)


def _key(text: str, match_case: bool) -> str:
    if has_leading_zero(text) and len(text) <= EXACT_DIGITS:  # a spreadsheet would drop it
        return str(int(text))
    return text if match_case else loose(text).rstrip(".") or text


def _case_matters(counts: Counter[str]) -> bool:
    """It does in short codes such as the genotypes AA, Aa and aa; "Male" and "male" are a slip."""
    in_use = Counter(text.lower() for text, count in counts.items() if len(text) <= 2 and count > 1)
    return any(n_spellings > 1 for n_spellings in in_use.values())
