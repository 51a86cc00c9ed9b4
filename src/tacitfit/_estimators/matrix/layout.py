"""The one route from a user's X to the completer's rows of numbers, and back."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._estimators.matrix.arrays import checked_table
from tacitfit._estimators.matrix.columns import filled_frame, learn_encoder, learn_valid_values, numeric_names
from tacitfit._estimators.matrix.time_axis import Sequence, TimeAxis
from tacitfit._estimators.matrix.time_finding import find_time_axis, measurements, neighbour_correlation
from tacitfit._features.columns import Numbers
from tacitfit._features.encoder import Encoder
from tacitfit._features.frames import is_numeric, with_text_names
from tacitfit._lowrank.filling.holed_table import HoledTable
from tacitfit._lowrank.filling.side_by_side import share_their_times
from tacitfit._lowrank.filling.timeline import Times
from tacitfit._lowrank.filling.valid_values import ValidValues
from tacitfit._storage.records import storable


@storable
@dataclass(frozen=True)
class Layout:
    """An array has no `encoder`, and rows in no order have no `axis`. `names` are those of X's columns."""

    encoder: Encoder | None = None
    axis: TimeAxis | None = None
    names: list[str] | None = None

    @classmethod
    def learn(
        cls, X: Any, ordered: bool | str, series: Any, numeric: Any, is_kernel: bool
    ) -> "tuple[Given, ValidValues]":
        """Read a training X. Under ordered="auto", its times count only if neighbouring rows are alike."""
        if not isinstance(X, pd.DataFrame) or (is_kernel and is_numeric(X)) or X.empty:
            table = checked_table(X)
            if series is not None:
                raise ValueError("series names a column or an index level, so X must be a DataFrame.")
            axis = find_time_axis(_no_columns(table), ordered) if ordered and ordered != "auto" else None
            return cls(axis=axis).read(X, table), ValidValues.of(table.shape[1])
        frame, numeric = with_text_names(X), numeric_names(with_text_names(X), numeric)
        axis = find_time_axis(frame, ordered, series) if ordered else None
        sequence = axis.sequence(frame) if axis else None
        unused_axis = axis if axis and not sequence else None
        if axis and sequence and not axis.is_required:
            is_serial = neighbour_correlation(measurements(frame, axis)[sequence.order], sequence.times)
            sequence = sequence if is_serial else None
        copied: list[Any] = []
        if axis and sequence:
            # Side by side, each series has a mean of its own, which is all that its indicator would add.
            sources = [
                each for each in axis.sources if each not in axis.series or share_their_times(sequence.times)
            ]
            copied = [source.name for source in sources if source.level is None]
        encoder, values = learn_encoder(frame, numeric, copied)
        layout = cls(encoder, axis if sequence else None, list(frame.columns))
        given = replace(Given.of(X, layout, checked_table(values), sequence), unused_axis=unused_axis)
        return given, learn_valid_values(encoder, values, numeric)

    def read(self, X: Any, table: HoledTable | None = None) -> "Given":
        """Read rows like the training ones."""
        frame = self.named(X) if isinstance(X, pd.DataFrame) else None
        if frame is None and not self.takes_arrays:
            X = frame = self.named(
                pd.DataFrame(checked_table(X).dense() if sp.issparse(X) else X).infer_objects()
            )
        if table is None:
            table = checked_table(
                X if frame is None or not self.encoder else self.encoder.encode(frame).matrix
            )
        if self.axis is not None and self.axis.is_required and table.is_sparse:
            raise ValueError("ordered needs a dense table, with NaN for a hole, and X is a sparse matrix.")
        sequence = self.axis.sequence(_no_columns(table) if frame is None else frame) if self.axis else None
        return Given.of(X, self, table, None if table.is_sparse else sequence)

    def named(self, X: pd.DataFrame) -> pd.DataFrame:
        """Give X the training names. scikit-learn has checked them where they were text."""
        frame = with_text_names(X)
        return frame if self.names in (None, list(frame.columns)) else frame.set_axis(self.names, axis=1)

    @property
    def takes_arrays(self) -> bool:
        """Whether every column is encoded as it stands."""
        return (
            self.encoder is None
            or [each.name for each in self.encoder.columns if isinstance(each, Numbers)] == self.names
        )


