import numpy as np
import pandas as pd
import pytest
from tacitfit._features.record import TableRecord

from tacitfit._features.frames import is_numeric
from tacitfit._features.kinds import kind_of


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "age": [30, 40, 50, 60, 70, 80],
            "region": ["EU", "EU", "EU", "NA", "NA", "EU"],
            "stage": pd.Categorical([3, 1, 3, 3, 1, 3]),
            "smokes": [True, True, False, True, True, True],
        },
        index=list("abcdef"),
    )


@pytest.fixture
def with_holes(frame):
    frame = frame.astype({"age": object, "smokes": "boolean"})
    frame.loc["f"] = [pd.NA, None, np.nan, pd.NA]
    return frame


def test_a_columns_type_says_what_it_is(frame, notes):
    record = TableRecord.of_frame(frame, "error")
    assert record.features == ["age", "region=NA", "stage=1", "smokes"]
    assert record.references == {"region": "EU", "stage": "3", "smokes": "False"}
    assert record.encode(frame.iloc[2:5, ::-1]).tolist() == [[50, 0, 0, 0], [60, 1, 0, 1], [70, 1, 1, 1]]
    assert not notes
    assert not is_numeric(frame[["stage"]]) and is_numeric(frame[["age", "smokes"]])


def test_an_ordered_category_is_compared_with_its_first_level():
    doses = pd.cut([1, 1, 5, 5, 5, 9, 9], [0, 2, 6, 10])
    assert TableRecord.of_frame(pd.DataFrame({"dose": doses}), "error").references == {"dose": "(0, 2]"}


def test_holes_are_refused_by_name_or_filled_from_the_training_rows(frame, with_holes, notes):
    with pytest.raises(ValueError, match=r"""NaN.*'age', 'region', 'stage', 'smokes'.*missing=.fill"""):
        TableRecord.of_frame(frame, "error").encode(with_holes)
    filled = TableRecord.of_frame(frame, "fill").encode(with_holes)
    np.testing.assert_allclose(filled[-1], [55, 2 / 6, 2 / 6, 5 / 6])
    assert not notes


def test_an_unseen_level_gets_the_reference(frame, notes):
    record = TableRecord.of_frame(frame, "error")
    assert not record.encode(frame.assign(region="Asia"))[:, 1].any()
    assert "reference level, 'EU'" in notes[-1] and "'Asia'" in notes[-1]


def test_a_file_and_a_frame_are_encoded_alike(frame, read):
    table = read(frame.to_csv(index=False))
    from_frame = TableRecord.of_frame(frame, "error")
    np.testing.assert_array_equal(from_frame.encode(table), from_frame.encode(frame))
    from_file = TableRecord.learn(table, {name: kind_of(table, name) for name in table.columns})
    np.testing.assert_array_equal(from_file.encode(frame), from_file.encode(table))


def test_encoded_columns_are_told_from_raw_ones(frame):
    record = TableRecord.of_frame(frame, "error")
    X = record.encode(frame)
    assert record.is_encoded(X) and record.is_encoded(pd.DataFrame(X, columns=record.features))
    assert not record.is_encoded(frame)


def test_ids_and_dates_are_left_out_with_a_note(frame, notes):
    frame = frame.assign(name=list("uvwxyz"), seen=pd.date_range("2024-01-01", periods=6))
    assert TableRecord.of_frame(frame, "error").names == ["age", "region", "stage", "smokes"]
    assert "'name'" in notes[0] and "'seen'" in notes[1]


def test_holes_get_the_likeliest_level_in_the_columns_own_type(with_holes):
    record = TableRecord.of_frame(with_holes, "leave")
    X = record.encode(with_holes)
    assert record.features == ["age", "region=EU", "region=NA", "stage=3", "stage=1", "smokes"]
    assert np.isnan(X[-1]).all() and not np.isnan(X[:-1]).any()
    X[-1] = [44, 0.3, 0.6, 0.2, 0.7, 0.4]
    filled = record.filled_frame(with_holes, X)
    assert filled.loc["f"].tolist() == [44, "NA", 1, False]
    pd.testing.assert_frame_equal(filled.iloc[:-1, 1:], with_holes.iloc[:-1, 1:])
