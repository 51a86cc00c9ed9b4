"""What only the command line knows of the file that a model came from. The fields are saved with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tacitfit._features.record import TableRecord
from tacitfit._storage.records import storable


@storable
@dataclass(frozen=True)
class TrainingFile:
    """The file of `tacitfit fit`: which columns played a part other than predictor."""

    family: str
    targets: Sequence[str]
    id: str | None
    offset: str | None
    first_index: int  # what a bare matrix's file called its first column
    n_rows: int
    n_dropped_rows: int
    score: dict[str, Any] | None = None
    strata: str | None = None
    is_libsvm: bool = False  # then `first_index` holds for new libsvm files too


@storable
@dataclass(frozen=True)
class CompletedFile:
    """The file of `tacitfit complete`."""

    layout: Literal["table", "entries"]
    names: Sequence[str] | None = None  # of a list's row, column and value
    score: dict[str, Any] | None = None
    time: str | None = None  # a table's column of times
    marks: Sequence[str] = ()  # what --missing named, which means the same in new rows


Origin = TrainingFile | CompletedFile


def origin_of(model: Any) -> Any:
    """None for a model that was fitted from Python."""
    return getattr(model, "_origin", None)


def record_of(model: Any) -> TableRecord | None:
    """None for a model that takes its columns as they are."""
    return getattr(model, "_record", None)
