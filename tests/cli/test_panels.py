"""`complete` on a sensor log."""

import io

import numpy as np
import pandas as pd
import pytest

import tacitfit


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


def test_a_long_file_is_filled_as_its_pivot_is_and_so_is_a_new_one(shell, log):
    given = pd.read_csv("log.csv").melt("when", var_name="station", value_name="level")
    given.to_csv("long.csv", index=False)
    expected = shell.frame("complete log.csv").melt("when", var_name="station", value_name="level")
    for flags in ("", "--time when --series station", "--id station --time when --model m.tacit --out f.csv"):
        shell(f"complete long.csv {flags}")
        result = pd.read_csv("f.csv" if "--out" in flags else io.StringIO(shell.out))
        pd.testing.assert_frame_equal(result, expected, atol=0.01)
    pd.testing.assert_frame_equal(shell.frame("predict m.tacit long.csv"), result)
    given.drop(columns="station").to_csv("bare.csv", index=False)
    assert "tells the series apart" in shell.error("complete bare.csv --time when")


def test_absent_times_are_counted_and_added_as_the_file_writes_them(shell, log):
    given = pd.read_csv("log.csv")
    given[["day", "clock"]] = given.pop("when").str.split(expand=True)
    given.drop(index=[23, 24, 100]).to_csv("thin.csv", index=False)
    assert len(shell.frame("complete thin.csv")) == 237
    assert "no row for 3 times" in shell.err
    filled = shell.frame("complete thin.csv --add-times")
    assert filled[["day", "clock"]].equals(given[["day", "clock"]])
    assert worst(filled, log) < 0.15


def test_draws_are_stacked_with_their_number(shell, log):
    given, drawn = pd.read_csv("log.csv"), shell.frame("complete log.csv --draws 3")
    assert drawn.pop("draw").tolist() == np.repeat([1, 2, 3], 240).tolist()
    pd.testing.assert_frame_equal(drawn[480:].reset_index(drop=True).mask(given.isna()), given)
    assert drawn["b"][160::240].nunique() == 3


def test_cells_under_a_limit_and_codes_for_missing_are_holes(shell, log):
    given = log.drop(columns="when").astype(object)
    given.loc[log["a"] < 19.8, "a"], given.loc[::9, "b"] = "<19.8", -999
    given.to_csv("lab.csv", index=False)
    shell("complete lab.csv --out filled.csv --model m.tacit")
    for filled in (pd.read_csv("filled.csv"), shell.frame("predict m.tacit lab.csv")):
        assert (filled["a"] <= 19.8).equals(log["a"] <= 19.8)
        assert worst(filled, log) < 0.15
    assert (shell.frame("complete lab.csv --numeric b")["b"][::9] == -999).all()
    assert (
        shell.frame("complete lab.csv --below min")["b"][::9] <= log["b"].drop(log.index[::9]).min()
    ).all()


def test_the_command_and_python_agree_on_a_mixed_table(shell, houses):
    given = houses.assign(rooms=houses["age"] % 4 + 1, is_new=houses["age"] < 10)
    given = given.mask(np.random.default_rng(0).random(given.shape) < 0.1)
    given.to_csv("holes.csv", index=False)
    expected = tacitfit.MatrixCompleter().fit_transform(pd.read_csv("holes.csv", dtype={"ref": str}))
    pd.testing.assert_frame_equal(
        shell.frame("complete holes.csv", dtype={"ref": str}), expected, check_dtype=False
    )


def test_a_laboratorys_list_is_filled_under_its_limits(shell, log):
    truth = log[list("abcde")].rename_axis(index="sample", columns="analyte").stack().rename("value")
    truth.astype(object).mask(truth < 19, "<19").to_csv("lab.csv")
    filled = shell.frame("complete lab.csv --interval 0.9")
    assert (filled["value_high"][truth.to_numpy() < 19] <= 19).all()
    assert np.abs(filled["value"] - truth.to_numpy()).max() < 0.3


def test_absent_days_are_added_where_the_date_is_in_three_columns(shell, log):
    days = pd.date_range("2023-12-01", periods=240)
    given = log.drop(columns="when").assign(year=days.year, month=days.month, day=days.day)
    given.drop(index=[30, 31]).to_csv("days.csv", index=False)
    pd.testing.assert_frame_equal(
        shell.frame("complete days.csv --add-times"), given, atol=0.15, check_dtype=False
    )


def test_none_among_small_counts_is_a_value(shell, houses):
    given = houses[["size", "age"]].assign(drinks=["none", "1", "2", "3"] * 50)
    given.loc[5, "drinks"] = None
    given.to_csv("holes.csv", index=False)
    for filled in (shell.frame("complete holes.csv"), tacitfit.MatrixCompleter().fit_transform(given)):
        assert filled["drinks"].notna().all()
        assert filled["drinks"].drop(5).tolist() == given["drinks"].drop(5).tolist()
