"""Peers for top-n lists, each tuned by NDCG at 10 on held-out clicks and then fitted to all.

A peer takes a sparse 0/1 matrix, and returns a function from users to their scores for every item.
"""

from itertools import product

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import spotrf, spotri

_DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


def split(clicks, share, seed):
    entries = clicks.tocoo()
    is_hidden = np.random.default_rng(seed).random(clicks.nnz) < share
    return [
        sp.csr_array((entries.data[part], (entries.row[part], entries.col[part])), clicks.shape)
        for part in (~is_hidden, is_hidden)
    ]


def scored_users(given, hidden):
    return np.flatnonzero((np.diff(given.indptr) > 0) & (np.diff(hidden.indptr) > 0))


def top_ten(scorer, given, users):
    scores = scorer(users)
    scores[given[users].nonzero()] = -np.inf
    best = np.argpartition(scores, -10)[:, -10:]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)


def ndcg(lists, hidden):
    """`hidden` has a row for each list, and -1 pads a short list."""
    is_hit = hidden[np.arange(len(lists))[:, None], lists].toarray() * (lists >= 0)
    return np.mean(is_hit @ _DISCOUNTS / np.cumsum(_DISCOUNTS).take(np.diff(hidden.indptr) - 1, mode="clip"))


def most_popular(clicks):
    return lambda users: np.tile(clicks.sum(axis=0), (len(users), 1))


def ease(clicks):
    """Steck's closed form, by a Cholesky inverse in float32. One Gram matrix serves every penalty."""

    def fitter(given):
        gram = (given.T @ given).toarray()

        def fit(penalty):
            upper = spotri(spotrf(gram + np.diag(np.full(len(gram), penalty, np.float32)))[0])[0]
            weights = (upper + np.triu(upper, 1).T) / -np.diag(upper)
            return lambda users: given[users] @ weights

        return fit

    return _tuned(fitter, clicks, [(10,), (30,), (100,), (300,), (1000,), (3000,)])


def als(clicks):
    """The `implicit` package, over a grid of rank, penalty and confidence."""
    from implicit.cpu.als import AlternatingLeastSquares

    def fitter(given):
        def fit(rank, penalty, confidence):
            model = AlternatingLeastSquares(rank, penalty, confidence, num_threads=1, random_state=0)
            model.fit(sp.csr_matrix(given), show_progress=False)
            return lambda users: model.user_factors[users] @ model.item_factors.T

        return fit

    return _tuned(fitter, clicks, list(product((8, 32, 128), (10, 100), (2, 10))))


def _tuned(fitter, clicks, grid):
    given, hidden = split(clicks, 0.1, seed=1)
    users, fit = scored_users(given, hidden), fitter(given)
    best = max(grid, key=lambda setting: ndcg(top_ten(fit(*setting), given, users), hidden[users]))
    return fitter(clicks)(*best)


METHODS = {"most popular": most_popular, "EASE": ease, "ALS": als}
