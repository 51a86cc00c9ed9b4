"""Numbers such as -999 that stand for a missing value."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tacitfit._features.frames import row_name, source_of
from tacitfit._notes import listing, note, option
from tacitfit._numbers import number_text
from tacitfit._storage.records import storable

_NINES = [10**digits - 1 for digits in range(2, 11)]
_SURVEY_CODES = [
    code for nines in _NINES[1:] for code in (*range(nines - 3, nines), nines // 9 * 7, nines // 9 * 8)
]
_FILL_VALUES = [
    2**15 - 1,
    2**16 - 1,
    2**31 - 1,
    1e20,
    1e30,
    9.99e33,
    9.96921e36,
    3.4028235e38,
]  # as in netCDF
_WITH_FRACTIONS = [float(f"{nines}.{part}") for nines in _NINES[:5] for part in (9, 99, 999)]
_EITHER_SIGN = [*_NINES, *_SURVEY_CODES, *_FILL_VALUES, *_WITH_FRACTIONS]
_NEGATIVE = [-9, -9.9, -9.99, -9.999, -999.25, -(2**15)]
_AS_WRITTEN = [*_EITHER_SIGN, *(-code for code in _EITHER_SIGN), *_NEGATIVE]
# The table may have been float32, which keeps -99.9 apart from its neighbours, and not 999999.99.
USUAL_CODES = np.union1d(
    _AS_WRITTEN, [np.float32(code) for code in _AS_WRITTEN if float(str(np.float32(code))) == code]
)
_MINOR_CODES = np.array([-98, -97, -96, -88, -77, -8, -7, 77, 88, 96, 97, 98])
"""A skewed count often ends at one by chance, so they count only beside -9 or 99, or where they repeat."""

_FAR = 1.5
"""Ranges of the other values, beyond which a code lies. A price of 999 is still a value among 5 to 500."""
_FAR_BELOW_ZERO = 0.25
"""The same for a lone negative code in a column that is otherwise never negative. Repeats need no gap."""
_SURE_REPEATS = 3
"""A code is one however many columns have an extreme near it, if it fills so many cells of its own."""
_SHARING_COLUMNS = 3
"""A table's own code, such as -200, is the least value of this many columns, and at most -99."""
_STRIP_COLUMNS = 2048  # a thread's share of a wide table


