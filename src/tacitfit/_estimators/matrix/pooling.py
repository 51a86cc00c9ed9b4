"""Rubin's rules, which join the analyses of several completed tables."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from tacitfit._checks import check_positive, check_share


def pool(
    estimates: Any, standard_errors: Any, *, coverage: float = 0.95, df: float | None = None
) -> pd.DataFrame:
    """Combine the estimates from the tables of `MatrixCompleter.sample` by Rubin's rules.

    Parameters
    ----------
    estimates, standard_errors : one item for each table: a number, an array, or a Series with names.
    coverage : of the confidence interval.
    df : the residual degrees of freedom of one analysis, for Barnard and Rubin's small-sample correction.

    Returns
    -------
    A DataFrame with a row for each quantity: its estimate, standard_error, df, low, high, p_value (against
    zero) and missing_information, which is the fraction of the information that the holes cost.
    """
    check_share(coverage=coverage)
    values, errors = _by_table("estimates", estimates), _by_table("standard_errors", standard_errors)
    if values.shape != errors.shape:
        raise ValueError(
            f"estimates and standard_errors have different shapes, {values.shape} and {errors.shape}."
        )
    if set(values.columns) == set(errors.columns) and values.columns.is_unique:
        errors = errors[values.columns]
    elif not any(isinstance(each.columns, pd.RangeIndex) for each in (values, errors)):
        raise ValueError("estimates and standard_errors name different quantities.")
    if (count := len(values)) < 2:
        raise ValueError(f"Rubin's rules need the estimates from at least 2 tables; got {count}.")
    if (errors.to_numpy() < 0).any():
        raise ValueError("standard_errors must not be negative.")
    estimate, between = (
        values.to_numpy().mean(axis=0),
        (1 + 1 / count) * values.to_numpy().var(axis=0, ddof=1),
    )
    total = np.mean(errors.to_numpy() ** 2, axis=0) + between
    share, error = between / np.where(total > 0, total, 1), np.sqrt(total)
    with np.errstate(divide="ignore", invalid="ignore"):  # tables that agree exactly have infinite freedom
        freedom = (count - 1) / share**2
        if df is not None:
            check_positive(df=df)
            freedom = 1 / (1 / freedom + (df + 3) / ((df + 1) * df * (1 - share)))
        reach, p_value = (
            error * stdtrit(freedom, (1 + coverage) / 2),
            2 * stdtr(freedom, -np.abs(estimate / error)),
        )
    columns = {
        "estimate": estimate,
        "standard_error": error,
        "df": freedom,
        "low": estimate - reach,
        "high": estimate + reach,
        "p_value": p_value,
        "missing_information": share + (1 - share) * 2 / (freedom + 3),
    }
    return pd.DataFrame(columns, values.columns)


def _by_table(name: str, values: Any) -> pd.DataFrame:
    try:
        table = pd.DataFrame(values if isinstance(values, pd.DataFrame) else list(values), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold a number, or a flat list of numbers, for each table.") from error
    if not np.isfinite(table.to_numpy()).all():
        raise ValueError(f"{name} has a missing or infinite value. Every table must give every quantity.")
    return table
