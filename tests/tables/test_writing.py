import os

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tacitfit._tables.files import ReadOptions
from tacitfit._tables.reading import read_file
from tacitfit._tables.writing import check_outputs, write_table

FRAME = pd.DataFrame({"=id": ["007", "=1+1", "{=A1}", "-5"], "value": [1 / 3, 2.0, np.nan, -1e-300]})


def test_text_stays_text_in_a_workbook(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    cells = next(openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns)
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (text, "s") for text in ["=id", *FRAME["=id"]]
    ]


def test_a_csv_holds_no_formula(tmp_path):
    write_table(FRAME, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == ["'=id,value", "007,0.3333333333333333", "'=1+1,2", "{=A1},", "-5,-1e-300"]


@pytest.mark.parametrize("name", ["a.tsv", "a.csv.gz", "a.tsv.xz", "a.parquet", "a.XLSX"])
def test_numbers_read_back_exactly(tmp_path, name):
    write_table(FRAME, tmp_path / name)
    np.testing.assert_array_equal(
        read_file(tmp_path / name, ReadOptions()).data.numbers("value"), FRAME["value"]
    )
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_input_is_never_an_output_under_any_name(tmp_path):
    source = tmp_path / "in.csv"
    source.touch()
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("in.csv", "soft.csv", "hard.csv", f"../{tmp_path.name}/in.csv"):
        with pytest.raises(ValueError, match="also an input"):
            check_outputs([tmp_path / name], [source])
    with pytest.raises(ValueError, match="also another output"):
        check_outputs([tmp_path / "out", tmp_path / "out"], [source])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_neither_read_nor_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    with pytest.raises(ValueError, match="pipe or device"):
        read_file(pipe, ReadOptions())
    with pytest.raises(ValueError, match="pipe or device"):
        check_outputs([pipe], [])
