"""The engine, against plain gradient descent, dense algebra and other libraries."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import ndcg_score
from sklearn.metrics.pairwise import cosine_similarity

from tacitfit._clicks import fitting
from tacitfit._clicks.flow import LONGEST_HISTORY, N_NEIGHBOURS, RANK, ClickFlow, random_start
from tacitfit._clicks.shortlist import Shortlister, Shortlists
from tacitfit._clicks.stacking import Stack
from tacitfit._threads import Workers


def follow(log):
    clicks = sp.csr_array((np.ones(len(log), np.float32), (log.user, log.item)))
    flow = ClickFlow.fit(clicks, random_start(clicks.shape[1], np.random.default_rng(0)), Workers())
    dense = clicks.toarray().astype(float)
    return flow, dense / np.outer(dense.sum(axis=1), dense.sum(axis=0).clip(1)) ** 0.25


def item_weights(flow, stop):
    items = np.arange(len(flow.eigenvectors), dtype=np.int32)
    linear = flow.linear_term(sp.eye_array(len(items), format="csr"), np.tile(items, (len(items), 1)))
    return flow.eigenvectors * flow.filters[stop] @ flow.eigenvectors.T + flow.slopes[stop] * linear


@pytest.mark.parametrize("stop", [0, 2, 4])
def test_the_closed_form_is_what_gradient_descent_reaches(make_log, stop):
    flow, Z = follow(make_log(n_items=40))
    weights, gram, n_steps = np.zeros((40, 40)), Z.T @ Z, 2000
    for _ in range(n_steps):
        weights -= float(flow.stop_times[stop]) / n_steps * (gram @ weights - gram)
    assert_allclose(item_weights(flow, stop), weights, atol=5e-4)
    if stop == 4:
        assert_allclose(flow.leverages, np.diag(weights), atol=5e-4)


def test_beyond_the_rank_the_linear_term_keeps_the_flow_close(make_log):
    flow, Z = follow(make_log(n_users=1500, n_items=700, n_tastes=20, size=10))
    values, vectors = np.linalg.eigh(Z.T @ Z)
    exact = vectors * -np.expm1(-flow.stop_times[-1] * values) @ vectors.T
    truncated = flow.eigenvectors * -np.expm1(-flow.stop_times[-1] * flow.eigenvalues) @ flow.eigenvectors.T
    assert flow.eigenvectors.shape == (700, RANK)
    assert np.linalg.norm(item_weights(flow, -1) - exact) < 0.1 * np.linalg.norm(exact)
    assert np.linalg.norm(truncated - exact) > 0.3 * np.linalg.norm(exact)


def test_fewer_users_than_the_rank_give_the_exact_eigenvalues(make_log):
    flow, Z = follow(make_log(n_users=12, n_items=900, size=80))
    assert_allclose(flow.eigenvalues, np.linalg.svd(Z, compute_uv=False) ** 2, rtol=1e-3)


def test_neighbours_are_the_largest_cosines(make_log):
    flow, Z = follow(make_log(n_users=200, n_items=600, size=20))
    cosines = cosine_similarity(Z.T)
    assert_allclose(flow.cosines(7), cosines[7], atol=1e-5)
    np.fill_diagonal(cosines, 0)
    found = flow.neighbours.toarray()
    assert_allclose(found[found > 0], cosines[found > 0], atol=1e-5)
    assert_allclose(np.sort(found)[:, -N_NEIGHBOURS:], np.sort(cosines)[:, -N_NEIGHBOURS:], atol=1e-5)


def test_a_user_who_clicks_everything_makes_no_neighbours():
    n_items = LONGEST_HISTORY + 1
    flow, _ = follow(pd.DataFrame({"user": [0] * n_items + [1, 1], "item": [*range(n_items), 3, 5]}))
    assert np.transpose(flow.neighbours.nonzero()).tolist() == [[3, 5], [5, 3]]


@pytest.mark.parametrize(("n_items", "n_exact"), [(200, 100), (1200, 20)])
def test_a_shortlist_holds_the_best_unseen_items_of_the_mean_flow(make_log, n_items, n_exact):
    flow, _ = follow(make_log(n_users=600, n_items=n_items, n_tastes=2, size=8))
    baskets = flow.clicks[:20]
    [lists] = Shortlister(flow).map(lambda lists: lists, baskets, Workers())
    by_stop = [
        baskets.toarray() * flow.item_scales @ item_weights(flow, stop) / flow.item_scales
        for stop in range(5)
    ]
    mean = np.where(baskets.toarray(), -np.inf, np.mean(by_stop, axis=0))
    assert all(map(set.issuperset, map(set, lists.items), np.argsort(-mean)[:, :n_exact]))
    last = np.take_along_axis(by_stop[-1], lists.items, 1)
    assert_allclose(
        np.sinh(lists.features[:, 4]), 2 * last / np.sqrt(np.mean(last**2, 1))[:, None], atol=1e-3
    )


def test_the_stack_is_the_mode_of_its_posterior():
    random = np.random.default_rng(0)
    features, sizes = random.normal(size=(300, 9, 20)).astype(np.float32), random.integers(1, 30, 300)
    lists = Shortlists(np.tile(np.arange(20), (300, 1)), features, sizes)
    logits = 2 * features[:, 0] - features[:, 6] * np.log(sizes / sizes.mean())[:, None]
    picks = np.eye(20, dtype=np.float32)[np.argmax(logits + random.gumbel(size=logits.shape), axis=1)]
    prior = Stack.prior(lists)

    def loss(flat):
        weights = flat[:9] + np.outer(np.log(sizes / sizes.mean()), flat[9:])
        likelihood = np.sum(picks * log_softmax(np.einsum("uf,ufc->uc", weights, features), axis=1))
        return 1.5 * np.sum((flat - prior.weights.ravel()) ** 2) - likelihood

    assert_allclose(prior.fitted(lists, picks).weights.ravel(), minimize(loss, np.zeros(18)).x, atol=0.02)


def test_the_score_is_not_flattered_by_the_fit_of_the_stack():
    """With features of pure noise, a list of 10 among 100 finds a tenth of the picks."""
    random, found = np.random.default_rng(0), []
    for _ in range(20):
        features = random.normal(size=(30, 9, 100)).astype(np.float32)
        lists = Shortlists(np.tile(np.arange(100), (30, 1)), features, random.integers(1, 30, 30))
        picks = np.eye(100, dtype=np.float32)[random.integers(0, 100, 30)]
        stack = Stack.prior(lists).fitted(lists, picks)
        both = fitting._cross_fitted(stack, lists, picks), stack.best(lists, 10)[0]
        found.append([np.take_along_axis(picks, items, 1).sum() / 30 for items in both])
    cross_fitted, in_sample = np.mean(found, axis=0)
    assert cross_fitted == pytest.approx(0.1, abs=0.035)
    assert in_sample > 0.2


def test_scores_and_the_popular_lists_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    draws, counts = random.random((50, 40)), random.permutation(40)
    seen, held_out = draws < 0.3, draws > 0.75
    items = fitting._most_popular(counts, sp.csr_array(seen))
    scores = np.where(seen, -1, counts)
    assert (items == np.argsort(-scores)[:, :10]).all()
    assert fitting._scores(items, sp.csr_array(held_out))["ndcg"] == pytest.approx(
        ndcg_score(held_out, scores, k=10)
    )


def test_every_user_keeps_a_click_and_the_latest_are_held_out():
    random = np.random.default_rng(0)
    counts = random.integers(1, 30, 6000)
    users, times = np.repeat(np.arange(6000), counts), random.random(counts.sum())
    is_held_out = fitting.hold_out(counts, times, random)
    n_held_out = np.bincount(users, is_held_out)
    assert np.count_nonzero(n_held_out) == fitting.MOST_HELD_OUT_USERS
    assert (n_held_out < counts).all()
    last_given = np.maximum.reduceat(times * ~is_held_out, np.cumsum(counts) - counts)
    assert (times[is_held_out] > last_given[users[is_held_out]]).all()
