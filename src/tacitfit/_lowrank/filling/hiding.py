"""Holding out observed cells in the missingness patterns of a table's own holes."""

import math

import numpy as np

from tacitfit._lowrank.filling.patterns import LEAST_RUN, Pattern, at_ends, known_around, stretches
from tacitfit._lowrank.filling.timeline import Timeline

# The lengths that are held out for a pattern that the table lacks.
_USUAL_LENGTHS = {Pattern.RUNS: (4, 8, 16, 32), Pattern.WHOLE_ROWS: (1, 2, 3, 6)}
# The errors within one stretch move together, so a pattern is held out in at least this many.
_FEWEST_STRETCHES = {Pattern.RUNS: 12, Pattern.WHOLE_ROWS: 3, Pattern.ENDS: 40}
# With more of the series cut short at once, the others would tell less than they do of the real holes.
_MOST_CUT_SHORT = 0.25


def cells_like(
    holes: np.ndarray, timeline: Timeline, rates: np.ndarray, seed: int, folds: int = 1
) -> list[np.ndarray]:
    """Mark observed cells to hold out in each fold. `rates` has the share of the table for each pattern.

    Stretches get the lengths of the table's own, and random places. Each column keeps half of its values.
    """
    random, is_empty = np.random.default_rng(seed), np.all(holes, axis=1, keepdims=True)
    lots, rate = random.random(holes.shape, np.float32), rates[Pattern.SINGLE_CELLS]
    hidden = [(fold * rate <= lots) & (lots < (fold + 1) * rate) for fold in range(folds)]
    for pattern, mask in ((Pattern.RUNS, holes[~is_empty[:, 0]]), (Pattern.WHOLE_ROWS, is_empty)):
        if rates[pattern] > 0:
            size, lengths = (len(holes), mask.shape[1]), _lengths(mask, pattern)
            for each in hidden:
                each |= _placed(lengths, size, rates[pattern], _FEWEST_STRETCHES[pattern] / folds, random)
    ends = _ends(holes, timeline, rates[Pattern.ENDS], folds, random) if rates[Pattern.ENDS] > 0 else None
    for fold, each in enumerate(hidden):
        each &= ~holes
        if ends is not None:  # a series that is cut short loses nothing else
            each[:] = np.where((timeline.totals(ends == fold) > 0)[timeline.series], ends == fold, each)
        each &= 2 * each.sum(axis=0) <= (~holes).sum(axis=0)
    return hidden


def _lengths(mask: np.ndarray, pattern: Pattern) -> np.ndarray:
    places, lengths = stretches(mask[:, ~mask.all(axis=0)])
    lengths = lengths[(places == 1) & (lengths >= (LEAST_RUN if pattern is Pattern.RUNS else 1))]
    return lengths if len(lengths) else np.array(_USUAL_LENGTHS[pattern])


def _placed(
    lengths: np.ndarray, size: tuple[int, int], rate: float, fewest: float, random: np.random.Generator
) -> np.ndarray:
    """Mark stretches that cover about `rate` of a table of this size, and are dealt evenly to its columns."""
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


def _ends(
    holes: np.ndarray, timeline: Timeline, rate: float, folds: int, random: np.random.Generator
) -> np.ndarray:
    """Return the fold that holds out each cell as part of an end of its series, or -1."""
    is_used, known = ~holes.all(axis=1, keepdims=True), timeline.totals(~holes)
    heads, tails = (timeline.totals(end & is_used).ravel() for end in at_ends(holes, timeline))
    lengths = np.concatenate([-heads[heads > 0], tails[tails > 0]])  # negative at the start
    # Longer ends hold more of the holes, so they are drawn more often.
    lengths = random.choice(lengths, known.shape, p=np.abs(lengths) / np.abs(lengths).sum())
    wanted = max(
        rate * known.sum() / np.abs(lengths).mean(), min(_FEWEST_STRETCHES[Pattern.ENDS], known.size) / folds
    )
    per_fold = math.ceil(min(wanted, _MOST_CUT_SHORT * known.size))
    fold = (random.permutation(known.size).reshape(known.shape) // per_fold)[timeline.series]
    before, after = known_around(holes, timeline)
    from_end = np.where((lengths < 0)[timeline.series], before, after)
    is_cut = ~holes & (from_end <= np.minimum(np.abs(lengths), known // 2)[timeline.series])
    return np.where(is_cut & (fold < folds), fold, -1)
