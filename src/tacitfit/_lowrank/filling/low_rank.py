"""The low-rank fit of some cells, from their own units and back."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import cycle
from operator import add
from typing import Any

import numpy as np

from tacitfit._flow.progress import Meter
from tacitfit._lowrank.completion.bounds import choose_bounds
from tacitfit._lowrank.completion.holdouts import fold_count, holdout_for
from tacitfit._lowrank.completion.problem import CompletionData, CompletionOptions
from tacitfit._lowrank.completion.symmetric_units import choose_symmetric_units
from tacitfit._lowrank.completion.tally import Tally
from tacitfit._lowrank.completion.units import Choice, MatrixUnits, check_size, choose_units
from tacitfit._lowrank.predict.completed import Completed
from tacitfit._lowrank.predict.fold_in import stopping_time
from tacitfit._lowrank.predict.normal import NormalRows
from tacitfit._lowrank.tuning.fitting import Fit, MatrixSettings, fit_flow
from tacitfit._memory import check_fits
from tacitfit._operators.entries import CellParts, Cells, GroupedEntries, Holdout

# A step holds about six float32 copies of the factors.
_BYTES_PER_FACTOR_CELL = 24


@dataclass(frozen=True)
class CompletionSettings:
    """With no `holdouts`, scattered cells are held out."""

    tuning: MatrixSettings
    psd: bool
    offsets: bool
    standardize: Choice
    clip: Choice
    robust: Choice
    device: Any
    holdouts: list[Holdout] | None = None


@dataclass(frozen=True)
class LowRankFit:
    fit: Fit
    settings: CompletionSettings
    units: MatrixUnits
    tally: Tally
    data: CompletionData
    matrix: Completed

    @property
    def fold_in_time(self) -> float:
        points, best = self.fit.chosen.run.points, self.fit.best_index
        return stopping_time(points[-1 if best is None else best].train_loss, self.fit.loss)

    def normal_rows(self) -> NormalRows:
        return self.matrix.normal_rows(np.append(self.tally.row_counts > 0, False), self.fold_in_time)

    def held_predictions(self) -> list[Cells]:
        """Return the cells that each fold was scored on, with predictions in the data's units for values."""
        if self.fit.errors is None:
            return [Cells.empty() for _ in self.data.holdouts]
        return [
            replace(each, values=self.units.restored(each)) for each in self.data.predictions(self.fit.errors)
        ]

    def before_refit(self) -> list[np.ndarray]:
        """Return the whole matrix in the data's units, as each fold had it without its held-out cells."""
        matrices = []
        for model, held in zip(cycle(self.fit.chosen.best_models), self.held_predictions()):
            left, right = model.stacked()
            matrix = self.matrix.centres[:-1] + self.matrix.scales[:-1] * (left @ right.T)
            matrix[held.rows, held.columns] = held.values
            matrices.append(self.matrix.clipped(matrix))
        return matrices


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
    fraction = tuning.validation_fraction
    folds = range(fold_count(tally.count, fraction, cells.shape))
    holdouts = settings.holdouts or [holdout_for(tally.count, fraction, tuning.seed, fold) for fold in folds]
    data = CompletionData(
        GroupedEntries.grouped(cells.pool, cells.changed(_reduced, units).parts, counts),
        holdouts[:1] if tuning.is_pilot else holdouts,
        CompletionOptions(offsets=offsets, free_columns=units.by_column, device=settings.device),
    )
    fit = fit_flow(data, tuning.in_units_of(units.unit), meter)
    # Clipping would make a positive semidefinite matrix indefinite.
    clip = False if settings.psd and settings.clip == "auto" else settings.clip
    matrix = Completed.of(fit.model, units, choose_bounds(tally, clip, units.by_column))
    return LowRankFit(fit, settings, units, tally, data, matrix)


def _reduced(cells: Cells, units: MatrixUnits) -> Cells:
    return units.reduced(cells)
