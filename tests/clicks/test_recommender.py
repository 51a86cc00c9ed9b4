import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import tacitfit
from tacitfit import Recommender


@pytest.fixture(scope="module")
def log(make_log):
    return make_log()


@pytest.fixture(scope="module")
def model(log):
    return Recommender().fit(log)


def test_lists_follow_each_users_taste_and_hold_nothing_seen(log, model):
    lists = model.recommend(n=5)
    assert list(lists) == ["user", "rank", "item", "score", "known"]
    assert lists["rank"].tolist() == [1, 2, 3, 4, 5] * 400
    assert (lists.item % 4 == lists.user % 4).all()
    assert lists.merge(log).empty
    assert (lists.groupby("user").score.diff().dropna() <= 0).all()


def test_a_long_list_starts_as_the_short_one_and_ends_with_the_last_unseen_item(make_log):
    log = make_log(n_items=300, size=10)
    model = Recommender().fit(log)
    long = model.recommend(3, n=1000)
    assert_frame_equal(long[:10], model.recommend(3))
    assert sorted(long.item) == sorted(set(log.item) - set(log.item[log.user == 3]))
    assert long.score.sum() == pytest.approx(1)


def test_an_unknown_user_gets_the_popular_items_and_a_flag(log, model):
    lists = model.recommend([3, 9999], n=4)
    assert lists.known.tolist() == [True] * 4 + [False] * 4
    shares = log.item.value_counts(normalize=True)
    assert lists.score[4:].tolist() == pytest.approx(shares[:4].tolist())
    assert shares[lists.item[4:]].tolist() == shares[:4].tolist()


def test_a_user_who_shares_no_item_gets_the_popular_items(make_log):
    log = make_log(n_items=300)
    log.loc[len(log)] = 9999, 9999
    lists = Recommender().fit(log).recommend([9999, -1])
    assert lists.item[:10].tolist() == lists.item[10:].tolist()


def test_a_basket_is_served_as_the_user_who_has_it(log, model):
    basket = log.item[log.user == 5].tolist()
    with pytest.warns(UserWarning, match="Left out '777'"):
        lists = model.recommend_for([*basket, basket[0], 777])
    assert_frame_equal(lists, model.recommend(5).drop(columns="user"), rtol=1e-4)
    assert (model.recommend_for({2}, n=3).item % 4 == 2).all()
    assert not model.recommend_for([]).known.any()


def test_similar_items_share_users(model):
    similar = model.similar_items(6, n=100)
    assert sorted(similar.item) == [item for item in range(2, 60, 4) if item != 6]
    assert similar.score.is_monotonic_decreasing
    with pytest.raises(ValueError, match="no item 777"):
        model.similar_items(777)


def test_min_count_keeps_rare_items_out(log, model):
    counts = log.item.value_counts()
    assert counts[model.recommend().item].min() < 40 <= counts[model.recommend(min_count=40).item].min()
    assert model.recommend(min_count=10_000).empty


def test_every_form_of_one_log_gives_the_same_lists(log, model):
    shuffled = pd.concat([log, log[:50]]).sample(frac=1, random_state=0)
    for given in [
        (shuffled.user.tolist(), shuffled.item.astype("category")),
        (shuffled.set_axis(["a", "b"], axis=1),),
        (
            shuffled.rename(columns={"user": "CustomerID", "item": "StockCode"})
            .iloc[:, ::-1]
            .assign(price=2.5),
        ),
        (sp.coo_matrix((np.ones(len(log)), (log.user, log.item))),),
        (log.user, log.item, np.full(len(log), 1e-40)),
    ]:
        assert_frame_equal(Recommender(n_jobs=2).fit(*given).recommend(), model.recommend())


def test_ids_of_any_kind_are_saved_and_loaded(log, tmp_path):
    users = [
        (user, "x") if user % 2 else pd.Timestamp(2020, 1, 1) + pd.Timedelta(days=user) for user in log.user
    ]
    model = Recommender().fit(users, [f"{item:03}" if item % 2 else item for item in log.item])
    model.save(tmp_path / "m.tacit")
    for copy in (tacitfit.load(tmp_path / "m.tacit"), pickle.loads(pickle.dumps(model))):
        assert_frame_equal(copy.recommend(), model.recommend())
        assert copy.summary() == model.summary()
    assert all(isinstance(item, str) for item in model.recommend([(1, "x")], n=5).item)


def test_weights_are_summed_and_damped_and_zero_is_seen_but_not_picked(log):
    more = pd.DataFrame({"user": 999, "item": [0, 1, 1, 5], "count": [1, 500, 523, 0]})
    model = Recommender().fit(pd.concat([log.assign(count=1), more]))
    assert model._flow.clicks[[-1]].data.tolist() == [1, 10]
    items = model.recommend(999, n=100).item
    assert (items[:3] % 4 == 1).all()
    assert len(items) == 57


def test_tiny_weights_still_make_neighbours():
    users, items = [0, 0, *range(1, 9)], [0, 1, *range(2, 10)]
    model = Recommender().fit(users, items, [1e-30, 1e-30, *[1] * 8])
    assert model.similar_items(0).score.tolist() == pytest.approx([1])


