"""Recommender: top-n lists from a log of clicks."""

from functools import cached_property, partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from tacitfit._checks import check_count
from tacitfit._clicks.fitting import LIST_LENGTH, Scores, fit_clicks
from tacitfit._clicks.flow import ClickFlow
from tacitfit._clicks.shortlist import Shortlister
from tacitfit._clicks.stacking import Stack
from tacitfit._estimators.matrix.entries import as_ids, positions
from tacitfit._estimators.notebook import ShowsSummary
from tacitfit._estimators.recommender_input import Log
from tacitfit._estimators.saving import Saveable
from tacitfit._estimators.summary import Summary
from tacitfit._flow.progress import progress_meter
from tacitfit._notes import counted, listing, note
from tacitfit._threads import worker_threads


class Recommender(Saveable, ShowsSummary, BaseEstimator):
    """Lists the items that each user is likeliest to pick next, from a log of clicks, with nothing to tune.

    Gradient flow towards the whole 0/1 matrix of users by items has a closed form, a spectral filter. Its
    mean over five stops shortlists 100 items for a user. A conditional logit, fitted to held-out clicks,
    orders them by stacking the stops with the items' nearest neighbours and popularity.

    Parameters
    ----------
    n_jobs : threads. None is one, and -1 is every core.
    random_state : for the held-out clicks and the start.
    verbose : show progress on stderr.

    Attributes
    ----------
    user_ids_, item_ids_ : the fitted ids, sorted.
    scores_ : held-out recall, NDCG and coverage at 10, for these lists and for the most popular items.
    """

    _flow: ClickFlow
    _stack: Stack
    _skipped: sp.csr_array
    _scores: Scores
    _is_timed: bool
    _saved = ("user_ids_", "item_ids_", "_flow", "_stack", "_skipped", "_scores", "_is_timed")

    def __init__(self, *, n_jobs: int | None = None, random_state: Any = 0, verbose: bool = False) -> None:
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, users: Any, items: Any = None, weights: Any = None, *, times: Any = None) -> Self:
        """Fit two lists of ids, a DataFrame with a row for each click, or a sparse matrix of users by items.

        A repeated pair counts once. With `weights`, it counts by the logarithm of their sum, and a pair of
        weight 0 is seen but not picked. With `times`, each user's latest clicks are the ones held out.
        A DataFrame's columns are found by their usual names, or else by their order.
        """
        seed = self.random_state
        if not isinstance(seed, Integral) or seed < 0:
            seed = check_random_state(seed).randint(2**31)
        log = Log.read(users, items, weights, times)
        with worker_threads(self.n_jobs) as workers, progress_meter(self.verbose, "Fitting") as meter:
            fitted = fit_clicks(log.clicks, log.times, np.random.default_rng(int(seed)), workers, meter)
        self._flow, self._stack, self._scores = fitted
        self.user_ids_, self.item_ids_ = log.user_ids, log.item_ids
        self._skipped, self._is_timed = log.skipped, log.times is not None
        self.__dict__.pop("_shortlister", None)
        return self

    def recommend(self, users: Any = None, n: int = 10, *, min_count: int = 1) -> pd.DataFrame:
        """Return each user's `n` best unseen items, among those that `min_count` users or more have picked.

        `users` is an id, a list of them, or None for everyone. The columns are user, rank (from 1), item,
        score and known. A score is the chance that the user's next pick from their shortlist is this item.
        A user with no clicks is not `known`, and gets the popular items, scored by their share of the clicks.
        """
        check_is_fitted(self)
        users = as_ids("users", self.user_ids_ if users is None else users)
        rows = positions(self.user_ids_, users)
        picker = _indicator(rows, len(self.user_ids_))
        baskets = picker @ self._flow.clicks
        owners, lists = self._lists(baskets, picker @ self._skipped, n, min_count)
        lists.insert(0, "user", users[owners])
        return lists

    def recommend_for(self, items: Any, n: int = 10, *, min_count: int = 1) -> pd.DataFrame:
        """Return the `n` best other items for a new user or a basket, as `recommend` does, with no refit.

        Items that the fit never saw are left out, with a warning.
        """
        check_is_fitted(self)
        items = as_ids("items", [*items] if isinstance(items, set | frozenset) else items).unique()
        places = positions(self.item_ids_, items)
        if (places < 0).any():
            note(f"Left out {listing(items[places < 0])}, which the model has never seen.")
        basket = sp.csr_array(_indicator(places, len(self.item_ids_)).sum(axis=0)[None])
        return self._lists(basket, None, n, min_count)[1]

    def similar_items(self, item: Any, n: int = 10) -> pd.DataFrame:
        """Return the rank, item and score of the `n` items that are most often picked by the same users.

        The score is the cosine between two items' users, in which those who pick much count for less.
        """
        check_is_fitted(self)
        check_count("n", n, 1)
        [place] = positions(self.item_ids_, as_ids("item", [item]))
        if place < 0:
            raise ValueError(
                f"The model has no item {item!r}; its items are like {self.item_ids_[:2].tolist()}."
            )
        cosines = self._flow.cosines(place)
        cosines[place] = 0
        best = np.argsort(-cosines, kind="stable")[: min(n, np.count_nonzero(cosines))]
        return pd.DataFrame(
            {
                "rank": np.arange(len(best)) + 1,
                "item": self.item_ids_[best],
                "score": cosines[best].clip(max=1),
            }
        ).astype({"score": float})

    @property
    def scores_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return pd.DataFrame.from_dict(self._scores, "index", columns=["recall", "ndcg", "coverage"])

    def summary(self) -> Summary:
        """Describe the log, and compare the lists with the most popular items on held-out clicks."""
        check_is_fitted(self)
        clicks = self._flow.clicks
        facts = {"users": clicks.shape[0], "items": clicks.shape[1], "clicks": clicks.nnz}
        if not self._scores:
            return Summary("Recommender", facts, notes=["No clicks could be held out, so there is no score."])
        names = {"recall": "recall", "ndcg": "NDCG", "coverage": "share of the catalogue offered"}
        rows = [
            {f"Top {LIST_LENGTH}": method} | {name: scores[key] for key, name in names.items()}
            for method, scores in self._scores.items()
        ]
        which = "the latest" if self._is_timed else "randomly chosen"
        users = counted(int(self._scores["Recommender"]["users"]), "user")
        return Summary(
            "Recommender", facts, rows, [f"The scores are on {which} clicks of {users}, held out."]
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_flow")

    @cached_property
    def _shortlister(self) -> Shortlister:
        return Shortlister(self._flow)

    def _lists(
        self, baskets: sp.csr_array, skipped: sp.csr_array | None, n: int, min_count: int
    ) -> tuple[np.ndarray, pd.DataFrame]:
        """Each listed item's basket, and the lists."""
        check_count("n", n, 1)
        check_count("min_count", min_count, 1)
        shortlister = self._shortlister
        with worker_threads(self.n_jobs) as workers:
            parts = shortlister.map(partial(self._stack.best, n=n), baskets, workers, n, min_count, skipped)
        items, chances = map(np.concatenate, zip(*parts, strict=True))
        owners, places = np.nonzero(items >= 0)
        items, is_known = items[owners, places], np.diff(baskets.indptr)[owners] > 0
        shares = shortlister.counts[items] / self._flow.clicks.nnz
        scores = np.where(chances[owners, 0] > 0, chances[owners, places], shares)
        lists = {"rank": places + 1, "item": self.item_ids_[items], "score": scores, "known": is_known}
        return owners, pd.DataFrame(lists)


def _indicator(places: np.ndarray, length: int) -> sp.csr_array:
    """A row for each place, with a 1 there. The row of a negative place is empty."""
    rows = np.flatnonzero(places >= 0)
    cells = np.array([rows, places[rows]], np.int32)
    return sp.csr_array((np.ones(len(rows), np.float32), cells), (len(places), length))
