"""Signs that a column is not what it seems, where the data cannot settle it. They change no fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tacitfit._features.levels import Factor
from tacitfit._notes import LISTED, listing, option
from tacitfit._numbers import number_text
from tacitfit._storage.records import storable

_SAMPLED_ROWS = 2000  # settle each of these questions, at a cost that does not grow with the table
_FEWEST_ROWS = 20  # in fewer, a column can follow the target by chance
_LEAK_SHARE = 0.97  # of the target's variation; a real predictor seldom explains as much alone
_LEAK_SHARE_OF_CLASSES = 0.9  # one or two rows in a hundred on the wrong side cost the rest
_MEASURED = 20  # distinct values. Among so many, an extreme seldom repeats by chance
_DAY_NUMBERS = (36_526, 49_310)  # 2000 to 2035, as a spreadsheet counts days


@storable
@dataclass(frozen=True)
class Diagnostic:
    """One sign, for all the columns that show it. Its text serves warnings, summaries and the report."""

    kind: str
    columns: Sequence[str]
    detail: str = ""  # the target that is given away, or the suspected code

    def __str__(self) -> str:
        columns = listing(self.columns)
        if self.kind == "leak":
            return (
                f"{'Each of ' * (len(self.columns) > 1)}{columns} alone predicts {self.detail} almost "
                "perfectly, which is usually a leak. If it is not known before the target is, "
                f"{option('drop it', 'leave it out with --drop')}."
            )
        if self.kind == "day numbers":
            return f"{columns} may hold a spreadsheet's day numbers, or dates. It was read as plain numbers."
        return (
            f"In {columns}, {self.detail} repeats and lies far from the other values. It was read as a "
            f"number; if it means no value, {option('replace it with NaN', f'add --missing {self.detail}')}."
        )


def sampled_rows(n_rows: int) -> slice:
    return slice(None, None, 1 + n_rows // _SAMPLED_ROWS)


def odd_numbers(block: np.ndarray, terms: np.ndarray, names: Sequence[str]) -> Iterator[Diagnostic]:
    """Look in these terms for an extreme that repeats but is no usual code, and for dates as numbers."""
    ranked = np.sort(block[sampled_rows(len(block))][:, terms].T.astype(float))
    found: dict[tuple[str, str], list[str]] = {}
    is_measured = np.count_nonzero(np.diff(ranked), axis=1) >= _MEASURED
    for term, values in zip(terms[is_measured], ranked[is_measured], strict=True):
        for sign in _signs(values):
            found.setdefault(sign, []).append(names[term])
    for (kind, detail), columns in list(found.items())[:LISTED]:
        yield Diagnostic(kind, columns, detail)


def _signs(ranked: np.ndarray) -> Iterator[tuple[str, str]]:
    if _DAY_NUMBERS[0] <= ranked[0] and ranked[-1] <= _DAY_NUMBERS[1] and not (ranked % 1).any():
        yield "day numbers", ""
    for values in (ranked, ranked[::-1]):
        if (code := values[0]) and code == values[1] and code % 1 == 0:
            next_in = values[np.argmax(values != code)]
            if abs(code - next_in) > abs(next_in - values[-1]) or code < 0 < next_in:
                yield "repeated extreme", number_text(code)


def leaks(
    columns: Sequence[Factor], targets: Mapping[str, np.ndarray], rows: np.ndarray
) -> Iterator[Diagnostic]:
    """Look for a column that alone explains nearly all of a target. Only a measured target holds floats."""
    rows = rows[sampled_rows(len(rows))]
    for target, y in targets.items() if len(rows) >= _FEWEST_ROWS else ():
        if names := [str(column.name) for column in columns if _is_leak(column, rows, y[rows])]:
            yield Diagnostic("leak", names, target)


def _is_leak(column: Factor, rows: np.ndarray, y: np.ndarray) -> bool:
    is_classes = y.dtype.kind != "f"
    if (y == y[0]).all():
        return False
    if column.cells.dtype.kind not in "iuf":
        targets = (
            np.eye(len(classes := pd.unique(y)))[pd.Index(classes).get_indexer(y)]
            if is_classes
            else y[:, None]
        )
        codes = pd.factorize(column.positions[rows])[0]
        n_free, total = len(y) - codes.max() - 1, targets.var(axis=0).sum()
        unexplained = total - sum(_between(target, codes) for target in targets.T)
        share = _LEAK_SHARE_OF_CLASSES if is_classes else _LEAK_SHARE
        return bool(n_free >= _FEWEST_ROWS and unexplained < (1 - share) * total * n_free / len(y))
    x = column.cells.to_numpy(float, na_value=np.nan)[rows]
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    with np.errstate(all="ignore"):
        if not is_classes:  # on any rising or falling scale
            return bool(np.diagonal(np.corrcoef([x, _ranks(x), y, _ranks(y)]) ** 2, 2).max() > _LEAK_SHARE)
        # The spread of the classes' mean ranks, over what it would be if they did not overlap.
        codes = pd.factorize(y)[0]
        apart = (1 - np.sum((np.bincount(codes) / len(y)) ** 3)) / 12
        return bool(_between(_ranks(x) / len(y), codes) > _LEAK_SHARE_OF_CLASSES * apart)


def _ranks(values: np.ndarray) -> np.ndarray:
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[positions]


def _between(values: np.ndarray, groups: np.ndarray) -> float:
    """Return the variance of the groups' means."""
    return float((np.bincount(groups, values) / np.bincount(groups))[groups].var())
