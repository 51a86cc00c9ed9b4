"""A DataFrame's fills are values that its columns can hold, and its codes for missing are holes."""

import numpy as np
import pandas as pd
import pytest

from tacitfit import MatrixCompleter


def completer(**arguments):
    return MatrixCompleter(**arguments).set_output(transform="pandas")


@pytest.fixture(scope="module")
def trial():
    random = np.random.default_rng(0)
    arm = random.integers(2, size=200)
    whole = pd.DataFrame(arm[:, None] * [2, -1, 3] + random.normal(0, 0.3, (200, 3)), columns=list("abc"))
    whole = whole.astype({"c": "float32"}).assign(
        arm=arm + 1.0,
        dose=pd.array(100 * arm + random.integers(40, size=200), "Int32"),
        kind=pd.Categorical(10 * arm + 10, ordered=True),
        site=pd.array(np.where(arm, "01", "02"), "string"),
        is_late=pd.array(arm > 0, "boolean"),
    )
    return whole, whole.mask(random.random(whole.shape) < 0.2).assign(visits=np.arange(200) % 30)


@pytest.mark.parametrize(
    "columns", [slice(None), ["a", "c", "arm", "dose", "visits"]], ids=["mixed", "numbers"]
)
def test_codes_and_types_come_back_as_they_went_in(trial, columns):
    whole, given = trial[0], trial[1].loc[:, columns]
    model = completer().fit(given)
    for result in (model.transform(given), *model.transform_interval(given), *model.sample(given, 1)):
        pd.testing.assert_frame_equal(result.mask(given.isna()), given)
        assert set(result["arm"]) == {1, 2}
    assert (model.transform(given)["arm"] == whole["arm"]).mean() > 0.98


def test_an_array_ratings_and_a_numeric_column_stay_continuous(trial, planted):
    given = trial[1][["a", "b", "arm"]]
    assert (MatrixCompleter().fit_transform(given.to_numpy())[:, 2] % 1).any()
    assert (completer(numeric="arm").fit_transform(given)["arm"] % 1).any()
    stars = pd.DataFrame((3 + planted((60, 12), share=0.7).table).round().clip(1, 5)).astype("Int64")
    assert (completer().fit_transform(stars) % 1 > 0).any(axis=None)


def test_a_level_that_new_rows_lack_keeps_its_type(trial):
    new = trial[1][trial[0]["kind"] == 10][:3].assign(kind=pd.Categorical([None] * 3, [30, 20]))
    assert completer().fit(trial[1]).transform(new)["kind"].tolist() == [10] * 3


def test_a_code_for_missing_is_a_hole_unless_the_column_is_numeric(trial):
    given = trial[1][["a", "b", "arm"]]
    coded = given.fillna({"a": -999})
    with pytest.warns(UserWarning, match="Read -999 in 'a' as missing"):
        pd.testing.assert_frame_equal(completer().fit_transform(coded), completer().fit_transform(given))
    assert completer(numeric=True, robust=False).fit_transform(coded)["a"].equals(coded["a"])


def test_amounts_stay_positive_and_durations_and_counts_keep_their_kind():
    random = np.random.default_rng(0)
    level = random.normal(size=(150, 1))
    given = pd.DataFrame(np.exp(level + 0.5 * random.normal(size=(150, 50)))).add_prefix("x")
    given = given.assign(stay=pd.to_timedelta(given["x0"], "D"), visits=(30 * given["x1"]).round())
    given = given.mask(random.random(given.shape) < 0.15)
    model = completer(robust=False).fit(given)
    filled, drawn = model.transform(given), model.sample(given, 1)[0]
    for result in (filled, drawn):
        pd.testing.assert_frame_equal(result.mask(given.isna()), given)
        assert (result.drop(columns="stay") > 0).all(axis=None)
        assert (result["stay"] > pd.Timedelta(0)).all()
    assert not (drawn["visits"] % 1).any()
    assert drawn["x2"].max() == given["x2"].max()
