import datetime
import gzip
import io
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from tacitfit._io.files import ReadOptions
from tacitfit._io.labels import attach_labels
from tacitfit._io.reading import Contents, read_file

MARKET = "%%MatrixMarket matrix coordinate real symmetric\n"


def saved(save, *args, **kwargs):
    file = io.BytesIO()
    save(file, *args, **kwargs)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def test_a_workbook_gives_its_data_sheet_with_ids_as_typed(read, notes):
    rows = [[None, "007", 1 / 3, datetime.date(2024, 1, 31)], [None, 8, "2.5", None], [None, 9, None, None]]
    content = workbook(About=[["notes"]], Data=[["A title"], [], [None, "id", "x", "day"], *rows])
    table = read(content, "book.xlsx")
    assert table.text("id").tolist() == ["007", "8", "9"]
    assert_array_equal(table.numbers("x"), [1 / 3, 2.5, np.nan])
    assert table.text("day")[0] == "2024-01-31"
    assert table.row_numbers.tolist() == [4, 5, 6]
    assert "Read sheet 'Data'" in notes[0]


def test_a_sheet_can_be_named(read):
    content = workbook(One=[["a"], [1]], Two=[["b"], [2]])
    assert list(read(content, "book.xlsx", sheet="two").columns) == ["b"]
    with pytest.raises(ValueError, match="'One', 'Two'"):
        read(content, "book.xlsx", sheet="three")


def test_parquet_keeps_long_ids_and_nulls(read):
    frame = pd.DataFrame(
        {
            "id": [2**60 + 1, 2],
            "code": [1e15, np.nan],
            "kind": pd.Categorical(["a ", None]),
            "ok": [True, False],
        }
    )
    table = read(saved(frame.to_parquet), "table.parquet")
    assert [table.text(name).tolist() for name in frame] == [
        [str(2**60 + 1), "2"],
        ["1000000000000000", ""],
        ["a", ""],
        ["true", "false"],
    ]


def test_npy_stays_on_disk_even_when_transposed(read):
    data = read(saved(np.save, np.ones((3, 2), np.int8)), "x.npy", transpose=True)
    assert (type(data), data.dtype, data.shape) == (np.memmap, np.int8, (2, 3))


def test_an_archive_gives_named_columns_and_labels(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.arange(6).reshape(3, 2), y=[1, 0, 1], feature_names=["p", "q"])
    contents = read_file(tmp_path / "a.npz", ReadOptions())
    assert contents.data.numbers("q").tolist() == [1, 3, 5]
    assert list(contents.labels.columns) == ["y"]


def test_numbers_in_the_other_byte_order(read):
    assert read(saved(np.save, np.array([1.5, 2], ">f4")), "y.npy").numbers("y").tolist() == [1.5, 2]


def test_sparse_formats(read):
    assert read("+1 1:0.5 3:2\n-1 2:1\n", "no_ending").toarray().tolist() == [[0.5, 0, 2], [0, 1, 0]]
    assert read(MARKET + "2 2 2\n1 1 0\n2 1 5\n", "m.mtx").nnz == 3  # the stored zero is data
    assert read(saved(sp.save_npz, sp.eye_array(2).tocoo()), "m.npz").toarray().tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (MARKET + "900000000000 900000000000 1\n1 1 1\n", "huge.mtx"),
        (MARKET + "9 9 90000000000000\n1 1 1\n", "many.mtx"),
        ("1 2147483000:1\n", "wide.svm"),
        ("1 99999999999999:1\n", "wider.svm"),
        (saved(np.savez, format="coo", shape=[10**12, 2], data=[1.0], row=[0], col=[0]), "huge.npz"),
    ],
    ids=lambda value: value[:9] if isinstance(value, str) else "bytes",
)
def test_input_that_cannot_fit_is_refused_with_the_limit(read, content, name):
    with pytest.raises(ValueError, match="the limit"):
        read(content, name)


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.parquet", "a.npy", "a.npz", "a.mtx", "a.svm", "a.csv.gz", "a.csv.bz2"]
)
def test_a_file_of_another_kind_is_named(read, name):
    with pytest.raises(ValueError, match=f"{name} cannot be read as"):
        read("just some words\n", name)


def test_pickled_arrays_are_not_loaded(read):
    with pytest.raises(ValueError, match="cannot be read as a NumPy archive"):
        read(saved(np.savez, X=np.array([[{}]], dtype=object)), "a.npz")


def test_a_hidden_sheet_is_read_only_when_it_is_named(read):
    book = openpyxl.load_workbook(io.BytesIO(workbook(Old=[["a"], *[[1]] * 50], New=[["b"], [2]])))
    book["Old"].sheet_state = "hidden"
    assert list(read(saved(book.save), "book.xlsx").columns) == ["b"]
    assert list(read(saved(book.save), "book.xlsx", sheet="old").columns) == ["a"]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (MARKET.replace("real", "integer") + "2 2 2\n2 1 100\n1 2 102\n", "both_halves.mtx"),
        (saved(sp.save_npz, sp.coo_array((np.int8([100, 102]), ([1, 1], [0, 0])), (2, 2))), "coo.npz"),
        (saved(sp.save_npz, sp.csr_array(([100, 102], [0, 0], [0, 0, 2]), (2, 2))), "csr.npz"),
    ],
    ids=["mtx", "coo", "csr"],
)
def test_a_cell_that_is_given_twice_gets_its_mean(read, notes, content, name):
    assert read(content, name)[1, 0] == 101
    assert "mean" in notes[-1]


