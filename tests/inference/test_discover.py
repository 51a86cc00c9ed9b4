import dask.array
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

from tacitfit import SparseClassifier, SparseCox, SparseRegressor, datasets, discover

ESTIMATORS = {
    "gaussian": SparseRegressor(),
    "huber": SparseRegressor(family="huber"),
    "poisson": SparseRegressor(family="poisson"),
    "gamma": SparseRegressor(family="gamma"),
    "binomial": SparseClassifier(),
    "cox": SparseCox(),
}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def leads(*arguments, **options):
    return sorted(discover(*arguments, **options)["lead"])


@pytest.mark.parametrize("family", ESTIMATORS)
def test_every_family_finds_the_true_columns_and_their_effects(family):
    X, y, truth = datasets.make_sparse_problem(600, 200, 3, weights=0.8, family=family)
    found = discover(ESTIMATORS[family], X, y, fdr=0.05)
    assert sorted(found["columns"]) == [[column] for column in np.flatnonzero(truth)]
    assert_allclose(found["effect"], truth[found["lead"]], atol=0.25)
    assert not hasattr(ESTIMATORS[family], "coef_")


def test_an_effect_is_the_unshrunk_weight_given_the_kept_columns_and_other_leads(random):
    X = pd.DataFrame(random.normal(50, 9, (300, 40))).add_prefix("x")
    y = 3 * X["x0"] + X["x1"] - 0.4 * X["x2"] + 5 * random.normal(size=300)
    weights = random.uniform(0.5, 2, 300)
    found = discover(SparseRegressor(keep=["x0"]), X, y, sample_weight=weights)
    assert found["lead"].tolist() == ["x1", "x2"]
    expected = sm.WLS(y, sm.add_constant(X[["x0", "x1", "x2"]]), weights).fit().params
    assert_allclose(found["effect"], expected[["x1", "x2"]], rtol=1e-4)
    assert_allclose(
        discover(SparseRegressor(keep=["x0"]), X, y, sample_weight=1000 * weights)["fdr"], found["fdr"]
    )


def test_classes_and_targets_have_an_effect_each(random):
    X = random.normal(size=(400, 60))
    scores = np.column_stack([2 * X[:, 5], -2 * X[:, 9], 0 * X[:, 0]])
    found = discover(SparseClassifier(), X, np.argmax(scores + random.gumbel(size=(400, 3)), axis=1))
    assert sorted(found["lead"]) == [5, 9]
    assert np.argmax(found.set_index("lead")["effect"][5]) == 0
    found = discover(SparseRegressor(), X, scores + random.normal(size=(400, 1))).sort_values("lead")
    assert_allclose(found["effect"].tolist(), [[2, 0, 0], [0, -2, 0]], atol=0.2)


def test_identical_columns_share_a_set(random):
    X = random.normal(size=(120, 300))
    y = X[:, 0] + 0.3 * random.normal(size=120)
    X[:, 1:25] = -X[:, :1]
    assert discover(SparseRegressor(), X, y)["columns"].tolist() == [list(range(25))]


def test_more_coverage_makes_a_larger_set_that_holds_the_truth():
    X, y, truth = datasets.make_sparse_problem(150, 25, 1, noise=1.5, correlation=0.98, entries="normal")
    small, large = (
        discover(SparseRegressor(), X, y, 0.5, coverage)["columns"][0] for coverage in (0.6, 0.999)
    )
    assert set(small) < set(large)
    assert truth[large].any()


def test_the_fdr_column_is_the_least_rate_that_finds_each_row():
    X, y, _ = datasets.make_sparse_problem(200, 300, 8, noise=3, correlation=0.8, entries="normal")
    found = discover(SparseRegressor(), X, y, fdr=0.2)
    assert found["fdr"].is_monotonic_increasing
    for rate in found["fdr"].iloc[[1, -1]]:
        pd.testing.assert_frame_equal(
            discover(SparseRegressor(), X, y, fdr=rate), found[found["fdr"] <= rate]
        )


