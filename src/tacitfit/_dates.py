"""Dates and durations written as text, in their usual spellings."""

import re
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th)?"
_DATE = re.compile(
    r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|{_DAY}[ -]?{_MONTH}[ ,-]*\d\d(\d\d)?|{_MONTH} {_DAY},? \d{{4}}|\d{{4}}[ -]{_MONTH}[ -]\d\d?)"
    rf"([ T,].*)?|{_MONTH}[ -]\d\d(\d\d)?|(1[89]|20)\d\d([-/M](0[1-9]|1[0-2])|[ -]?Q[1-4])|Q[1-4][ -]\d{{4}}",
    re.IGNORECASE,
)
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d(\d\d){0,3})?")
_SWAPPABLE = re.compile(r"(?<![\d/-])(\d\d?)[-/](\d\d?)[-/]\d\d")
_PACKED_FORMAT = "%Y%m%d%H%M%S"
_DURATION = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?|(?P<sign>-))?(?P<h>\d+)(?::|\.(?=\d\d\.00$))(?P<m>[0-5]\d)"
    r"(?:(?::|(?<=\.\d\d)\.)(?P<s>[0-5]\d(?:\.\d+)?))?(?: ?(?P<half>[AaPp])[Mm])?"
)
# Forms that pandas guesses no format for. In the first, {0} and {1} are the day and month in either order.
_NUMBERED_DAYS = ("{0}/{1}/%y", "{0}-{1}-%y", "{0}/{1}/%Y", "{0}-{1}-%Y")
_OTHER_DAYS = (
    "%d.%m.%y",
    "%d-%b-%y",
    "%d %b %y",
    "%d%b%Y",
    "%d%b%y",
    "%b-%y",
    "%b-%Y",
    "%b %Y",
    "%B %Y",
    "%YM%m",
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_MOST_SPELLINGS = 6  # in one column; each costs a pass over it
_SAMPLED_CELLS = 200
_FEWEST_STEPS = 5  # fewer dates are even, or in order, by chance
_EVEN_STEPS = 1.2  # the longest step over the usual one; months differ by less


class DateError(ValueError):
    """A cell that cannot be read as a date. The message finishes a sentence that names the cell."""

    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


def looks_like_dates(cells: pd.Series) -> bool:
    """Whether most cells are spelled as dates, or all are whole numbers such as 20240131."""
    known = cells.dropna()
    sample = [*map(_as_text, known.iloc[:: len(known) // _SAMPLED_CELLS + 1])]
    if sample and all(len(text) >= len("20240131") and _PACKED_DATE.fullmatch(text) for text in sample):
        return True
    return sum(bool(_DATE.fullmatch(text)) for text in sample) > len(sample) / 2


def is_day_first(texts: Iterable[object]) -> bool | None:
    """Tell whether dates such as 31/01/2024 show the day first, or the month, or neither."""
    for found in filter(None, (_SWAPPABLE.search(str(text)) for text in texts)):
        if (first := int(found[1]) > 12) or int(found[2]) > 12:
            return first
    return None


def parse_dates(cells: pd.Series, usually_day_first: bool | None = None) -> pd.Series:
    """Read each cell as a datetime64[us], in UTC if it has a zone. A null stays a null.

    Raises DateError if a cell is no date, or if the order of day and month cannot be told.
    """
    codes, distinct = pd.factorize(cells)
    texts = pd.Series([*map(_as_text, distinct)], dtype=object)
    month_first = _read(texts, day_first=False)
    may_swap = any(map(_SWAPPABLE.search, texts))
    day_first = _read(texts, day_first=True) if may_swap else month_first
    if usually_day_first is not None and is_day_first(texts) is None:
        month_first = day_first = day_first if usually_day_first else month_first
    dates = min(month_first, day_first, key=_faults)
    if (is_unread := np.isnat(dates)).any():
        raise DateError(int(np.argmax(codes == is_unread.argmax())), "which is not a date like the others.")
    if _faults(month_first) == _faults(day_first) and (differs := month_first != day_first).any():
        raise DateError(
            int(np.argmax(codes == differs.argmax())),
            "and no date in the column shows whether the day or the month comes first. "
            "Write the dates with the year first, as in 2024-01-31.",
        )
    return pd.Series(np.append(dates, np.datetime64("NaT", "us"))[codes], cells.index, name=cells.name)


def parse_durations(cells: pd.Series) -> pd.Series | None:
    """Read cells such as 26:30, 6:15:30 PM and "2 days 01:00:00" as timedelta64[us], if all are like that."""
    known = cells.dropna()
    if known.empty or not _DURATION.fullmatch(known.iloc[0]) or not known.str.fullmatch(_DURATION).all():
        return None
    parts = cells.str.extract(_DURATION)
    days, hours, minutes, seconds = (parts[name].astype(float) for name in ("days", "h", "m", "s"))
    hours = hours.where(parts["half"].isna(), hours % 12 + 12 * parts["half"].isin(["P", "p"]))
    clock = (3600 * hours + 60 * minutes + seconds.fillna(0)) * np.where(parts["sign"].isna(), 1, -1)
    microseconds = (1e6 * (86_400 * days.fillna(0) + clock)).round().to_numpy()
    return pd.Series(microseconds.astype("timedelta64[us]"), cells.index, name=cells.name)


def _as_text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()


def _faults(dates: np.ndarray) -> tuple[int, bool, bool]:
    """What speaks against a reading: unread cells, then uneven steps, then rows out of order."""
    ticks = dates[~np.isnat(dates)].astype(np.int64)
    steps, moves = np.diff(np.unique(ticks)), np.diff(ticks)
    is_even = len(steps) >= _FEWEST_STEPS and steps.max() <= _EVEN_STEPS * np.median(steps)
    is_in_order = len(steps) >= _FEWEST_STEPS and ((moves >= 0).all() or (moves <= 0).all())
    return len(dates) - len(ticks), not is_even, not is_in_order


def _read(texts: pd.Series, day_first: bool) -> np.ndarray:
    """Each pass takes the format of the first cell that is still unread."""
    texts = texts.str.replace(r"(?i)^Q([1-4])[ -](\d{4})$", r"\2Q\1", regex=True).str.replace(
        r"(?i)^(\d{4})[ -]?Q([1-4])$", lambda found: f"{found[1]}-{3 * int(found[2]) - 2:02}", regex=True
    )
    dates = np.full(len(texts), "NaT", "datetime64[us]")
    is_left = np.ones(len(texts), bool)
    for _ in range(_MOST_SPELLINGS):
        if not is_left.any():
            break
        first = texts[is_left].iloc[:1]
        forms = (form for form in _formats(first.iloc[0], day_first) if not np.isnat(_parsed(first, form)[0]))
        if form := next(forms, None):
            dates[is_left] = _parsed(texts[is_left], form)
        is_left &= np.isnat(dates)
        is_left[first.index] = False
    return dates


def _formats(text: str, day_first: bool) -> Iterator[str]:
    if _PACKED_DATE.fullmatch(text):
        yield _PACKED_FORMAT[: len(text) - 2]
    elif not text.isdecimal():
        yield "ISO8601"
        order = ("%d", "%m") if day_first else ("%m", "%d")
        is_year_first, is_dotted = re.match(r"\d{4}\D", text), re.match(r"\d\d?\.", text)
        with warnings.catch_warnings(action="ignore"):  # that the day cannot come first
            guess = guess_datetime_format(text, dayfirst=bool(is_dotted or (day_first and not is_year_first)))
        if guess and not re.search(f"{order[1]}[-/]{order[0]}[-/]", guess):
            yield guess
        days = [*(day.format(*order) for day in _NUMBERED_DAYS), *_OTHER_DAYS, ""]
        yield from filter(None, ((day + clock).strip() for day in days for clock in _CLOCKS))


def _parsed(texts: pd.Series, form: str) -> np.ndarray:
    dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    return dates.dt.tz_localize(None).to_numpy("datetime64[us]")
