"""The columns that are derived from an axis. Quick wiggles are scaled down, so the flow learns them late.

A curve is a line, the Demmler-Reinsch basis of a cubic spline, and that of a random walk for sharp turns.
Each of these parts is a group of its own, so the flow also finds how smooth each curve is.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tacitfit._features.curves.axes import Axis, spacing, stretched

_SMOOTH_COLUMNS, _SLOW_BENDS = 12, 3
"""The random walk leaves the slow bends to the spline, so that a smooth curve does not draw it in."""
_ROUGH_SCALE, _PAIR_SCALE = 0.5, 0.5
"""The spreads of these parts over that of a line: each needs twice the gradient to grow as fast."""
_PAIR_COLUMNS = 64
"""The slowest products are kept. The others would start too slowly to matter."""
_OWN_EFFECT = 0.7
"""The spread of an axis' own effect in a pair, over that of all its other columns."""
_NEGLIGIBLE = 1e-10


class Part(IntEnum):
    LINE = 0
    """Or a category's levels."""
    MISSING = 1
    SMOOTH = 2
    ROUGH = 3
    PAIR = 4


class Basis(NamedTuple):
    values: np.ndarray
    """(cells, columns), or only the diagonal for a category's indicators."""
    variances: np.ndarray
    parts: np.ndarray


def main_basis(axis: Axis, is_kept: bool = False) -> Basis:
    """Return the basis of one axis' own effect. A missing value is at the mean of all but its own column."""
    mass = _mass(axis)
    if axis.kind == "levels":
        values = np.ones(axis.size)
        values[0] = axis.size > 2 and not is_kept  # shrunk levels need no reference
        values /= np.sqrt(values @ (mass * (1 - mass))) or 1.0
        return Basis(values, values**2 * mass * (1 - mass), np.full(axis.size, Part.LINE))
    parts = _cycle_parts(axis) if axis.is_cycle else _curve_parts(axis)
    labels = np.repeat(list(parts), [each.shape[1] for each in parts.values()])
    values = np.hstack(list(parts.values()))
    if axis.has_missing:
        values, labels = _with_missing(axis, values), np.append(labels, Part.MISSING)
    return Basis(values, _variances(axis, values), labels)


def side_basis(axis: Axis, effect: np.ndarray | None) -> np.ndarray:
    """Return the centred columns (cells, columns) that an axis brings to a pair, from the slowest on.

    Effects often multiply, as Tukey's test of additivity assumes. So the axis' own `effect` (cells, outputs)
    is among the columns, and such a pair costs one weight however the two curves are shaped.
    """
    mass = _known(axis)
    if axis.knots is None:
        columns = np.eye(axis.size)
    elif axis.is_cycle:
        columns = _waves(axis, 1.0)
    else:
        waves = np.arange(1, axis.size * axis.may_bend)
        cosines = np.cos(np.pi * np.outer(spacing(axis.knots, mass), waves)) * np.sqrt(2) / waves
        columns = np.hstack([_line(axis), cosines])
    values = _principal(columns, mass, np.empty((axis.size, 0)))
    if effect is not None:
        own = _OWN_EFFECT * _principal(effect[: axis.size], mass, np.empty((axis.size, 0)))
        values = _principal(np.hstack([values, own]), mass, np.empty((axis.size, 0)))
    values = _with_missing(axis, values) if axis.has_missing else values
    return values / (np.sqrt(_variances(axis, values).sum()) or 1.0)


def pair_basis(axes: tuple[Axis, ...], sides: tuple[np.ndarray, ...]) -> Basis:
    """Return the tensor product of two side bases."""
    variances = np.outer(*map(_variances, axes, sides)) * _PAIR_SCALE**2
    slowest = np.argsort(-variances, axis=None, kind="stable")[:_PAIR_COLUMNS]
    first, second = np.unravel_index(slowest, variances.shape)
    values = _PAIR_SCALE * sides[0][:, None, first] * sides[1][:, second]
    return Basis(values.reshape(-1, len(slowest)), variances[first, second], np.full(len(slowest), Part.PAIR))