@storable
@dataclass(frozen=True, eq=False)
class MissingCodes:
    """In column j, one of `codes` is a missing cell if it lies below `low[j]` or above `high[j]`."""

    codes: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def learn(
        cls,
        block: np.ndarray,
        trusted: Collection[int] = (),
        beside: Any = None,
        each: Callable[..., Any] = map,
    ) -> tuple[Self, np.ndarray | None]:
        """Learn from training columns, of which the `trusted` have no codes. Also return their mask.

        `beside` is the rest of their table, which may show that it has a code of its own. `each` is a
        `map` that may use threads.
        """
        least, most = ends = _ends(block, each)
        own = np.append(_shared_floors(least, beside), _minor_codes(block, ends))
        codes = np.union1d(USUAL_CODES, own) if len(own) else USUAL_CODES
        is_low_code, is_high_code = _is_in(ends, codes)
        by_chance = -_reached_by_chance(-least[~is_low_code]), _reached_by_chance(most[~is_high_code])
        low, high = _limits(least, most, by_chance)
        suspects = np.flatnonzero(is_low_code | is_high_code)
        repeats = _repeats(block, ends, suspects).max(axis=0)
        is_beyond_chance = is_low_code & (least < by_chance[0]) | is_high_code & (most > by_chance[1])
        suspects = suspects[is_beyond_chance[suspects] | (repeats >= _SURE_REPEATS)]
        for column in set(suspects.tolist()).difference(trusted):
            low[column], high[column] = _limits_of_rest(block[:, column], codes, by_chance)
        low[list(trusted)], high[list(trusted)] = -np.inf, np.inf
        learned = cls(codes, low, high)
        return learned, learned._mask(block, np.flatnonzero((least < low) | (most > high)))

    def find(self, block: np.ndarray) -> np.ndarray | None:
        """Return a mask of the codes in new rows, or None if there is none."""
        least, most = _ends(block)
        return self._mask(block, np.flatnonzero((least < self.low) | (most > self.high)))

    def of_columns(self, columns: Any) -> Self:
        return type(self)(self.codes, self.low[columns], self.high[columns])

    def _mask(self, block: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
        if not len(columns):
            return None
        values = block[:, columns]
        is_code = ((values < self.low[columns]) | (values > self.high[columns])) & _is_in(values, self.codes)
        if not is_code.any():
            return None
        mask = np.zeros(block.shape, bool)
        mask[:, columns] = is_code
        return mask


def without_codes(values: np.ndarray, names: Sequence[object]) -> np.ndarray:
    """Put NaN for the codes in one column of numbers, or in several side by side, with a note."""
    block = values.reshape(len(values), -1)
    if (mask := MissingCodes.learn(block)[1]) is None:
        return values
    note_codes(block, mask, names)
    return np.where(mask.reshape(values.shape), np.nan, values)


def refuse_codes(block: np.ndarray, names: Sequence[object], source: Any) -> None:
    """Refuse a code where nothing can be filled. `source` is only for naming its rows."""
    if (mask := MissingCodes.learn(block)[1]) is not None:
        row, column = np.argwhere(mask)[0]
        raise refusal(f"{source_of(source)}, {row_name(source, row)}: {names[column]!r}", block[row, column])


def suspect_columns(X: Any) -> np.ndarray:
    """Return the columns of a sparse matrix that hold a large code. Small ones are often counts."""
    is_code = _is_in(X.data, USUAL_CODES[(-_NINES[0] >= USUAL_CODES) | (_NINES[1] <= USUAL_CODES)])
    return np.unique(X.tocoo().col[is_code]) if is_code.any() else np.empty(0, int)


def note_codes(block: np.ndarray, mask: np.ndarray, names: Sequence[object]) -> None:
    codes = ", ".join(map(_text, np.unique(block[mask])))
    columns = listing([names[column] for column in np.flatnonzero(mask.any(axis=0)).tolist()])
    note(f"Read {codes} in {columns} as missing: a usual code, far from the other values ({_keeping()}).")


def refusal(place: str, value: Any, remedy: str | None = None) -> ValueError:
    """Return the error for a code at this place, where missing cells are not allowed."""
    advice = f'Fit with missing="fill", which {remedy}' if remedy else "Correct it"
    return ValueError(
        f"{place} is {_text(value)}, a usual code for a missing value, and far from the other values. "
        f"{advice}, or if it is real: {_keeping()}."
    )


def _keeping() -> str:
    return f"{option('numeric=', '--numeric')} keeps such numbers"


def _text(value: Any) -> str:
    return number_text(float(str(value)))  # by way of text, so that a float32 keeps its short form


def _is_in(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The codes are sorted."""
    is_in = np.abs(values) >= np.abs(codes).min()
    large = values[is_in].astype(float)
    is_in[is_in] = codes.take(codes.searchsorted(large), mode="clip") == large
    return is_in


def _ends(block: np.ndarray, each: Callable[..., Iterable[Any]] = map) -> np.ndarray:
    """Return each column's least and greatest value, ignoring NaN."""
    ends = np.full((2, block.shape[1]), np.nan)

    def measure(start: int) -> None:
        strip = slice(start, start + _STRIP_COLUMNS)
        ends[:, strip] = np.fmin.reduce(block[:, strip]), np.fmax.reduce(block[:, strip])

    list(each(measure, range(0, block.shape[1] if block.size else 0, _STRIP_COLUMNS)))
    return np.where(np.isinf(ends), np.nan, ends)


def _repeats(block: np.ndarray, ends: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Count the cells that hold these columns' least values, and their greatest."""
    return np.sum(block[:, None, columns] == ends[:, columns], axis=0)


def _minor_codes(block: np.ndarray, ends: np.ndarray) -> np.ndarray:
    if _is_in(ends, np.array([-99, -9, 99])).any():
        return _MINOR_CODES
    is_minor = _is_in(ends, _MINOR_CODES)
    if not len(columns := np.flatnonzero(is_minor.any(axis=0))):
        return np.empty(0)
    return ends[:, columns][is_minor[:, columns] & (_repeats(block, ends, columns) >= _SURE_REPEATS)]


def _shared_floors(least: np.ndarray, beside: Any) -> np.ndarray:
    """Return the minima that several columns share, and that outnumber all others of about their size."""
    floors = least[(least <= -99) & (least % 1 == 0)]
    if not len(floors):
        return floors
    if isinstance(beside, pd.DataFrame):
        beside = beside.select_dtypes("number", exclude="timedelta").to_numpy(float, na_value=np.nan)
    if type(beside) is np.ndarray and beside.dtype.kind in "if":
        floors = np.append(floors, _ends(beside)[0])
    distinct, counts = np.unique(floors[floors <= -99], return_counts=True)
    nearby = _count_near(-floors, -distinct)
    return distinct[(counts >= _SHARING_COLUMNS) & (2 * counts > nearby) & (distinct % 1 == 0)]


def _reached_by_chance(maxima: np.ndarray) -> float:
    """Return a size just past the largest code that one of these columns' maxima could hit by chance.

    That takes more rounded maxima near the code than the root of its size.
    """
    rounded, codes = maxima[abs(maxima - maxima.round(1)) < 1e-7 * maxima], np.array([9, *_NINES])
    return codes[_count_near(rounded, codes) > np.sqrt(codes)].max(initial=-1) + 1


def _count_near(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Count the values from half to twice each positive size."""
    below_half, below_twice = np.searchsorted(np.sort(values), [sizes / 2, 2 * sizes])
    return below_twice - below_half


def _limits(least: Any, most: Any, by_chance: Sequence[float]) -> tuple[Any, Any]:
    with np.errstate(over="ignore"):
        spread = most - least
        low = np.minimum(least - np.where(least >= 0, _FAR_BELOW_ZERO, _FAR) * spread, by_chance[0])
        # Beside a single other value, as in a fee of 0 or 99, nothing says that a positive number is far.
        return low, np.where(spread > 0, np.maximum(most + _FAR * spread, by_chance[1]), np.inf)


def _limits_of_rest(values: np.ndarray, codes: np.ndarray, by_chance: Sequence[float]) -> tuple[float, float]:
    """Return the limits of a column whose least or greatest value is a code, from its other values."""
    distinct, counts = np.unique(values[np.isfinite(values)].astype(float), return_counts=True)
    is_code = _is_in(distinct, codes)
    if is_code.all():  # a column of nothing but -999 is empty, and one of 99 and 999 holds prices
        return 0.0, np.inf
    rest = distinct[~is_code]
    repeats_below, repeats_above = (
        counts[side].max(initial=0) for side in (distinct < rest[0], distinct > rest[-1])
    )
    by_chance = np.where(np.array([repeats_below, repeats_above]) >= _SURE_REPEATS, 0, by_chance).tolist()
    low, high = _limits(rest[0], rest[-1], by_chance)
    if rest[0] >= 0 and repeats_below > 1 and distinct[0] < 0:
        low = by_chance[0]
    are_prices = np.mean((np.floor(rest) % 10 == 9) | (rest % 1 > 0.89)) > 0.5  # such as 19, 49 and 4.99
    return float(low), np.inf if are_prices else float(high)
