"""A DataFrame seen as a table, so that one encoding serves files and Python."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from tacitfit._features.categories import spelling
from tacitfit._features.kinds import Kind, kind_of
from tacitfit._io.numbers import NumberStyle
from tacitfit._io.table import TEXT, Table
from tacitfit._names import numbered_repeats

_MAY_HOLD_NA = (list, tuple, np.ndarray, pd.Series, pd.DataFrame, pd.api.extensions.ExtensionArray)
_HELD_IN_OBJECTS = {
    "boolean": Kind.BOOLEANS,
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "empty"], Kind.NUMBERS),
}


def is_numeric(frame: pd.DataFrame) -> bool:
    """Whether every column is of numbers or booleans, so that the frame needs no encoding."""
    return all(map(_holds_numbers, set(frame.dtypes)))


def with_nan(values: Any) -> Any:
    """With NaN for each masked entry and each `pd.NA`, which conversion would drop or stumble on."""
    if isinstance(values, np.ma.MaskedArray):
        if not np.ma.is_masked(values):
            return values.data
        values = np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan)
    if isinstance(values, pd.DataFrame) and is_numeric(values):
        return values
    if isinstance(values, _MAY_HOLD_NA) and (array := np.asarray(values)).dtype == object:
        is_missing = pd.isna(array)
        return np.where(is_missing, np.nan, array) if is_missing.any() else values
    return values


def _holds_numbers(dtype: Any) -> bool:
    return dtype.kind in "biuf"


@dataclass(frozen=True)
class FrameTable(Table):
    """A column's type says what it is, only a null is a hole, and numbers are taken a block at a time."""

    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    is_file = False

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        frame = frame.copy(deep=False)
        frame.columns = pd.Index(numbered_repeats(map(str, frame.columns.tolist())), object)
        cells: Any = _Cells(frame)
        return cls(Path("X"), cells, NumberStyle(), np.arange(len(frame)), frame=frame)

    @cached_property
    def _dtypes(self) -> dict[str, Any]:
        return dict(zip(self.frame.columns, self.frame.dtypes, strict=True))

    def kinds(self) -> dict[str, Kind]:
        return {name: self._kind(name, dtype) for name, dtype in self._dtypes.items()}

    def _kind(self, name: str, dtype: Any) -> Kind:
        if _holds_numbers(dtype):
            return Kind.BOOLEANS if dtype.kind == "b" else Kind.NUMBERS
        if isinstance(dtype, pd.CategoricalDtype):
            return Kind.CATEGORIES
        if dtype.kind in "mM":
            return Kind.DATES
        held = _HELD_IN_OBJECTS.get(pd.api.types.infer_dtype(self.frame[name]))
        return held or kind_of(self, name, way_out='astype("category") or drop it')

    def level_order(self, name: str) -> list[str]:
        dtype = self._dtypes[name]
        levels = dtype.categories if getattr(dtype, "ordered", False) else ()
        return [spelling(str(level), self) for level in levels]

    def block(self, names: Sequence[str]) -> np.ndarray:
        texts = {name: self.numbers(name) for name in names if not _holds_numbers(self._dtypes[name])}
        columns = self.frame[list(names)]
        values = (columns.assign(**texts) if texts else columns).to_numpy(float, na_value=np.nan)
        return self.style.without_marks(values)

    def not_a_number(self, name: str, is_word: np.ndarray) -> str:
        return f"{self.cell(name, is_word)}, which is not a plain number. Correct it, or make it NaN."


class _Cells(Mapping[str, pa.Array]):
    """Each column as text, made when it is first asked for."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self._made: dict[str, pa.Array] = {}

    def __getitem__(self, name: str) -> pa.Array:
        if name not in self._made:
            try:
                codes, values = pd.factorize(self._frame[name])
            except (TypeError, pa.ArrowException) as error:
                raise ValueError(f"Column {name!r} of X holds neither numbers nor text: {error}") from error
            texts = [*(str(value).strip() for value in values), ""]
            self._made[name] = pa.array(texts, TEXT).take(codes % len(texts))
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._frame.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._frame.columns)

    def __len__(self) -> int:
        return self._frame.shape[1]
