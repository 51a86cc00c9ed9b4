"""Which numbers are codes for a missing value, and what an estimator does with one."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tacitfit import SparseRegressor
from tacitfit._features.missing_codes import MissingCodes

RANDOM = np.random.default_rng(0)
NORMAL = RANDOM.normal(size=200)


def found(*columns):
    block = np.column_stack(columns)
    mask = MissingCodes.learn(block)[1]
    return [] if mask is None else np.unique(block[mask]).tolist()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (50 + 10 * NORMAL, [-999]),
        (50 + 10 * NORMAL, [-99, 9999]),
        (NORMAL, [-99.9]),
        (np.arange(200) % 25, [77, 77, 77]),
        (NORMAL, [-9.99e33, 99999.9]),
        (RANDOM.integers(1, 6, 200), [-9]),
        (RANDOM.integers(1, 6, 200), [98, 99]),
        (np.arange(200) % 5 + 1, [-9, -8, -7]),
        (RANDOM.integers(0, 2, 200), [99]),
        (RANDOM.integers(18, 90, 200), [999]),
        (RANDOM.uniform(0, 5000, 200), [-9, -9]),
        (RANDOM.uniform(0, 2000, 200), [-999]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, float])
def test_a_usual_code_far_from_its_column_is_found(values, codes, dtype):
    np.testing.assert_allclose(found(np.append(values, codes).astype(dtype)), np.unique(codes), rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "number"),
    [
        (RANDOM.uniform(5, 500, 200), [999]),
        (RANDOM.choice([9, 19, 49, 4.99], 200), [999, 999]),
        (RANDOM.integers(18, 90, 200), [99]),
        (3 * NORMAL, [-9, -9]),
        (RANDOM.uniform(0, 5000, 200), [-9]),
        (np.zeros(200), [99, 99]),
        (NORMAL, [-4321]),
        (np.arange(200) % 5, [-7]),
        (NORMAL, [1e6, 1e8]),
        (np.arange(200) % 25, [77]),
    ],
    ids=[
        "price",
        "price list",
        "age",
        "temperature",
        "small refund",
        "fee",
        "outlier",
        "no -9",
        "round",
        "count",
    ],
)
def test_a_number_that_could_be_real_is_kept(values, number):
    assert found(np.append(values, number)) == []


def test_a_floor_that_three_columns_share_is_the_tables_own_code():
    column = np.append(50 + 10 * NORMAL, -200)
    assert found(column, column) == [] and found(column, column, column) == [-200]
    others = [np.append(column[:-1], floor) for floor in (-150, -230, -310)]
    assert found(column, column, column, *others) == []


def test_among_many_skewed_counts_a_maximum_of_99_is_chance():
    counts = RANDOM.poisson(2, (50, 300)).astype(float)
    counts[0] = np.arange(20, 320)
    assert found(*counts.T) == [] and found(counts[:, 79]) == [99]
    others = [[3, 0, -6.3, 2, 1]] * 4
    assert found([0, 1, -1, 0, -9]) == [-9] and found([0, 1, -1, 0, -9], *others) == []
    assert found([0, 1, 2, -9, -9], *others) == [] and found([0, 1, -9, -9, -9], *others) == [-9]


@pytest.fixture
def table():
    X = pd.DataFrame(np.random.default_rng(1).normal(50, 10, (100, 3)), columns=list("abc"))
    return X, (X["a"] + NORMAL[:100]).rename("price")


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_python_refuses_a_code_by_its_cell_or_fills_it(table, form):
    X, y = table
    is_coded = np.eye(100, 3, -7, dtype=bool) & [True, False, False]
    coded, holed = form(X.mask(is_coded, -999)), form(X.mask(is_coded))
    for call in (
        lambda: SparseRegressor().fit(coded, y),
        lambda: SparseRegressor().fit(form(X), y).predict(coded),
    ):
        with pytest.raises(ValueError, match=r"row 7: '(a|x0)' is -999, a usual code"):
            call()
    model, expected = (SparseRegressor(missing="fill").fit(each, y) for each in (coded, holed))
    np.testing.assert_array_equal(model.predict(coded), expected.predict(holed))
    assert SparseRegressor(numeric=True).fit(form(X), y).predict(coded)[7] < -900


def test_a_coded_target_is_refused_or_its_row_left_out(table):
    X, y = table
    coded = y.mask(y.index == 7, 9999)
    with pytest.raises(ValueError, match="row 7: 'price' is 9999"):
        SparseRegressor().fit(X, coded)
    model = SparseRegressor(missing="fill").fit(X, coded)
    assert model.coef_[0] == pytest.approx(1, abs=0.03) and model.score(X, coded) > 0.98
    assert SparseRegressor(numeric="price").fit(X, coded).score(X, y) < 0


def test_a_tables_own_code_is_known_in_its_target(table):
    X, y = table
    X, y = X.mask(np.eye(100, 3, dtype=bool), -200), y.mask(y.index % 9 == 0, -200)
    assert SparseRegressor(missing="fill").fit(X, y).coef_[0] == pytest.approx(1, abs=0.05)


def test_a_code_that_cannot_be_filled_is_refused(table):
    X, y = table
    with pytest.raises(ValueError, match="row 7: 'offset' is -999"):
        SparseRegressor(missing="fill").fit(X, y, offset=np.where(y.index == 7, -999, NORMAL[:100]))
    coded = sp.csr_array(X.mask(np.eye(100, 3, -6, dtype=bool), [[0, -999, 0]] * 100).to_numpy())
    with pytest.raises(ValueError, match="row 7: 'x1' is -999"):
        SparseRegressor().fit(coded, y)
    assert SparseRegressor(numeric=[1]).fit(coded, y).support_[0]
