"""PLINK's rules for samples: how their ids are matched, and which phenotypes are missing."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._notes import counted, listing

MISSING_MARKS = ("-9", "NONE")  # in phenotypes and covariates alike
_NO_FAMILY = {"0"}


def positions_of_samples(fam: pd.DataFrame, ids: pd.Index) -> np.ndarray:
    """Find each sample's place among the ids, or -1. They are sample ids, or family and sample ids, as text.

    Family ids count unless one side has none, which PLINK writes as 0.
    """
    levels = [ids.get_level_values(level) for level in range(ids.nlevels)][-2:]
    if len(levels) == 2 and _NO_FAMILY in (set(levels[0].astype(str)), set(fam["family"])):
        levels = levels[1:]
    keys = fam[["family", "id"][-len(levels) :]].copy()
    for name, level in zip(keys, levels, strict=True):
        if level.dtype.kind in "iu":  # pandas reads 007 as 7
            keys[name] = keys[name].str.replace(r"^0+(?=\d+$)", "", regex=True)
    ours, theirs = (
        pd.MultiIndex.from_frame(keys),
        pd.MultiIndex.from_arrays([ids.astype(str) for ids in levels]),
    )
    if (repeated := theirs[theirs.duplicated() & theirs.isin(ours)]).size:
        raise ValueError(f"The sample {' '.join(repeated[0])!r} has more than one row in the table.")
    distinct = ours[~fam.index.duplicated()]
    if (repeated := distinct[distinct.duplicated()]).size:
        advice = " Match by family id (FID) and sample id (IID) together." * (len(levels) == 1)
        raise ValueError(f"Several samples in the .fam have the id {' '.join(repeated[0])!r}.{advice}")
    places = np.flatnonzero(~theirs.duplicated())
    positions = np.append(places, -1)[theirs[places].get_indexer(ours)]
    if positions.max() < 0:
        there, here = (listing([*map(" ".join, side[:2])]) for side in (theirs, ours))
        advice = " Both FID and IID must agree; remove FID to match by IID alone." * (len(levels) == 2)
        raise ValueError(
            f"No sample is in the table, whose ids are like {there}. "
            f"Those of the .fam are like {here}.{advice}"
        )
    return positions


def ids_of_rows(table: pd.DataFrame | pd.Series) -> pd.Index:
    """The index, unless columns called IID and FID say more."""
    columns = {str(name).lstrip("#").upper(): name for name in getattr(table, "columns", ())}
    if table.index.nlevels > 1:
        is_reversed = [str(name).lstrip("#").upper() for name in table.index.names] == ["IID", "FID"]
        return table.index.swaplevel() if is_reversed else table.index
    ids = pd.Index(table[columns["IID"]]) if "IID" in columns else table.index
    return pd.MultiIndex.from_arrays([table[columns["FID"]], ids]) if "FID" in columns else ids


def _is_marked_missing(values: pd.Series) -> np.ndarray:
    return values.isin([-9, *MISSING_MARKS]).to_numpy(bool)


def is_unknown_status(values: np.ndarray) -> np.ndarray:
    """A mask of the zeros among 1 for a control and 2 for a case. A column of 0 and 1 has none."""
    return (values == 0) & (set(values[~np.isnan(values)]) == {0, 1, 2})


def check_phenotypes(y: Any, may_be_case_control: bool = True) -> None:
    """Refuse a target for genotypes that still holds one of PLINK's marks for a missing phenotype."""
    for _, values in pd.DataFrame(y).items():
        is_missing = _is_marked_missing(values)
        if may_be_case_control and values.dtype.kind in "iuf" and not is_missing.any():
            is_missing = is_unknown_status(values.to_numpy(float, na_value=np.nan))
        if is_missing.any():
            raise ValueError(
                f"y is {values[is_missing].iloc[0]} in {counted(is_missing.sum(), 'row')}, which to PLINK "
                "is a missing phenotype (0 is, beside 1 for a control and 2 for a case). "
                "`genotypes, y = genotypes.align(y)` drops those samples. If these are real values, "
                "give classes as categories, or name the family."
            )


def measured_columns(frame: pd.DataFrame) -> list[Any]:
    return [name for name in frame if str(name).lstrip("#").upper() not in ("FID", "IID")]


def without_marks(frame: pd.DataFrame) -> pd.DataFrame:
    frame, names = frame.copy(), measured_columns(frame)
    for name in names:
        if (is_missing := _is_marked_missing(frame[name])).any():
            frame[name] = frame[name].mask(is_missing)
            with suppress(ValueError, TypeError):  # NONE had made text of a column of numbers
                frame[name] = pd.to_numeric(frame[name])
        if len(names) == 1 and frame[name].dtype.kind in "iuf":  # among several, it may be a covariate
            frame[name] = frame[name].mask(is_unknown_status(frame[name].to_numpy(float, na_value=np.nan)))
    return frame
