"""Which terms to expand, and whether curves or pairs predict better than the simpler model."""

from collections.abc import Collection

import numpy as np
from scipy.special import chdtrc

from tacitfit._estimators.sparse.curves.expansion import MOST_PAIR_LEVELS, Expansion, Key
from tacitfit._estimators.sparse.curves.fitted import curved_model, straight_model
from tacitfit._estimators.sparse.curves.run import Stopped, run_flow
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._features.curves.screening import pair_scores
from tacitfit._features.curves.terms import Term
from tacitfit._selection.one_standard_error import choose_simplest
from tacitfit._sparse.tuning.fitted import Fitted
from tacitfit._sparse.tuning.held_out import HeldOut
from tacitfit._sparse.tuning.run import Settings
from tacitfit._sparse.tuning.search import Search, fit_problem

_MOST_UNSCREENED = 100
"""With more numeric columns, expanding all would take longer than the fit. A round adds at most as many."""
_MOST_ROUNDS = 4
"""Screening is repeated, since a weak effect shows only once the strong ones are fitted."""
_ROWS_FOR_A_FEATURE = 1000
"""With more, the flow's own lines lose at most a thousandth to the linear model, so that is not fitted."""
_MOST_ROWS_FOR_PAIRS = 100_000
"""A pair that these cannot show changes the loss by less than a thousandth."""
_SHARES = (0.0, 0.25, 0.5)
"""Of the model without pairs in that with them. Two runs err in different ways, so averaging helps."""


def fit_curves(prepared: Prepared, search: Search, settings: Settings) -> tuple[Fitted, list[Term]]:
    """Choose among the linear model, curves, and curves with pairs, by the one-standard-error rule."""
    response, terms = prepared.response, _TermSearch(prepared, settings)
    models = terms.models()
    held = [model.held for model in models]
    if np.count_nonzero(response.weights) < _ROWS_FOR_A_FEATURE * len(prepared.terms):
        linear = fit_problem(terms.problem, search, settings, prepared.meter)
        if not terms.simplest([(linear.held_predictor / response.unit - response.baseline).T, *held]):
            return straight_model(prepared, terms.expansion, linear)
    return curved_model(prepared, terms.expansion, terms.held_out, models[terms.simplest(held)])


def curved_pilot(prepared: Prepared) -> np.ndarray:
    """Return a quick fit's linear predictor (outputs, rows), in the units of y."""
    terms, response = _TermSearch(prepared, Settings(np.ones(1), "best", None)), prepared.response
    models = terms.models()
    chosen = models[terms.simplest([each.held for each in models])]
    return (chosen.predictor + response.baseline[:, None]) * response.unit[:, None]


