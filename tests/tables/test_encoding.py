import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tacitfit._features.columns import MOST_DENSE_LEVELS
from tacitfit._features.encoder import Encoder
from tacitfit._features.kinds import Kind, kind_of
from tacitfit._features.levels import Factor
from tacitfit._io.entries import find_entry_columns
from tacitfit._names import Names


@pytest.fixture
def column(read):
    """Return these cells as the one column of a DataFrame, by way of a file."""

    def column(cells, name="c"):
        text = "\n".join([f"{name}\tother", *(f"{cell}\t1" for cell in cells)])
        return read(text, header=1).without("other").frame()

    return column


def learn(frame):
    return Encoder.learn(frame, "fill")[0]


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
        ("pid", [7, 3, 12, 40], Kind.ID),
        ("family", [1, 2, 2, 4, 1], Kind.NUMBERS),
        ("dose", range(1, 61), Kind.NUMBERS),
        ("No", range(1, 61), Kind.COUNTER),
        ("No", range(1, 600, 10), Kind.NUMBERS),
        ("store_id", [1, 2, 3, 4, 5] * 12, Kind.CATEGORIES),
        ("patient_id", [*range(20)] * 3, Kind.ID),
        ("c", [f"the {word} was rather slow" for word in ("bus", "tram", "lift", "till")], Kind.TEXT),
    ],
)
def test_kinds_of_column(column, name, cells, kind):
    assert kind_of(Factor(column(cells, name).iloc[:, 0])) is kind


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
        kind_of(Factor(column(cells).c))


def test_new_rows_are_filled_with_the_training_median(column):
    encoded = learn(column([1, 2, "", 10])).encode(column(["NA", 50, 60]))
    assert encoded.matrix[:, 0].tolist() == [2, 50, 60]
    assert encoded.gaps.missing["c"].tolist() == [True, False, False]


def test_categories_ignore_case_and_give_an_unseen_value_the_average_effect(column, notes):
    encoder = learn(column(["Rome", "rome.", "Rome", "Rome", "Oslo", "Oslo", "", "?", "Bern"]))
    encoded = encoder.encode(column(["OSLO", "Lima", "Rome", ""]))
    assert encoder.features == ["c=(missing)", "c=Oslo", "c=(rare)"]
    assert encoded.matrix.tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 0], [1, 0, 0]]
    added = encoder.average_effects(encoded.gaps, np.array([[4.0, 40.0, 400.0]]))
    assert added.ravel().tolist() == [0, (2 * 4 + 2 * 40) / 8, 0, 0]
    assert "c=Lima" in notes[-1]


def test_a_code_keeps_its_leading_zero_and_is_known_without_it(column):
    encoder = learn(column(["10001"] * 3 + ["02139"] * 2))
    assert encoder.features == ["c=02139"]
    assert encoder.encode(column(["2139", "10001"])).matrix.tolist() == [[1], [0]]


@pytest.mark.parametrize("n_levels", [MOST_DENSE_LEVELS, 1000])
def test_every_level_that_repeats_gets_a_term_and_many_are_held_sparsely(n_levels):
    frame = pd.DataFrame({"c": [f"L{level}" for level in range(n_levels)] * 2, "x": 0.5})
    encoder, encoded = Encoder.learn(frame, "error")
    assert sp.issparse(encoded.matrix) == (n_levels == 1000)
    expected = pd.get_dummies(frame, prefix_sep="=")[encoder.features].to_numpy(float)
    assert expected.shape[1] == n_levels
    np.testing.assert_array_equal(sp.csr_array(encoded.matrix).toarray(), expected)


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
