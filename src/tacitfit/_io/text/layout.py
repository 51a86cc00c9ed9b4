"""Finding the table in a grid: its header, and the titles, units, totals and footnotes around it."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile, zip_longest
from typing import Any

import numpy as np
import pyarrow.compute as pc

from tacitfit._io.columns import HoleWords
from tacitfit._io.files import ReadOptions
from tacitfit._io.table import Table, column_names
from tacitfit._io.text.grid import Grid, is_filled
from tacitfit._names import loose
from tacitfit._notes import counted, note

_HEAD_ROWS = 100
_HEAD_COLUMNS = 200
_TOTAL_LABEL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_MEAN_LABEL = re.compile(r"(mean|average):?", re.IGNORECASE)


def table_from_grid(grid: Grid, options: ReadOptions) -> Table:
    if not len(grid):
        raise ValueError(f"{grid.source} is empty.")
    head = _Head(grid)
    top, has_header = _locate(head, options)
    if top:
        skipped = counted(grid.lines[top] - 1, grid.row_word)
        note(f"Skipped {skipped} above the table in {grid.source} (--header sets this).")
    body = grid[top + has_header :]
    if has_header and head.holds_units(top + 1) and not head.holds_units(top + 2):
        note(f"Skipped {grid.row_word} {body.lines[0]} of {grid.source}: it holds units or labels.")
        body = body[1:]
    body = _without_totals(_without_footnotes(body, head))
    if not len(body):
        raise ValueError(f"{grid.source} has no rows of data below its header.")
    if has_header:
        if _has_row_names(header := grid.row(top), body):
            note(f"The header of {grid.source} is one cell short, so the first column was read as row names.")
            header = ["", *header]
    else:
        header = [str(position) for position in range(1, body.lengths[0] + 1)]
        note(f"{grid.source} seems to have no header, so its columns are 1, 2, ... (--header sets this).")
    _check_lengths(body, header, has_header)
    names = column_names(header, grid.source)
    cells = map(body.column, range(len(header)))
    columns = {
        name: column
        for name, written, column in zip(names, header, cells, strict=True)
        if (written and has_header) or is_filled(column).any() or (not has_header and name != names[-1])
    }
    first = grid.lines[top] if top or has_header else 0
    last = (
        np.inf if body.lines[-1] == grid.lines[-1] else body.lines[-1]
    )  # those above a footnote are spacing
    empty_rows = [line for line in grid.empty_lines if first < line < last]
    hole_words = HoleWords(list(columns.values()), grid.style)
    return Table(
        grid.source, columns, grid.style, body.lines, grid.row_word, has_header, empty_rows, {}, hole_words
    )


class _Head:
    """The top left corner of a grid, and which of its columns are mostly numbers."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.style = grid, grid.style
        self.rows = [grid.row(index, _HEAD_COLUMNS) for index in range(min(len(grid), _HEAD_ROWS))]
        lower_half = self.rows[len(self.rows) // 2 :]
        self.width = max(map(_extent, lower_half))
        columns = ([*map(self.style.read, cells)] for cells in zip_longest(*lower_half, fillvalue=""))
        self.numeric = [
            position
            for position, values in enumerate(columns)
            if np.sum(~np.isnan(np.array(values, float))) > values.count(None)
        ]

    def in_numeric_columns(self, index: int) -> list[str]:
        row = self.rows[index] if index < len(self.rows) else []
        return [row[position] for position in self.numeric if position < len(row)]

    def is_title(self, index: int) -> bool:
        """A comment, or a few cells that start with a word and stop short of the table's right edge."""
        row = self.rows[index]
        if self.width == 1 and any(map(self.style.is_word, self.in_numeric_columns(index + 1))):
            return row[0].startswith(("#", "sep=")) or self.grid.lines[index + 1] > self.grid.lines[index] + 1
        filled = [cell for cell in row if cell]
        is_sparse = len(filled) <= max(2, self.width // 2) and _extent(row) < self.width
        is_comment = row[0].startswith(("#", "!", "^")) and len(row) != self.grid.lengths[-1]
        return is_comment or (is_sparse and all(map(self.style.is_word, filled[:1])))

    def is_label_row(self, index: int) -> bool:
        cells = self.in_numeric_columns(index)
        return (
            len(cells) > 1
            and any(map(self.style.is_word, cells))
            and not any(map(self.style.is_number, cells))
        )

    def holds_units(self, index: int) -> bool:
        """Words above numbers, or nothing but the dashes that mean "no unit"."""
        is_dashes = index < len(self.rows) and set("".join(self.rows[index])) == {"-"}
        return is_dashes or self.is_label_row(index)

    def is_header(self, index: int) -> bool:
        """It has words above numbers, or numbers that are labels, as years and wavelengths are."""
        if not self.numeric:  # then a name is known by not coming up again in its column
            below, names = self.grid[index + 1 :], enumerate(self.rows[index])
            return not any(name and pc.index(below.column(at), name).as_py() >= 0 for at, name in names)
        if any(map(self.style.is_word, self.in_numeric_columns(index))):
            return True
        first, *rest = (self._numbers(row) for row in range(index, len(self.rows)))
        return bool(rest) and _are_labels(first, np.array(rest))

    def _numbers(self, index: int) -> np.ndarray:
        values = [self.style.read(cell) for cell in self.in_numeric_columns(index)]
        return np.array(values + [None] * (len(self.numeric) - len(values)), dtype=float)


def _are_labels(first: np.ndarray, rest: np.ndarray) -> bool:
    """Whether a row of numbers is unlike those below: in order where they are not, or far from them."""
    if np.isnan(first[0]):  # the corner above row numbers
        first, rest = first[1:], rest[:, 1:]
    if len(first) < 2 or np.isnan(first).any() or len(set(first)) < len(first):
        return False
    steps, next_steps = np.diff(first), np.diff(rest[0])
    is_even = len(steps) >= 3 and np.allclose(steps, steps[0]) and not np.allclose(next_steps, next_steps[0])
    is_sorted = len(steps) >= 6 and _is_monotonic(steps) and not _is_monotonic(next_steps)
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    is_far = len(rest) >= 5 and np.mean(np.maximum(first - high, low - first) > high - low) > 0.8
    return bool(is_even or is_sorted or is_far)


def _is_monotonic(steps: np.ndarray) -> bool:
    return bool((steps > 0).all() or (steps < 0).all())


def _locate(head: _Head, options: ReadOptions) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    if options.header:
        if options.header not in head.grid.lines:
            raise ValueError(
                f"--header: {head.grid.row_word} {options.header} of {head.grid.source} is empty."
            )
        return int(np.searchsorted(head.grid.lines, options.header)), True
    top = next((index for index in range(len(head.rows)) if not head.is_title(index)), 0)
    if options.header == 0:
        return top, False
    if top and head.grid.lines[top] == head.grid.lines[top - 1] + 1 and not head.is_header(top):
        above = head.grid.row(top - 1)
        if not above[0].startswith("#") and _has_row_names(above, head.grid[top:]):
            return top - 1, True  # a header so short that it passed for a title
    expected = {loose(name) for name in options.expected_names if head.style.is_word(name)}

    def holds_labels(index: int) -> bool:
        cells = map(loose, head.in_numeric_columns(index))
        return head.is_label_row(index) or not expected.isdisjoint(cells)

    # Of stacked rows of labels, the names are the most varied: group names and units repeat.
    stacked = [top, *takewhile(holds_labels, range(top + 1, len(head.rows)))]
    found = {index: len(expected.intersection(map(loose, head.grid.row(index)))) for index in stacked}
    best = max(stacked, key=lambda index: (found[index], len(set(head.rows[index]) - {""})))
    return (best, True) if found[best] or options.transpose or head.is_header(best) else (top, False)


def _extent(row: Sequence[str]) -> int:
    return max((position for position, cell in enumerate(row, 1) if cell), default=0)


def _without_footnotes(body: Grid, head: _Head) -> Grid:
    """Lone words below the data are notes, unless they could be ids of rows with nothing else known."""
    end = len(body)
    while end > 1 and head.width > 1 and _is_lone_word(body, end - 1):
        end -= 1
    if end == len(body):
        return body
    is_apart = body.lines[end] > body.lines[end - 1] + 1 or body.lengths[end] < body.lengths[end - 1]
    if not (is_apart or 0 in head.numeric):
        return body
    note(f"Skipped the notes below the table in {body.source}, from {body.row_word} {body.lines[end]}.")
    return body[:end]


def _is_lone_word(grid: Grid, index: int) -> bool:
    first, *others = grid.row(index)
    return grid.style.is_word(first) and not any(others)


def _without_totals(body: Grid) -> Grid:
    """A last row is a total if it says so, or if it holds the sums of the rows above."""
    if len(body) < 4:
        return body
    last, above = body.row(len(body) - 1), body[:-1]
    position = next((position for position, cell in enumerate(last) if body.style.is_word(cell)), None)
    label = ""
    if position is not None and not pc.any(pc.equal(above.column(position), last[position])).as_py():
        label = last[position]
    # "Average" is also an ordinary grade, so there the numbers must agree.
    is_mean = _MEAN_LABEL.fullmatch(label) and _summarizes(last, above, np.mean, tolerance=1e-2)
    if not (_TOTAL_LABEL.fullmatch(label) or is_mean or _summarizes(last, above, np.sum, tolerance=1e-4)):
        return body
    note(f"Skipped {body.row_word} {body.lines[-1]} of {body.source}: it holds totals.")
    return above


def _summarizes(
    row: list[str], above: Grid, statistic: Callable[[np.ndarray], Any], tolerance: float
) -> bool:
    """Whether most of the row's first numbers are this statistic of the column above."""
    matches = []
    for position in [position for position, cell in enumerate(row) if above.style.is_number(cell)][:8]:
        values = above.style.read_column(above.column(position))[0]
        values, claimed = values[~np.isnan(values)], above.style.read(row[position]) or np.nan
        matches.append(np.count_nonzero(values) > 2 and np.isclose(statistic(values), claimed, tolerance, 0))
    return bool(sum(matches) > max(1, len(matches) / 2))


def _has_row_names(header: list[str], body: Grid) -> bool:
    """R's write.table puts no cell above its row names, which are distinct, and quoted by default."""
    if (
        not len(body)
        or (body.lengths != len(header) + 1).any()
        or not is_filled(body.column(len(header))).any()
    ):
        return False
    names = body.column(0)
    if (body.separator == "," or len(header) < 3) and len(names.unique()) < len(body):
        return False
    if body.is_quoted:
        return True
    is_fraction = body.style.read_column(names)[0] % 1 > 0
    return (
        len(header) > 1
        and not is_fraction.any()
        and not (body.separator == "," and _may_split_a_number(body))
    )


def _may_split_a_number(body: Grid) -> bool:
    """Whether two columns could be the halves of one, such as 1,200 or 3,5."""
    rows = [body.row(index) for index in range(min(len(body), _HEAD_ROWS))]
    is_digits = np.all([[cell.lstrip("-").isdecimal() for cell in row] for row in rows], axis=0)
    if is_digits[0] and (np.diff([int(row[0]) for row in rows]) > 0).all():  # row numbers
        is_digits[0] = False
    return bool((is_digits[:-1] & is_digits[1:]).any())


def _check_lengths(body: Grid, header: list[str], has_header: bool) -> None:
    is_wrong = body.lengths < _extent(header)
    for index in np.flatnonzero(body.lengths > len(header)).tolist():
        is_wrong[index] = _extent(body.row(index)) > len(header)
    if is_wrong.any():
        index = int(np.argmax(is_wrong))
        advice = " Values with spaces need quotes, or columns of fixed width." * (body.separator == " ")
        raise ValueError(
            f"{body.source}, line {body.lines[index]}: {counted(body.lengths[index], 'cell')} when split at "
            f"{body.separator!r}, but the {'header' if has_header else 'first row'} has {len(header)}. "
            f"Correct the line, or set --separator or --header.{advice}"
        )
