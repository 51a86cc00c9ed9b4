"""What a regression keeps of its held-out errors, and the prediction intervals that it makes from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tacitfit._estimators.sparse.gap_errors import FillErrors, level_variance
from tacitfit._estimators.sparse.training_range import dense_columns
from tacitfit._families.family import Family
from tacitfit._features.curves.terms import Term
from tacitfit._features.encoder import Encoder
from tacitfit._features.gaps import Gaps
from tacitfit._selection.conformal import HeldOutErrors, Spread, design_effect, tuning_optimism
from tacitfit._storage.records import storable

if TYPE_CHECKING:
    from tacitfit._estimators.sparse.prepared import Prepared
    from tacitfit._sparse.tuning.fitted import Fitted

_SPREAD_TERMS = 20  # the strongest, which the spread may depend on
_MOST_ROWS = 5000  # the spread is learned from at most so many, which give its knots to about 5%
_NORMAL_SIZE = np.sqrt(2 / np.pi)  # the mean size of a standard normal error


@storable
@dataclass(frozen=True)
class Calibration:
    """A normalized cross-conformal predictor. The defaults give every row one width, as format 2 did."""

    errors: HeldOutErrors
    """Each divided by its row's standard deviation."""
    scales: np.ndarray | float = 1.0
    """That of an average row with no gaps, for each target."""
    spreads: Sequence[Spread] = ()
    terms: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """The spreads' inputs, after the linear predictor."""
    fills: FillErrors | None = None
    least: np.ndarray | float = -np.inf
    widens_for_gaps: bool = False

    @classmethod
    def of(cls, prepared: "Prepared", fitted: "Fitted", curves: list[Term] | None) -> Self:
        from tacitfit._estimators.sparse.prepared import strongest_terms

        response, rows, strongest = prepared.response, fitted.held_rows, strongest_terms(fitted)
        family, weights, encoder = response.family, response.weights[rows], prepared.encoder
        predictor = fitted.held_predictor + response.unit * response.offset.T[rows]
        mean = family.mean(predictor)
        errors = response.unit * response.target.T[rows] - mean
        some = slice(None, None, 1 + len(rows) // _MOST_ROWS)
        may_fill = encoder.missing == "fill"
        fills = FillErrors.of(prepared, fitted.coef, curves, strongest, rows[some]) if may_fill else None
        variance = _gap_variance(fills, encoder, prepared.gaps, fitted.coef, len(response.weights))[rows]
        by_gaps = family.mean(predictor + np.sign(errors) * np.sqrt(variance)) - mean
        errors, by_gaps = errors / family.noise(mean), by_gaps / family.noise(mean)
        alike = design_effect(errors, prepared.sampling.units[rows])

        terms = np.sort(strongest[:_SPREAD_TERMS])
        inputs = np.vstack([predictor[:, 0], dense_columns(prepared.design, terms).T[:, rows]])
        scales, spreads = np.empty(len(fitted.coef)), []
        for target, (error, by_gap) in enumerate(zip(errors.T, by_gaps.T, strict=True)):
            inputs[0] = predictor[:, target]
            scales[target], share = _scale(error, by_gap, weights)
            sizes, informed = np.abs(error) * np.sqrt(share), weights * share + 1e-100
            spreads.append(Spread.of(sizes[some], inputs[:, some], informed[some], max(alike / some.step, 1)))
            error /= np.hypot(scales[target] * spreads[-1](inputs), by_gap)
        errors *= tuning_optimism(len(rows) / alike)
        is_signed = (response.target[:, response.weights > 0] < 0).any(axis=1)
        least = np.where(is_signed, -np.inf, 0.0)
        return cls(HeldOutErrors.of(errors, weights, alike), scales, spreads, terms, fills, least, True)

    def interval(
        self, rows: Any, family: Family, encoder: Encoder, coef: np.ndarray, coverage: float
    ) -> list[np.ndarray]:
        """Return the lower and the upper bounds for `NewRows`, each (rows, targets)."""
        mean, quantile = family.mean(rows.predictor), self.errors.half_width(coverage)
        half = quantile * self.scales * family.noise(mean)
        inputs = np.vstack([mean[:, 0], dense_columns(rows.design, self.terms).T])
        for target, spread in enumerate(self.spreads):
            inputs[0] = rows.predictor[:, target]
            half[:, target] *= spread(inputs)
        gaps = rows.gaps if self.widens_for_gaps else Gaps()
        variance = _gap_variance(self.fills, encoder, gaps, coef, len(mean), coverage)
        # The errors of fills need not have the shape of the noise, so they get at least a normal quantile.
        reach = np.maximum(quantile, NormalDist().inv_cdf((1 + coverage) / 2)) * np.sqrt(variance)
        ends = [
            mean + side * np.hypot(half, family.mean(rows.predictor + side * reach) - mean)
            for side in (-1, 1)
        ]
        return [np.maximum(end, np.maximum(self.least, family.least)) for end in ends]


def _gap_variance(
    fills: FillErrors | None,
    encoder: Encoder,
    gaps: Gaps,
    coef: np.ndarray,
    rows: int,
    coverage: float | None = None,
) -> np.ndarray:
    variance = level_variance(encoder, gaps, coef, rows, coverage)
    return variance + fills.variance(encoder, gaps, coef, rows) if fills and gaps.missing else variance


def _scale(errors: np.ndarray, by_gaps: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the noise's standard deviation apart from the gaps, and its share of each row's variance."""
    share = np.ones(len(errors))
    for _ in range(10 if by_gaps.any() else 1):
        scale = np.average(np.abs(errors) * np.sqrt(share), weights=weights * share) / _NORMAL_SIZE + 1e-100
        share = 1 / (1 + (by_gaps / scale) ** 2)
    return scale, share
