import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tacitfit._dates import DateError, looks_like_dates, parse_dates

DAYS = pd.to_datetime(["2021-03-04", "2021-12-25", "2020-01-09", "2022-07-01"])


def test_each_column_gets_its_type(read):
    frame = read(
        "x,day,stay,paid,city,zip,card,none\n"
        "1.5,2024-01-31,26:30,TRUE,Oslo,0150,12345678901234567891,\n"
        "\n"
        "NA,,1 days 02:00:00,false,NA,7010,12345678901234567892,\n"
    ).frame()
    assert [dtype.kind for dtype in frame.dtypes] == [*"fMmbOOOf"]
    assert frame.index.tolist() == [2, 4]
    assert frame.attrs["row_word"] == "line" and frame.attrs["source"].endswith("table.csv")
    assert (frame["stay"] / pd.Timedelta(hours=1)).tolist() == [26.5, 26]
    assert frame.loc[4].isna().tolist() == [True, True, False, False, True, False, False, True]
    assert frame.loc[2, ["zip", "card"]].tolist() == ["0150", "12345678901234567891"]


def test_a_column_can_be_asked_for_as_text_or_as_numbers(read):
    table = read("a,b\n1.0,01\n-999,02\n2,-999\n", missing=["-999"])
    frame = table.frame(text=["a"], numbers=["b"])
    assert frame["a"].tolist() == ["1.0", None, "2"]
    np.testing.assert_array_equal(frame["b"], [1, 2, np.nan])


@pytest.mark.parametrize("cells", [["1", "2", "oops"], ["1", "2", "inf"], ["293", "870", "3.449"]])
def test_a_spoiled_number_is_an_error_that_names_its_cell(read, cells):
    with pytest.raises(ValueError, match=f"line 4: 'a' is '{cells[-1]}'"):
        read("a,b\n" + "".join(f"{cell},1\n" for cell in cells)).frame()


@pytest.mark.parametrize(
    ("hole", "is_value"), [("", True), ("?", True), (".", True), ("NA", False), ("1", False)]
)
def test_na_is_a_value_where_the_file_marks_its_holes_otherwise(read, hole, is_value):
    table = read(f"region,x\nEU,1\nNA,2\nEU,{hole}\n").without("x")
    assert table.frame()["region"].tolist() == ["EU", "NA" if is_value else None, "EU"]
    assert table.frame(levels={"region": ["EU", "NA"]})["region"].count() == 3
    assert table.frame(levels={"region": ["EU"]})["region"].count() == 2


def test_detection_limits_come_apart_from_the_numbers(read):
    table, limits = read("lead,age\n<0.1,<18\n0.4,18-65\n< 0.2,18-65\n").split_detection_limits()
    np.testing.assert_array_equal(table.frame()["lead"], [np.nan, 0.4, np.nan])
    pd.testing.assert_frame_equal(limits, pd.DataFrame({"lead": [0.1, np.nan, 0.2]}, [2, 3, 4]))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y", "%d/%m/%y"),
        *("%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%d%b%Y", "%A, %B %d, %Y", "%Y%m%d", "%d-%m-%Y %H:%M"),
        *("%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%Y.%m.%d", "%d-%b-%Y"),
    ],
)
def test_dates_in_any_usual_spelling(form):
    cells = pd.Series([*DAYS.strftime(form), None])
    assert looks_like_dates(cells)
    assert parse_dates(cells).tolist() == [*DAYS, pd.NaT]


@pytest.mark.parametrize(
    "text", ["2021-04", "Apr 2021", "April 2021", "2021Q2", "Q2 2021", "2021M04", "Apr-21"]
)
def test_months_and_quarters_are_their_first_day(text):
    assert looks_like_dates(pd.Series([text]))
    assert parse_dates(pd.Series([text]))[0] == pd.Timestamp("2021-04-01")


def test_one_column_may_mix_spellings():
    cells = pd.Series(["2021-03-04", "25/12/2021", "9 Jan 2020", "01/07/2022"])
    assert parse_dates(cells).tolist() == DAYS.tolist()


def test_even_steps_tell_the_day_from_the_month():
    months = pd.date_range("2020-01-01", periods=24, freq="MS")
    for form in ("%d/%m/%Y", "%m/%d/%Y"):
        assert parse_dates(pd.Series(months.strftime(form))).tolist() == months.tolist()


def test_dates_that_could_be_either_stay_text(read):
    cells = read("day,x\n03/04/2021,1\n05/11/2020,2\n01/02/2021,3\n").frame()["day"]
    assert cells.dtype == object
    with pytest.raises(DateError, match="whether the day or the month comes first"):
        parse_dates(cells)


def test_reading_text_loads_nothing_slow(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b\n1,x\n2,y\n")
    script = (
        "import pathlib, sys; from tacitfit._io import reading, writing\n"
        "reading.read_file(pathlib.Path(sys.argv[1]), reading.ReadOptions()).data.frame()\n"
        "assert not {'scipy', 'numba', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


@pytest.mark.parametrize("text", ["18:00", "18:00:00", "18.00.00", "6:00 PM", "0 days 18:00:00"])
def test_a_clock_is_the_time_since_midnight(read, text):
    assert read(f"clock,x\n{text},1\n").frame()["clock"].iloc[0] == pd.Timedelta(hours=18)
