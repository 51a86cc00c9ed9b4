"""Holding out observed cells in the missingness patterns of a table's own holes."""

import math
from itertools import zip_longest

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
    ends = _ends(holes, timeline, rates, folds, random) if rates[Pattern.ENDS] > 0 else []
    for each, cut in zip_longest(hidden, ends):
        if cut is not None:  # a series that is cut short loses nothing else, but for whole rows
            is_cut = (timeline.totals(cut) > 0)[timeline.series] & ~each.all(axis=1, keepdims=True)
            each[is_cut] = cut[is_cut]
        each &= ~holes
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
    holes: np.ndarray, timeline: Timeline, rates: np.ndarray, folds: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Mark the ends that each fold holds out. If the series are few, later folds take their other ends."""
    is_used, known = ~holes.all(axis=1, keepdims=True), timeline.totals(~holes)
    heads, tails = (timeline.totals(end & is_used).ravel() for end in at_ends(holes, timeline))
    lengths = np.concatenate([-heads[heads > 0], tails[tails > 0]])  # negative at the start
    # Longer ends hold more of the holes, so they are drawn more often.
    lengths = random.choice(lengths, known.shape, p=np.abs(lengths) / np.abs(lengths).sum())
    fewest = min(_FEWEST_STRETCHES[Pattern.ENDS], known.size) * rates[Pattern.ENDS] / rates.sum()
    wanted = max(rates[Pattern.ENDS] * known.sum() / np.abs(lengths).mean(), fewest / folds)
    per_fold = math.ceil(min(wanted, _MOST_CUT_SHORT * known.size))
    turns = random.permutation(known.size).reshape(known.shape) // per_fold
    (before, after), rounds = known_around(holes, timeline), turns.max() + 1
    reach, masks = np.minimum(np.abs(lengths), known // 2)[timeline.series], []
    for fold in range(min(folds, rounds * (1 + (known.size < _FEWEST_STRETCHES[Pattern.ENDS] / 2)))):
        from_end = np.where(((lengths < 0) == (fold < rounds))[timeline.series], before, after)
        masks.append(~holes & (from_end <= reach) & (turns == fold % rounds)[timeline.series])
    return masks
