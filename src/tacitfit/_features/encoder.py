"""The one route from a user's X to a model's terms. It is learned in the fit, and saved with the model."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._features import holes
from tacitfit._features.columns import MOST_DENSE_LEVELS, RARE, Booleans, Categories, Column, Numbers
from tacitfit._features.dates import Dates, with_days
from tacitfit._features.frames import numbers_in, source_of, style_of, with_text_names
from tacitfit._features.gaps import Encoded, Gaps
from tacitfit._features.holes import Missing
from tacitfit._features.kinds import Kind, column_kinds
from tacitfit._features.levels import Factor, FactorsByName, note_spellings
from tacitfit._features.matrix_columns import MatrixColumns, Positions
from tacitfit._features.missing_codes import MissingCodes
from tacitfit._memory import check_fits
from tacitfit._names import find_columns, numbered_repeats
from tacitfit._notes import counted, listing, note, option
from tacitfit._storage.records import storable

_LABELS = (Kind.ID, Kind.COUNTER)


@storable
@dataclass(frozen=True, eq=False)
class Encoder:
    """X has *columns*, and a model has *features*, or terms: one for a number, and several for a category.

    The features of `matrix`, if there is one, come before those of the table's `columns`.
    """

    columns: Sequence[Column]
    missing: Missing = "fill"  # "leave" keeps holes as NaN, and gives every level an indicator
    matrix: MatrixColumns | None = None
    codes: MissingCodes | None = None  # for the columns of numbers, in their order
    marks: Sequence[str] = ()  # what the user named as missing in the training file
    ids: Sequence[str] = ()  # the columns that were left out as ids
    unseen_is_reference: bool = False  # as it was in models of format 2 that were fitted from Python

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        missing: Missing,
        numeric: Collection[str] = (),
        kept: Collection[str] = (),
        group_id: str | None = None,
        dated: Collection[str] = (),
        factors: FactorsByName | None = None,
    ) -> tuple[Self, Encoded]:
        """Learn how to encode a table, and encode it. Columns that a model cannot use are left out.

        Those in `numeric` are numbers as they stand, and numbers in `kept` are never an id or counter.
        `group_id` is an id, whatever it looks like. In a predictor, an id or counter of a numeric type
        keeps its place as a constant term, so that the weights line up with a numeric frame's columns.
        Dates are left out too, other than those in `dated`. `factors` saves reading columns again.
        """
        frame = with_text_names(frame)
        factors = factors if factors is not None and factors.frame is frame else FactorsByName(frame)
        kinds = column_kinds(factors, numeric)
        kinds |= {group_id: Kind.ID} if group_id else {}
        dates = {name: Dates.learn(frame[name]) for name in dated if kinds.get(name) is Kind.DATES}
        frame, numeric = with_days(frame, dates), {*numeric, *dates}
        kinds |= dict.fromkeys(dates, Kind.NUMBERS)
        labels = {name for name, kind in kinds.items() if kind in _LABELS and frame[name].dtype.kind in "iuf"}
        kinds |= dict.fromkeys(labels.intersection(kept), Kind.NUMBERS)
        labels = set() if missing == "leave" else labels.difference(kept)
        names = [name for name, kind in kinds.items() if kind is Kind.NUMBERS or name in labels]
        block = numbers_in(frame, names) if dates else factors.numbers(names)
        block = np.where([name in labels for name in names], 0, block) if labels else block
        codes, is_code = MissingCodes.learn(block, [at for at, name in enumerate(names) if name in numeric])
        fills = holes.medians(block, is_code).tolist() if missing == "fill" else [np.nan] * len(names)
        learned: dict[str, Column | None] = {
            name: dataclasses.replace(dates[name], fill=fill) if name in dates else Numbers(name, fill)
            for name, fill in zip(names, fills, strict=True)
        }
        for name, kind in kinds.items():
            if kind in (Kind.CATEGORIES, Kind.BOOLEANS):
                form = Booleans if kind is Kind.BOOLEANS else Categories
                learned[name] = form.learn(factors[name], is_predictor=missing != "leave")
                kinds[name] = kind if learned[name] else Kind.CONSTANT
        columns = [column for name in kinds if (column := learned.get(name))]
        note_spellings(factors[column.name] for column in columns if isinstance(column, Categories))
        left_out = {name: kind for name, kind in kinds.items() if name in labels or not learned.get(name)}
        _report_left_out(frame, left_out, missing, group_id)
        ids = [name for name, kind in kinds.items() if kind is Kind.ID]
        encoder = cls(columns, missing, None, codes, list(style_of(frame).missing), ids)
        found = {column.name: column.name for column in columns}
        return encoder, encoder._encode(factors, found, block, is_code, is_training=True)

    @cached_property
    def names(self) -> list[str]:
        return self._matrix_names + [column.name for column in self.columns]

    @cached_property
    def features(self) -> list[str]:
        own = [feature for column in self.columns for feature in column.features]
        return self._matrix_names + (own if len(set(own)) == len(own) else numbered_repeats(own))

    @cached_property
    def owners(self) -> list[str]:
        """For each feature, the column that it came from. A column's features form one group."""
        return self._matrix_names + [column.name for column in self.columns for _ in column.features]

    @property
    def feature_names(self) -> Any:
        """The features by position. A bare matrix's names are made only as they are asked for."""
        return self.features if self.is_named or not self.matrix else Positions(self.matrix.first_index)

    @property
    def references(self) -> dict[str, str]:
        """For each column of categories, the level that the others are compared with."""
        return {column.name: column.reference for column in self.columns if isinstance(column, Categories)}

    @property
    def is_named(self) -> bool:
        """Whether the features have names other than their positions."""
        return bool(self.columns or (self.matrix and self.matrix.variants))

    @property
    def _matrix_names(self) -> list[str]:
        return self.matrix.names if self.matrix else []

    @property
    def _matrix_width(self) -> int:
        return self.matrix.width if self.matrix else 0

    def spans(self) -> Iterator[tuple[Column, slice]]:
        """Yield each of the table's columns, and where its features are."""
        start = self._matrix_width
        for column in self.columns:
            width = 1 if isinstance(column, Numbers) else len(column.fill)
            yield column, slice(start, start := start + width)

    def used(self, support: np.ndarray) -> set[str]:
        """Return the columns that have a feature in `support`."""
        return set(compress(self.owners, support))

    def encode(self, frame: pd.DataFrame, needed: Collection[str] | None = None) -> Encoded:
        """Encode the table's columns in new rows, by name. Given `needed`, the others are not read."""
        frame, names = with_text_names(frame), [column.name for column in self.columns]
        if self.marks:
            frame = frame.copy(deep=False)
            frame.attrs = frame.attrs | {"missing": [*frame.attrs.get("missing", ()), *self.marks]}
        needed = set(names if needed is None else needed)
        found = find_columns(frame.columns.tolist(), source_of(frame), names, needed)
        found = {name: spelling for name, spelling in found.items() if name in needed}
        dates = (column for column in self.columns if isinstance(column, Dates) and column.name in found)
        frame = with_days(frame, {found[column.name]: column for column in dates})
        numbers = [column.name for column in self.columns if isinstance(column, Numbers)]
        is_read = np.array([name in found for name in numbers], bool)
        block = numbers_in(frame, [found[name] for name in compress(numbers, is_read)])
        block = style_of(frame).without_marks(block)
        is_code = self.codes.of_columns(is_read).find(block) if self.codes else None
        return self._encode(FactorsByName(frame), found, block, is_code, is_training=False)

    def average_effects(self, gaps: Gaps, coef: np.ndarray) -> np.ndarray | float:
        """Return what the gaps in categories add to the linear predictor: the mean effect of their levels."""
        total: Any = 0.0
        for column, span in self.spans() if gaps.missing or gaps.unseen else ():
            if isinstance(column, Categories):
                for rows in [gaps.missing] if self.unseen_is_reference else [gaps.missing, gaps.unseen]:
                    if column.name in rows:
                        total = total + np.outer(rows[column.name], coef[:, span] @ column.fill)
        return total

    def as_table(self) -> Self:
        """Return an encoder that finds the matrix's columns too by name, in one table with the others."""
        if self.matrix is None:
            return self
        fills = self.matrix.variants.mean if self.matrix.variants else self.matrix.fills
        fills = np.full(self.matrix.width, np.nan) if fills is None else fills
        columns = [*map(Numbers, self.matrix.names, fills.tolist()), *self.columns]
        return dataclasses.replace(self, columns=columns, matrix=None, codes=None)

    def _encode(
        self,
        factors: FactorsByName,
        found: dict[str, str],
        block: np.ndarray,
        is_code: np.ndarray | None,
        is_training: bool,
    ) -> Encoded:
        """`found` has the frame's name for each column to read, and `block` those that hold numbers."""
        frame = factors.frame
        spans = [(column, span.start - self._matrix_width) for column, span in self.spans()]
        numbers = {at: column for column, at in spans if isinstance(column, Numbers) and column.name in found}
        names = [column.name for column in numbers.values()]
        block = holes.blank_codes(block, is_code, self.missing, names, frame)
        block, filled = holes.fill_holes(block, np.array([column.fill for column in numbers.values()]))
        gaps = Gaps({names[position]: rows for position, rows in filled.items()})
        empty, indicators = dict(gaps.missing), []
        for column, start in spans:
            if isinstance(column, Categories) and column.name in found:
                codes = self._levels(column, factors[found[column.name]], gaps, empty, is_training)
                indicators.append((column, start, codes))
        holes.report_holes(empty, self.missing, frame)
        if self.missing != "leave":
            self._note_unseen(frame, found, gaps)
        return Encoded(self._assembled(frame, block, list(numbers), indicators), gaps)

    def _levels(
        self,
        column: Categories,
        factor: Factor,
        gaps: Gaps,
        empty: dict[str, np.ndarray],
        is_training: bool,
    ) -> np.ndarray:
        """Return each row's level, or -1 at a gap, which is recorded. Holes to refuse join `empty`."""
        codes = column.codes(factor)
        is_unknown = codes < 0
        if self.missing == "error" or is_unknown.any():
            has_no_value = factor.is_hole()
            if self.missing == "error" and has_no_value.any():
                empty[column.name] = has_no_value
            if is_training and RARE in column.levels:
                return np.where(is_unknown, column.levels.index(RARE), codes)
            for kind, rows in ((gaps.missing, has_no_value), (gaps.unseen, ~has_no_value)):
                if (rows & is_unknown).any():
                    kind[column.name] = rows & is_unknown
        return codes

    def _assembled(
        self,
        frame: pd.DataFrame,
        block: np.ndarray,
        places: list[int],
        indicators: list[tuple[Categories, int, np.ndarray]],
    ) -> Any:
        shape = len(frame), len(self.owners) - self._matrix_width
        if len(places) == shape[1]:
            return block
        rows, terms = [np.empty(0, int)], [np.empty(0, int)]
        for column, start, codes in indicators:
            rows.append(np.flatnonzero(codes >= column.has_reference))
            terms.append(start + codes[rows[-1]] - column.has_reference)
        ones = np.concatenate(rows), np.concatenate(terms)
        is_sparse = any(len(column.levels) > MOST_DENSE_LEVELS for column, _, _ in indicators)
        if is_sparse and self.matrix is None:
            numbers = sp.coo_array(block)
            cells = np.append(numbers.row, ones[0]), np.append(np.array(places, int)[numbers.col], ones[1])
            return sp.csc_array((np.append(numbers.data, np.ones(len(ones[0]))), cells), shape)
        check_fits(8 * shape[0] * shape[1], f"{source_of(frame)}, with {shape[1]:,} columns once encoded,")
        X = np.zeros(shape, order="F")
        X[:, places], X[ones] = block, 1
        for column, start, codes in indicators if self.missing == "leave" else ():
            X[codes < 0, start : start + len(column.fill)] = np.nan
        return X

    def _note_unseen(self, frame: pd.DataFrame, found: dict[str, str], gaps: Gaps) -> None:
        if gaps.unseen:
            values = [
                f"{name}={value}"
                for name, rows in gaps.unseen.items()
                for value in frame[found[name]][rows].unique()
            ]
            rows = counted(int(np.any(list(gaps.unseen.values()), axis=0).sum()), "row")
            effect = "reference level" if self.unseen_is_reference else "average effect"
            note(
                f"{rows} got a column's {effect}, for a level unseen or rare in training: {listing(values)}."
            )


def _report_left_out(
    frame: pd.DataFrame, kinds: dict[str, Kind], missing: Missing, group_id: str | None
) -> None:
    by_reason = defaultdict(list)
    for name, kind in kinds.items():
        if name == group_id and len(kinds) < frame.shape[1]:  # the note on the folds tells of it
            continue
        may_be_real = kind in _LABELS and frame[name].dtype.kind in "iuf"
        by_reason[kind.value + f" ({option('numeric=', '--numeric')} puts it back)" * may_be_real].append(
            name
        )
    reasons = [f"{listing(names)}: {reason}." for reason, names in by_reason.items()]
    if len(kinds) == frame.shape[1]:
        causes = " ".join(f"Left out {reason}" for reason in reasons)
        raise ValueError(
            f"{source_of(frame)} has no column of numbers, booleans or categories. {causes}".strip()
        )
    for reason in reasons if missing != "leave" else ():  # a table that is being filled keeps such columns
        note(f"Left out {reason}")