class _TermSearch:
    """Each fold finds its columns and pairs from its own training rows, so its held-out loss stays honest."""

    def __init__(self, prepared: Prepared, settings: Settings) -> None:
        assert prepared.curves is not None
        self._prepared, self._request, self._settings = prepared, prepared.curves, settings
        self.expansion, self.problem = Expansion(prepared), prepared.problem()
        self.held_out = HeldOut(self.problem)
        self._is_allowed: dict[Key, np.ndarray] = {}

    def models(self) -> list[Stopped]:
        """Return the model of the curves, and if pairs were found one with these too."""
        if not (pairs := self._pairs(curves := self._curves())):
            return [curves]
        paired = self._run(pairs, optional=pairs)[0]
        averages = (paired.averaged(curves, share) for share in _SHARES)
        return [curves, min(averages, key=lambda each: self.held_out(each.held)[0].sum())]

    def simplest(self, held: list[np.ndarray]) -> int:
        """Choose among held-out predictors, from simplest to richest. Rows that move together count once."""
        units = np.unique(self._prepared.sampling.units[self.held_out.rows], return_inverse=True)[1]
        repeats = np.bincount(units, self.held_out.repeats) / np.bincount(units)
        return choose_simplest([np.bincount(units, self.held_out(each)[0]) for each in held], repeats)

    def _run(self, more: dict[Key, np.ndarray], optional: Collection[Key] = ()) -> tuple[Stopped, np.ndarray]:
        """Run the flow from its start, on the terms so far and these."""
        self._is_allowed |= more
        arguments = self.expansion, self._is_allowed, self._settings, self._prepared.meter
        return run_flow(self.problem, self.held_out, *arguments, optional)

    def _curves(self) -> Stopped:
        """Fit the columns' own effects, and the pairs that the user named."""
        expansion, losses = self.expansion, self.problem.losses
        is_screened = expansion.is_open & [axis.kind == "number" for axis in expansion.axes]
        is_screened &= is_screened.sum() > _MOST_UNSCREENED
        singles = np.flatnonzero((expansion.is_open | expansion.is_kept) & ~is_screened)[:, None]
        keys = [*singles.tolist(), *np.searchsorted(expansion.features, self._request.pairs).tolist()]
        certain, numbers = (
            dict.fromkeys(map(tuple, keys), np.ones(len(losses), bool)),
            is_screened.nonzero()[0],
        )
        if not len(numbers):
            return self._run(certain)[0]
        model, predictors = self._run(certain | self._screened(numbers, self.problem.null.residuals))
        for _ in range(_MOST_ROUNDS - 1):
            residuals = np.array(
                [loss.at(each).residual for loss, each in zip(losses, predictors, strict=True)]
            )
            if not (more := self._screened(numbers, residuals)):
                break
            richer, predictors = self._run(more)
            if not self.simplest([model.held, richer.held]):
                break
            model = richer
        return model

    def _screened(self, numbers: np.ndarray, residuals: np.ndarray) -> dict[Key, np.ndarray]:
        """Return the columns that some fold newly finds in its residuals (folds, outputs, rows).

        Each of the two tests, of a line and of a curve, lets in one column of noise on average.
        """
        line, bins, freedom = self.expansion.tests(numbers, residuals)
        may_bend = [self.expansion.axes[number].may_bend for number in numbers]
        p_values = np.minimum(chdtrc(residuals.shape[1], line), np.where(may_bend, chdtrc(freedom, bins), 1))
        is_in = np.zeros(p_values.shape, bool)
        for key, mask in self._is_allowed.items():
            is_in[:, (numbers == key[0]) & (len(key) == 1)] = mask[:, None]
        is_new = _firsts(p_values + is_in, _MOST_UNSCREENED) & (p_values + is_in < 1 / len(numbers))
        return {
            (int(numbers[at]),): is_in[:, at] | is_new[:, at] for at in np.flatnonzero(is_new.any(axis=0))
        }

    def _pairs(self, curves: Stopped) -> dict[Key, np.ndarray]:
        """Return each fold's likeliest pairs, by the held-out residuals of its training rows."""
        expansion, problem = self.expansion, self.problem
        numbers = [key[0] for key in curves.tables if len(key) == 1 and expansion.is_open[key[0]]]
        numbers = [
            number for number in sorted(numbers) if len(expansion.axes[number].levels) <= MOST_PAIR_LEVELS
        ]
        if not self._request.most_pairs or len(numbers) < 2:
            return {}
        predictor, rows = curves.predictor.copy(), np.flatnonzero(expansion.share)
        predictor[:, self.held_out.rows] = curves.held
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS_FOR_PAIRS)).astype(int)]
        sides = [expansion.side(number, curves.tables[number,][-1]) for number in numbers]
        first, second = np.triu_indices(len(numbers), 1)
        scores = pair_scores(
            [side.basis for side in sides],
            [side.bins.places(rows) for side in sides],
            problem.losses[-1].at(predictor).residual[:, rows],
            problem.shares[:, rows] > 0,
        )[:, first, second]
        is_chosen = _firsts(-scores, self._request.most_pairs) & (scores > 0)
        found = np.flatnonzero(is_chosen.any(axis=0) & is_chosen[-1].any())
        return {(numbers[first[at]], numbers[second[at]]): is_chosen[:, at] for at in found}


def _firsts(values: np.ndarray, count: int) -> np.ndarray:
    """Return a mask of each row's least values."""
    return np.argsort(np.argsort(values, kind="stable")) < count
