"""What a DataFrame tells the completer beyond its numbers: categories, labels and times."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._estimators.matrix.tables import HoledTable, axis_ids
from tacitfit._features.columns import MOST_DENSE_LEVELS, Numbers
from tacitfit._features.encoder import Encoder
from tacitfit._features.frames import is_numeric, with_text_names
from tacitfit._features.kinds import Kind, kind_of
from tacitfit._features.levels import is_hole
from tacitfit._lowrank.filling.timeline import Timeline
from tacitfit._lowrank.predict.completed import Completed
from tacitfit._names import numbered_repeats

# A category's repeated levels hold at least this share of its cells, and on average this many rows each.
_COVERED, _ROWS_PER_LEVEL = 0.8, 2.5


def record_for(X: Any) -> Encoder | None:
    """None unless X is a DataFrame with a column that is not of plain numbers."""
    if not isinstance(X, pd.DataFrame) or all(dtype.kind in "iufc" for dtype in set(X.dtypes)):
        return None
    frame = with_text_names(X)
    texts = frame.select_dtypes(["object", "string"]).items()
    remarks = [name for name, cells in texts if kind_of(cells) is Kind.CATEGORIES and not is_category(cells)]
    return Encoder.learn(frame.drop(columns=[*remarks, *frame.select_dtypes("timedelta")]), "leave")[0]


def is_category(cells: pd.Series) -> bool:
    """Whether a column of text has two or more values, which mostly repeat. Remarks and marks do not."""
    counts = cells[~is_hole(cells)].value_counts().to_numpy()
    levels = np.sort(counts[counts > 1])[-MOST_DENSE_LEVELS:]
    return len(levels) > 1 and levels.sum() >= max(_COVERED * counts.sum(), _ROWS_PER_LEVEL * len(levels))


def _filled_frame(encoder: Encoder, frame: pd.DataFrame, X: np.ndarray) -> pd.DataFrame:
    """A copy of `frame` with its holes filled from X. Categories and booleans keep their types."""
    columns = dict(with_text_names(frame).items())
    for column, span in encoder.spans():
        cells = columns[column.name]
        is_numbers = isinstance(column, Numbers)
        columns[column.name] = X[:, span.start] if is_numbers else _filled(cells, column, X[:, span])
    return pd.DataFrame(columns, frame.index).set_axis(frame.columns, axis=1)


def _filled(cells: pd.Series, column: Any, indicators: np.ndarray) -> pd.Series:
    if column.has_reference:
        indicators = np.column_stack([1 - indicators.sum(axis=1), indicators])
    is_typed = isinstance(cells.dtype, pd.CategoricalDtype)
    own = pd.Series(list(cells.cat.categories if is_typed else cells.dropna().unique()), dtype=object)
    values = np.array([False, True] if column.has_reference else column.values or column.levels, object)
    codes = column.codes(own)
    values[codes[codes >= 0]] = own[codes >= 0]
    filled = cells.astype(object).mask(cells.isna(), values[indicators.argmax(axis=1)])
    keeps_type = cells.dtype.kind != "f" and not (is_typed and not filled.isin(own).all())
    return filled.astype(cells.dtype) if keeps_type else filled


def numeric_features(record: Encoder | None, width: int) -> np.ndarray:
    """The positions of the encoded columns that are not a category's indicators."""
    if record is None:
        return np.arange(width)
    return np.array([span.start for column, span in record.spans() if isinstance(column, Numbers)], int)


