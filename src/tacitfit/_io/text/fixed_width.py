"""Columns that are lined up by spaces, where a value may hold spaces too, or be left blank."""

import re

import numpy as np

from tacitfit._numbers import NumberStyle

_PADDED = re.compile(r"\S  +\S")
_RULE = re.compile(r"[-=_ ]+")
_JUDGED_ROWS = 200
_LEAST_PADDED = 0.2  # of the lines, since those with a column's widest values need no padding


def is_fixed_width(sample: list[bytes]) -> bool:
    """Whether lines are padded with spaces, and neither a separator nor the spaces split them evenly."""
    lines = _table_lines([line.decode().rstrip() for line in sample])
    lines = [line for line in lines if line]
    n_padded = sum(bool(_PADDED.search(line)) for line in lines)
    if n_padded <= _LEAST_PADDED * len(lines) and len(set(map(len, lines))) != 1:
        return False
    if any(line.startswith('"') or "\t" in line for line in lines):
        return False
    is_delimited = any(
        all(mark in line for line in lines[: len(lines) // 2 + 1]) for mark in (",", ";", "|", "::")
    )
    return not is_delimited and len({len(line.split()) for line in lines}) > 1


def with_tabs(text: bytes) -> bytes | None:
    """The same lines with a tab between cells, or None if the columns are not lined up."""
    lines = _table_lines(text.decode().split("\n"))
    letters = np.array([line for line in lines if line])
    is_used = (letters.view(np.uint32).reshape(len(letters), -1) > ord(" ")).any(axis=0)
    spans = np.flatnonzero(np.diff(is_used, prepend=False, append=False)).reshape(-1, 2).tolist()
    judged = letters[:_JUDGED_ROWS].tolist()
    for index in reversed(range(1, len(spans))):
        if spans[index][0] - spans[index - 1][1] == 1 and _are_halves(judged, *spans[index - 1 : index + 1]):
            spans[index - 1][1] = spans.pop(index)[1]
    rows = [[line[start:stop].strip() for start, stop in spans] if line else [] for line in lines]
    if len(spans) < 2 or any(_holds_several(cell) for row in rows[:_JUDGED_ROWS] for cell in row):
        return None
    return "\n".join(map("\t".join, rows)).encode()


def _table_lines(lines: list[str]) -> list[str]:
    """With blank lines in place of rules, comments, and the unpadded titles and notes around the table."""
    lines = ["" if _RULE.fullmatch(line) or line.startswith("#") else line for line in lines]
    usual = np.median([len(line.split()) for line in lines[:_JUDGED_ROWS] if line] or [0])
    for order in (range(len(lines)), range(len(lines) - 1, -1, -1)):
        for index in order:
            if "  " in lines[index] or (lines[index] and len(lines[index].split()) == usual):
                break
            lines[index] = ""
    return lines


def _are_halves(lines: list[str], *spans: list[int]) -> bool:
    """Whether a space only happens to line up: inside a name, or inside values that share one name."""
    names, *rows = ([line[start:stop].strip() for start, stop in spans] for line in lines)
    columns = list(zip(*rows, strict=True))
    has_numbers = any(any(map(NumberStyle().is_number, cells)) for cells in columns)
    return not all(map(any, columns)) or not (all(names) or has_numbers)


def _holds_several(cell: str) -> bool:
    words = cell.split()
    return "  " in cell or (len(words) > 1 and all(map(NumberStyle().is_number, words)))