def test_ratings_count_by_their_order_whatever_their_scale(log):
    ratings = np.random.default_rng(0).integers(0, 5, len(log))
    lists = [
        Recommender().fit(log.assign(rating=each)).recommend() for each in (ratings, 100.0 * ratings - 300)
    ]
    assert_frame_equal(*lists)
    assert lists[0].merge(log).empty


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("timestamp", lambda days: days),
        ("x", lambda days: 1_600_000_000 + 86_400 * days),
        ("x", lambda days: pd.to_datetime(days, unit="D", utc=True)),
        ("x", lambda days: pd.to_datetime(days + 20, unit="D").strftime("%d/%m/%Y")),
    ],
)
def test_times_are_no_weights_and_the_latest_clicks_are_held_out(log, name, spell):
    """Everyone ends on an item of their own, which nothing can foresee."""
    log = log.assign(item=log.item.mask(log.index % 6 == 5, 100 + log.user))
    model = Recommender().fit(log.assign(**{name: spell(log.index % 6)}))
    assert (model._flow.clicks.data == 1).all()
    assert model.scores_.recall["Recommender"] == 0
    assert "the latest clicks" in model.summary()
    assert Recommender().fit(log).scores_.recall["Recommender"] > 0.5


def test_the_summary_foretells_the_score_on_other_hidden_clicks(make_log):
    log = make_log(n_users=2000, n_items=200, size=8)
    log = log.sample(frac=1, random_state=0)
    hidden = log.drop_duplicates("user")
    model = Recommender().fit(log.drop(hidden.index))
    lists, scores = model.recommend(), model.scores_
    assert scores.recall["Recommender"] == pytest.approx(len(hidden.merge(lists)) / 2000, abs=0.05)
    assert scores.coverage["Recommender"] == pytest.approx(lists.item.nunique() / 200, abs=0.1)
    assert scores.ndcg["Recommender"] > 2 * scores.ndcg["most popular"]
    assert all(word in model.summary() for word in ("NDCG", "most popular", "catalogue"))


@pytest.mark.parametrize(
    ("users", "items", "n_rows"),
    [("a", "x", 0), ("abc", "xyz", 6), ("abc", "xxx", 0), ("aabb", "xyxy", 0), ("aab", "xyx", 1)],
)
def test_tiny_logs_are_served(users, items, n_rows):
    model = Recommender().fit([*users], [*items])
    assert len(lists := model.recommend()) == n_rows
    assert np.isfinite(lists.score).all()
    assert "clicks" in model.summary()
    assert model.recommend([]).empty


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (([], []), "no clicks"),
        (([1, 2], [1, 2], [0, 0]), "every weight is 0"),
        (([1, 2], [1]), "different lengths"),
        (([1, None], [1, 2]), "users has no id at position 1"),
        (([1, 2], [1, 2], [1, -1]), "not negative; got -1.0 at position 1"),
        (([1, 2], [1, 2], [1, np.nan]), "must be finite"),
        (([1, 2], [1, 2], pd.to_datetime(["2020", "2021"])), "argument times"),
        ((np.ones((3, 3)),), "sparse matrix of users by items"),
        ((pd.DataFrame({"user": [1]}),), "a column of users and one of items"),
        ((pd.DataFrame(np.eye(6, dtype=int)),), "table of users by items"),
        ((sp.csr_array([[1, -1]]),), "not negative"),
    ],
)
def test_bad_input_is_named_and_leaves_the_old_fit(model, given, message):
    before = model.recommend(0)
    with pytest.raises(ValueError, match=message):
        model.fit(*given)
    assert_frame_equal(model.recommend(0), before)


def test_a_refit_forgets_the_old_log(log, model):
    refitted = clone(model)
    with pytest.raises(NotFittedError):
        refitted.recommend()
    refitted.fit([1, 1, 2], [1, 2, 1]).recommend()
    assert_frame_equal(refitted.fit(log).recommend(), model.recommend())


def test_a_real_log_is_ranked_better_than_by_ease():
    path = Path(__file__).parents[3] / "shared" / "data" / "online_retail.npz"
    if not path.exists():
        pytest.skip("the real data sets in ../shared/data are absent")
    with np.load(path) as archive:
        log = pd.DataFrame({"user": archive["user"], "item": archive["item"]}).query("item < 1000")
    hidden = log.sample(frac=0.2, random_state=0)
    given = log.drop(hidden.index)
    X = sp.csr_array((np.ones(len(given)), (given.user, given.item)), (4334, 1000))
    inverse = np.linalg.inv((X.T @ X).toarray() + 100 * np.eye(1000))
    scores = np.where(X.toarray(), -np.inf, -(X @ inverse) / np.diag(inverse))
    by_ease = (np.argsort(-scores)[hidden.user, :10] == hidden.item.to_numpy()[:, None]).sum()
    assert len(Recommender().fit(given).recommend().merge(hidden)) > by_ease
