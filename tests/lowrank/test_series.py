"""Logs as they really come: dated, stacked, long, with the date and the time apart."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tacitfit import MatrixCompleter, load

DAYS = pd.date_range("2024-01-01", periods=120, name="day")
VALUES = ["x", "y"]


def rmse(filled, truth):
    return np.sqrt(np.mean((np.asarray(filled, float) - np.asarray(truth, float)) ** 2))


def filled(frame, **arguments):
    return MatrixCompleter(**arguments).set_output(transform="pandas").fit_transform(frame)


@pytest.fixture(scope="module")
def stations():
    """Four stations at their own levels share each day's weather, which no other day foretells."""
    random = np.random.default_rng(0)
    values = np.tile(random.normal(size=(120, 2)), (4, 1)) + 0.1 * random.normal(size=(480, 2))
    index = pd.MultiIndex.from_product([list("ABCD"), DAYS], names=["station", "day"])
    truth = pd.DataFrame(values + np.repeat([0, 20, 40, 60], 120)[:, None], index, VALUES)
    return truth, truth.mask(np.broadcast_to(np.arange(480)[:, None] % 11 == 5, truth.shape))


@pytest.fixture(scope="module")
def waves():
    truth = np.sin(np.arange(240)[:, None] / np.array([7, 11, 17]))
    return truth, pd.DataFrame(truth, columns=list("abc")).mask(
        np.random.default_rng(0).random((240, 3)) < 0.15
    )


@pytest.mark.parametrize(
    "arrange",
    [
        lambda log: log,
        lambda log: log.reset_index("station"),
        lambda log: log.reset_index().sample(frac=1, random_state=0),
        lambda log: log.reset_index().assign(station=np.repeat([7, 3, 12, 5], 120)).astype({"day": str}),
        lambda log: log.reset_index().assign(
            station=np.repeat(list("NNSS"), 120), mast=np.repeat(list("abab"), 120)
        ),
    ],
    ids=["levels", "column", "shuffled", "numbered", "pair"],
)
def test_stacked_series_help_each_other_and_come_back_as_given(stations, arrange):
    truth, given = map(arrange, stations)
    result = filled(given)
    pd.testing.assert_frame_equal(result.mask(given.isna()), given)
    assert rmse(result[VALUES][given["x"].isna()], truth[VALUES][given["x"].isna()]) < 0.2


def test_a_saved_model_fills_known_series_and_a_new_one(stations, tmp_path):
    truth, given = (each.reset_index() for each in stations)
    (model := MatrixCompleter().fit(given[:360])).save(tmp_path / "model")
    result, errors = load(tmp_path / "model").transform(given), model.hole_errors_
    pd.testing.assert_frame_equal(result, model.transform(given))
    assert rmse(result[VALUES][:360], truth[VALUES][:360]) < 0.06
    assert np.abs(result[VALUES] - truth[VALUES])[360:].to_numpy().max() < 5  # the levels are 20 apart
    assert list(errors.index) == VALUES
    assert errors["single cells"].between(0.08, 0.4).all()


def test_series_that_share_no_times_are_filled_each_along_its_own():
    random = np.random.default_rng(0)
    days = np.concatenate([start + np.arange(12) for start in random.integers(400, size=40)])
    truth = np.repeat(random.normal(0, 10, (40, 2)), 12, axis=0) + random.normal(0, 0.2, (480, 2))
    visits = pd.DataFrame(truth, columns=VALUES).mask(
        np.broadcast_to(np.arange(480)[:, None] % 7 == 3, truth.shape)
    )
    visits = visits.assign(patient_id=np.repeat(range(40), 12), date=DAYS[0] + pd.to_timedelta(days, "D"))
    assert np.abs(filled(visits)[VALUES] - truth).to_numpy().max() < 2.5


def test_an_outlier_among_stacked_series_is_named_where_it_stands(stations):
    given = stations[1].reset_index()
    given.loc[300, "y"] = 5000.0
    with pytest.warns(UserWarning, match="1 outlier"):
        outliers = MatrixCompleter().fit(given).outliers_
    assert outliers[["row", "column", "observed"]].to_numpy().tolist() == [[300, "y", 5000]]


def test_repeated_times_need_a_column_that_tells_them_apart(stations):
    given = stations[1].droplevel("station")
    with pytest.raises(ValueError, match="no column tells the series apart"):
        MatrixCompleter(ordered=True).fit(given)
    with pytest.raises(ValueError, match="even within one value of 'half'"):
        MatrixCompleter(series="half").fit(given.assign(half=np.repeat(["a", "b"], 240)))
    assert "Made no use of the times" in MatrixCompleter().fit(given).summary()


HOURS = pd.date_range("2024-03-01", periods=240, freq="h")
SERIALS = 45352 + np.arange(240) / 24


@pytest.mark.parametrize(
    "times",
    [
        {"when": HOURS},
        {"when": HOURS.where(np.arange(240) != 239)},
        {"when": HOURS.where(np.arange(240) != 27, HOURS[26])},  # a clock that was put back
        {"Date": HOURS.strftime("%Y-%m-%d"), "Time": HOURS.strftime("%H.%M.%S")},
        {"date": HOURS.date, "clock": HOURS.time},
        {"date": HOURS.normalize(), "hour": HOURS.hour},
        {"Year": HOURS.year, "Month": HOURS.month, "Day": HOURS.day, "Hour": HOURS.hour},
        {"Date": SERIALS},
        {"Date": np.floor(SERIALS), "Time": SERIALS % 1},
    ],
    ids=[
        "dates",
        "one missing",
        "one twice",
        "text",
        "objects",
        "hours",
        "parts",
        "day numbers",
        "day fractions",
    ],
)
def test_times_are_found_in_any_order_of_rows(waves, times):
    truth, given = waves
    result = filled(given.assign(**times).sample(frac=1, random_state=0)).sort_index()
    assert rmse(result[list("abc")][:239], truth[:239]) < 0.02


def test_dates_that_do_not_help_change_nothing(waves):
    given = waves[1].sample(frac=1, random_state=0, ignore_index=True)
    assert_array_equal(filled(given.set_axis(HOURS)), filled(given))
    assert rmse(filled(waves[1].set_axis(HOURS), ordered=False), waves[0]) > 0.2


def test_survival_times_are_a_measurement(waves):
    given = waves[1].assign(time=np.random.default_rng(0).exponential(900, 240).round().cumsum())
    assert "time" in MatrixCompleter().fit(given).column_ids_


def test_new_rows_without_times_are_filled_from_their_own_cells(waves):
    model = MatrixCompleter().fit(waves[1].set_axis(HOURS))
    low, high = model.transform_interval(waves[1])
    assert_allclose(model.transform(waves[1][::-1])[::-1], model.transform(waves[1]))
    assert np.mean(((low <= waves[0]) & (waves[0] <= high))[waves[1].isna()]) > 0.8


@pytest.mark.parametrize(
    "times", [HOURS, pd.bdate_range("2024", periods=240), pd.date_range("2001", periods=240, freq="ME")]
)
def test_absent_times_are_counted_but_not_weekends(waves, times):
    summary = MatrixCompleter().fit(waves[1].set_axis(times).drop(index=times[[50, 51, 90]])).summary()
    assert f"no row for 3 times, such as {times[50]}" in summary


def test_a_column_that_marks_the_treated_does_not_change_their_fill(stations):
    given = stations[1]
    is_treated = np.arange(480) % 120 > np.repeat([100, 999, 999, 999], 120)
    assert_allclose(filled(given.assign(treated=is_treated * 1.0))[VALUES], filled(given))
