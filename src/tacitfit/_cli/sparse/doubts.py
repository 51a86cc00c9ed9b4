"""Notes on columns that may not be what they seem. Each names the flag that acts on it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from tacitfit._features import suspects
from tacitfit._features.encoding import Numbers
from tacitfit._features.record import TableRecord
from tacitfit._io.numbers import number_text
from tacitfit._io.table import Table
from tacitfit._notes import LISTED, listing, note

_MOST_SEARCHED_CELLS = 50_000_000  # of a bare matrix, whose file may be larger than memory


def note_missing_codes(columns: Iterable[tuple[str, np.ndarray]]) -> None:
    """Takes each column's name and its numbers."""
    names_by_code = defaultdict(list)
    for name, values in columns:
        for code in suspects.missing_codes(values):
            names_by_code[number_text(code)].append(name)
    for text, names in sorted(names_by_code.items(), key=lambda pair: -len(pair[1]))[:LISTED]:
        note(
            f"In {listing(names)}, {text} repeats and lies far from the other values. "
            f"It was read as a number; if it means no value, add --missing {text}"
        )


def note_codes_in_matrix(matrix: object, first_index: int) -> None:
    if isinstance(matrix, np.ndarray) and matrix.size <= _MOST_SEARCHED_CELLS:
        positions = suspects.may_hold_codes(matrix)
        note_missing_codes((f"x{first_index + each}", matrix[:, each].astype(float)) for each in positions)


def note_repeated_ids(table: Table, names: Iterable[str], y: np.ndarray) -> None:
    def values(name: str) -> np.ndarray:
        numbers, is_word = table.style.read_column(table.columns[name])
        return table.text(name) if is_word.any() else numbers

    if repeated := [name for name in names if suspects.is_repeated_id(name, values(name), y)]:
        note(
            f"{listing(repeated)} looks like an id that repeats. If rows that share it are one subject's, "
            f"add --fold-group {repeated[0]!r}: without it, scores are too hopeful."
        )


def note_leaks(table: Table, record: TableRecord, X: np.ndarray, targets: Mapping[str, np.ndarray]) -> None:
    """`targets` holds floats for a measurement, and any other type for classes."""
    for target, y in targets.items():
        is_classes = y.dtype.kind != "f"
        is_leak = suspects.leaks(X, y, is_classes)
        names = [
            column.name
            for column, span in record.spans()
            if is_leak[span].any()
            or (
                not isinstance(column, Numbers)
                and suspects.is_leaking_category(column.codes(table, column.name), y, is_classes)
            )
        ]
        if names:
            note(
                f"{'Each of ' * (len(names) > 1)}{listing(names)} alone predicts {target!r} almost "
                "perfectly, which is usually a leak. "
                "If it is not known before the target is, leave it out with --drop."
            )
