"""Labels that JSON has no type for, such as dates, each as plain values from which it can be rebuilt."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd


class Spelling(NamedTuple):
    kind: type
    spell: Callable[[Any], Any]
    rebuild: Callable[[Any], Any]


def _zone_name(time: dt.datetime) -> str | None:
    """By zoneinfo or pytz. A time in any other zone keeps its offset, and so still equals itself."""
    return getattr(time.tzinfo, "key", None) or getattr(time.tzinfo, "zone", None)


def _in_zone(time: Any, zone: str | None) -> Any:
    return time.astimezone(ZoneInfo(zone)) if zone else time


def _numpy_time(kind: type) -> Spelling:
    return Spelling(
        kind,
        lambda time: [time.astype(np.int64), time.dtype.str],
        lambda parts: np.int64(parts[0]).astype(parts[1]),
    )


# The tags are part of the file format. A subclass comes before its parent.
SPELLINGS = {
    "na": Spelling(type(pd.NA), lambda _: None, lambda _: pd.NA),
    "nat": Spelling(type(pd.NaT), lambda _: None, lambda _: pd.NaT),
    "timestamp": Spelling(
        pd.Timestamp,
        lambda time: [time.isoformat(), time.unit, _zone_name(time)],
        lambda parts: _in_zone(pd.Timestamp(parts[0]).as_unit(parts[1]), parts[2]),
    ),
    "datetime": Spelling(
        dt.datetime,
        lambda time: [time.isoformat(), _zone_name(time)],
        lambda parts: _in_zone(dt.datetime.fromisoformat(parts[0]), parts[1]),
    ),
    "date": Spelling(dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": Spelling(dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "duration": Spelling(pd.Timedelta, pd.Timedelta.to_timedelta64, pd.Timedelta),
    "timedelta": Spelling(
        dt.timedelta,
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: dt.timedelta(*parts),
    ),
    "datetime64": _numpy_time(np.datetime64),
    "timedelta64": _numpy_time(np.timedelta64),
    "period": Spelling(
        pd.Period,
        lambda period: [period.ordinal, period.freqstr],
        lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
    ),
    "interval": Spelling(
        pd.Interval, lambda span: [span.left, span.right, span.closed], lambda parts: pd.Interval(*parts)
    ),
    "decimal": Spelling(Decimal, str, Decimal),
    "fraction": Spelling(Fraction, str, Fraction),
    "uuid": Spelling(UUID, str, UUID),
    "path": Spelling(Path, str, Path),
    "bytes": Spelling(bytes, bytes.hex, bytes.fromhex),
    "tuple": Spelling(tuple, list, tuple),
    "frozenset": Spelling(frozenset, list, frozenset),
    "set": Spelling(set, list, set),
    "range": Spelling(range, lambda span: [span.start, span.stop, span.step], lambda parts: range(*parts)),
    "index": Spelling(pd.Index, pd.Index.to_numpy, pd.Index),
    "series": Spelling(
        pd.Series, lambda series: [series.to_numpy(), series.index], lambda parts: pd.Series(*parts)
    ),
}
