import numpy as np
import pandas as pd
import pytest

from tacitfit._features.encoder import Encoder
from tacitfit._features.frames import is_numeric


def learn(frame, missing="error"):
    return Encoder.learn(frame, missing)[0]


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
    encoder = learn(frame)
    assert encoder.features == ["age", "region=NA", "stage=1", "smokes"]
    assert encoder.references == {"region": "EU", "stage": "3", "smokes": "False"}
    X = encoder.encode(frame.iloc[2:5, ::-1]).matrix
    assert X.tolist() == [[50, 0, 0, 0], [60, 1, 0, 1], [70, 1, 1, 1]]
    assert not notes
    assert not is_numeric(frame[["stage"]]) and is_numeric(frame[["age", "smokes"]])


def test_an_ordered_category_is_compared_with_its_first_level():
    doses = pd.cut([1, 1, 5, 5, 5, 9, 9], [0, 2, 6, 10])
    assert learn(pd.DataFrame({"dose": doses})).references == {"dose": "(0, 2]"}


def test_holes_are_refused_by_name_or_filled_from_the_training_rows(frame, with_holes, notes):
    with pytest.raises(ValueError, match=r"""NaN.*'age', 'region', 'stage', 'smokes'.*missing=.fill"""):
        learn(frame).encode(with_holes)
    encoder = learn(frame, "fill")
    encoded = encoder.encode(with_holes)
    each_term = encoded.matrix + encoder.average_effects(encoded.gaps, np.eye(4))
    np.testing.assert_allclose(each_term[-1], [55, 2 / 6, 2 / 6, 5 / 6])
    assert not notes


def test_a_file_and_a_frame_are_encoded_alike(frame, read):
    frame = frame.assign(region=frame.region.replace("NA", "US"), stage=frame.stage.map("T{}".format))
    from_file = read(frame.to_csv(index=False)).frame()
    expected = learn(frame).encode(frame).matrix
    for training in (frame, from_file):
        for new in (frame, from_file):
            np.testing.assert_array_equal(learn(training).encode(new).matrix, expected)


def test_ids_and_dates_are_left_out_with_a_note(frame, notes):
    frame = frame.assign(name=list("uvwxyz"), seen=pd.date_range("2024-01-01", periods=6))
    assert learn(frame).names == ["age", "region", "stage", "smokes"]
    assert "'name'" in notes[0] and "'seen'" in notes[1]


def test_a_table_to_be_filled_keeps_its_holes_and_every_level(with_holes):
    encoder, encoded = Encoder.learn(with_holes, "leave")
    assert encoder.features == ["age", "region=EU", "region=NA", "stage=3", "stage=1", "smokes"]
    assert np.isnan(encoded.matrix[-1]).all() and not np.isnan(encoded.matrix[:-1]).any()


def test_twenty_columns_with_stray_spellings_get_one_note(notes):
    learn(pd.DataFrame({f"q{number}": ["Yes", "Yes", "yes", "No", "No"] for number in range(20)}))
    assert len(notes) == 1 and "14 more" in notes[0] and "'yes' as 'Yes'" in notes[0]
