"""The whole fit of a matrix with holes: its low rank, what a dense table adds to that, and its errors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tacitfit._flow.progress import Meter
from tacitfit._lowrank.completion.problem import holdout_for
from tacitfit._lowrank.filling.hole_errors import HoleErrors, Ignorance, Surroundings
from tacitfit._lowrank.filling.low_rank import CompletionSettings, LowRankFit
from tacitfit._lowrank.filling.shapes import Shape, cells_like, has_runs, shape_shares, shapes_of
from tacitfit._lowrank.filling.time_order import TimeOrder, learn_time_order
from tacitfit._lowrank.filling.timeline import Timeline
from tacitfit._lowrank.filling.wild import ResistantFit, fit_resisting
from tacitfit._lowrank.predict.second_pass import SecondPass, choose_second_pass, is_narrow
from tacitfit._operators.entries import CellParts, Cells, MaskedHoldout

# In time order every shape gets at least this share of the held-out cells, since new rows may have any.
_LEAST_SHAPE_SHARE = 0.15


@dataclass(frozen=True)
class DenseTable:
    """NaN is a hole. Columns with one of `owners`, such as a category's indicators, are hidden together."""

    values: np.ndarray
    owners: np.ndarray
    timeline: Timeline | None

    @cached_property
    def holes(self) -> np.ndarray:
        return np.isnan(self.values)

    @cached_property
    def with_runs(self) -> bool:
        return self.timeline is not None or has_runs(self.holes)

    @property
    def has_indicators(self) -> bool:
        return bool(self.owners[-1] + 1 < len(self.owners))

    def hidden_like_holes(self, shares: np.ndarray, fraction: float, seed: int) -> np.ndarray:
        """About `fraction` of the observed cells, with these shares of each shape."""
        firsts = np.unique(self.owners, return_index=True)[1]
        return cells_like(self.holes[:, firsts], fraction * shares / shares.sum(), seed)[:, self.owners]

    def holdout(self, fraction: float, seed: int) -> MaskedHoldout | None:
        """None where scattered cells are the right thing to hold out."""
        if not (self.with_runs or self.has_indicators):
            return None
        shares = shape_shares(self.holes, self.with_runs)
        if self.timeline is not None:
            shares = np.maximum(shares, _LEAST_SHAPE_SHARE)
        else:  # an empty row gets the average row, whatever the stop
            shares = np.append(shares[: Shape.WHOLE_ROWS], 0) + np.array([1e-9, 0, 0])
        fraction = holdout_for(int(np.count_nonzero(~self.holes)), fraction, seed).fraction
        hidden = self.hidden_like_holes(shares, fraction, seed)
        return MaskedHoldout(hidden, hidden & ~(hidden | self.holes).all(axis=1, keepdims=True))


def surroundings(
    holes: np.ndarray, asked: np.ndarray, with_runs: bool, timeline: Timeline | None
) -> Surroundings:
    """Of the `asked` ones among a table's holes, row by row."""
    rows, columns = np.nonzero(asked)
    distances = None if timeline is None else np.minimum(*timeline.gaps(holes))[asked]
    known = np.count_nonzero(~holes, axis=1)[rows]
    return Surroundings(rows, columns, shapes_of(holes, with_runs)[asked], known, distances)


@dataclass(frozen=True)
class TableFit:
    resistant: ResistantFit
    errors: HoleErrors | None
    second_pass: SecondPass | None = None
    time_order: TimeOrder | None = None


def fit_cells(cells: CellParts, settings: CompletionSettings, meter: Meter) -> TableFit:
    """A list of entries, or a sparse matrix."""
    if settings.standardize == "auto" and not settings.psd:
        settings = replace(settings, standardize=False)  # ratings share one unit
    resistant = fit_resisting(cells, settings, meter, by_column=False, in_time_order=False)
    low_rank = resistant.low_rank
    return TableFit(resistant, _errors_without_order(low_rank, low_rank.held_predictions(), None))


