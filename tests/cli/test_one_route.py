"""The command is a thin layer over Python, so the two must make the same model of any table."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tacitfit

N = 120
CITIES = ["Oslo", "Rome", "Lima", "Kyiv"]
COLUMNS = {
    "size": lambda random: random.normal(50, 10, N).round(2),
    "rooms": lambda random: random.integers(1, 6, N),
    "holed": lambda random: np.where(random.random(N) < 0.1, np.nan, random.normal(size=N).round(3)),
    "coded": lambda random: np.where(random.random(N) < 0.05, -999, random.normal(20, 3, N).round(1)),
    "city": lambda random: random.choice(CITIES, N),
    "street": lambda random: [f"s{number}" for number in random.geometric(0.15, N)],
    "heating": lambda random: random.choice(["gas", "Gas", "oil", None], N),
    "garden": lambda random: random.random(N) < 0.4,
    "store_id": lambda random: random.integers(1, 5, N),
    "owner_id": lambda random: random.integers(1000, 1030, N),
    "ref": lambda random: [f"r{number}" for number in random.permutation(N)],
    "No": lambda random: np.arange(1, N + 1),
    "sold": lambda random: pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(900, size=N), "D"),
}


def table(names, random):
    return pd.DataFrame({name: COLUMNS[name](random) for name in names})


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(st.sampled_from(list(COLUMNS)), min_size=4), st.integers(0, 1000), st.booleans())
def test_the_command_and_python_predict_alike_from_any_mixed_table(shell, names, seed, is_classes):
    random, names = np.random.default_rng(seed), sorted(names | {"size"})
    X, new = table(names, random), table(names[::-1], random).replace("Lima", "Paris")
    y = sum(random.normal() * np.sin(pd.factorize(X[name], sort=True)[0] % 40 / 9) for name in X)
    y = (y + X["size"] / 10 + random.normal(0, 0.3, N)).round(3)
    X.assign(y=np.where(y > y.median(), "high", "low") if is_classes else y).to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    shell("fit train.csv --target y --out m.tacit")
    from_command = shell.frame("predict m.tacit new.csv")["probability_high" if is_classes else "prediction"]
    with warnings.catch_warnings(action="ignore"):
        if is_classes:
            model = tacitfit.SparseClassifier(missing="fill").fit(X, np.where(y > y.median(), "high", "low"))
            answers = [each.predict_proba(new)[:, 0] for each in (model, tacitfit.load("m.tacit"))]
        else:
            model = tacitfit.SparseRegressor(missing="fill").fit(X, y)
            answers = [each.predict(new) for each in (model, tacitfit.load("m.tacit"))]
    assert model.support_.any()
    np.testing.assert_allclose(answers, [from_command] * 2, atol=1e-8)


def test_an_unseen_level_is_predicted_as_the_average_of_the_known_rows(shell, houses):
    shell("fit houses.csv --target price --out m.tacit")
    houses.assign(city="Paris").to_csv("new.csv", index=False)
    predicted = shell.frame("predict m.tacit new.csv")["prediction"]
    assert predicted.mean() == pytest.approx(houses["price"].mean(), abs=0.01)


def test_values_seen_once_do_not_spoil_the_score(shell):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.choice(["a", "b"], (400, 10)).astype(object)).add_prefix("c")
    for name in frame:
        frame.loc[random.choice(400, 3, replace=False), name] = ["rare", "rare", "once"]
    y = (frame == "a").sum(axis=1) + random.normal(size=400)
    scores = tacitfit.evaluate(tacitfit.SparseRegressor(), frame, y).scores
    assert scores.loc["r2", "score"] > 0.6  # the noise allows 0.71


def test_a_category_of_a_thousand_levels_is_learned():
    random = np.random.default_rng(0)
    level = random.integers(1000, size=12_000)
    X = pd.DataFrame({"a": random.normal(size=len(level)), "c": [f"L{each}" for each in level]})
    y = X["a"] + random.normal(size=1000)[level] + random.normal(0, 0.3, len(level))
    with warnings.catch_warnings(action="ignore"):
        assert tacitfit.SparseRegressor().fit(X[2000:], y[2000:]).score(X[:2000], y[:2000]) > 0.93


@pytest.mark.parametrize(("column", "family"), [(np.exp, "gaussian"), (np.positive, "poisson")])
def test_held_out_rows_settle_a_guess_of_counts(shell, column, family):
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    frame = pd.DataFrame({"x": column(x), "y": random.poisson(3 * np.exp(x))})
    frame.to_csv("counts.csv", index=False)
    assert shell.json("fit counts.csv --target y")["family"] == family


def test_predict_writes_a_row_for_each_row_read(shell, houses):
    shell("fit houses.csv --target price --out m.tacit")
    new = houses[:3].astype(object)
    new.iloc[1] = None
    new.to_csv("new.csv", index=False)
    predicted = shell.frame("predict m.tacit new.csv")["prediction"]
    np.testing.assert_allclose(predicted[::2], houses["price"][:3:2], atol=4)
    assert len(predicted) == 3


def test_a_report_that_fails_leaves_the_old_model(shell, houses, monkeypatch, tmp_path):
    def fill_the_disk(*_, **__):
        raise OSError(28, "No space left on device")

    (tmp_path / "m.tacit").write_text("old")
    monkeypatch.setattr("tacitfit._report.sparse_page.write_fit_report", fill_the_disk)
    assert "No space" in shell.error("fit houses.csv --target price --out m.tacit --report r.html")
    assert (tmp_path / "m.tacit").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["houses.csv", "m.tacit"]


def test_a_file_whose_only_predictor_is_free_text_says_so(shell):
    reviews = [f"order {number} came late and was cold" for number in range(40)]
    pd.DataFrame({"review": reviews, "y": np.sin(np.arange(40))}).to_csv("reviews.csv", index=False)
    assert "'review': free text" in shell.error("fit reviews.csv --target y")


def test_predict_loads_neither_numba_nor_scikit_learn(shell, houses):
    shell("fit houses.csv --target price --out m.tacit")
    command = "-X importtime -m tacitfit predict m.tacit houses.csv --interval 0.9"
    imports = subprocess.run([sys.executable, *command.split()], check=True, capture_output=True).stderr
    assert {b"pandas", b"numba", b"sklearn"}.intersection(imports.split()) == {b"pandas"}


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_the_training_dates_settle_the_order_of_day_and_month(shell, form):
    days = pd.Series(pd.date_range("2023-01-01", periods=200))
    frame = pd.DataFrame({"sold": days.dt.strftime(form), "y": np.arange(200) + np.sin(np.arange(200) ** 2)})
    frame.to_csv("sales.csv", index=False)
    frame[91:92].to_csv("new.csv", index=False)  # the 2nd of April, and not the 4th of February
    shell("fit sales.csv --target y --curves --fold-shuffle --out m.tacit")
    model = tacitfit.SparseRegressor(curves=True, cv="shuffled").fit(frame[["sold"]], frame["y"])
    answers = shell.frame("predict m.tacit new.csv")["prediction"][0], model.predict(frame[91:92])[0]
    assert answers == pytest.approx((91, 91), abs=2)


def test_none_on_a_short_scale_is_an_answer(shell):
    random = np.random.default_rng(0)
    children = random.integers(4, size=80)
    frame = pd.DataFrame({"children": np.array(["none", "1", "2", "3"])[children], "rooms": 2.5 + children})
    frame.mask(np.eye(80, 2, dtype=bool)).to_csv("homes.csv", index=False)
    assert shell.frame("complete homes.csv")["children"][1:].tolist() == frame["children"][1:].tolist()
    assert "none" not in shell("complete homes.csv --missing none")
