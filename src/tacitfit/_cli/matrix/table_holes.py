"""A file that is a table with holes: fitting it, and writing the fills back among its own cells."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._estimators.matrix.layout import layout_of
from tacitfit._features.origin import CompletedFile
from tacitfit._io.table import Table
from tacitfit._names import numbered_repeats
from tacitfit._notes import counted, note


@dataclass(frozen=True)
class TableHoles:
    """`frame` is what the completer takes. `sources` is what `table` calls its columns, where it has them."""

    table: Table
    frame: pd.DataFrame
    sources: list[Any]
    time: str | None = None
    series: list[str] = field(default_factory=list)
    numeric: list[str] = field(default_factory=list)
    below: Any = None
    keeps_types: bool = False
    """Whether both the input and the output have typed columns, as Parquet does."""

    @property
    def origin(self) -> CompletedFile:
        return CompletedFile("table", time=self.time, marks=list(self.table.style.missing))

    @property
    def has_header(self) -> bool:
        return self.table.has_header

    def fit(self, model: Any, client: Any) -> Any:
        if client:
            raise ValueError(f"--scheduler takes a list of entries, and {self.table.source} is a table.")
        model.set_params(series=self.series or None, numeric=self.numeric or None)
        return model.fit(self.frame, below=self.below)

    def completed(self, model: Any, coverage: float | None) -> pd.DataFrame:
        """Return the file with its holes filled, and then the ends of the intervals."""
        filled = model.set_output(transform="pandas").transform(self.frame, below=self.below)
        self._note_fills(model, filled)
        result = self._as_written(model, filled)
        if coverage is None:
            return result
        places = [at for at in self._used(model) if filled.dtypes.iloc[at].kind == "f"]
        ends = model.transform_interval(self.frame, coverage, below=self.below)
        low, high = (end.iloc[:, places].to_numpy(float) for end in ends)
        return with_ends(result, [self.sources[at] for at in places], low, high)

    def drawn(self, model: Any, count: int) -> pd.DataFrame:
        """Return `count` completed copies of the file, one under the other, each with its number."""
        tables = model.sample(self.frame, count, below=self.below)
        self._note_fills(model, tables[0])
        result = pd.concat([self._as_written(model, each) for each in tables], ignore_index=True)
        result.insert(
            0, numbered_repeats([*result, "draw"])[-1], np.arange(1, count + 1).repeat(len(self.table))
        )
        return result

    def _used(self, model: Any) -> list[int]:
        """Return the positions of the columns that the model fills."""
        layout = layout_of(model)
        if layout.encoder is None:
            return list(range(self.frame.shape[1]))
        return layout.named(self.frame).columns.get_indexer(layout.encoder.names).tolist()

    def _as_written(self, model: Any, filled: pd.DataFrame) -> pd.DataFrame:
        if self.keeps_types:
            typed = {name: filled.iloc[:, at].array for at, name in enumerate(self.sources)}
            return with_columns(self.table, typed)
        columns = {}
        for at in self._used(model):
            name, given, cells = self.sources[at], self.frame.iloc[:, at], filled.iloc[:, at]
            if cells.dtype.kind == "f":
                columns[name] = cells.to_numpy()
                continue
            texts, is_filled = self.table.text(name), (given.isna() & cells.notna()).to_numpy()
            spellings = dict(zip(given.dropna(), texts[given.notna()], strict=True))
            texts[is_filled] = [spellings.get(level, str(level)) for level in cells[is_filled]]
            columns[name] = texts
        return with_columns(self.table, columns)

    def _note_fills(self, model: Any, filled: pd.DataFrame) -> None:
        given, filled = (each.iloc[:, self._used(model)] for each in (self.frame, filled))
        is_number = np.array([dtype.kind == "f" for dtype in given.dtypes])
        is_hole, is_left = given.isna().to_numpy(copy=True), filled.isna().to_numpy()
        is_hole[:, is_number] = given.loc[:, is_number].to_numpy() != filled.loc[:, is_number].to_numpy()
        if not is_hole.any():
            note(f"{self.table.source} has no holes. --missing names a mark for one; --entries reads a list.")
        note(f"Filled {counted(np.sum(is_hole & ~is_left), 'empty cell')}.")
        if is_left.any() and model.max_gap is not None:
            note(f"Left {counted(is_left.sum(), 'cell')} empty, in gaps of over {model.max_gap} steps.")


def with_columns(table: Table, replaced: dict[Any, Any]) -> pd.DataFrame:
    """Return the table with these columns replaced, and the others as they were written."""
    return pd.DataFrame(
        {name: replaced[name] if name in replaced else table.text(name) for name in table.columns}
    )


def with_ends(result: pd.DataFrame, names: list[Any], low: np.ndarray, high: np.ndarray) -> pd.DataFrame:
    """Add two more columns for each of `names`, after all the others."""
    headers = numbered_repeats(
        [*result.columns, *(f"{name}_{end}" for name in names for end in ("low", "high"))]
    )
    ends = np.stack([low, high], axis=-1).reshape(len(result), -1)
    return pd.concat([result, pd.DataFrame(ends, columns=headers[result.shape[1] :])], axis=1)
