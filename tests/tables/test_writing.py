import errno
import os
import stat
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tacitfit._io.files import ReadOptions
from tacitfit._io.reading import read_file
from tacitfit._io.writing import check_model_output, check_outputs, check_report_output, write_table
from tacitfit._storage.atomic import all_or_none
from tacitfit._storage.container import write_model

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


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path, name, mode):
    (tmp_path / "elsewhere").mkdir()
    real, link = tmp_path / "elsewhere" / "real", tmp_path / name
    real.write_text("old")
    real.chmod(mode)
    link.symlink_to(real)
    write_table(FRAME, link)
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == mode
    assert len(read_file(link, ReadOptions()).data) == len(FRAME)
    assert list(real.parent.iterdir()) == [real]


def test_the_longest_name_can_be_written(tmp_path):
    write_table(FRAME, path := tmp_path / ("n" * 250 + ".csv"))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("n_rows", [40, 4000])
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.xlsx", "a.parquet", "a.npy", "a.mtx", "a.tacit"])
def test_a_full_disk_is_an_error_that_names_the_file_and_spares_the_old_one(
    tmp_path, monkeypatch, name, n_rows
):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # the limit would cut an import's cache short
    frame, path = pd.DataFrame({"value": np.sin(np.arange(n_rows))}), tmp_path / name
    path.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError) as caught:
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
        try:
            write_model(path, {"value": frame["value"]}) if name == "a.tacit" else write_table(frame, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("check", [check_model_output, check_report_output])
def test_a_model_or_report_never_takes_the_place_of_data(tmp_path, monkeypatch, check):
    monkeypatch.chdir(tmp_path)
    Path("data.txt").write_text("a b")
    np.savez("data.npz", X=np.eye(2))
    for name in ("other.csv", "other.CSV.gz", "other.xlsx"):
        with pytest.raises(ValueError, match="name of a table"):
            check(Path(name))
    for name in ("data.txt", "data.npz"):
        with pytest.raises(ValueError, match="would be lost"):
            check(Path(name))
    check(Path("new.txt"))


def test_a_model_or_report_may_replace_its_own_kind_under_any_name(tmp_path):
    write_model(model := tmp_path / "model.npz", {})
    (page := tmp_path / "page").write_text("<!DOCTYPE html>")
    check_model_output(model)
    check_report_output(page)
    with pytest.raises(ValueError, match="is not a model"):
        check_model_output(page)


def test_outputs_are_put_in_place_together_or_not_at_all(tmp_path):
    first, second = tmp_path / "a.csv", tmp_path / "b.npy"
    first.write_text("old")
    with pytest.raises(ValueError, match="is text"), all_or_none():
        write_table(pd.DataFrame({"a": [1.0]}), first)
        write_table(pd.DataFrame({"a": ["x"]}), second)
    assert first.read_text() == "old" and list(tmp_path.iterdir()) == [first]
    with all_or_none():
        write_table(pd.DataFrame({"a": [1.0]}), first)
        write_table(pd.DataFrame({"a": [1.0]}), second)
    assert first.read_text() == "a\n1\n" and sorted(tmp_path.iterdir()) == [first, second]
