"""Columns that say something of each row beside its target: its weight, offset, fold or stratum."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tacitfit._cli.sparse.targets import labels_of
from tacitfit._features.categories import find_levels, is_missing, level_codes
from tacitfit._io.table import Table


def _weights(table: Table, name: str) -> np.ndarray:
    if ((weights := table.complete_numbers(name)) < 0).any():
        raise ValueError(f"{table.cell(name, weights < 0)}, but a weight cannot be negative.")
    return weights


def _check_filled(table: Table, name: str, flag: str) -> None:
    if (is_empty := is_missing(table, name)).any():
        raise ValueError(f"{table.cell(name, is_empty)}, but {flag} needs a value in every row.")


def _group_codes(table: Table, name: str) -> np.ndarray:
    _check_filled(table, name, "--fold-group")
    return level_codes(table, name, *find_levels(table, name))


def _strata(table: Table, name: str) -> np.ndarray:
    _check_filled(table, name, "--strata")
    return labels_of(table, name)


def _times(table: Table, name: str) -> np.ndarray:
    if not table.parse(name)[1].any():
        return table.complete_numbers(name)
    dates = pd.to_datetime(table.text(name), format="ISO8601", errors="coerce", utc=True)
    if dates.hasnans:
        raise ValueError(
            f"{table.cell(name, dates.isna())}, but --fold-time takes numbers or dates such as 2024-01-31."
        )
    return dates.tz_convert(None).to_numpy()


# For each flag, the field of the problem that it fills.
ROW_READERS: dict[str, tuple[str, Callable[[Table, str], np.ndarray]]] = {
    "weight": ("weights", _weights),
    "offset": ("offset", Table.complete_numbers),
    "fold_group": ("fold_groups", _group_codes),
    "fold_time": ("fold_times", _times),
    "strata": ("strata", _strata),
}
