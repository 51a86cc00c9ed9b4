"""An unshrunk fit on a few terms, with sandwich standard errors that allow for leverage and clusters."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from tacitfit._estimators.sparse.curves.findings import with_bends
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._families.family import Response
from tacitfit._families.risk_sets import EVENT, STRATUM
from tacitfit._inference.courses import Clock
from tacitfit._inference.hazards import RiskSetSums, proportional_hazards_p
from tacitfit._inference.likelihood import Fit, Likelihood
from tacitfit._inference.prewhitening import needs_prewhitening, prewhitened
from tacitfit._inference.units import independent_units
from tacitfit._memory import check_fits
from tacitfit._operators.dense_design import DenseDesign
from tacitfit._sparse.path.layout import Layout

EVENTS_PER_TERM = 10  # the usual rule for a plain fit, which then needs no selection or correction
_COLLINEAR = 1e-8  # of a term's variance: what the other terms leave of it is then rounding
_DIVERGING = 0.5  # Newton's step on the predictor tends to 1 where the likelihood has no maximum, else to 0
_LEAST_FREEDOM = 0.5  # one row or group shows no spread and has about 0; two have 1
_MOST_LEVERAGE = 0.99  # a row that is fitted exactly has no residual to scale up


class Estimate(NamedTuple):
    effect: float = np.nan
    error: float = np.nan
    freedom: float = np.nan
    """Of Student's t."""
    proportional_p: float = np.nan
    obstacle: str = ""
    """Why there is no estimate."""


class Refit:
    """`values` is (terms, rows that have weight). Rows with one label in `units` are one observation."""

    def __init__(self, response: Response, values: np.ndarray, units: np.ndarray | None) -> None:
        self._response, self._likelihood = response, Likelihood(response, units)
        columns = about_baseline(response, values)
        spread = np.sqrt(np.mean(columns**2, axis=1))
        self._spread = np.where(spread > 1e-14 * np.abs(values).max(axis=1), spread, np.inf)
        ones = np.ones((int(response.intercept), columns.shape[1]))
        columns = self._columns = np.vstack([columns / self._spread[:, None], ones])
        gram = columns @ columns.T / columns.shape[1] + _COLLINEAR / 100 * np.eye(len(columns))
        self._own_share = 1 / np.diag(np.linalg.inv(gram))
        fit = self._fit = self._likelihood.fit(columns, np.zeros((len(columns), len(response.offset))))
        self._coef = fit.coef.ravel() + fit.inverse @ fit.score
        if response.family.name == "binomial" and events(response, response.weights) < EVENTS_PER_TERM * len(
            values
        ):
            self._coef -= _logistic_bias(fit)
        self._next_step = fit.inverse @ (fit.score + self._likelihood.prior * fit.coef.ravel())
        is_cox = response.family.task == "survival"
        self._sums = RiskSetSums(response, self._coef @ columns) if is_cox else None

    @classmethod
    def of(cls, prepared: Prepared, terms: np.ndarray, weights: np.ndarray) -> Self:
        """Refit on these terms, and on any courses in time, with these weights on the rows."""
        check_fits(32 * len(terms) * prepared.response.offset.size, f"A refit on {len(terms):,} terms")
        part = replace(prepared, response=replace(prepared.response, weights=weights))
        values, trend_terms = part.values(terms), 0
        if (clock := Clock.of(part)) and clock.is_dated:
            cycles, trend = clock.courses(values)
            values, trend_terms = np.vstack([values, cycles, trend]), len(trend)
        if needs_prewhitening(part):
            X, every = np.zeros((len(weights), len(values))), np.arange(len(values))
            X[weights > 0] = values.T
            part = replace(
                part, design=DenseDesign(X, part.design.workers), layout=Layout.of(len(every), kept=every)
            )
            part = prewhitened(part, trend_terms)
            values = part.values(every)
        return cls(part.response, values, independent_units(part, part.response.weights > 0))

    def estimates(self, terms: np.ndarray, contrasts: np.ndarray) -> list[list[Estimate]]:
        """Estimate the effects of one column's terms. A contrast combines the outputs' weights."""
        p_value = self.proportional_hazards_p(terms)
        return [[self._estimate(term, contrast, p_value) for contrast in contrasts] for term in terms]

    def _estimate(self, term: int, contrast: np.ndarray, proportional_p: float) -> Estimate:
        if self._own_share[term] < _COLLINEAR:
            return Estimate(obstacle="it is constant, or other columns determine it")
        picked = np.outer(np.arange(len(self._columns)) == term, contrast).ravel()
        if abs(picked @ self._next_step) * np.ptp(self._columns[term]) > _DIVERGING:
            return Estimate(obstacle="the outcomes are separated, so its estimate is infinite")
        variance, freedom = self._sandwich(picked)
        if freedom < _LEAST_FREEDOM:
            return Estimate(obstacle="it rests on too few rows or groups to show its error")
        unit = np.broadcast_to(self._response.unit, contrast.shape)[contrast.argmax()] / self._spread[term]
        return Estimate(unit * picked @ self._coef, unit * np.sqrt(variance), freedom, proportional_p)

    def _sandwich(self, picked: np.ndarray) -> tuple[float, float]:
        """The variance of a combination of the weights, and Satterthwaite's degrees of freedom.

        Each unit's score is scaled up by its leverage. For single rows that is the HC3 estimate.
        """
        fit, columns, pooling = self._fit, self._columns, self._likelihood.pooling
        direction = (fit.inverse @ picked).reshape(fit.coef.shape).T @ columns
        if self._sums:
            scores, curved = self._sums.score_residuals(direction)[0], fit.at.curvature * direction
        else:
            scores = np.sum(direction * fit.at.residual, axis=0)
            curved = self._likelihood.loss.hessian_product(fit.at, direction)
        by_row = np.sum(direction * curved, axis=0)
        information = pooling @ by_row + 1e-300
        pulls = np.stack([pooling @ (columns * each).T for each in curved], axis=2)
        pulls = pulls.reshape(len(information), -1)
        leverage = np.minimum(np.sum(pulls @ fit.inverse * pulls, axis=1) / information, _MOST_LEVERAGE)
        variance = np.sum((pooling @ scores / (1 - leverage)) ** 2)
        if self._response.family.separable:  # near separation the residuals vanish, but the noise does not
            share = np.average(self._likelihood.loss.data.share, weights=by_row)
            variance = max(variance, share * picked @ fit.inverse @ picked)
        effective_units = 1 / np.sum((information / information.sum()) ** 2)
        return variance, min(effective_units - 1, columns.shape[1] - len(columns))

    def proportional_hazards_p(self, terms: np.ndarray) -> float:
        """Test that these terms' hazard ratios are constant. It is NaN outside survival."""
        if self._sums is None:
            return np.nan
        return proportional_hazards_p(self._sums, self._columns, terms, self._likelihood.pooling)