@pytest.mark.parametrize(("ending", "pack"), [("gz", gzip.compress), ("xz", lzma.compress)])
def test_every_format_may_be_compressed(read, ending, pack):
    eye, frame = np.eye(2), pd.DataFrame({"a": [1, 2]})
    assert_array_equal(read(pack(saved(np.save, eye)), f"a.npy.{ending}"), eye)
    assert_array_equal(read(pack(saved(sp.save_npz, sp.csr_array(eye))), f"a.npz.{ending}").toarray(), eye)
    assert read(pack(f"{MARKET}2 2 1\n2 1 5\n".encode()), f"a.mtx.{ending}")[0, 1] == 5
    assert read(pack(workbook(S=[["a"], [1]])), f"a.xlsx.{ending}").numbers("a").tolist() == [1]
    for content in (saved(frame.to_parquet), pack(saved(frame.to_parquet))):
        assert read(content, f"a.parquet.{ending}").numbers("a").tolist() == [1, 2]


def test_a_parquet_folder_is_read_in_the_order_of_its_parts(tmp_path):
    for number in range(12):
        (part := tmp_path / f"site={'AB'[number > 10]}").mkdir(exist_ok=True)
        pd.DataFrame({"n": [number + 0.5 * (number == 3)]}).to_parquet(part / f"part.{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    table = read_file(tmp_path, ReadOptions()).data
    assert table.numbers("n").tolist() == [0, 1, 2, 3.5, *range(4, 12)]
    assert table.text("site").tolist() == ["A"] * 11 + ["B"]


def test_parquet_lists_wait_until_they_are_asked_for_and_categories_are_declared(read):
    frame = pd.DataFrame({"tags": [[1, 2], [3]], "stage": pd.Categorical([1, 2])})
    table = read(saved(frame.to_parquet), "a.parquet")
    assert table.frame()["tags"].tolist() == [[1, 2], [3]] and table.frame()["stage"].dtype == "category"
    with pytest.raises(ValueError, match=r"'tags' is '\[1, 2\]'"):
        table.numbers("tags")


ARFF = """% A comment, with commas
@RELATION trial
@attribute 'body mass' numeric
@ATTRIBUTE grade {1, 2, 3}
@attribute remark string

@data
1.5,1,née
% another
?, 3, 'it\\'s so, so'
"""


def test_arff_gives_names_and_categories(read):
    table = read(ARFF, "a.arff")
    assert_array_equal(table.numbers("body mass"), [1.5, np.nan])
    assert table.frame()["grade"].dtype == "category"
    assert table.text("remark").tolist() == ["née", "it's so, so"]
    with pytest.raises(ValueError, match="line 11: 2 cells"):
        read(ARFF + "1,2\n", "a.arff")
    with pytest.raises(ValueError, match="sparse ARFF"):
        read(ARFF.split("1.5")[0] + "{0 1.5}\n", "a.arff")


def test_arff_syntax(read):
    table = read(
        "@relation r\n@attribute x real % cm\n@attribute region{NA,'E U'}\n@attribute day date 'dd/MM/yyyy'\n"
        "@attribute remark string\n@data % rows\n"
        "01,NA,03/04/2021,'50% off' % checked\n"
        '2\t"E U"\t?\t"it\'s, {so}", {2.5}\n'
        "? 'E U' 05/06/2021 '?' {3}\n"
        "4,?,05/07/2021,two words\n",
        "a.arff",
    )
    frame = table.frame()
    assert_array_equal(frame["x"], [1, 2, np.nan, 4])
    assert frame["region"].dtype == "category"
    assert frame["region"].tolist()[:3] == ["NA", "E U", "E U"] and frame["region"].count() == 3
    assert frame["day"].dt.month.fillna(0).tolist() == [4, 0, 6, 7]
    assert frame["remark"].tolist() == ["50% off", "it's, {so}", "?", "two words"]
    assert table.weights.tolist() == [1, 2.5, 3, 1]


@pytest.mark.parametrize(("row", "cause"), [("1,2,'open", "quotation mark"), ("1,2,a,{-1}", "the weight")])
def test_a_broken_arff_row_is_named(read, row, cause):
    with pytest.raises(ValueError, match=f"line 11: .*{cause}"):
        read(ARFF + row, "a.arff")


def test_parquet_types_are_those_that_pandas_wrote(read):
    months = pd.PeriodIndex(["2020-01", None, "2021-07"], freq="M")
    stay = pd.to_timedelta([1.5, 2, None], unit="D")
    written = pd.DataFrame({"month": months, "ns": stay.as_unit("ns"), "s": stay.as_unit("s")})
    written["size"] = pd.Categorical(["L", "S", "L"], ["S", "M", "L"], ordered=True)
    written["region"] = ["NA", "null", None]
    frame = read(saved(written.to_parquet), "a.parquet").frame()
    assert list(frame) == list(written)
    assert frame["month"].tolist() == months.to_timestamp().tolist()
    assert frame["ns"].equals(frame["s"]) and frame["s"].tolist() == stay.tolist()
    assert frame["size"].cat.ordered and frame["size"].cat.categories.tolist() == ["S", "M", "L"]
    assert frame["region"].tolist() == ["NA", "null", None]


@pytest.mark.parametrize("levels", [["1", "2"], [1, 2]])
def test_a_parquet_dictionary_is_a_category_whoever_wrote_it(read, levels):
    table = pa.table({"stage": pa.array(levels).dictionary_encode()})
    assert (
        read(saved(lambda file: pq.write_table(table, file)), "a.parquet").frame()["stage"].dtype
        == "category"
    )


def matched(tmp_path, x, y):
    x.to_parquet(tmp_path / "x.parquet"), y.to_parquet(tmp_path / "y.parquet")
    data, labels = (read_file(tmp_path / name, ReadOptions()) for name in ("x.parquet", "y.parquet"))
    return attach_labels(data, labels.data, None, ["y"])


@pytest.mark.parametrize(
    "ids", [pd.RangeIndex(6), pd.RangeIndex(6, name="sample"), pd.RangeIndex(100, 112, 2)]
)
def test_a_range_index_is_an_id(tmp_path, ids):
    frame = pd.DataFrame({"x": np.arange(6.0)}, ids)
    contents = matched(tmp_path, frame.iloc[[3, 1, 5, 0, 2, 4]], frame.rename(columns={"x": "y"}))
    assert_array_equal(contents.data.numbers("x"), contents.labels.numbers("y"))


def test_a_count_in_text_beside_a_shuffled_one_may_be_either(read, tmp_path):
    frame = pd.DataFrame({"y": np.arange(6) / 2})
    data = Contents(tmp_path, read(frame.iloc[[3, 1, 5, 0, 2, 4]].add_prefix("x").to_csv()))
    with pytest.raises(ValueError, match="--match id"):
        attach_labels(data, read(frame.to_csv(), "labels.csv"), None, ["y"])


def test_empty_rows_keep_labels_in_step(tmp_path, read):
    labels = read("y\n1\n\n3\n4\n", "y.csv")
    contents = attach_labels(Contents(tmp_path, read("a,b\n1,1\n2,2\n,\n4,4\n")), labels, None, ["y"])
    assert_array_equal(contents.data.numbers("a"), [1, 2, np.nan, 4])
    assert_array_equal(contents.labels.numbers("y"), [1, np.nan, 3, 4])


def test_a_sheet_has_durations_and_merged_cells(read):
    book = openpyxl.Workbook()
    rows = [
        ["A title"],
        ["site", "stay", "a", "b"],
        ["north", 26.5 / 24, 1],
        [None, 0.25, 2, 3],
        ["south", 2, 4, 5],
    ]
    for row in [[], *rows]:
        book.active.append([None, *row])
    for row in (4, 5, 6):
        book.active.cell(row, 3).number_format = "[h]:mm"
    for cells in ("B2:E2", "B4:B5", "D4:E4"):
        book.active.merge_cells(cells)
    frame = read(saved(book.save), "a.xlsx").frame()
    assert frame["site"].tolist() == ["north", "north", "south"]
    assert (frame["stay"] / pd.Timedelta(hours=1)).tolist() == [26.5, 6, 48]
    assert frame["b"].tolist() == [1, 3, 5]


@pytest.mark.parametrize("name", ["labels.parquet", "labels.csv"])
def test_a_range_index_is_matched_to_shuffled_labels(read, tmp_path, name):
    frame = pd.DataFrame({"x": np.arange(20) / 2, "y": np.arange(20) / 2})
    shuffled = frame[["y"]].sample(frac=1, random_state=0)
    labels = read(shuffled.to_csv() if name.endswith("csv") else shuffled.to_parquet(), name)
    data = Contents(tmp_path, read(frame[["x"]].to_parquet(), "x.parquet"))
    contents = attach_labels(data, labels, None, ["y"])
    assert_array_equal(contents.labels.numbers("y"), contents.data.numbers("x"))


def test_na_among_numbers_in_parquet_text_is_no_null(read):
    stages = pd.DataFrame({"stage": ["1", "2", "NA", None, "1", "nan"]})
    cells = read(stages.to_parquet(), "a.parquet").frame()["stage"]
    assert cells.cat.categories.tolist() == ["1", "2", "NA", "nan"]
    assert cells.isna().sum() == 1
    doses = pd.DataFrame({"dose": [*map(str, range(20)), "NA"]}).to_parquet()
    with pytest.raises(ValueError, match=r"row 21: 'dose' is 'NA'.*--missing"):
        read(doses, "a.parquet").frame()
    assert read(doses, "a.parquet", missing=["NA"]).frame()["dose"].mean() == 9.5
