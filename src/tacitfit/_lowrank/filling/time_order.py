"""Filling rows that are in time order, by stacking the low rank, interpolation and an autoregression."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tacitfit._lowrank.filling.dynamics import Dynamics, HoleFlow
from tacitfit._lowrank.filling.lags import choose_lags
from tacitfit._lowrank.filling.patterns import Pattern, Patterns
from tacitfit._lowrank.filling.timeline import Timeline, interpolated
from tacitfit._selection import matrix_rules as rules
from tacitfit._selection.stacking import squared_error, stacking_weights
from tacitfit._storage.records import storable

# The dynamics are learned from a filled table, and improve its fill. A third round gains nothing.
_ROUNDS = 2
# Series that are nearly predictable come to rest slowly. A rough fill is enough to learn from.
_LEARNING_STEPS, _FILLING_STEPS = 40, 240
# A row with no value shows only the model's own guess, and so teaches it next to nothing.
_EMPTY_ROW_WEIGHT = 0.01


@storable
@dataclass(frozen=True)
class TimeOrder:
    """`weights` stacks the three fills for each pattern. `opening` stacks two, to start the third."""

    step: float | None
    """Between two rows of the fitted table, if it had times."""
    centres: np.ndarray
    spreads: np.ndarray
    patterns: Patterns
    opening: np.ndarray
    weights: np.ndarray
    dynamics: Dynamics

    def fill(self, table: np.ndarray, low_rank: np.ndarray, timeline: Timeline) -> np.ndarray:
        fills = _Fills(self._standard(table), self._standard(low_rank), timeline, self.patterns)
        flow = HoleFlow(self.dynamics, fills.start(self.opening), fills.grid_holes, timeline.breaks)
        fills.add(flow.at_rest(_FILLING_STEPS))
        return self.centres + self.spreads * fills.stacked(self.weights)

    def deviations(
        self,
        holes: np.ndarray,
        filled: np.ndarray,
        timeline: Timeline,
        relearn: bool,
        random: np.random.Generator,
    ) -> Iterator[np.ndarray]:
        """Yield random paths through the holes, less `filled`, by the simulation smoother.

        With `relearn`, each path follows dynamics from a Bayesian bootstrap of the last completed table.
        """
        grid, dynamics = _on_grid(self._standard(filled), timeline), self.dynamics
        grid_holes = np.isnan(timeline.spread(np.where(holes, np.nan, filled)))
        mean = HoleFlow(dynamics, grid, grid_holes, timeline.breaks).at_rest(_FILLING_STEPS)
        while True:
            flow = HoleFlow(dynamics, mean, grid_holes, timeline.breaks)
            path = flow.at_rest(_FILLING_STEPS, flow.random_errors(random))
            yield self.spreads * (path - mean)[timeline.places]
            if relearn:
                weights = flow.row_weights * random.standard_exponential(len(grid), np.float32)
                dynamics = _learned(path, grid_holes, dynamics.own.lags[1:], weights)

    def _standard(self, table: np.ndarray) -> np.ndarray:
        return _standardized(table, self.centres, self.spreads)


class _Fills:
    """The fills of a standardized table: the low rank and straight lines, and later the autoregression."""

    def __init__(
        self, table: np.ndarray, low_rank: np.ndarray, timeline: Timeline, patterns: Patterns
    ) -> None:
        self._timeline, holes = timeline, np.isnan(table)
        self.patterns, self.grid_holes = patterns.of(holes, timeline), np.isnan(timeline.spread(table))
        # The low rank knows nothing of an empty row, so that row lies between its neighbours.
        bridged = np.where(holes.all(axis=1, keepdims=True), np.nan, low_rank)
        self.members = [timeline.interpolated(each, low_rank) for each in (bridged, table)]

    def add(self, grid: np.ndarray) -> None:
        self.members.append(grid[self._timeline.places])

    def stacked(self, weights: np.ndarray) -> np.ndarray:
        members = enumerate(self.members)
        return np.sum([weights[:, k].astype(np.float32)[self.patterns] * fill for k, fill in members], axis=0)

    def start(self, weights: np.ndarray) -> np.ndarray:
        """Return a first guess on the grid."""
        return _on_grid(self.stacked(weights), self._timeline)


def learn_time_order(
    table: np.ndarray,
    hidden: list[np.ndarray],
    low_ranks: list[np.ndarray],
    timeline: Timeline,
    patterns: Patterns,
) -> tuple[TimeOrder, list[np.ndarray]]:
    """Learn to fill such a table, and fill it for each fold, whose low rank did not see `hidden`."""
    bounded = np.where(np.isnan(table), low_ranks[0], table)
    centres, spreads = bounded.mean(axis=0), bounded.std(axis=0)
    truth, folds = _standardized(table, centres, spreads), []
    for held, low_rank in zip(hidden, low_ranks, strict=True):
        guess = _standardized(np.where(held | np.isnan(table), low_rank, table), centres, spreads)
        folds.append(_Fills(np.where(held, np.nan, truth), guess, timeline, patterns))
    opening = _best_weights(folds, hidden, truth)
    lags = choose_lags(folds[0].start(opening), timeline.longest)
    for fills in folds:
        grid = fills.start(opening)
        row_weights = np.ones(len(grid), np.float32)
        row_weights[timeline.breaks] = 0
        for _ in range(_ROUNDS):
            dynamics = _learned(grid, fills.grid_holes, lags, row_weights)
            flow = HoleFlow(dynamics, grid, fills.grid_holes, timeline.breaks)
            grid, row_weights = flow.at_rest(_LEARNING_STEPS), flow.row_weights
        fills.add(grid)
    weights = _best_weights(folds, hidden, truth)
    holes = np.isnan(known := timeline.spread(truth))
    dynamics = _learned(np.where(holes, grid, known), holes, lags, row_weights)
    learned = TimeOrder(timeline.step, centres, spreads, patterns, opening, weights, dynamics)
    return learned, [centres + spreads * each.stacked(weights) for each in folds]


def _best_weights(folds: list[_Fills], hidden: list[np.ndarray], truth: np.ndarray) -> np.ndarray:
    """Stack the members on the held-out cells of each pattern. With none, use the straight lines."""
    by_fold = (
        [each[held] for each in (fills.patterns, truth, *fills.members)]
        for fills, held in zip(folds, hidden, strict=True)
    )
    patterns, values, *members = np.hstack(list(by_fold), dtype=float)
    if not len(values):
        return np.tile(np.eye(len(members))[1], (len(Pattern), 1))
    weights = []
    for pattern in Pattern:
        # A few ends cannot set weights of their own, and runs are most like them.
        used = np.isin(patterns, [pattern, Pattern.RUNS] if pattern is Pattern.ENDS else pattern)
        used |= np.count_nonzero(used) < rules.FEWEST_FOR_STACKING
        predictions = [member[used] for member in members]
        weights.append(stacking_weights(predictions, squared_error(values[used]), rules.STACKING_RIDGE))
    return np.array(weights)


def _on_grid(table: np.ndarray, timeline: Timeline) -> np.ndarray:
    grid = timeline.spread(table)
    return grid if len(grid) == len(table) else interpolated(grid, np.arange(len(grid)))


def _learned(grid: np.ndarray, holes: np.ndarray, lags: np.ndarray, weights: np.ndarray) -> Dynamics:
    return Dynamics.learn(grid, lags, np.where(holes.all(axis=1), np.float32(_EMPTY_ROW_WEIGHT), weights))


def _standardized(table: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    return ((table - centres) / np.where(spreads > 0, spreads, np.inf)).astype(np.float32, order="C")
