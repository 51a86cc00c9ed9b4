"""Which terms to expand, and whether curves or pairs predict better than the simpler model."""

import numpy as np
from scipy.special import chdtrc

from tacitfit._estimators.sparse.curves.expansion import MOST_PAIR_LEVELS, Expansion, Key
from tacitfit._estimators.sparse.curves.fitted import curved_model, straight_model
from tacitfit._estimators.sparse.curves.run import Run, run_flow
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._estimators.sparse.training_range import dense_columns
from tacitfit._features.curves.screening import column_tests, pair_scores
from tacitfit._features.curves.terms import Term
from tacitfit._selection.one_standard_error import choose_simplest
from tacitfit._sparse.tuning.fitted import Fitted
from tacitfit._sparse.tuning.held_out import HeldOut
from tacitfit._sparse.tuning.run import Settings
from tacitfit._sparse.tuning.search import Search

_MOST_UNSCREENED = 100
"""With more numeric columns, expanding them all would take longer than the fit."""
_FALSE_COLUMNS, _MOST_ROUNDS = 2.0, 4
"""Screening lets so many columns of noise into a fold. It is repeated, as weak effects show after strong."""
_CELLS_AT_A_TIME = 2**21
_MOST_ROWS_FOR_PAIRS = 100_000
"""A pair that these cannot show changes the loss by less than a thousandth."""
_SHARES = (0.0, 0.25, 0.5)
"""Of the model without pairs in that with them. Two runs err in different ways, so averaging helps."""


def fit_curves(prepared: Prepared, search: Search, settings: Settings) -> tuple[Fitted, list[Term]]:
    """Choose among the linear model, curves, and curves with pairs, by the one-standard-error rule."""
    linear, response = prepared.fit(search, settings), prepared.response
    finder = _Search(prepared, settings)
    held_out, expansion = finder.held_out, finder.expansion
    runs = finder.runs() if np.any(expansion.priority > 0, where=~expansion.is_kept) else []
    held = [(linear.held_predictor / response.unit - response.baseline).T, *(run.held for run in runs)]
    choice = choose_simplest([held_out(each)[0] for each in held], held_out.repeats)
    if choice == 0:
        return straight_model(prepared, expansion, linear)
    return curved_model(prepared, expansion, held_out, runs[choice - 1], linear)


def curved_pilot(prepared: Prepared) -> np.ndarray:
    """Return a quick fit's linear predictor (outputs, rows), in the units of y."""
    runs, response = _Search(prepared, Settings(np.ones(1), "best", None)).runs(), prepared.response
    best = min(runs, key=lambda run: run.marks[run.index].held_loss)
    return (best.predictors[-1] + response.baseline[:, None]) * response.unit[:, None]


