"""Fitting a log of clicks: hold some out, stack and score on them, and follow the flow again on all."""

import numpy as np
import scipy.sparse as sp

from tacitfit._clicks.flow import ClickFlow, item_counts, random_start
from tacitfit._clicks.shortlist import Shortlister, Shortlists
from tacitfit._clicks.stacking import Stack
from tacitfit._flow.progress import Meter
from tacitfit._threads import Workers

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT_USERS = 4000  # ample for the stack's 18 weights, and for NDCG to within about 0.005
LIST_LENGTH = 10
_DISCOUNTS = 1 / np.log2(np.arange(LIST_LENGTH) + 2)

Scores = dict[str, dict[str, float]]


def fit_clicks(
    clicks: sp.csr_array,
    times: np.ndarray | None,
    random: np.random.Generator,
    workers: Workers,
    meter: Meter,
) -> tuple[ClickFlow, Stack, Scores]:
    """Return the flow on all clicks, its stack, and held-out scores beside those of the most popular.

    `times` has a number for each stored click, and with it a user's latest clicks are the ones held out.
    """
    is_held_out = hold_out(np.diff(clicks.indptr), times, random)
    given, held_out = _select(clicks, ~is_held_out), _select(clicks, is_held_out)
    users = np.flatnonzero(np.diff(held_out.indptr))
    meter("following the flow")
    start = random_start(clicks.shape[1], random)
    flow = ClickFlow.fit(given, start, workers)
    meter("stacking its stops")
    parts = Shortlister(flow).map(lambda lists: vars(lists).values(), given[users], workers)
    lists, held_out = Shortlists(*map(np.concatenate, zip(*parts, strict=True))), held_out[users]
    # Each user counts as in NDCG, so that long histories do not decide for short ones.
    picks = (_are_hits(lists.items, held_out) / _ideal_gains(held_out)[:, None]).astype(np.float32)
    stack, scores = Stack.prior(lists).fitted(lists, picks), {}
    if len(users):
        scores = {
            "Recommender": _scores(_cross_fitted(stack, lists, picks), held_out),
            "most popular": _scores(_most_popular(item_counts(given), given[users]), held_out),
        }
    meter("following the flow on all clicks")
    del flow, given
    return ClickFlow.fit(clicks, start, workers), stack, scores


def hold_out(counts: np.ndarray, times: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
    """Return a mask of clicks that are sorted by user, given how many each user has.

    Every user keeps one. With `times` the latest are held out, and equal times are ordered at random.
    """
    n_held_out = np.minimum(np.floor(HELD_OUT_SHARE * counts + random.random(len(counts))), counts - 1)
    users = np.sort(random.permutation(np.flatnonzero(n_held_out > 0))[:MOST_HELD_OUT_USERS])
    owners = np.repeat(users, counts[users])
    ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
    places = (np.cumsum(counts) - counts)[owners] + ranks
    order = np.argsort(owners + random.random(len(places)) / 2)
    if times is not None:
        order = order[np.lexsort([-times[places[order]], owners])]
    is_held_out = np.zeros(counts.sum(), bool)
    is_held_out[places[order]] = ranks < n_held_out[owners]
    return is_held_out


def _select(clicks: sp.csr_array, is_kept: np.ndarray) -> sp.csr_array:
    selected = sp.csr_array(
        (clicks.data * is_kept, clicks.indices.copy(), clicks.indptr.copy()), clicks.shape
    )
    selected.eliminate_zeros()
    return selected


def _cross_fitted(stack: Stack, lists: Shortlists, picks: np.ndarray) -> np.ndarray:
    """Each user's list, by weights that were fitted to the other half of the users."""
    is_odd = (np.arange(len(picks)) % 2 == 1)[:, None]
    for_odd, for_even = (
        stack.fitted(lists, picks * half).best(lists, LIST_LENGTH)[0] for half in (~is_odd, is_odd)
    )
    return np.where(is_odd, for_odd, for_even)


def _most_popular(counts: np.ndarray, seen: sp.csr_array) -> np.ndarray:
    """Each user's list of the commonest unseen items, with -1 where they run out."""
    ranked = np.argsort(-counts, kind="stable")
    users, ranks = seen[:, ranked].sorted_indices().tocoo().coords
    n_unseen_above = ranks - (np.arange(seen.nnz) - seen.indptr[users])
    places = [
        place + np.bincount(users[n_unseen_above <= place], minlength=seen.shape[0])
        for place in range(LIST_LENGTH)
    ]
    return np.append(ranked, -1).take(places, mode="clip").T


def _are_hits(items: np.ndarray, held_out: sp.csr_array) -> np.ndarray:
    if not items.size:
        return np.zeros(items.shape, bool)
    return (held_out[np.arange(len(items))[:, None], items].toarray() > 0) & (items >= 0)


def _ideal_gains(held_out: sp.csr_array) -> np.ndarray:
    return np.cumsum(_DISCOUNTS).take(np.diff(held_out.indptr) - 1, mode="clip")


def _scores(items: np.ndarray, held_out: sp.csr_array) -> dict[str, float]:
    is_hit = _are_hits(items, held_out)
    return {
        "recall": float(np.mean(is_hit.sum(axis=1) / np.diff(held_out.indptr))),
        "ndcg": float(np.mean(is_hit @ _DISCOUNTS[: items.shape[1]] / _ideal_gains(held_out))),
        "coverage": len(np.unique(items[items >= 0])) / held_out.shape[1],
        "users": len(items),
    }
