"""`complete` on a sensor log."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def log(shell):
    """The truth. log.csv lacks three whole rows, a run of `b` and some cells of `a`."""
    random, hours = np.random.default_rng(0), np.arange(240)
    waves = np.column_stack([np.sin(hours / 4), np.cos(hours / 9)]) @ random.normal(size=(2, 5))
    truth = pd.DataFrame(20 + waves + 0.02 * random.normal(size=waves.shape), columns=list("abcde")).round(3)
    truth.insert(0, "when", pd.date_range("2024-01-05", periods=240, freq="h").strftime("%d/%m/%Y %H:%M"))
    given = truth.copy()
    given.iloc[[50, 51, 120], 1:], given.loc[150:169, "b"], given.loc[5::17, "a"] = np.nan, np.nan, np.nan
    given.to_csv("log.csv", index=False)
    return truth


def worst(filled, truth):
    return (filled[list("abcde")] - truth[list("abcde")]).abs().to_numpy().max()


def test_rising_dates_turn_on_time_order_and_the_flag_overrules(shell, log):
    filled = shell.frame("complete log.csv")
    assert "--no-time" in shell.err
    assert filled["when"].equals(log["when"])
    assert worst(filled, log) < 0.15
    assert worst(shell.frame("complete log.csv --no-time"), log) > 0.5
    assert "3 rows had nothing to go on" in shell.err


def test_time_sorts_the_rows_and_returns_them_as_given(shell, log):
    order = np.random.default_rng(0).permutation(240)
    pd.read_csv("log.csv").iloc[order].to_csv("shuffled.csv", index=False)
    expected = shell.frame("complete log.csv").iloc[order].reset_index(drop=True)
    pd.testing.assert_frame_equal(shell.frame("complete shuffled.csv --time WHEN"), expected)


def test_max_gap_counts_absent_times(shell, log):
    pd.read_csv("log.csv").drop(index=range(153, 168)).to_csv("thin.csv", index=False)
    assert shell.frame("complete thin.csv --max-gap 10").isna().sum().tolist() == [0, 0, 5, 0, 0, 0]
    assert "Left 5 cells empty" in shell.err


def test_intervals_are_written_and_a_saved_model_fills_a_new_log(shell, log):
    shell("complete log.csv --interval 0.9 --out filled.csv --model log.tacit")
    filled, is_hole = pd.read_csv("filled.csv"), pd.read_csv("log.csv")["b"].isna()
    assert ((filled["b_low"] < filled["b"]) & (filled["b"] < filled["b_high"])).equals(is_hole)
    pd.read_csv("log.csv")[100:][::-1].to_csv("new.csv", index=False)
    assert worst(shell.frame("predict log.tacit new.csv"), log[100:][::-1].reset_index(drop=True)) < 0.15


def test_an_outlier_is_listed_drawn_and_left_as_it_is(shell, log, tmp_path):
    given = pd.read_csv("log.csv")
    given.loc[80, "c"] = -8123
    given.to_csv("log.csv", index=False)
    result = shell.json("complete log.csv --out filled.csv --report log.html")
    (cell,) = result["outliers"]
    assert (cell["column"], cell["observed"]) == ("c", -8123)
    assert cell["expected"] == pytest.approx(log.loc[80, "c"], abs=0.2)
    assert pd.read_csv("filled.csv").loc[80, "c"] == -8123
    page = (tmp_path / "log.html").read_text()
    assert "Outliers" in page
    assert "90% interval around each fill" in page


def test_text_is_filled_and_clip_has_a_flag(shell, log):
    given = pd.read_csv("log.csv").assign(state=np.where(log["a"] > 20, "high", "low"))
    expected, given.loc[10::20, "state"] = given["state"].copy(), None
    given.to_csv("log.csv", index=False)
    filled = shell.frame("complete log.csv --clip yes")
    assert (filled["state"] == expected)[10::20].mean() > 0.8
    assert shell.json("complete log.csv --report log.html")["score"]["measures"]["category_accuracy"] > 0.7
    assert filled["b"].between(given["b"].min(), given["b"].max()).all()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--no-time --max-gap 2", "--time"),
        ("--time a", "every row needs a time"),
        ("--ordered --psd", "--psd"),
    ],
)
def test_mistakes_are_named(shell, log, flags, cause):
    assert cause in shell.error(f"complete log.csv {flags}")


def test_an_outlier_of_a_list_is_left_out_of_the_score(shell, log):
    entries = log[list("abcde")].stack().rename_axis(["user", "item"]).rename("rating")
    entries.iloc[::100] = 8123 + np.arange(12)
    entries.to_csv("entries.csv")
    result = shell.json("complete entries.csv --model entries.tacit --report entries.html")
    assert len(result["outliers"]) == 12
    assert result["score"]["measures"]["rmse"] < 1
