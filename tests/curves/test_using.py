"""A model with curves in the rest of the product: inference, pictures, files and the command."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import tacitfit
from tacitfit import SparseRegressor, plot
from tacitfit._cli import main


@pytest.fixture(scope="module")
def table(make_table):
    X, effects, random = make_table(2000)
    X["sold"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(400, size=len(X)), "D")
    y = effects.sum(axis=1) + X["slope"] * X["step"] + (X["sold"].dt.day_of_week > 4)
    X.loc[::20, "bowl"] = np.nan
    return X, y + 0.5 * random.normal(size=len(X))


@pytest.fixture(scope="module")
def model(table):
    X, y = table
    return SparseRegressor(curves=True, interactions=3, missing="fill").fit(X[:600], y[:600])


def test_intervals_cover_new_rows_and_evaluate_scores_the_curves(table, model):
    X, y = table
    low, high = model.predict_interval(X[600:], 0.9)
    assert np.mean((low <= y[600:]) & (y[600:] <= high)) == pytest.approx(0.9, abs=0.035)
    assert np.median(high - low) < 2.3  # the noise alone needs 1.64
    scores = tacitfit.evaluate(model, X[:600], y[:600]).scores
    assert scores.loc["r2", "score"] == pytest.approx(model.score(X[600:], y[600:]), abs=0.03)


def test_discover_finds_curves_and_not_their_correlated_neighbours():
    found, shares = [], []
    for seed in range(10):
        random = np.random.default_rng(seed)
        X = random.normal(size=(400, 30))
        X[:, 3:6] = 0.7 * X[:, :3] + 0.7 * X[:, 3:6]
        y = X[:, 0] ** 2 / 2 + np.cos(2 * X[:, 1]) + X[:, 2] / 2 + random.normal(size=400)
        sets = tacitfit.discover(SparseRegressor(curves=True), X, y, fdr=0.1)["columns"]
        found += [column for column in range(3) if any(column in each for each in sets)]
        shares.append(np.mean([min(each) > 2 for each in sets]))
    assert len(found) == 30 and np.mean(shares) <= 0.1


def test_a_column_that_copies_a_curve_is_no_finding():
    false = 0
    for seed in range(4):
        random = np.random.default_rng(seed)
        X = random.normal(size=(1500, 4))
        X[:, 1] += 2 * (X[:, 0] > 0.3) + X[:, 0] ** 2
        y = 2 * (X[:, 0] > 0.3) + X[:, 0] ** 2 + random.normal(size=1500)
        found = tacitfit.discover(SparseRegressor(curves=True), X, y)
        false += 1 in list(found["lead"])
        assert found["lead"][0] == 0 and np.isnan(found["effect"][0])
    assert false <= 1


def test_the_picture_draws_each_term_in_its_own_units(table, model):
    X, _ = table
    names = ["wave", "city", "slope & step", "sold (weekday)", "bowl"]
    wave, city, pair, weekday, bowl = plot.curves(model, names, ax=Figure().subplots(1, 5))
    x, y = wave.lines[-1].get_data()
    np.testing.assert_allclose(y, model.contributions(X.iloc[[0] * len(x)].assign(wave=x))["wave"], atol=1e-9)
    assert sum(bar.get_height() > 0 for bar in wave.patches) == 30
    band = wave.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() >= y.max() and band.min() <= y.min()
    assert [label.get_text() for label in city.get_xticklabels()] == ["Oslo", "Rome", "Lima"]
    assert weekday.lines[-1].get_ydata().argmax() >= 5
    heat = pair.collections[0].get_array()
    assert (pair.get_xlabel(), pair.get_ylabel()) == ("slope", "step") and heat[-1, -1] > 2 > -2 > heat[0, -1]
    assert bowl.get_legend().get_texts()[0].get_text() == "missing"
    with pytest.raises(ValueError, match="no term 'waves'"):
        plot.curves(model, "waves")
    with pytest.raises(ValueError, match="fitted with curves="):
        plot.curves(SparseRegressor())


def test_a_saved_model_is_whole_and_predicts_a_file_without_numba_or_scikit_learn(table, model, tmp_path):
    X, _ = table
    model.save(path := tmp_path / "model.tacit")
    loaded = tacitfit.load(path)
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert loaded.summary() == model.summary() and loaded.get_params() == model.get_params()
    X.to_csv(tmp_path / "new.csv", index=False)
    script = (
        "import sys; from tacitfit._cli import main; "
        "code = main(['predict', 'model.tacit', 'new.csv', '--out', 'out.csv']); "
        "sys.exit(code or bool({'numba', 'sklearn'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["prediction"], model.predict(X), atol=1e-9)


def test_the_command_fits_the_same_model_and_reports_its_curves(table, model, tmp_path, monkeypatch, capsys):
    X, y = table
    monkeypatch.chdir(tmp_path)
    X.assign(price=y)[:600].to_csv("sales.csv", index=False)
    line = "fit sales.csv --target price --curves --interactions 3 --out m.tacit --report r.html"
    assert main(line.split()) == 0
    assert "slope & step" in capsys.readouterr().out
    np.testing.assert_allclose(tacitfit.load("m.tacit").predict(X), model.predict(X), atol=1e-3)
    page = (tmp_path / "r.html").read_text()
    assert "s curves</h2>" in page and "slope &amp; step" in page
    assert main(["inspect", "m.tacit", "--json"]) == 0
    assert '"shape": "valley"' in capsys.readouterr().out
    assert main(["fit", "sales.csv", "--target", "price", "--curves", "--max-features", "2"]) == 2
    assert "--curves and --interactions cannot be used with --max-features" in capsys.readouterr().err
