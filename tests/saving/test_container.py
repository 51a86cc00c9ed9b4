import datetime as dt
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from tacitfit._estimators.rollback import rolling_back
from tacitfit._storage.container import read_model, write_model
from tacitfit._storage.records import revived, storable

LABELS = [
    pd.NA,
    pd.NaT,
    pd.Timestamp("2024-03-01 00:00:00.000000001"),
    pd.Timestamp("2024-10-27 01:30Z").tz_convert("Europe/Oslo"),  # the second 02:30 of that night
    pd.Timestamp("2024-03-01T12:00+05:30"),
    dt.datetime(2024, 3, 1, 12, tzinfo=ZoneInfo("America/Lima")),
    dt.datetime(2024, 3, 1, 12),
    dt.date(2024, 2, 29),
    dt.time(23, 59, 1),
    pd.Timedelta(3, "ns"),
    dt.timedelta(-1, 2, 3),
    np.datetime64("2024-03-01T00:00:00.000000001"),
    np.timedelta64(3, "M"),
    pd.Period("2024Q1", "Q-MAR"),
    pd.Period("2024-03-01", "W-TUE"),
    pd.Interval(pd.Timestamp("2024"), pd.Timestamp("2025"), "left"),
    Decimal("1.10"),
    Fraction(1, 3),
    UUID(int=7),
    Path("a/b"),
    b"\xff\x00",
    ("a", dt.date(2024, 1, 1)),
    frozenset([1]),
    {2},
    range(1, 9, 2),
]


@pytest.fixture
def through_a_file(tmp_path):
    def send(value):
        write_model(tmp_path / "model", {"value": value})
        return revived(read_model(tmp_path / "model"))["value"]

    return send


def test_every_kind_of_label_comes_back_as_it_was(through_a_file):
    assert list(map(repr, through_a_file(LABELS))) == list(map(repr, LABELS))


def test_arrays_of_objects_and_series_keep_their_shape_and_index(through_a_file):
    grid, series = np.array([["a", 1], [None, 2.5]], object), pd.Series([2.0, 0.0], ["age", "sex"])
    np.testing.assert_array_equal(through_a_file(grid), grid, strict=True)
    pd.testing.assert_series_equal(through_a_file(series), series)


def test_only_a_marked_dataclass_is_saved(through_a_file):
    @dataclass
    class Pair:
        first: object
        second: object

    with pytest.raises(TypeError, match="cannot hold the Pair"):
        through_a_file(Pair(1, 2))
    storable(Pair)
    assert through_a_file(Pair([Pair(1, "a")], {"b": (2,)})) == Pair([Pair(1, "a")], {"b": (2,)})


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_rolling_back_restores_changed_removed_and_added_attributes(error):
    class Estimator:
        pass

    estimator = Estimator()
    estimator.changed, estimator.removed = 1, 2
    with pytest.raises(error), rolling_back(estimator):
        estimator.changed = estimator.added = 3
        del estimator.removed
        raise error
    assert vars(estimator) == {"changed": 1, "removed": 2}
