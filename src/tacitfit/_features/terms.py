"""Which of a model's weights a user means by a column's name or position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from tacitfit._names import matrix_names


@dataclass(frozen=True)
class Terms:
    """X has `width` *columns*, and the model a weight for each *term*.

    A number is one term, a category is several, and a column that was left out is none.
    """

    width: int
    source: np.ndarray
    """The position of each term's column. It never falls."""
    names: Sequence[str] | None = None
    columns: Sequence[str] | None = None

    @classmethod
    def plain(cls, width: int, names: Sequence[str] | None) -> Self:
        return cls(width, np.arange(width), names, names)

    @classmethod
    def encoded(cls, columns: Sequence[str], names: Sequence[str], owners: Sequence[str]) -> Self:
        positions = {name: position for position, name in enumerate(columns)}
        return cls(len(columns), np.array([positions[owner] for owner in owners], int), names, columns)

    def __len__(self) -> int:
        return len(self.source)

    def find(self, key: Any, argument: str) -> np.ndarray:
        """The terms of a column, by its name or position, or one term by its name."""
        is_name = isinstance(key, str)
        position = self._column_positions.get(key) if is_name else key
        if isinstance(position, Integral) and -self.width <= int(position) < self.width:
            return np.arange(*np.searchsorted(self.source, int(position) % self.width + np.arange(2)))
        if is_name and self.names is not None and key in self.names:
            return np.array([list(self.names).index(key)])
        raise ValueError(f"{argument} names {key!r}, which is not one of the {self.width} columns of X.")

    def spread(self, values: Any, argument: str, unit: str, default: Any) -> np.ndarray:
        """A value for each term, from one for each column, or from a mapping that names some columns."""
        is_named = isinstance(values, pd.Series) and any(
            key in self._column_positions for key in values.index
        )
        if is_named or isinstance(values, Mapping):
            by_term = np.full(len(self), default, object)
            for key, value in values.items():
                for term in self.find(key, argument):
                    by_term[term] = value
            return by_term
        if not pd.api.types.is_list_like(values) or len(values) != self.width:
            raise ValueError(
                f"{argument} must be one {unit} for each of the {self.width} columns of X, or a dict by name."
            )
        return np.fromiter(values, object, self.width)[self.source]

    @cached_property
    def _column_positions(self) -> dict[str, int]:
        return {} if self.columns is None else {name: index for index, name in enumerate(self.columns)}


def term_names(names: Sequence[str] | None, terms: np.ndarray) -> list[str]:
    """An array's are x0, x1 and so on."""
    return matrix_names(terms.tolist()) if names is None else [names[term] for term in terms.tolist()]


def listed(argument: Any) -> list[Any]:
    """Return an argument that takes one column or several as a list. None and a lone boolean name none."""
    if argument is None or isinstance(argument, bool):
        return []
    return list(argument) if pd.api.types.is_list_like(argument) else [argument]
