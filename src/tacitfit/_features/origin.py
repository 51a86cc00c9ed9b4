"""What only the command line knows of the file that a model came from. The fields are saved with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from tacitfit._storage.records import storable

if TYPE_CHECKING:
    from tacitfit._features.encoder import Encoder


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
    marks: Sequence[str] = ()  # what --missing named, which means the same in new rows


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
    """Return the file that a model came from, or None for one that was fitted from Python."""
    return getattr(model, "_origin", None)


def attach_origin(model: Any, origin: Origin) -> None:
    """Store the origin with a fitted model. Rows that had no named id get the first that the fit left out."""
    if isinstance(origin, TrainingFile):
        encoder = model._encoder
        origin = replace(origin, id=origin.id or next(iter(encoder.ids), None))
        if encoder.matrix and origin.first_index:
            model._encoder = replace(encoder, matrix=replace(encoder.matrix, first_index=origin.first_index))
            if encoder.is_named:
                model.feature_names_in_[:] = model._encoder.features
    model._origin = origin


def encoder_of(model: Any) -> "Encoder":
    """Return what a fitted sparse model knows of its columns, so that a new file can be read to suit."""
    return model._encoder