def fit_table(
    table: DenseTable, cells: CellParts, settings: CompletionSettings, meter: Meter, *, is_weighted: bool
) -> TableFit:
    tuning = settings.tuning
    if settings.standardize == "auto" and table.has_indicators:
        settings = replace(settings, standardize=True)
    holdout = None if settings.psd else table.holdout(tuning.validation_fraction, tuning.seed)
    resistant = fit_resisting(
        cells,
        replace(settings, holdout=holdout),
        meter,
        by_column=True,
        in_time_order=table.timeline is not None,
    )
    low_rank, second_pass = resistant.low_rank, None
    if holdout is not None and table.timeline is not None:
        return _fit_in_order(table, table.timeline, holdout.hidden, resistant)
    predictions = low_rank.held_predictions()
    # A rank, a stop or weights of the user's own describe the low-rank model alone.
    is_plain = tuning.max_rank is None and tuning.stop == "best" and not is_weighted
    if is_plain and predictions is not None and is_narrow(cells.shape):
        calm = low_rank.units.reduced(Cells.joined(cells.without(resistant.wild).parts))
        fit, data = low_rank.fit, low_rank.data
        if chosen := choose_second_pass(calm, data.holdout, fit.rung.best_model, fit.model):
            second_pass, its_predictions = chosen
            predictions = predictions + second_pass.share * (its_predictions - predictions)
    return TableFit(resistant, _errors_without_order(low_rank, predictions, table), second_pass)


def _fit_in_order(
    table: DenseTable, timeline: Timeline, hidden: np.ndarray, resistant: ResistantFit
) -> TableFit:
    low_rank, values = resistant.low_rank, table.values.astype(float)
    values[resistant.wild.rows, resistant.wild.columns] = np.nan
    holes = np.isnan(values)
    hidden = hidden & ~holes
    time_order, predictions = learn_time_order(values, hidden, low_rank.before_refit(), timeline)
    if not hidden.any():
        return TableFit(resistant, None, time_order=time_order)
    held, spreads = surroundings(holes | hidden, hidden, True, timeline), _spreads(low_rank)
    errors = low_rank.matrix.clipped(predictions, held.columns) - values[hidden]
    grid = timeline.spread(values / np.where(spreads > 0, spreads, np.inf))
    counts = _hole_counts(table.holes, with_runs=True)
    hole_errors = HoleErrors.learn(held, errors, spreads, _ignorance(low_rank, grid), counts, with_runs=True)
    return TableFit(resistant, hole_errors, time_order=time_order)


def _errors_without_order(
    low_rank: LowRankFit, predictions: np.ndarray | None, table: DenseTable | None
) -> HoleErrors | None:
    """Each held-out cell also shows the error in an empty row, which gets the average row."""
    if predictions is None:
        return None
    cells, tally, matrix = low_rank.data.held, low_rank.tally, low_rank.matrix
    known = (tally.row_counts - np.bincount(cells.rows, minlength=len(tally.row_counts)))[cells.rows]
    if with_runs := table is not None and table.with_runs:
        holes = table.holes.copy()
        holes[cells.rows, cells.columns] = True
        shapes, counts = shapes_of(holes)[cells.rows, cells.columns], _hole_counts(table.holes, with_runs)
    else:
        shapes, filled = (
            np.where(known > 0, Shape.SINGLE_CELLS, Shape.WHOLE_ROWS),
            np.count_nonzero(tally.row_counts),
        )
        counts = np.zeros((len(Shape), len(tally.counts)), int)
        counts[Shape.SINGLE_CELLS], counts[Shape.WHOLE_ROWS] = (
            filled - tally.counts,
            len(tally.row_counts) - filled,
        )
    values = low_rank.units.restored(cells)
    guesses = matrix.clipped(low_rank.units.restored(replace(cells, values=predictions)), cells.columns)
    errors = np.append(guesses - values, tally.means[cells.columns] - values)
    shapes, known = np.append(shapes, np.full(len(cells), Shape.WHOLE_ROWS)), np.append(known, 0 * known)
    held = Surroundings(np.tile(cells.rows, 2), np.tile(cells.columns, 2), shapes, known)
    return HoleErrors.learn(held, errors, _spreads(low_rank), _ignorance(low_rank, None), counts, with_runs)


def _hole_counts(holes: np.ndarray, with_runs: bool) -> np.ndarray:
    shapes = shapes_of(holes, with_runs)
    return np.array([np.count_nonzero(holes & (shapes == shape), axis=0) for shape in Shape])


def _spreads(low_rank: LowRankFit) -> np.ndarray:
    """Each column's standard deviation. One more value, as far out as is usual, widens a column with few."""
    tally, usual = low_rank.tally, low_rank.matrix.scales[:-1]
    is_constant = (tally.squares == 0) & (tally.counts > 2)
    return np.where(is_constant, 0, np.sqrt((tally.squares + usual**2) / np.maximum(tally.counts, 1)))


def _ignorance(low_rank: LowRankFit, grid: np.ndarray | None) -> Ignorance:
    fit, tally = low_rank.fit, low_rank.tally
    cells = np.count_nonzero(tally.row_counts) * float(np.count_nonzero(tally.counts))
    strengths = np.append(fit.singular_values**2 / cells, fit.model.offsets[0].var())
    return Ignorance.of(strengths, fit.loss, len(tally.counts), grid)
