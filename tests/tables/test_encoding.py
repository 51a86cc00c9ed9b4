import numpy as np
import pytest
from tacitfit._features.record import TableRecord

from tacitfit._features.kinds import Kind, kind_of
from tacitfit._io.entries import find_entry_columns
from tacitfit._names import Names


@pytest.fixture
def column(read):
    return lambda cells, name="c": read(
        "\n".join([f"{name}\tother", *(f"{cell}\t1" for cell in cells)]), header=1
    )


def learn(table):
    return TableRecord.learn(table, {"c": kind_of(table, "c")})


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("c", [1, 2.5, "NA", 4], Kind.NUMBERS),
        ("acid", [1, 2, 3, 4], Kind.NUMBERS),
        ("c", ["a", "b", "a", "b"], Kind.CATEGORIES),
        ("c", ["1st", "2nd", "3rd"] * 3, Kind.CATEGORIES),
        ("zip", ["02139", "10001", "02139", "10001"], Kind.CATEGORIES),
        ("c", ["Ann", "Bob", "Cy", "Di"], Kind.ID),
        ("c", ["001", "002", "003", "010"], Kind.ID),
        ("PassengerId", [1, 2, 3, 4], Kind.ID),
        ("", [0, 1, 2, 3], Kind.ID),
        ("c", ["2024-01-31", "2024-01-31", "2024-02-01 10:00"], Kind.DATES),
        ("c", ["31.01.2024", "1/31/2024", "31 Jan 2024"], Kind.DATES),
        ("c", ["", "NA", ""], Kind.EMPTY),
    ],
)
def test_kinds_of_column(column, name, cells, kind):
    assert kind_of(column(cells, name), name or "column 1") is kind


@pytest.mark.parametrize(
    "cells",
    [
        [1, 2, "two", 1],
        ["<LOD"] * 6 + [0.5, 0.7, 0.9],
        ["1 kg", "2 kg", "3.5 kg", "7 kg"],
        ["(1)", "(2)", "(3)", 4],
    ],
)
def test_numbers_with_words_are_never_made_categories_unasked(column, cells):
    with pytest.raises(ValueError, match="--categorical"):
        kind_of(column(cells), "c")


def test_dates_saved_as_day_numbers_get_a_note(column, notes):
    assert kind_of(column(range(45292, 45320)), "c") is Kind.NUMBERS
    assert "day numbers" in notes[-1]


def test_new_rows_are_filled_with_the_training_median(column, notes):
    record = learn(column([1, 2, "", 10]))
    assert record.encode(column(["NA", 50, 60]))[:, 0].tolist() == [2, 50, 60]
    assert "Filled 1 missing cell with the training median" in notes[-1]


def test_categories_ignore_case_and_give_an_unseen_value_the_average(column, notes):
    record = learn(column(["Rome", "rome.", "Rome", "Rome", "Oslo", "Oslo", "", "NA", "Bern"]))
    X = record.encode(column(["OSLO", "Lima", "Rome", ""]))
    assert record.features == ["c=(missing)", "c=Oslo"]
    np.testing.assert_allclose(X, [[0, 1], [0.25, 0.25], [0, 0], [1, 0]])
    assert "'Lima'" in notes[-1]


def test_a_code_keeps_its_leading_zero_and_is_known_without_it(column):
    record = learn(column(["10001"] * 3 + ["02139"] * 2))
    assert record.features == ["c=02139"]
    assert record.encode(column(["2139", "10001"])).tolist() == [[1], [0]]


def test_case_tells_genotypes_apart(column):
    assert learn(column(["AA", "Aa", "aa"] * 3)).columns[0].levels == ["AA", "Aa", "aa"]


def test_names_match_exactly_then_loosely_then_suggest():
    names = Names(["x", "X", "Sale Price", "g1", "g2", "a,b"], "f.csv")
    assert names.find_all(["X", " sale  PRICE", "G*", "a,b", "x,g1"], "--drop") == [
        "X",
        "Sale Price",
        "g1",
        "g2",
        "a,b",
        "x",
    ]
    with pytest.raises(ValueError, match="Did you mean 'Sale Price'"):
        names.find("sales price", "--target")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1::007::5::99\n1::7::3::98\n2::007::1::97\n", ["1", "2", "3"]),
        ("when,rating,movieId,userId\n1,5,7,1\n2,4,7,2\n", ["userId", "movieId", "rating"]),
        ("shop,week,units\nA,1,5\nA,2,\nB,1,4\n", ["shop", "week", "units"]),
        ("a,b,c\n1.5,2,3\n1.5,4,\n2,2,1\n", []),
        ("a,b,c\n1,2,3\n1,,4\n2,2,1\n", []),
        ("name,b,c\nA,2,3\nB,2,\nC,4,1\n", []),
    ],
)
def test_a_list_of_entries_is_told_from_a_table(read, content, expected):
    assert find_entry_columns(read(content)) == expected
