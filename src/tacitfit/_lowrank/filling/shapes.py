"""The shapes that a table's holes come in, and held-out cells that copy them."""

from enum import IntEnum

import numpy as np


class Shape(IntEnum):
    SINGLE_CELLS = 0
    RUNS = 1
    WHOLE_ROWS = 2

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


# Shorter stretches down a column come about by chance among scattered holes.
_LEAST_RUN = 4
# Holes come in runs if one makes the next cell this much likelier to be a hole too.
_CLUMPING = 0.3
# The lengths that are held out for a shape that the table lacks.
_USUAL_LENGTHS = {Shape.RUNS: (4, 8, 16, 32), Shape.WHOLE_ROWS: (1, 2, 3, 6)}
# The errors within one stretch move together, so a shape is held out in at least this many.
_FEWEST_STRETCHES = {Shape.RUNS: 12, Shape.WHOLE_ROWS: 3}


def stretches(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each marked cell, its place in the stretch of marks down its column and that stretch's length."""
    places, after = (_marks_so_far(side) for side in (mask, mask[::-1]))
    return places, np.where(mask, places + after[::-1] - 1, 0)


def _marks_so_far(mask: np.ndarray) -> np.ndarray:
    rows = np.arange(1, len(mask) + 1, dtype=np.int32)[:, None]
    return rows - np.maximum.accumulate(np.where(mask, 0, rows))


def has_runs(holes: np.ndarray) -> bool:
    """Whether the holes, in rows that are not empty, follow one another more often than by chance."""
    holes = holes[~holes.all(axis=1)]
    rates = holes.mean(axis=0) if len(holes) else np.zeros(1)
    pairs = np.count_nonzero(holes[1:] & holes[:-1]) / max(len(holes) - 1, 1)
    return bool(pairs - rates @ rates > _CLUMPING * (rates @ (1 - rates)))


def shapes_of(holes: np.ndarray, with_runs: bool = True) -> np.ndarray:
    """The `Shape` of each hole. An empty row neither ends a run nor lengthens it."""
    shapes, is_empty = np.full(holes.shape, Shape.SINGLE_CELLS, np.int8), holes.all(axis=1)
    if with_runs:
        shapes[~is_empty] = stretches(holes[~is_empty])[1] >= _LEAST_RUN
    shapes[is_empty] = Shape.WHOLE_ROWS
    return shapes


def shape_shares(holes: np.ndarray, with_runs: bool = True) -> np.ndarray:
    """The share of each shape among the holes. A column with no value at all is not counted."""
    shapes = shapes_of(holes, with_runs)[holes & ~holes.all(axis=0)]
    counts = np.bincount(shapes, minlength=len(Shape)) if len(shapes) else np.eye(len(Shape))[0]
    return counts / counts.sum()


def cells_like(holes: np.ndarray, rates: np.ndarray, seed: int) -> np.ndarray:
    """Observed cells to hold out: `rates` has the share of the table to hide in each shape.

    Stretches get the lengths of the table's own, and random places. Each column keeps half of its values.
    """
    random, is_empty = np.random.default_rng(seed), np.all(holes, axis=1, keepdims=True)
    hidden = random.random(holes.shape, np.float32) < rates[Shape.SINGLE_CELLS]
    for shape, mask in ((Shape.RUNS, holes[~is_empty[:, 0]]), (Shape.WHOLE_ROWS, is_empty)):
        if rates[shape] > 0:
            size = len(holes), mask.shape[1]
            hidden |= _placed(_lengths(mask, shape), size, rates[shape], _FEWEST_STRETCHES[shape], random)
    hidden &= ~holes
    return hidden & (2 * hidden.sum(axis=0) <= (~holes).sum(axis=0))


def _lengths(mask: np.ndarray, shape: Shape) -> np.ndarray:
    places, lengths = stretches(mask[:, ~mask.all(axis=0)])
    lengths = lengths[(places == 1) & (lengths >= (_LEAST_RUN if shape is Shape.RUNS else 1))]
    return lengths if len(lengths) else np.array(_USUAL_LENGTHS[shape])


def _placed(
    lengths: np.ndarray, size: tuple[int, int], rate: float, fewest: int, random: np.random.Generator
) -> np.ndarray:
    """Stretches that cover about `rate` of a table of this size, and are dealt evenly to its columns."""
    height, width = size
    wanted = rate * height * width
    lengths = np.minimum(lengths, max(1, int(min(height / 3, wanted / fewest))))
    lengths = random.choice(lengths, max(1, round(wanted / lengths.mean())))
    starts = random.integers(height - lengths + 1)
    columns = np.resize(random.permutation(width), len(lengths))
    edges = np.zeros((height + 1, width), np.int32)
    np.add.at(edges, (starts, columns), 1)
    np.add.at(edges, (starts + lengths, columns), -1)
    return edges.cumsum(axis=0)[:-1] > 0
