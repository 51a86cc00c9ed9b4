import numpy as np
import pyarrow as pa
import pytest

from tacitfit._numbers import NumberStyle


@pytest.mark.parametrize("decimal", ".,")
def test_a_slice_of_text_with_blanks_keeps_its_own_numbers(decimal):
    texts = ["9" * 80, "", "1.5", "NA", "-2.25"]
    cells = pa.array([text.replace(".", decimal) for text in texts], pa.large_string())[1:]
    values, is_word = NumberStyle(decimal).read_column(cells)
    np.testing.assert_array_equal(values, [np.nan, 1.5, np.nan, -2.25])
    assert not is_word.any()