def test_the_folds_are_forgotten():
    X, y, _ = datasets.make_sparse_problem(200, 500, 6, noise=1.5, correlation=0.9, entries="normal")
    first, *others = (
        discover(SparseRegressor(random_state=seed), X, y)["columns"].tolist() for seed in range(3)
    )
    assert len(first) >= 5
    assert others == [first, first]


def test_noise_seldom_gives_a_finding(random):
    counts = [
        len(discover(SparseRegressor(), random.normal(size=(60, 300)), random.standard_t(2, 60)))
        for _ in range(30)
    ]
    assert np.count_nonzero(counts) <= 2


def test_a_shared_factor_does_not_make_the_column_most_like_it_real(random):
    factor = random.normal(size=(300, 1))
    X = factor * random.uniform(0, 1.5, 200) + random.normal(size=(300, 200))
    with pytest.warns(UserWarning, match="A factor that many columns share has a strong effect"):
        assert leads(SparseRegressor(), X, X[:, 7] + 0.03 * X.sum(axis=1) + random.normal(size=300)) == [7]


@pytest.mark.filterwarnings("ignore:A factor")
def test_an_effect_that_a_factor_absorbs_is_listed(random):
    X = random.normal(size=(200, 1)) + 0.2 * random.normal(size=(200, 400))
    found = discover(SparseRegressor(), X, X[:, 3] + 0.9 * random.normal(size=200))
    assert found.empty
    assert 3 in found.attrs["absorbed"]


@pytest.mark.filterwarnings("ignore:A factor")
def test_a_tall_table_with_a_factor_gives_no_column_that_only_follows_it(random):
    factor = random.normal(size=(1500, 1))
    X = factor + random.normal(size=(1500, 60))
    X[:, 59] = factor[:, 0] + 0.4 * random.normal(size=1500)
    found = leads(
        SparseRegressor(), X, 0.4 * X[:, 0] + 0.03 * X[:, :59].sum(axis=1) + random.normal(size=1500)
    )
    assert 0 in found
    assert 59 not in found


def test_an_effect_among_too_many_copies_is_listed_as_not_located(random):
    X = random.normal(size=(100, 400))
    y = 2 * X[:, 0] + X[:, 399] + 0.5 * random.normal(size=100)
    X[:, :200] = X[:, :1] + 1e-4 * random.normal(size=(100, 200))
    found = discover(SparseRegressor(), X, y, 0.01).set_index("located")["columns"]
    assert (sorted(found[False]), found[True]) == (list(range(200)), [399])


def test_a_wide_category_is_not_swapped_for_a_number_that_explains_less(random):
    level = random.integers(30, size=600)
    effects = 0.6 * random.normal(size=30)
    X = pd.DataFrame(
        {"town": [f"t{each}" for each in level], "rent": effects[level] + 0.4 * random.normal(size=600)}
    )
    assert discover(SparseRegressor(), X, effects[level] + random.normal(size=600))["columns"].tolist() == [
        ["town"]
    ]


def test_negative_effects_do_not_ease_the_way_of_positive_ones():
    counts = []
    for random in map(np.random.default_rng, range(5)):
        X = random.normal(size=(200, 60))
        counts.append(
            len(discover(SparseRegressor(positive=True), X, random.normal(size=200) - X[:, :25].sum(axis=1)))
        )
    assert sum(counts) <= 1


def test_of_two_opposite_columns_positive_finds_the_one_that_may_have_weight(random):
    X = random.normal(size=(100, 5))
    X[:, 3] = -X[:, 0]
    assert discover(SparseRegressor(positive=True), X, X[:, 3] + random.normal(size=100))[
        "columns"
    ].tolist() == [[3]]


