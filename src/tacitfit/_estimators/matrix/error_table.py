"""A completer's held-out errors, for each column of numbers and for the table as a whole."""

import numpy as np
import pandas as pd

from tacitfit._lowrank.filling.filler import Filler
from tacitfit._lowrank.filling.patterns import Pattern
from tacitfit._lowrank.filling.table_model import TableModel

# Columns are taken to share a unit only if their standard deviations are within this factor of the median.
_ALIKE = 4


def error_table(filler: Filler, column_ids: np.ndarray) -> pd.DataFrame:
    """Return the RMSE for each column and pattern, and the number of held-out cells behind each row."""
    model, columns = _model_and_columns(filler)
    sizes, counts = np.full((len(Pattern), columns.shape[1]), np.nan), np.zeros(columns.shape[1], int)
    if (errors := model.errors) is not None:
        unit = errors.spreads[columns].max(axis=0)
        # Each series counts by its holes, so that the figure is the one to expect of them.
        weights = (errors.hole_counts[:, columns] + 1e-9) * (
            errors.spreads[columns] / np.where(unit > 0, unit, 1)
        ) ** 2
        squares = np.sum(weights * errors.squares()[:, columns], axis=1)
        sizes = unit * np.sqrt(squares / np.sum(errors.hole_counts[:, columns] + 1e-9, axis=1))
        sizes, counts = (
            np.where(errors.are_shown(columns), sizes, np.nan),
            errors.held_counts[columns].sum(axis=0),
        )
    measured = _measured(filler)
    table = pd.DataFrame(sizes.T, column_ids[measured], [pattern.words for pattern in Pattern])
    return table.assign(cells=counts)


def shares_a_unit(filler: Filler) -> bool:
    """Say whether the columns of numbers are alike enough for one RMSE to mean anything."""
    model, numbers = filler.model, _measured(filler)
    if len(numbers) < 2:
        return True
    spreads = model.errors.spreads[numbers] if model.errors else np.ones(1)
    ratios = spreads[spreads > 0] / np.median(spreads[spreads > 0]) if spreads.any() else np.ones(1)
    return not np.ptp(model.matrix.scales[:-1][numbers]) and bool(
        max(ratios.max(), 1 / ratios.min()) <= _ALIKE
    )


def expected_errors(filler: Filler) -> dict[str, float]:
    """Return the RMSE to expect on the fitted table's holes, over all and by pattern, under its name."""
    model, columns = _model_and_columns(filler)
    if (errors := model.errors) is None:
        return {}
    squares, counts = (each[:, columns.ravel()] for each in (errors.squares(), errors.hole_counts))
    counts, unit, words = counts * ~np.isnan(squares), 1.0, ", in standard deviations"
    if shares_a_unit(filler):
        unit, words = errors.spreads.max() or 1, ""
        squares = squares * (errors.spreads[columns.ravel()] / unit) ** 2
    totals, counts = np.nansum(counts * squares, axis=1), counts.sum(axis=1)
    if not counts.any():
        return {}
    parts = {"the holes": slice(None)}
    if np.count_nonzero(counts) > 1:
        parts |= {each.words: slice(each, each + 1) for each in Pattern if counts[each]}
    return {
        f"RMSE on {name}{words}": float(unit * np.sqrt(totals[at].sum() / counts[at].sum()))
        for name, at in parts.items()
    }


def _model_and_columns(filler: Filler) -> tuple[TableModel, np.ndarray]:
    """Return the model that fills the numbers, and its columns: a row of them for each series."""
    if wide := filler.side_by_side:
        return wide.model, np.arange(len(wide.labels) * len(wide.columns)).reshape(len(wide.labels), -1)
    return filler.model, _measured(filler)[None]


def _measured(filler: Filler) -> np.ndarray:
    """Return the columns of the stacked table that had cells held out as numbers."""
    return filler.side_by_side.columns if filler.side_by_side else np.flatnonzero(filler.valid.is_number)
