import os
import re
import shutil
import subprocess
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tacitfit import SparseClassifier, datasets, effects, load
from tacitfit._report.steps import round_step

MARKUP = "<script>document.title='run'</script>$x^$ & <b>"


def pictures(page):
    """The text in each of the page's pictures."""
    sources = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return [" ".join(ElementTree.fromstring(b64decode(source)).itertext()) for source in sources]


def scored(shell, X, y, flags=""):
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet("t.parquet")
    return shell.json(f"fit t.parquet --target y --out m.tacit --report r.html {flags}")["score"]["measures"]


@pytest.fixture
def page(shell, houses):
    houses.rename(columns={"size": MARKUP, "price": MARKUP + "!"}).to_csv("marked.csv", index=False)
    shell("fit marked.csv --target *! --report r.html")
    return Path("r.html")


def test_the_page_stands_alone_and_names_stay_text(page):
    html = page.read_text()
    assert "<script" not in html
    assert "<td>&lt;script&gt;" in html
    assert not re.search(r'(src|href)="(?!data:)', html)
    predicted, _, weights, loss = pictures(html)
    assert ("observed" in predicted, "<script>" in weights, "held out" in loss) == (True, True, True)


def test_a_browser_shows_every_picture(page, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH")
    probe = "document.body.dataset.shown = [...document.images].map(image => image.naturalWidth > 0)"
    page.write_text(f"{page.read_text()}<script>onload = () => {probe}</script>")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    flags += [f"--disable-{feature}" for feature in quiet]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    dom = subprocess.run(
        [browser, *flags, page.resolve().as_uri()], capture_output=True, timeout=60
    ).stdout.decode()
    assert 'data-shown="true,true,true,true"' in dom
    assert "<title>Predicting" in dom


def test_the_score_tracks_fresh_data(shell):
    losses = []
    for seed in range(4):
        X, y, _ = datasets.make_sparse_problem(4100, 150, 4, noise=2, random_state=seed)
        score = scored(shell, X[:100], y[:100])
        model = load("m.tacit")
        fresh = np.mean((X[100:] @ model.coef_ + model.intercept_ - y[100:]) ** 2)
        losses.append([score["rmse"] ** 2, fresh])
    reported, fresh = np.mean(losses, axis=0)
    assert 0.9 * fresh < reported < 1.4 * fresh  # its models learn from a fifth fewer rows


def test_pure_noise_earns_no_score(shell):
    random = np.random.default_rng(0)
    assert scored(shell, random.normal(size=(40, 300)), random.normal(size=40))["r2"] < 0.05


def test_rows_of_one_group_never_score_each_other(shell):
    random = np.random.default_rng(0)
    X, y = np.repeat(random.normal(size=(20, 40)), 4, axis=0), np.repeat(random.normal(size=20), 4)
    X[:, 0] = np.arange(80) // 4
    assert scored(shell, X, y, "--fold-shuffle")["r2"] > 0.8
    assert scored(shell, X, y, "--fold-group x0")["r2"] < 0.1


def test_class_scores_track_fresh_data(shell):
    X, y, _ = datasets.make_sparse_problem(5400, 20, 3, family="binomial")
    score = scored(shell, X[:400], y[:400])
    chances = load("m.tacit").predict_proba(pd.DataFrame(X[400:]).add_prefix("x"))[:, 1]
    assert score["auc"] == pytest.approx(metrics.roc_auc_score(y[400:], chances), abs=0.04)
    assert score["log_loss"] == pytest.approx(metrics.log_loss(y[400:], chances), abs=0.05)


def test_concordance_tracks_fresh_data(shell):
    X, y, _ = datasets.make_sparse_problem(3300, 20, 3, family="cox")
    score = scored(shell, np.column_stack([X, y[:, 1]])[:300], y[:300, 0], "--event x20")
    fresh = load("m.tacit").score(pd.DataFrame(X[300:]).add_prefix("x"), y[300:])
    assert score["concordance"] == pytest.approx(fresh, abs=0.04)


def test_a_completion_score_tracks_the_true_holes(shell):
    random = np.random.default_rng(0)
    truth = random.normal(size=(150, 2)) @ random.normal(size=(2, 40)) + 0.5 * random.normal(size=(150, 40))
    is_hidden = random.random(truth.shape) < 0.3
    np.save("m.npy", np.where(is_hidden, np.nan, truth))
    score = shell.json("complete m.npy --out full.npy --report r.html")["score"]["measures"]
    errors = (np.load("full.npy") - truth)[is_hidden]
    assert score["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.1)
    assert "singular value" in "".join(pictures(Path("r.html").read_text()))


def test_a_hidden_entry_is_not_given_away_by_its_repeat(shell):
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(12, 12))).stack().rename_axis(["user", "item"]).rename("rating")
    pd.concat([noise] * 4).to_csv("repeats.csv")
    assert shell.json("complete repeats.csv --report r.html")["score"]["measures"]["r2"] < 0.2


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (np.arange(4000), 2000),
        (np.linspace(0, 0.02, 99), 0.01),
        ([0, 0, 1, 2, 2], 1),
        ([0, 0, 0, 250], 250),
        ([*[0] * 90, *range(1000, 2000, 100)], 500),
        ([*[3] * 90, 1, 5, 4], 1),
    ],
)
def test_a_step_is_round_and_near_the_spread(values, step):
    assert round_step(np.array(values, float)) == step


def test_kept_effects_lead_the_page_and_every_ratio_is_for_a_named_step(shell):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"arm": ["drug", "none", "none"] * 200, "income": random.normal(5e4, 1.5e4, 600)})
    frame["y"] = random.logistic(size=600) < (frame["arm"] == "drug") + (frame["income"] - 5e4) / 2e4
    frame.to_csv("t.csv", index=False)
    data = shell.json("fit t.csv --target y --keep arm --report r.html")
    expected = effects(SparseClassifier(keep="arm"), frame[["arm", "income"]], frame["y"])
    assert data["effects"] == [pytest.approx(record) for record in expected.reset_index().to_dict("records")]
    html = Path("r.html").read_text()
    assert re.search("<h2>(.*?)</h2>", html)[1] == "Effects of the kept columns"
    assert f"<td>arm=drug</td><td>from none</td><td>{expected['ratio'].iloc[0]:.2f} (" in html
    assert f"<td>income</td><td>+20,000</td><td>{np.exp(2e4 * data['findings'][0]['effect']):.2f}" in html


def test_a_model_is_still_made_where_an_effect_is_impossible_or_too_costly(shell, monkeypatch):
    X, y, _ = datasets.make_sparse_problem(60, 4, 2, noise=1, entries="normal")
    pd.DataFrame(X).add_prefix("x").assign(twice=2 * X[:, 0], y=y).to_parquet("t.parquet")
    assert "cannot be estimated" in " ".join(shell.json("fit t.parquet --target y --keep twice")["notes"])
    monkeypatch.setattr("tacitfit._cli.sparse.effects._MOST_CELLS", 100)
    assert "Skipped" in " ".join(shell.json("fit t.parquet --target y --keep x1")["notes"])


def test_the_page_draws_curves(shell):
    random = np.random.default_rng(0)
    dose = random.normal(size=200)
    pd.DataFrame({"dose": dose, "y": dose**2 + random.normal(size=200) / 2}).to_csv("t.csv", index=False)
    shell("fit t.csv --target y --curves --report r.html")
    assert "<td>valley</td>" in (html := Path("r.html").read_text())
    assert "dose" in pictures(html)[0]