def test_repeated_rows_count_once(random):
    X, y = random.normal(size=(60, 100)), random.normal(size=60)
    X, y, groups = (np.repeat(each, 6, axis=0) for each in (X, y + 3 * X[:, 4], np.arange(60)))
    assert len(leads(SparseRegressor(cv="shuffled"), X, y)) > 3
    with pytest.warns(UserWarning, match="300 rows repeat others"):
        assert leads(SparseRegressor(), X, y) == [4]
    assert leads(SparseRegressor(), X, y, groups=groups) == [4]
    with pytest.warns(UserWarning, match="6 groups are too few"):
        assert leads(SparseRegressor(), X, y, groups=groups // 10) == []


def test_offsets_strata_and_rows_without_weight_are_honoured(random):
    X = random.normal(size=(400, 20))
    counts = random.poisson(np.exp(X[:, 0] + 0.5 * X[:, 1]))
    assert leads(ESTIMATORS["poisson"], X, counts, offset=X[:, 0]) == [1]
    is_used = np.arange(400) < 200
    y = np.where(is_used, X[:, 2], 9 * X[:, 3]) + random.normal(size=400)
    assert leads(SparseRegressor(), X, y, sample_weight=is_used) == [2]
    y = np.column_stack([random.exponential(np.exp(3 * (X[:, 4] > 0) + X[:, 5])), np.ones(400)])
    assert (leads(SparseCox(), X, y), leads(SparseCox(), X, y, strata=X[:, 4] > 0)) == ([4, 5], [5])


def test_a_group_or_a_category_is_found_whole(random):
    X = pd.DataFrame(random.normal(size=(300, 30))).add_prefix("x")
    city = random.choice(["Rome", "Oslo", "Lima"], 300, p=[0.5, 0.25, 0.25])
    y = X["x4"] + 0.5 * X["x5"] + 2 * (city == "Oslo") + random.normal(size=300)
    found = discover(SparseRegressor(feature_groups=np.arange(31) // 3), X.assign(city=city), y, 0.01)
    found = found.set_index("lead").sort_index()
    assert found["columns"].tolist() == [["city"], ["x4", "x3", "x5"]]
    assert found["term"].tolist() == ["city=Oslo", "x4"]
    assert_allclose(found["effect"], [2, 1], atol=0.3)


def test_what_the_estimator_rules_out_is_not_found(random):
    X = random.normal(size=(200, 10))
    y = X[:, 0] - X[:, 1] + random.normal(size=200)
    assert leads(SparseRegressor(positive=True), X, y) == [0]
    assert leads(SparseRegressor(feature_priority=np.arange(10) > 0), X, y) == [1]
    assert list(discover(SparseRegressor(keep=range(10)), X, y)) == ["lead", "columns", "effect", "fdr"]


def test_exact_and_separable_targets_give_only_their_columns(random):
    X = random.normal(size=(150, 100))
    X[:, 50] = 7.0
    assert leads(SparseRegressor(), X, X[:, 1] - X[:, 2]) == [1, 2]
    assert leads(SparseRegressor(fit_intercept=False), X, X[:, 1] + 7) == [1, 50]
    assert leads(SparseClassifier(), X, X[:, 1] > 0) == [1]
    assert leads(SparseRegressor(), X, np.full(150, 3.0)) == []


def test_findings_are_the_same_wherever_x_is_kept(tmp_path, random):
    X = random.binomial(2, 0.2 + 0.3 * (random.random((200, 1)) < 0.5), (200, 150)).astype(np.int8)
    y = X[:, 3] - X[:, 80] + random.normal(size=200)
    expected = discover(SparseRegressor(), X, y)
    assert sorted(expected["lead"]) == [3, 80]
    np.save(tmp_path / "X.npy", X)
    for same in (
        sp.csr_array(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        dask.array.from_array(X, (120, 70)),
    ):
        pd.testing.assert_frame_equal(discover(SparseRegressor(), same, y), expected, rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (SparseRegressor(), {"fdr": 10}, "fdr must be a number between 0 and 1"),
        (SparseRegressor(), {"coverage": 1}, "coverage must be"),
        (Lasso(), {}, "discover takes a SparseRegressor"),
    ],
)
def test_a_bad_argument_is_named(estimator, options, message):
    with pytest.raises(ValueError, match=message):
        discover(estimator, np.eye(20), np.arange(20), **options)
