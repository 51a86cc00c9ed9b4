"""The fit of one matrix with holes: its low rank, what a dense table adds to that, and its errors."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tacitfit._flow.progress import Meter
from tacitfit._lowrank.filling.dense_table import DenseTable
from tacitfit._lowrank.filling.held_out import errors_by_pattern, scattered_errors
from tacitfit._lowrank.filling.holed_table import HoledTable, row_fingerprints
from tacitfit._lowrank.filling.low_rank import CompletionSettings, LowRankFit
from tacitfit._lowrank.filling.outlier_rule import Outliers
from tacitfit._lowrank.filling.outliers import fit_robustly
from tacitfit._lowrank.filling.second_pass import choose_second_pass, is_narrow
from tacitfit._lowrank.filling.table_model import TableModel
from tacitfit._lowrank.filling.time_order import learn_time_order
from tacitfit._operators.entries import Block, CellParts
from tacitfit._operators.pools import Pool
from tacitfit._selection.one_standard_error import choose_simplest


class Job(NamedTuple):
    """What every fit needs besides its data."""

    settings: CompletionSettings
    pool: Pool
    meter: Meter
    weights: Any = None
    needs_order: bool = False
    """If not, a time order is used only where it helps."""


class TableFit(NamedTuple):
    model: TableModel
    low_rank: LowRankFit
    held_errors: tuple[np.ndarray, ...] = ()
    """For rows in time order, a table for each fold with the errors of its cells, and NaN elsewhere."""


def fit_cells(cells: CellParts, job: Job) -> TableFit:
    """Fit a list of entries."""
    settings = job.settings
    if settings.standardize == "auto" and not settings.psd:
        settings = replace(settings, standardize=False)  # ratings share one unit
    low_rank, outliers = fit_robustly(cells, settings, job.meter, by_column=False, in_time_order=False)
    return TableFit(replace(_model(low_rank, outliers), errors=scattered_errors(low_rank)), low_rank)


def fit_sparse(table: HoledTable, job: Job) -> TableFit:
    cells, fingerprints = _cells(table, job)
    model, low_rank, _ = fit_cells(cells, job)
    return TableFit(replace(model, fingerprints=fingerprints), low_rank)


def fit_dense(table: DenseTable, job: Job, hidden: list[np.ndarray] | None = None) -> TableFit:
    """Fit a dense table. `hidden` has each fold's cells, if they must be those of another fit."""
    settings, tuning, is_ordered = job.settings, job.settings.tuning, table.order is not None
    if settings.standardize == "auto" and table.has_indicators:
        settings = replace(settings, standardize=True)
    if not (settings.psd or hidden):
        hidden = table.cells_to_hold_out(tuning.validation_fraction, tuning.seed)
    if hidden:
        settings = replace(settings, holdouts=list(map(table.holdout, hidden)))
    cells, fingerprints = _cells(HoledTable(table.values), job)
    low_rank, outliers = fit_robustly(cells, settings, job.meter, by_column=True, in_time_order=is_ordered)
    model = replace(_model(low_rank, outliers), fingerprints=fingerprints)
    # A rank, a stop or weights of the user's own describe the low-rank model alone.
    is_plain = tuning.max_rank is None and tuning.stop == "best" and job.weights is None
    tries_second_pass = is_plain and low_rank.fit.errors is not None and is_narrow(cells.shape)
    if not (is_ordered or (low_rank.fit.errors is not None and (tries_second_pass or hidden))):
        return TableFit(replace(model, errors=scattered_errors(low_rank)), low_rank)

    inliers, guesses = table.values.astype(float), low_rank.before_refit()
    if outliers:
        inliers[outliers.rows, outliers.columns] = np.nan
    places = np.ogrid[: len(inliers), : inliers.shape[1]]
    hidden = [each.picks(*places) & ~np.isnan(inliers) for each in low_rank.data.holdouts]
    if tries_second_pass and (chosen := choose_second_pass(inliers, low_rank, hidden, guesses)):
        model, guesses = replace(model, second_pass=chosen[0]), chosen[1]
    measure = partial(errors_by_pattern, low_rank, table, inliers, hidden)
    model = replace(model, errors=measure(guesses, in_order=False))
    if is_ordered:
        time_order, in_order = learn_time_order(inliers, hidden, guesses, table.timeline, table.patterns)
        in_order = list(map(model.matrix.clipped, in_order))
        if job.needs_order or _helps(table, hidden, guesses, in_order, time_order.spreads):
            errors, guesses = measure(in_order, in_order=True), in_order
            model = replace(model, time_order=time_order, errors=errors, errors_without_order=model.errors)
    folds = zip(hidden, guesses, strict=True) if is_ordered else ()
    return TableFit(model, low_rank, tuple(np.where(mask, guess - inliers, np.nan) for mask, guess in folds))


def _helps(
    table: DenseTable,
    hidden: list[np.ndarray],
    plain: list[np.ndarray],
    rich: list[np.ndarray],
    spreads: np.ndarray,
) -> bool:
    """Compare two fills of each fold on its held-out cells, in their columns' standard deviations."""
    units = np.where(spreads > 0, spreads, np.inf)
    losses = [
        np.concatenate(
            [((guess - table.values) / units)[mask] ** 2 for guess, mask in zip(fill, hidden, strict=True)]
        )
        for fill in (plain, rich)
    ]
    return bool(len(losses[0]) and choose_simplest(losses))


def _cells(table: HoledTable, job: Job) -> tuple[CellParts, np.ndarray]:
    """Return the table's weighted cells, and the fingerprints of its rows."""
    spans = table.spans(dense=False)
    parts = job.pool.keep(table.cells, [(span, job.weights) for span in spans])
    whole_rows = parts if job.weights is None else map(table.cells, spans)
    return CellParts(job.pool, parts, table.shape), np.concatenate(
        list(map(row_fingerprints, whole_rows, spans))
    )


def _model(low_rank: LowRankFit, outliers: Outliers | None) -> TableModel:
    rows, columns = (
        np.concatenate([*low_rank.data.entries.fetch(side, Block.counts), [0]]) for side in (0, -1)
    )
    return TableModel(low_rank.matrix, rows, columns, low_rank.fold_in_time, np.empty(0, np.uint64), outliers)
