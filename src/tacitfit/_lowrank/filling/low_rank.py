"""The low-rank fit of some cells, from their own units and back."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from tacitfit._flow.progress import Meter
from tacitfit._lowrank.completion.bounds import choose_bounds
from tacitfit._lowrank.completion.problem import CompletionData, CompletionOptions, holdout_for
from tacitfit._lowrank.completion.symmetric_units import choose_symmetric_units
from tacitfit._lowrank.completion.tally import Tally
from tacitfit._lowrank.completion.units import Choice, MatrixUnits, check_size, choose_units
from tacitfit._lowrank.predict.completed import Completed
from tacitfit._lowrank.predict.fold_in import stopping_time
from tacitfit._lowrank.predict.rows import Filler
from tacitfit._lowrank.tuning.fitting import Fit, MatrixSettings, fit_flow
from tacitfit._memory import check_fits
from tacitfit._operators.entries import CellParts, Cells, GroupedEntries, Holdout

# A step holds about six float32 copies of the factors.
_BYTES_PER_FACTOR_CELL = 24


@dataclass(frozen=True)
class CompletionSettings:
    """`holdout` None holds out scattered cells."""

    tuning: MatrixSettings
    psd: bool
    offsets: bool
    standardize: Choice
    clip: Choice
    robust: Choice
    device: Any
    holdout: Holdout | None = None


@dataclass(frozen=True)
class LowRankFit:
    fit: Fit
    units: MatrixUnits
    tally: Tally
    data: CompletionData
    matrix: Completed

    @property
    def fold_in_time(self) -> float:
        points, best = self.fit.rung.run.points, self.fit.best_index
        return stopping_time(points[-1 if best is None else best].train_loss, self.fit.loss)

    def filler(self) -> Filler:
        return Filler(self.matrix, np.append(self.tally.row_counts > 0, False), self.fold_in_time, None)

    def held_predictions(self) -> np.ndarray | None:
        """Of `data.held`, in the flow's units; None if nothing was held out."""
        errors = self.fit.errors
        return None if errors is None else self.data.held.values + self.data.unweighted(errors)

    def before_refit(self) -> np.ndarray:
        """The whole matrix in the data's units, as it was without the held-out cells."""
        left, right = self.fit.rung.best_model.stacked()
        matrix = left @ right.T
        if (predictions := self.held_predictions()) is not None:
            matrix[self.data.held.rows, self.data.held.columns] = predictions
        return self.matrix.in_data_units(matrix)


def fit_low_rank(cells: CellParts, settings: CompletionSettings, meter: Meter) -> LowRankFit:
    cells, tuning = cells.changed(Cells.mirrored) if settings.psd else cells, settings.tuning
    width = min(tuning.widest, *cells.shape)
    needed = _BYTES_PER_FACTOR_CELL * sum(cells.shape) * width
    check_fits(needed, f"A {cells.shape} matrix of rank {width}", "Lower max_rank.")
    tally = reduce(add, cells.fetch(Tally.of, cells.shape))
    if tally.count == 0:
        raise ValueError("There are no observed entries: every value is missing or has a weight of 0.")
    check_size("the values", tally.magnitudes.max())
    offsets = settings.offsets and not settings.psd
    if settings.psd:
        units = choose_symmetric_units(cells, tally, settings.standardize)
    else:
        units = choose_units(tally, centre=offsets, standardize=settings.standardize)
    counts = [tally.row_counts, tally.counts][: 1 if settings.psd else 2]
    data = CompletionData(
        GroupedEntries.grouped(cells.pool, cells.changed(_reduced, units).parts, counts),
        settings.holdout or holdout_for(tally.count, tuning.validation_fraction, tuning.seed),
        CompletionOptions(offsets=offsets, free_columns=units.by_column, device=settings.device),
    )
    fit = fit_flow(data, tuning.in_units_of(units.unit), meter)
    # Clipping would make a positive semidefinite matrix indefinite.
    clip = False if settings.psd and settings.clip == "auto" else settings.clip
    matrix = Completed.of(fit.model, units, choose_bounds(tally, clip, units.by_column))
    return LowRankFit(fit, units, tally, data, matrix)


def _reduced(cells: Cells, units: MatrixUnits) -> Cells:
    return units.reduced(cells)