class _Search:
    def __init__(self, prepared: Prepared, settings: Settings) -> None:
        assert prepared.curves is not None
        self._prepared, self._request, self._settings = prepared, prepared.curves, settings
        self.expansion = Expansion(prepared, prepared.curves.may_bend)
        self._problem = prepared.problem()
        self.held_out = HeldOut(self._problem)
        self._is_allowed: dict[Key, np.ndarray] = {}

    def runs(self) -> list[Run]:
        """Return the run of the curves, and if pairs were found one with these too."""
        pairs = self._pairs(run := self._curves())
        if not pairs:
            return [run]
        paired = self._run(pairs)
        share = min(
            _SHARES, key=lambda share: self.held_out(paired.held + share * (run.held - paired.held))[0].sum()
        )
        return [run, paired.averaged(run, share)]

    def _run(self, more: dict[Key, np.ndarray]) -> Run:
        """Run the flow from its start, on the terms so far and these."""
        self._is_allowed |= more
        arguments = self.expansion, self._is_allowed, self._settings, self._prepared.meter
        return run_flow(self._problem, self.held_out, *arguments)

    def _curves(self) -> Run:
        """Fit the columns' own effects, and the pairs that the user named."""
        expansion, everywhere = self.expansion, np.ones(len(self._problem.losses), bool)
        pairs = [tuple(np.searchsorted(expansion.features, pair).tolist()) for pair in self._request.pairs]
        is_open = (expansion.priority > 0) | expansion.is_kept
        is_screened = is_open & ~expansion.is_kept & [axis.kind == "number" for axis in expansion.axes]
        is_screened &= is_screened.sum() > _MOST_UNSCREENED
        certain = [(number,) for number in np.flatnonzero(is_open & ~is_screened).tolist()]
        terms, numbers = dict.fromkeys(certain + pairs, everywhere), np.flatnonzero(is_screened)
        run = self._run(terms | self._screened(numbers, self._problem.null.residuals))
        for _ in range(_MOST_ROUNDS - 1 if len(numbers) else 0):
            losses = zip(self._problem.losses, run.predictors, strict=True)
            if not (
                more := self._screened(numbers, np.array([loss.at(each).residual for loss, each in losses]))
            ):
                break
            last, run = run, self._run(more)
            if not choose_simplest(
                [self.held_out(each.held)[0] for each in (last, run)], self.held_out.repeats
            ):
                return last
        return run

    def _screened(self, numbers: np.ndarray, residuals: np.ndarray) -> dict[Key, np.ndarray]:
        """Return the columns that some fold newly finds in its residuals (folds, outputs, rows)."""
        if not len(numbers):
            return {}
        folds, outputs, rows = residuals.shape
        used = np.flatnonzero(self.expansion.share)
        vectors, p_values = residuals.reshape(-1, rows)[:, used], []
        for some in np.array_split(numbers, min(-(-len(numbers) * rows // _CELLS_AT_A_TIME), len(numbers))):
            columns = dense_columns(self._prepared.design, self.expansion.features[some]).T[:, used]
            tests = column_tests(columns, vectors)
            line, bins, freedom = (each.reshape(folds, outputs, -1).sum(axis=1) for each in tests)
            may_bend = [self.expansion.axes[number].may_bend for number in some]
            p_values.append(np.minimum(chdtrc(outputs, line), np.where(may_bend, chdtrc(freedom, bins), 1)))
        p_value, found = np.hstack(p_values), {}
        most = np.sort(p_value, axis=1)[:, _MOST_UNSCREENED, None]
        passes = (p_value < _FALSE_COLUMNS / 2 / len(numbers)) & (p_value <= most)
        passes[-1, p_value[-1].argmin()] |= not self._is_allowed  # a run needs a term
        for at in np.flatnonzero(passes.any(axis=0)):
            before = self._is_allowed.get(key := (int(numbers[at]),), False)
            if np.any(passes[:, at] > before):
                found[key] = passes[:, at] | before
        return found

    def _pairs(self, run: Run) -> dict[Key, np.ndarray]:
        """Return each fold's likeliest pairs, by the held-out residuals of its own training rows."""
        expansion, problem, most = self.expansion, self._problem, self._request.most_pairs
        numbers = [
            key[0]
            for key in run.keys
            if not expansion.is_kept[key[0]] and len(expansion.axes[key[0]].levels) <= MOST_PAIR_LEVELS
        ]
        if not most or len(numbers) < 2:
            return {}
        predictor = run.predictors[-1].copy()
        predictor[:, self.held_out.rows] = run.held
        rows = np.flatnonzero(expansion.share)
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS_FOR_PAIRS)).astype(int)]
        expansion.effects = {key[0]: table[:, -1] for key, table in zip(run.keys, run.tables, strict=False)}
        sides = list(map(expansion.side, numbers))
        scores = pair_scores(
            [side.basis for side in sides],
            [side.bins.codes[rows] / np.float32(2**side.bins.bits) for side in sides],
            problem.losses[-1].at(predictor).residual[:, rows],
            problem.shares[:, rows] > 0,
        )
        first, second = np.triu_indices(len(numbers), 1)
        scores = scores[:, first, second]
        is_chosen = (np.argsort(np.argsort(-scores, kind="stable")) < most) & (scores > 0)
        if not is_chosen[-1].any():
            return {}
        return {
            (numbers[first[at]], numbers[second[at]]): is_chosen[:, at]
            for at in np.flatnonzero(is_chosen.any(0))
        }
