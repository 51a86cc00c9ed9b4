"""Filling rows that are in time order: an average of three fills, with shares for each shape of hole."""

from dataclasses import dataclass

import numpy as np

from tacitfit._lowrank.filling.dynamics import Dynamics, HoleFlow
from tacitfit._lowrank.filling.lags import choose_lags
from tacitfit._lowrank.filling.shapes import Shape, shapes_of
from tacitfit._lowrank.filling.timeline import Timeline, interpolated
from tacitfit._selection import matrix_rules as rules
from tacitfit._selection.candidates import Candidate, combine, squared_error
from tacitfit._storage.records import storable

_MEMBERS = ("low rank", "straight lines", "autoregression")
# The dynamics are learned from a filled table, and improve its fill. A third round gains nothing.
_ROUNDS = 2
# Series that are nearly predictable come to rest slowly. A rough fill is enough to learn from.
_LEARNING_STEPS, _FILLING_STEPS = 40, 240
# A row with no value shows only the model's own guess, and so teaches it next to nothing.
_EMPTY_ROW_WEIGHT = 0.01


@storable
@dataclass(frozen=True)
class TimeOrder:
    """`shares` weighs the members for each shape. `opening` weighs the first two, to start the third."""

    step: float | None
    """Between two rows of the fitted table, if it had times."""
    centres: np.ndarray
    spreads: np.ndarray
    opening: np.ndarray
    shares: np.ndarray
    dynamics: Dynamics

    def fill(self, table: np.ndarray, low_rank: np.ndarray, timeline: Timeline) -> np.ndarray:
        members = _Members(table, low_rank, timeline, self.centres, self.spreads)
        flow = HoleFlow(self.dynamics, members.start(self.opening), members.grid_holes)
        return self.centres + self.spreads * members.mixed(self.shares, flow.at_rest(_FILLING_STEPS))


class _Members:
    """The first two fills of a table, standardized."""

    def __init__(
        self,
        table: np.ndarray,
        low_rank: np.ndarray,
        timeline: Timeline,
        centres: np.ndarray,
        spreads: np.ndarray,
    ) -> None:
        self._timeline, self.holes = timeline, np.isnan(table)
        table, low_rank = (_standardized(each, centres, spreads) for each in (table, low_rank))
        self.shapes, self.grid_holes = shapes_of(self.holes), np.isnan(timeline.spread(table))
        # The low rank knows nothing of an empty row, so that row lies between its neighbours.
        bridged = np.where(self.holes.all(axis=1, keepdims=True), np.nan, low_rank)
        self._fills = [interpolated(each, timeline.times, low_rank) for each in (bridged, table)]

    def mixed(self, shares: np.ndarray, rested: np.ndarray | None = None) -> np.ndarray:
        fills = enumerate(self._with(rested))
        return np.sum([shares[:, k].astype(np.float32)[self.shapes] * fill for k, fill in fills], axis=0)

    def start(self, shares: np.ndarray) -> np.ndarray:
        """A first guess on the grid."""
        grid = self._timeline.spread(self.mixed(shares))
        if len(grid) == len(self.holes):
            return grid
        return interpolated(grid, np.arange(len(grid)), grid)

    def best_shares(
        self, held: np.ndarray, truth: np.ndarray, rested: np.ndarray | None = None
    ) -> np.ndarray:
        if not held.any():
            return np.tile(np.eye(len(self._with(rested)))[_MEMBERS.index("straight lines")], (len(Shape), 1))
        fills, shapes, shares = (
            [fill[held].astype(float) for fill in self._with(rested)],
            self.shapes[held],
            [],
        )
        for shape in Shape:
            used = shapes == shape
            used |= np.count_nonzero(used) < rules.FEWEST_FOR_SHARES
            members = [
                Candidate(name, fill[used], lambda: None) for name, fill in zip(_MEMBERS, fills, strict=False)
            ]
            shares.append(combine(members, squared_error(truth[used]), rules.MEMBER_EVENNESS))
        return np.array(shares)

    def _with(self, rested: np.ndarray | None) -> list[np.ndarray]:
        return self._fills if rested is None else [*self._fills, rested[self._timeline.places]]


def learn_time_order(
    table: np.ndarray, held: np.ndarray, low_rank: np.ndarray, timeline: Timeline
) -> tuple[TimeOrder, np.ndarray]:
    """What fills such a table, and its predictions of the `held` cells, which `low_rank` has not seen."""
    bounded = np.where(np.isnan(table), low_rank, table)
    centres, spreads = bounded.mean(axis=0), bounded.std(axis=0)
    training = np.where(held, np.nan, table)
    members = _Members(training, np.where(held, low_rank, bounded), timeline, centres, spreads)
    truth = _standardized(table, centres, spreads)[held]
    opening = members.best_shares(held, truth)
    grid, holes = members.start(opening), members.grid_holes
    lags, weights = choose_lags(grid), np.ones(len(grid), np.float32)
    for _ in range(_ROUNDS):
        flow = HoleFlow(_learned(grid, holes, lags, weights), grid, holes)
        grid, weights = flow.at_rest(_LEARNING_STEPS), flow.row_weights
    shares = members.best_shares(held, truth, grid)
    predictions = (centres + spreads * members.mixed(shares, grid))[held]
    rows, columns = np.nonzero(held)
    grid[timeline.places[rows], columns] = truth
    dynamics = _learned(grid, np.isnan(timeline.spread(table)), lags, weights)
    return TimeOrder(timeline.step, centres, spreads, opening, shares, dynamics), predictions


def _learned(grid: np.ndarray, holes: np.ndarray, lags: np.ndarray, weights: np.ndarray) -> Dynamics:
    return Dynamics.learn(grid, lags, np.where(holes.all(axis=1), np.float32(_EMPTY_ROW_WEIGHT), weights))


def _standardized(table: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    return ((table - centres) / np.where(spreads > 0, spreads, np.inf)).astype(np.float32, order="C")