@dataclass(frozen=True)
class GivenTable:
    """X as numbers. In time order, `table` has the rows of X that `order` lists."""

    X: Any
    record: Encoder | None
    table: HoledTable
    order: np.ndarray | slice
    times: np.ndarray | None

    @classmethod
    def read(cls, X: Any, record: Encoder | None, ordered: bool | str, estimator: Any) -> "GivenTable":
        table = HoledTable.checked(X if record is None else record.encode(X).matrix, estimator)
        if ordered and table.is_sparse:
            raise ValueError("ordered needs a dense table, with NaN for a hole, and X is a sparse matrix.")
        if not ordered or (times := _times(X, ordered)) is None:
            return cls(X, record, table, slice(None), None)
        order = np.argsort(times, kind="stable")
        return cls(X, record, HoledTable(table.values[order]), order, times[order])

    def timeline(self, step: float | None = None) -> Timeline:
        if self.times is None:
            return Timeline.consecutive(self.table.shape[0])
        return Timeline.of(self.times, step)

    @property
    def ids(self) -> list[np.ndarray]:
        if not isinstance(self.X, pd.DataFrame):
            return [np.arange(size) for size in self.table.shape]
        rows = axis_ids(self.X.index)[self.order]
        if self.record is None or self.record.features == self._names:
            return [rows, axis_ids(self.X.columns)]
        return [rows, np.array(self.record.features, object)]

    @property
    def owners(self) -> np.ndarray:
        """For each encoded column, the number of the used column that it came from."""
        if self.record is None:
            return np.arange(self.table.shape[1])
        return pd.Index(self.record.names).get_indexer(self.record.owners)

    @property
    def sources(self) -> np.ndarray:
        """For each encoded column, the position in X of the column that it came from."""
        return self.owners if self.record is None else pd.Index(self._names).get_indexer(self.record.owners)

    @property
    def has_categories(self) -> bool:
        return len(self._numeric) < self.table.shape[1]

    def shifted(self, filled: Any, shifts: np.ndarray, matrix: Completed) -> Any:
        """A copy of `filled`, laid out as X is, with its numbers moved as far as their bounds allow."""
        is_frame, numeric = isinstance(filled, pd.DataFrame), self._numeric
        result: Any = filled.copy() if is_frame else np.array(filled)
        places = self.sources[numeric]
        values = filled.iloc[:, places].to_numpy(float) if is_frame else result[:, places]
        shifts = self.as_given(shifts)[:, numeric]
        values = np.where(shifts == 0, values, matrix.clipped(values + shifts, numeric))
        if is_frame:
            result.isetitem(places, values)
        else:
            result[:, places] = values
        return result

    def as_given(self, rows: np.ndarray) -> np.ndarray:
        """Rows like those of `table`, in the order of X."""
        return rows if isinstance(self.order, slice) else rows[np.argsort(self.order)]

    def decoded(self, filled: np.ndarray) -> np.ndarray | pd.DataFrame:
        """X with its holes taken from `filled`: a DataFrame if it has more than numbers and booleans."""
        filled = self.as_given(filled)
        if self.record is None:
            return filled
        stays_empty = np.zeros(self.X.shape, bool)
        stays_empty[:, self.sources] = np.isnan(filled)
        frame = _filled_frame(self.record, self.X, filled).mask(stays_empty & self.X.isna().to_numpy())
        return frame.to_numpy(float, na_value=np.nan) if is_numeric(frame) else frame

    @property
    def _numeric(self) -> np.ndarray:
        return numeric_features(self.record, self.table.shape[1])

    @property
    def _names(self) -> list[str]:
        return numbered_repeats(map(str, self.X.columns))


def _times(X: Any, ordered: bool | str) -> np.ndarray | None:
    """The index as numbers, if it holds dates, periods or durations, or if `ordered` asks for it."""
    index = X.index if isinstance(X, pd.DataFrame) else None
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        times = (index - index.min()).total_seconds().to_numpy()
    elif isinstance(index, pd.PeriodIndex):
        times = np.where(index.isna(), np.nan, index.asi8)
    elif ordered != "index":
        return None
    elif index is not None and index.dtype.kind in "iuf":
        times = (index - index.min()).to_numpy(float, na_value=np.nan)
    else:
        raise ValueError('ordered="index" needs a DataFrame whose index holds numbers, dates or periods.')
    if not np.isfinite(times).all():
        raise ValueError("The index of X gives each row's time, and some of those are missing or infinite.")
    return times