def testing_basis(axis: Axis, bends: int) -> np.ndarray:
    """Return the columns (cells, columns) for a test of an axis: its features as they are, and slow bends."""
    if axis.kind == "levels":
        return np.eye(axis.size)[:, 1:]
    if axis.is_cycle:
        values = _cycle_parts(axis)[Part.SMOOTH][:, : max(bends, len(axis.levels))]
    else:
        assert axis.knots is not None
        mass, line = _known(axis), _line(axis)
        values = axis.knots[:, None] - mass @ axis.knots
        if axis.may_bend and axis.size > 2:
            cosines = np.cos(np.pi * np.outer(spacing(axis.knots, mass), np.arange(1, bends)))
            square = line**2 / np.sqrt(mass @ line**4)  # for the tails, where cosines are flat
            values = np.hstack([values, _principal(np.hstack([square, cosines]), mass, line)])
    return _with_missing(axis, values) if axis.has_missing else values


def _curve_parts(axis: Axis) -> dict[Part, np.ndarray]:
    parts = {Part.LINE: (line := _line(axis))}
    if axis.may_bend and axis.size > 2:
        assert axis.knots is not None
        even = spacing(axis.knots, mass := _known(axis))
        place = (even + stretched(axis.knots)) / 2  # nearer the column's own units, in which laws are smooth
        hinges = np.maximum(place[:, None] - place[:-1], 0) * np.sqrt(np.diff(place))
        parts[Part.SMOOTH] = smooth = _principal(hinges, mass, line)[:, :_SMOOTH_COLUMNS]
        if axis.size > 2 + _SLOW_BENDS:
            steps = np.tri(axis.size, axis.size - 1, -1) * np.sqrt(np.diff(even))
            slow = np.hstack([line, smooth[:, :_SLOW_BENDS]])
            parts[Part.ROUGH] = _ROUGH_SCALE * _principal(steps, mass, slow)
    return parts


def _cycle_parts(axis: Axis) -> dict[Part, np.ndarray]:
    columns = np.eye(axis.size) if axis.knots is None else _waves(axis, 1.5)
    return {Part.SMOOTH: _principal(columns, _known(axis), np.empty((axis.size, 0)))}


def _waves(axis: Axis, decay: float) -> np.ndarray:
    """Return a Fourier basis, in which the last knot is the first again."""
    harmonics = np.arange(1, axis.size // 2 + 1)
    angles = np.outer(np.linspace(0, 2 * np.pi, axis.size), harmonics)
    return np.hstack([np.cos(angles), np.sin(angles)]) / np.tile(harmonics, 2) ** decay


def _line(axis: Axis) -> np.ndarray:
    assert axis.knots is not None
    mass, place = _known(axis), stretched(axis.knots)
    place -= mass @ place
    return place[:, None] / (np.sqrt(mass @ place**2) or 1.0)


def _principal(columns: np.ndarray, mass: np.ndarray, removed: np.ndarray) -> np.ndarray:
    """Return the principal components of what the columns add to a constant and to `removed`.

    The columns of `removed` are centred and orthogonal. The components' variances sum to 1.
    """
    columns = columns - mass @ columns
    weighted = removed.T * mass
    columns -= removed @ (
        weighted @ columns / np.maximum(np.sum(weighted * removed.T, 1), _NEGLIGIBLE)[:, None]
    )
    variances, directions = np.linalg.eigh((columns.T * mass) @ columns)
    if variances[-1] < _NEGLIGIBLE**2:
        return np.zeros((len(columns), 1))
    return (
        columns @ directions[:, variances > _NEGLIGIBLE * variances[-1]][:, ::-1] / np.sqrt(variances.sum())
    )


def _with_missing(axis: Axis, values: np.ndarray) -> np.ndarray:
    share, values = _mass(axis)[-1], np.pad(values, (0, 1))
    values[-1, -1] = 1
    values[:, -1] = (values[:, -1] - share) / (np.sqrt(max(share * (1 - share), 0)) or 1.0)
    return values


def _variances(axis: Axis, centred: np.ndarray) -> np.ndarray:
    return _mass(axis) @ centred**2


def _mass(axis: Axis) -> np.ndarray:
    assert axis.mass is not None
    return axis.mass


def _known(axis: Axis) -> np.ndarray:
    """Return the masses among the rows that have a value."""
    mass = _mass(axis)[: axis.size]
    return mass / (mass.sum() or 1.0)
