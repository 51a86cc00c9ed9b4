"""Holes that are known to lie below a detection limit: a censored multivariate normal, by stochastic EM.

A table of limits has a number at each such hole, and NaN elsewhere.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tacitfit._lowrank.filling.log_scale import censored_scale, skewed_columns, truncation
from tacitfit._lowrank.filling.tails import Tails
from tacitfit._lowrank.predict.fold_in import FoldIn
from tacitfit._lowrank.predict.normal import NormalRows, Scale
from tacitfit._storage.records import storable

# Each round of EM recovers the share of the correlations that is observed, and it starts from none.
_EM_ROUNDS = 10
# Rounds of expectation propagation, and the share of each update that is taken, since all cells move at once.
_EP_ROUNDS, _DAMPING = 4, 0.8
_BATCH_NUMBERS = 1 << 22
# The covariance is learned from no more rows than this, since each costs a matrix inverse in every round.
_MOST_ROWS = 3000
_MIDPOINTS = (np.arange(16)[:, None] + 0.5) / 16


@dataclass(frozen=True)
class Censored:
    """Cells whose standard scores follow `tails`, but for being cut off at `floors` and at `bounds`."""

    scale: Scale
    tails: Tails
    rows: np.ndarray
    columns: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    floors: np.ndarray
    bounds: np.ndarray
    limits: np.ndarray

    def scores_at(self, shares: np.ndarray | float) -> np.ndarray:
        """Return quantiles of the standard scores."""
        low, high = (
            self.tails.log_cdf((end - self.means) / self.spreads) for end in (self.floors, self.bounds)
        )
        scores = self.tails.quantiles(
            high + np.log(shares + (1 - shares) * np.exp(np.minimum(low - high, 0)))
        )
        return np.clip(self.means + self.spreads * scores, self.floors, self.bounds)

    def quantiles(self, shares: np.ndarray | float) -> np.ndarray:
        return self._values(self.scores_at(shares), shares)

    def filled(self, table: np.ndarray) -> np.ndarray:
        """Return the table with each cell at its mean, which is geometric in a column on the log scale."""
        table, means = table.copy(), self._values(self.scores_at(_MIDPOINTS).mean(axis=0), 0.5)
        # Fitted rows are known by a hash, which must not turn on one machine's last digits.
        fractions, exponents = np.frexp(means)
        table[self.rows, self.columns] = np.ldexp(fractions.astype(np.float32).astype(float), exponents)
        return table

    def _values(self, scores: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
        """An amount whose column shows no spread may lie anywhere from zero to its limit."""
        values = np.minimum(self.scale.restored(scores, self.columns), self.limits)
        return np.where(
            (self.scale.spreads[self.columns] == 0) & (self.limits > 0), shares * self.limits, values
        )


@storable
@dataclass(frozen=True)
class LimitModel:
    """If `is_positive`, the table held only amounts, so a cell under a positive limit is above zero."""

    normal: NormalRows
    is_positive: bool
    tails: Tails = field(default_factory=Tails)

    @classmethod
    def learn(cls, table: np.ndarray, limits: np.ndarray, seed: int) -> "LimitModel":
        is_positive = not (table < 0).any()
        scale = censored_scale(table, limits, skewed_columns(table, limits))
        table, limits = (each[:: 1 + len(table) // _MOST_ROWS] for each in (table, limits))
        independent = FoldIn(np.zeros(table.shape[1]), np.zeros((table.shape[1], 1)), 1.0)
        model, random = cls(NormalRows(scale, independent), is_positive), np.random.default_rng(seed)
        for _ in range(_EM_ROUNDS):
            model = model._refitted(table, model.censored(table, limits), None, random)
        return replace(model, tails=model._held_out_tails(table, limits))

    def censored(self, table: np.ndarray, limits: np.ndarray) -> Censored:
        """Return the distribution of each cell under a limit, given the rest of its row."""
        scale, (rows, columns) = self.normal.scale, np.nonzero(~np.isnan(limits))
        (wanted, places), values = np.unique(rows, return_inverse=True), limits[rows, columns]
        if (scale.logged[columns] & (values <= 0)).any():
            raise ValueError("below has a limit of zero or less, in a column that was fitted as positive.")
        means, spreads = self._predictions(table[wanted], limits[wanted])[:, places, columns]
        has_floor = self.is_positive & ~scale.logged[columns] & (values > 0) & (scale.spreads[columns] > 0)
        floors = np.where(has_floor, scale.standard(np.zeros((1, len(scale.logged))))[0, columns], -np.inf)
        bounds, spreads = scale.standard(limits[wanted])[places, columns], self.tails.scales(means, spreads)
        return Censored(scale, self.tails, rows, columns, means, spreads, floors, bounds, values)

    def _held_out_tails(self, table: np.ndarray, limits: np.ndarray) -> Tails:
        """Raise each limit to hide as many cells again, and see how far under it the hidden cells lie."""
        scale, is_censored = self.normal.scale, ~np.isnan(limits)
        counts = np.minimum(is_censored.sum(axis=0), np.count_nonzero(~np.isnan(table), axis=0) // 2)
        raised = np.where(
            (counts > 0) & (scale.spreads > 0), np.sort(table, axis=0)[counts, range(len(counts))], np.nan
        )
        is_hidden = np.fmin(table, limits) < raised
        known, higher = np.where(is_hidden, np.nan, table), np.where(is_hidden, raised, limits)
        values, bounds = (scale.standard(each)[is_hidden] for each in (np.fmin(table, limits), higher))
        return Tails.learn(
            *self._predictions(known, higher)[:, is_hidden], values, bounds, is_censored[is_hidden]
        )

    def _predictions(self, table: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Return each cell's mean and standard deviation, as a standard score, given the rest of its row."""
        scale, fold_in = self.normal.scale, self.normal.fold_in
        scores, bounds = (scale.standard(each) - fold_in.mean for each in (table, limits))
        size = max(1, _BATCH_NUMBERS // fold_in.directions.size)
        batches = (slice(first, first + size) for first in range(0, max(len(table), 1), size))
        means, variances = np.hstack([_cavities(fold_in, scores[each], bounds[each]) for each in batches])
        return np.array([means + fold_in.mean, np.sqrt(variances)])

    def draws(
        self, table: np.ndarray, limits: np.ndarray, relearn: bool, random: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Yield values for the censored cells. With `relearn`, each has a model from a Bayesian bootstrap."""
        model, cells = self, self.censored(table, limits)
        while True:
            if relearn:
                model = model._refitted(table, cells, random.standard_exponential(len(table)), random)
                cells = model.censored(table, limits)
            yield cells.quantiles(1 - random.random(len(cells.rows)))

    def _refitted(
        self, table: np.ndarray, cells: Censored, weights: np.ndarray | None, random: np.random.Generator
    ) -> "LimitModel":
        """Draw every hole, and fit the completed table."""
        scores = self.normal.scale.standard(table)
        scores[cells.rows, cells.columns] = cells.scores_at(1 - random.random(len(cells.rows)))
        return replace(
            self, normal=NormalRows.of(self.normal.drawn(scores, random), self.normal.scale, weights)
        )


def _cavities(fold_in: FoldIn, scores: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return each cell's mean and variance but for its own value or limit, by expectation propagation."""
    directions, noise = fold_in.directions, 1 / fold_in.time
    is_censored, identity = ~np.isnan(bounds), np.eye(directions.shape[1])
    precisions, shifts = ~np.isnan(scores) / noise, np.nan_to_num(scores) / noise
    for _ in range(_EP_ROUNDS):
        gains = directions @ np.linalg.inv(identity + (directions.T * precisions[:, None]) @ directions)
        means, variances = (
            (gains @ (shifts @ directions)[..., None])[..., 0],
            np.einsum("ijq,jq->ij", gains, directions),
        )
        left = np.maximum(1 - variances * precisions, 1e-12)
        cavities = np.array([means - variances * shifts, variances]) / left
        means, variances = cavities[:, is_censored]
        totals = variances + noise
        shift, loss = truncation((bounds[is_censored] - means) / np.sqrt(totals))
        sites = np.array([loss, loss * means - shift * np.sqrt(totals)]) / (totals - loss * variances)
        for each, site in zip((precisions, shifts), sites, strict=True):
            each[is_censored] += _DAMPING * (site - each[is_censored])
    cavities[1] += noise
    return cavities