def _logistic_bias(fit: Fit) -> np.ndarray:
    """Return Cordeiro and McCullagh's estimate of how far few cases a term inflate the weights."""
    data = fit.likelihood.loss.data
    weighted_chances = data.share * data.target - fit.at.residual
    return fit.inverse @ fit.columns @ (fit.leverage * (weighted_chances - data.share / 2))[0]


def proportional_hazards_of(prepared: Prepared, leads: list[int]) -> list[float]:
    """Test that the hazard ratio of each lead's column is constant, given the others and the kept ones."""
    if not leads:
        return []
    source = prepared.terms.source
    tested, features = with_bends(prepared) if prepared.curves else (prepared, np.arange(len(source)))
    terms = np.union1d(np.flatnonzero(np.isin(source[features], source[leads])), tested.layout.kept)
    refit, owners = Refit.of(tested, terms, prepared.response.weights), source[features[terms]]
    return [refit.proportional_hazards_p(np.flatnonzero(owners == source[lead])) for lead in leads]


def about_baseline(response: Response, values: np.ndarray) -> np.ndarray:
    """Remove what the intercept, or each stratum's baseline hazard, would absorb."""
    if response.family.task != "survival":
        return values - values.mean(axis=1, keepdims=True) * response.intercept
    strata = response.target[STRATUM, response.weights > 0]
    return values - pd.DataFrame(values.T).groupby(strata).transform("mean").to_numpy().T


def events(response: Response, weights: np.ndarray) -> int:
    """Count what limits a plain fit's size: the rarest class, the events or nonzero counts, or the rows."""
    target, family = response.target[:, weights > 0], response.family
    if family.task == "classes":
        return int(np.count_nonzero(np.vstack([target, 1 - target]), axis=1).min())
    if family.task == "survival":
        return int(np.count_nonzero(target[EVENT]))
    return int(np.count_nonzero(target, axis=1).min()) if family.least == 0 else target.shape[1]
