"""Which columns of a log hold the user, the item, a rating or a count, and the time."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import pandas as pd

from tacitfit._dates import looks_like_dates
from tacitfit._names import ID_NAME
from tacitfit._notes import listing

# Each is a series of patterns for a whole name, likeliest first.
_USERS, _ITEMS = (
    [rf"({words}) ?(id|no|code|name)?" for words in series]
    for series in (
        ("user|customer|client|visitor|member|reader|listener|uid", "session|basket|order|invoice|row"),
        ("item|product|stock|sku|iid|movie|film|book|isbn|asin|song|track|article", "artist|page|col|column"),
    )
)
_RATINGS = [r"(.* )?(ratings?|stars?|scores?|grade)"]
_COUNTS = [r"(.* )?(count|weight|quantity|qty|clicks|views|plays|purchases|visits|times)|playcount|n"]
_TIMES = [r"(.* )?(time ?stamp|date|datetime|ts|at)|(event )?time|when|day"]
_PRICES = [r"(.* )?(price|amount|cost|revenue)"]
_LEAST_TIMESTAMP = 1e7  # in seconds, April 1970: no rating is as large, and no real time is less
_SAMPLED_ROWS = 200


@dataclass(frozen=True)
class LogColumns:
    """The names of a log's columns. A `value` is neither surely a rating nor surely a count."""

    user: Hashable
    item: Hashable
    time: Hashable | None = None
    rating: Hashable | None = None
    count: Hashable | None = None
    value: Hashable | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame, ids: tuple[Hashable, Hashable] | None = None) -> Self:
        """Find columns by their usual names, or else by their order. Numbers may still be text."""
        sample = frame.iloc[:: len(frame) // _SAMPLED_ROWS + 1]
        user, item = ids or named_ids(list(frame))
        names = [name for name in frame if name not in (user, item)]
        dates = [name for name in names if _named([name], _TIMES) is not None or _are_dates(sample[name])]
        unnamed = (name for name in names if name not in dates)
        user, item = (next(unnamed, None) if name is None else name for name in (user, item))
        if user is None or item is None:
            raise ValueError(
                f"A log needs a column of users and one of items, and has {listing(list(frame))}."
            )
        others = [name for name in unnamed if not ID_NAME.search(str(name))]
        numbers = {name: pd.to_numeric(sample[name], errors="coerce") for name in others}
        stamps = [name for name in others if numbers[name].median() >= _LEAST_TIMESTAMP]
        others = [name for name in others if name not in stamps and _named([name], _PRICES) is None]
        is_last = len(others) == 1 and numbers[others[0]].count() > 0
        rating, count = _named(others, _RATINGS), _named(others, _COUNTS)
        value = _named(others, ["value"]) or (others[0] if is_last else None)
        is_named = rating is not None or count is not None
        return cls(user, item, next(iter(dates + stamps), None), rating, count, None if is_named else value)


def named_ids(names: list[Hashable]) -> tuple[Hashable | None, Hashable | None]:
    """Return the columns whose names say that they hold users and items."""
    return _named(names, _USERS), _named(names, _ITEMS)


def _named(names: list[Hashable], patterns: list[str]) -> Hashable | None:
    words = {name: re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", str(name)).strip().lower() for name in names}
    return next((name for pattern in patterns for name in names if re.fullmatch(pattern, words[name])), None)


def _are_dates(cells: pd.Series) -> bool:
    return cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype) or looks_like_dates(cells)
