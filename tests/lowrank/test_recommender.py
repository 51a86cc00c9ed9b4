import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tacitfit import MatrixCompleter
from tacitfit._lowrank.predict import ranking


@pytest.fixture(scope="module")
def ratings(planted):
    rows, columns, values = planted((150, 90), 2, 0.25, noise=0.2, power_law=0.8).entries
    return pd.DataFrame({"user": [f"u{row}" for row in rows], "item": columns * 10, "stars": 3 + values})


@pytest.fixture(scope="module")
def model(ratings):
    return MatrixCompleter().fit_entries(ratings.user, ratings.item, ratings.stars)


def test_order_and_container_do_not_change_the_model(ratings, model):
    expected = model.predict_entries(ratings.user, ratings.item)
    shuffled = ratings.sample(frac=1, random_state=0)
    for given in ([shuffled], [shuffled.astype({"user": "category"})], shuffled.T.to_numpy().tolist()):
        again = MatrixCompleter().fit_entries(*given)
        np.testing.assert_allclose(again.predict_entries(ratings.user, ratings.item), expected, atol=1e-4)


@pytest.mark.parametrize(
    "pair", [("007", "7"), (7, "7"), (("a", 1), ("a", 2)), (2**62, 2**62 + 1), (1, (1,))]
)
def test_ids_are_labels(pair):
    users = [pair[0]] * 30 + [pair[1]] * 30
    model = MatrixCompleter().fit_entries(users, [*range(30)] * 2, [1] * 30 + [5] * 30)
    np.testing.assert_allclose(model.predict_entries(list(pair), [0, 0]), [1, 5], atol=0.01)


def test_a_rating_of_zero_is_data():
    rows, columns = np.nonzero(np.random.default_rng(0).random((20, 40)) < 0.6)
    values = np.where(rows == 0, 0.0, 4.0)
    for model in (
        MatrixCompleter().fit_entries(rows, columns, values),
        MatrixCompleter().fit(sp.csr_array((values, (rows, columns)))),
    ):
        np.testing.assert_allclose(model.predict_entries([0] * 40, range(40)), 0, atol=0.01)
        assert not set(model.recommend([0], n=40).item) & set(columns[rows == 0])


def test_an_unknown_id_gets_the_offsets_and_is_flagged(ratings):
    model = MatrixCompleter(clip=False).fit_entries(ratings)
    users, items = np.meshgrid(model.row_ids_, model.column_ids_, indexing="ij")
    whole = model.predict_entries(users.ravel(), items.ravel()).reshape(users.shape)
    values, known = model.predict_entries(["new", "u0", "new", "u0"], [0, -5, -5, 0], return_known=True)
    np.testing.assert_allclose(
        values, [whole[:, 0].mean(), whole[0].mean(), whole.mean(), whole[0, 0]], atol=1e-4
    )
    assert known.tolist() == [False, False, False, True]


def test_ids_of_the_wrong_type_are_pointed_out(model):
    with pytest.warns(UserWarning, match="No id is known"):
        model.predict_entries(["u0"], ["10"])


def test_a_repeated_pair_counts_once_with_its_mean(ratings, model):
    first = ratings[:200]
    repeated = pd.concat(
        [first.assign(stars=first.stars + 1), ratings[200:], first.assign(stars=first.stars - 1)]
    )
    again = MatrixCompleter().fit_entries(repeated)
    np.testing.assert_allclose(
        *(m.predict_entries(first.user, first.item) for m in (again, model)), atol=0.01
    )
    assert again.summary()._facts["entries"] == len(ratings)

    twice = sp.coo_array(([1.0, 3.0, 5.0], ([0, 0, 1], [0, 0, 1])))
    assert MatrixCompleter().fit_transform(twice)[0, 0] == 2


def test_entries_with_no_weight_or_no_value_have_no_effect(ratings, model):
    extra = ratings[:50].assign(item=0, stars=[1e6, np.nan] * 25)
    both = pd.concat([ratings, extra])
    weights = np.r_[np.full(len(ratings), 7.0), [0, 1] * 25]
    again = MatrixCompleter().fit_entries(both.user, both.item, both.stars, weights)
    np.testing.assert_allclose(
        *(m.predict_entries(extra.user, extra.item) for m in (again, model)), atol=1e-5
    )


@pytest.mark.parametrize("popularity", [0, 1])
def test_recommend_agrees_with_scoring_every_unseen_item(ratings, popularity, monkeypatch):
    monkeypatch.setattr(ranking, "_BLOCK_CELLS", 200)
    model = MatrixCompleter(clip=False).fit_entries(ratings)
    users, counts = ["u5", "u77", "u5", "u140", "stranger"], ratings.item.value_counts()
    expected = []
    for user in users:
        items = counts.index[counts >= 20].difference(ratings.item[ratings.user == user])
        scores = model.predict_entries([user] * len(items), items)
        bonuses = (
            popularity
            * model.summary()._facts["tuning RMSE"]
            * np.log(counts[items].to_numpy() / counts.max())
        )
        best = np.argsort(-scores - bonuses)[:4]
        expected += [
            (user, rank, items[k], scores[k], scores[k] + bonuses[k]) for rank, k in enumerate(best, 1)
        ]
    found = model.recommend(users, n=4, min_count=20, popularity=popularity)
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected, columns=found.columns), check_dtype=False)


def test_items_that_one_or_two_people_rated_are_not_offered(ratings):
    niche = pd.DataFrame({"user": ["u1", "u1", "u2"], "item": [-1, -2, -2], "stars": 9.0})
    model = MatrixCompleter().fit_entries(pd.concat([ratings, niche]))
    assert model.recommend(n=1000).item.min() >= 0
    assert model.recommend("u3", n=1000, min_count=1).item.min() == -2
    with pytest.warns(UserWarning, match="min_count=999"):
        assert model.recommend(min_count=999).empty


def test_a_list_ends_when_the_unseen_items_do(ratings, model):
    lists = model.recommend(n=1000, min_count=1)
    assert len(lists) + len(ratings) == 150 * 90
    assert lists.merge(ratings).empty
    assert model.recommend([]).empty


def test_new_users_are_folded_in_after_fitting_entries(ratings, model):
    table = ratings.pivot(index="user", columns="item", values="stars").loc[["u3"]]
    fitted = model.predict_entries("u3", model.column_ids_)
    holes = table.isna().to_numpy()[0]
    filled = copy.copy(model).set_output(transform="pandas").transform(table)
    np.testing.assert_allclose(filled.loc["u3", holes], fitted[holes], atol=0.2)
    assert filled.columns.tolist() == table.columns.tolist()
    with pytest.raises(ValueError, match="column_ids_"):
        model.transform(table.iloc[:, ::-1])


def test_the_factors_multiply_to_the_fit_without_its_offsets(ratings):
    model = MatrixCompleter(offsets=False, clip=False).fit_entries(ratings)
    product = model.row_factors_ @ model.column_factors_.T
    np.testing.assert_allclose(product[0], model.predict_entries(["u0"] * 90, model.column_ids_), atol=1e-4)
    np.testing.assert_allclose(np.linalg.svdvals(product)[:3], model.singular_values_[:3], rtol=1e-4)
