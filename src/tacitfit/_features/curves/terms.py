"""A fitted model's curves, lines, levels and pairs. The fields here are part of the model file format."""

from dataclasses import dataclass

import numpy as np

from tacitfit._features.curves.axes import Axis
from tacitfit._features.gaps import Encoded
from tacitfit._operators.binned_tables import interpolate
from tacitfit._storage.records import storable

_SLIGHT_TURN = 0.15
"""Of a curve's range. A smaller move against its direction does not change the word for its shape."""
_THIN_TAIL = 0.02
"""The share of the rows at each end, where a curve is too unsure to be described."""


@storable
@dataclass(frozen=True, eq=False)
class Term:
    """One addend of the linear predictor, with a mean of zero over the training rows."""

    axes: tuple[Axis, ...]
    values: np.ndarray
    """(*cells of each axis, outputs)."""
    is_line: bool
    """A line goes on past the training range, where a curve stays at its last value."""
    fold_values: np.ndarray | None = None
    """(folds, cells, outputs), for a term of one axis."""
    frequency: float = np.nan
    """The share of the folds that have this term."""
    importance: float = np.nan
    """Its standard deviation over the training rows."""

    @property
    def name(self) -> str:
        return " & ".join(axis.name for axis in self.axes)

    @property
    def shape(self) -> str:
        """Describe the term in a word. Of several outputs, it is that of the strongest."""
        axis = self.axes[0]
        if len(self.axes) > 1 or axis.is_cycle or axis.knots is None:
            return "pair" if len(self.axes) > 1 else "cycle" if axis.is_cycle else "levels"
        if self.is_line:
            return "line" if np.ptp(self.values[: axis.size], axis=0).any() else "flat"
        assert axis.mass is not None
        mass = axis.mass[: axis.size] / axis.mass[: axis.size].sum()
        is_inner = (mass.cumsum() > _THIN_TAIL) & (mass.cumsum() - mass < 1 - _THIN_TAIL)
        values = self.values[: axis.size][is_inner if is_inner.sum() > 2 else slice(None)]
        return _word(values[:, np.ptp(values, axis=0).argmax()])

    def effect(self, rows: Encoded) -> np.ndarray:
        """Return the term's values (rows, outputs). A level that it does not know has the average, 0."""
        axis = self.axes[0]
        if self.is_line and axis.knots is not None:
            effect = self.values[0] + np.outer(axis.values(rows) - axis.knots[0], axis.slopes(self.values))
            return np.where(axis.gaps(rows)[:, None], self.values[-1], effect) if axis.has_missing else effect
        effect = interpolate(self.values, [axis.places(rows) for axis in self.axes])
        for axis in self.axes:
            if axis.kind == "levels":
                effect[axis.gaps(rows)] = 0
            elif axis.kind == "date" and axis.knots is not None and len(self.axes) == 1:
                days = axis.values(
                    rows
                )  # new rows are nearly always later, so a trend keeps its overall slope
                effect += np.outer(days - days.clip(*axis.knots[[0, -1]]), axis.slopes(self.values))
        return effect


def _word(values: np.ndarray) -> str:
    slack = _SLIGHT_TURN * np.ptp(values)

    def rises(part: np.ndarray) -> bool:
        return bool(np.all(np.maximum.accumulate(part) - part <= slack))

    if rises(values) or rises(-values):
        return "rising" if rises(values) else "falling"
    for word, signed in (("peak", values), ("valley", -values)):
        if rises(signed[: signed.argmax()]) and rises(-signed[signed.argmax() :]):
            return word
    return "wavy"