@dataclass(frozen=True)
class Given:
    """X as numbers. `table` has the rows of X in the order of `sequence`, if there is one."""

    X: Any
    layout: Layout
    table: HoledTable
    sequence: Sequence | None
    unused_axis: TimeAxis | None = None
    """Times that were found in X, but that could not order its rows."""

    @classmethod
    def of(cls, X: Any, layout: Layout, table: HoledTable, sequence: Sequence | None) -> "Given":
        return cls(X, layout, HoledTable(table.values[sequence.order]) if sequence else table, sequence)

    @property
    def times(self) -> Times | None:
        return self.sequence.times if self.sequence else None

    @property
    def order(self) -> np.ndarray:
        return self.sequence.order if self.sequence else np.arange(self.table.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape if self.frame is None else self.frame.shape

    @cached_property
    def frame(self) -> pd.DataFrame | None:
        return self.layout.named(self.X) if isinstance(self.X, pd.DataFrame) else None

    @cached_property
    def sources(self) -> np.ndarray:
        """For each column of `table`, the position in X of the column that it came from."""
        if self.frame is None or self.layout.encoder is None:
            return np.arange(self.table.shape[1])
        return self.frame.columns.get_indexer(self.layout.encoder.owners)

    @property
    def ids(self) -> list[np.ndarray]:
        """The labels of the rows and of the columns of `table`."""
        if self.frame is None:
            return [np.arange(size) for size in self.table.shape]
        rows, encoder = _axis_ids(self.X.index)[self.order], self.layout.encoder
        if encoder is None or encoder.features == encoder.names:
            return [rows, _axis_ids(self.X.columns)[self.sources]]
        return [rows, np.array(encoder.features, object)]

    @cached_property
    def _has_holes(self) -> np.ndarray:
        return np.any(self.table.holes(), axis=0)

    def like_x(self, table: np.ndarray, others: Any) -> np.ndarray:
        """Lay out an array like `table` as X is, with `others` in the columns that are not used."""
        result = np.full(self.shape, others)
        result[np.ix_(self.order, self.sources)] = table
        return result

    def restored(self, filled: np.ndarray, keeps_integers: bool, wants_frame: bool) -> Any:
        """Lay out `filled` as X is: as a DataFrame if one is wanted, or if X has more than numbers."""
        filled = filled[np.argsort(self.order)] if self.sequence else filled
        if self.frame is None:
            return filled
        if self.layout.encoder is None:
            return pd.DataFrame(filled, self.X.index, self.X.columns) if wants_frame else filled
        if keeps_integers:
            is_integer = np.array([dtype.kind in "iu" for dtype in self.frame.dtypes])[self.sources]
            filled[:, is_integer] = np.round(filled[:, is_integer])
        frame = filled_frame(self.layout.encoder, self.frame, filled, self._has_holes).set_axis(
            self.X.columns, axis=1
        )
        return (
            frame
            if wants_frame or not is_numeric(frame)
            else frame.to_numpy(filled.dtype, copy=True, na_value=np.nan)
        )


def layout_of(model: Any) -> Layout:
    """Return what a fitted completer knows of its columns, so that a file can be read and written to suit."""
    return model._layout


def _no_columns(table: HoledTable) -> pd.DataFrame:
    """Stand in for an array, which has no times."""
    return pd.DataFrame(index=np.zeros(table.shape[0], bool))


def _axis_ids(labels: pd.Index) -> np.ndarray:
    """Return a DataFrame's labels if they are distinct and of one kind, and else positions."""
    is_plain = not pd.api.types.infer_dtype(labels.to_numpy(), skipna=False).startswith("mixed")
    return labels.to_numpy(copy=True) if is_plain and labels.is_unique else np.arange(len(labels))
