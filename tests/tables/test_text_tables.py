import bz2
import csv
import gzip
import io
import lzma
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

CLEAN = "city,size,price\nParis,1.5,1200\nRome,2.25,900\nRome,-3,2500.5\nOslo,4,700\nParis,0.5,80\n"
HEADER, *ROWS = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def lines(*rows):
    return "\n".join(rows) + "\n"


def assert_is_clean_table(table):
    assert list(table.columns) == ["city", "size", "price"]
    assert table.text("city").tolist() == ["Paris", "Rome", "Rome", "Oslo", "Paris"]
    assert table.numbers("size").tolist() == [1.5, 2.25, -3, 4, 0.5]
    assert table.numbers("price").tolist() == [1200, 900, 2500.5, 700, 80]


VARIATIONS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "stray spaces": CLEAN.replace(",", " , "),
    "quoted": lines(*('"' + row.replace(",", '", "') + '"' for row in [HEADER, *ROWS])),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200").replace("2500", "2.500"),
    "thousands spaces": GERMAN.replace("2500", "2\u00a0500"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "currency": CLEAN.replace("900", "$900"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "title": "Prices, by city\n\n" + CLEAN,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRows,5\n" + CLEAN,
    "comments": "# one, two, three, four\n# five\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "group names": ",flat,flat\n" + CLEAN,
    "units": lines(HEADER, ",m2,EUR", *ROWS),
    "one unit": lines(HEADER, ",,$", *ROWS),
    "dashes for units": lines(HEADER, ",-,-", *ROWS),
    "empty rows": lines("", HEADER, ",,", *ROWS[:2], "  ", *ROWS[2:], ",,"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "empty first column": lines(*("," + row for row in [HEADER, *ROWS])),
    "total": CLEAN + "Total,,5380.5\n",
    "total in another language": CLEAN + "Summe,5.25,5380.5\n",
    "means": CLEAN + "Average,1.05,1076\n",
    "footnote": CLEAN + "\nSource: a survey\n",
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_ordinary_variations_read_as_the_clean_file(read, name):
    assert_is_clean_table(read(VARIATIONS[name]))


def zipped(data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("inner.csv", data)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.csv.gz", gzip.compress),
        ("a.CSV.BZ2", bz2.compress),
        ("a.tsv.xz", lzma.compress),
        ("a.zip", zipped),
    ],
)
def test_compressed_files_are_read_and_cut_off_ones_refused(read, name, pack):
    packed = pack(CLEAN.encode())
    assert_is_clean_table(read(packed, name))
    with pytest.raises(ValueError, match="cut off"):
        read(packed[:-12], name)


def test_a_small_file_that_unpacks_past_memory_is_refused(read, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**7))
    with pytest.raises(ValueError, match="the limit is this machine's memory"):
        read(gzip.compress((b"1," * 999 + b"1\n") * 1100), "a.csv.gz")


def test_another_encoding_is_refused_until_it_is_named(read):
    content = CLEAN.replace("Oslo", "Orléans").encode("cp1252")
    with pytest.raises(ValueError, match="--encoding cp1252"):
        read(content)
    assert read(content, encoding="cp1252").text("city")[3] == "Orléans"


def test_thousands_points_among_whole_numbers_are_not_taken_for_decimals(read):
    content = "a\tb\n293\t0\n3.449\t1.125\n870\t2\n12.004\t3\n"
    with pytest.raises(ValueError, match=r"line 3: 'a' is '3\.449'.*--decimal"):
        read(content).numbers("a")
    assert read(content).numbers("b").tolist() == [0, 1.125, 2, 3]
    assert read(content, decimal=",").numbers("a").tolist() == [293, 3449, 870, 12004]
    assert read(content, decimal=".").numbers("a").tolist() == [293, 3.449, 870, 12.004]


def test_one_column_with_decimal_commas_is_not_two(read):
    assert read("height\n1,5\n2\n-0,25\n").numbers("height").tolist() == [1.5, 2, -0.25]


def test_a_doubtful_mark_is_refused_until_it_is_named(read):
    content = "a;b\n1.234;5\n2.500;6\n"
    with pytest.raises(ValueError, match="--decimal"):
        read(content)
    assert read(content, decimal=",").numbers("a").tolist() == [1234, 2500]
    assert read(content, decimal=".").numbers("a").tolist() == [1.234, 2.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        (HEADER, "no rows of data"),
        (CLEAN.replace("2500.5", "2,500.5"), "line 4: 4 cells"),
        (CLEAN + "Rome,7", "line 7: 2 cells"),
        (CLEAN.replace("Oslo", '"Oslo'), "line 5: a quotation mark"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("5.1,3.5,setosa\n4.9,3,setosa\n6,2.2,other\n", ["1", "2", "3"]),
        ("1,2,3,4\n2,4,6,8\n3,6,9,12\n", ["1", "2", "3", "4"]),
        (",,1.5\n2,,1\n3,4,\n1,2,3\n", ["1", "2", "3"]),
        ("S1,ALL\nS2,ALL\nS3,AML\n", ["1", "2"]),
        ("land,2001,2002,2003,2004\nA,5,1,7,2\nB,3,3,1,9\n", ["land", "2001", "2002", "2003", "2004"]),
        ("fat,900,902\n5,0.1,0.2\n6,0.3,0.1\n", ["fat", "900", "902"]),
        ('"a" "b" "c"\n' + '"r" 1 2 3\n' * 5, ["column 1", "a", "b", "c"]),
        ("user,310,105\n" + "A,1,5\nB,4,2\n" * 3, ["user", "310", "105"]),
        ("a,b,a\n1,2,3\n4,5,6\n", ["a", "b", "a (2)"]),
    ],
)
def test_the_header_is_told_from_data(read, content, names):
    assert list(read(content).columns) == names


def test_the_header_line_can_be_set(read):
    assert list(read("1,2\n3,4\n5,6\n", header=2).columns) == ["3", "4"]
    assert len(read(CLEAN, header=0)) == 6


def test_a_last_row_called_total_stays_when_total_is_a_category(read):
    assert len(read("kind,n\nTotal,1\nPart,2\nPart,4\nTotal,9\n")) == 4


def test_a_last_row_graded_average_stays(read):
    assert len(read("grade,a,b\nGood,1,5\nPoor,2,7\nGood,4,1\nAverage,9,3\n")) == 4


def test_missing_marks_and_percentages(read):
    table = read("a,b,c\nNA,5%,1\n#DIV/0!,50%,-999\n-,0,n.d.\n2,,4\n", missing=["-999", "N.D."])
    assert_array_equal(table.numbers("a"), [np.nan, np.nan, np.nan, 2])
    assert_array_equal(table.numbers("b"), [0.05, 0.5, 0, np.nan])
    assert_array_equal(table.numbers("c"), [1, np.nan, np.nan, 4])


@pytest.mark.parametrize("cell", ["about 3", "inf", "5%", "1_000", "0x10", "3-"])
def test_a_cell_that_is_not_a_plain_number_is_named(read, cell):
    with pytest.raises(ValueError, match=f"line 3: 'b' is '{cell}'"):
        read(f"a,b\n1,2\n1,{cell}\n1,4\n1,6\n").numbers("b")


def test_transposing_makes_the_header_an_id_column(read):
    table = read("gene\tabout\t01\t02\ng1\tkinase\t1\t2\ng2\tother\t3\t4\ng3\tother\t5\t6\n", transpose=True)
    assert list(table.columns) == ["id", "g1", "g2", "g3"]
    assert table.text("id").tolist() == ["01", "02"]
    assert table.numbers("g2").tolist() == [3, 4]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("a,b,gene\n1.5,2,g1\n3,4,g2\n", ["g1", "g2"]),
        ("entrez,a,b\n7157,1.5,2\n672,3,4\n", ["7157", "672"]),
        ("a,b\n1.5,2\n3,4\n", ["line 2", "line 3"]),
    ],
)
def test_transposing_never_takes_measurements_for_names(read, content, names):
    table = read(content, transpose=True)
    assert list(table.columns) == ["id", *names]
    assert table.numbers(names[0]).tolist() == [1.5, 2]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    style=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
)
def test_what_pandas_writes_reads_back_exactly(read, values, style):
    frame = pd.DataFrame({"a": [0.5, *values], "b, c": "x;y"})
    table = read(frame.to_csv(sep=style[0], decimal=style[1], index=False))
    assert table.numbers("a").tolist() == [0.5, *values]


GEO_TABLE = '"ID_REF"\t"GSM1"\t"GSM2"\n"1007_s_at"\t1.5\tnull\n"1053_at"\t3\t4\n"117_at"\t5\t6\n'
SERIES = '!Series_title\t"Of 5" discs"\n' * 300 + '\n!Sample_title\t"a"\t"b"\n!series_matrix_table_begin\n'
SOFT = (
    "^DATASET = GDS1\n!dataset_title = a, b\n" + "#GSM1 = Value, for one\n" * 300 + "!dataset_table_begin\n"
)


@pytest.mark.parametrize("above", [SERIES, SOFT, "#ID_REF = \n" * 300], ids=["series", "soft", "comments"])
def test_geo_tables_are_found_below_their_remarks(read, above):
    table = read(above + GEO_TABLE + "!series_matrix_table_end\n", "GSE1.txt", transpose=True)
    assert list(table.columns) == ["id", "1007_s_at", "1053_at", "117_at"]
    assert_array_equal(table.numbers("1007_s_at"), [1.5, np.nan])
    assert read(above + GEO_TABLE).row_numbers[0] == above.count("\n") + 2


def test_a_soft_file_of_many_tables_is_refused(read):
    with pytest.raises(ValueError, match="holds 2 tables"):
        read((SOFT + GEO_TABLE + "!dataset_table_end\n") * 2, "family.soft")


def test_a_header_may_start_with_the_mark_of_a_remark(read):
    assert list(read("^GSPC,b\n1,2\n3,4\n").columns) == ["^GSPC", "b"]


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("names", [["a"], ["a", "b"], ["a", "b", "c"]])
def test_write_table_puts_no_name_above_its_row_names(read, separator, names):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(9, len(names))), range(1, 10), names)
    table = read(
        frame.rename(index=str).to_csv(sep=separator, index_label=False, quoting=csv.QUOTE_NONNUMERIC)
    )
    assert list(table.columns) == ["column 1", *names]
    assert table.numbers("a").tolist() == frame["a"].tolist()


def test_a_comma_in_every_row_is_not_taken_for_row_names(read):
    assert list(read("a,b\n1,5,0.5\n2,7,1.5\n").columns) == ["column 1", "a", "b"]
    with pytest.raises(ValueError, match="line 2: 4 cells"):
        read("id,price,share\n1,1,200,0.5\n2,3,400,0.6\n3,2,100,0.7\n")


@pytest.mark.parametrize("above", ["Heights\n\n", "# one\n# two\n"])
def test_one_column_may_have_a_title(read, above):
    assert read(above + "y\n1.5\n2\n3\n4\n").numbers("y").tolist() == [1.5, 2, 3, 4]


def test_rows_that_start_like_remarks_are_kept(read):
    assert len(read("#1,2\n#2,4\n#3,5\n#4,7\n")) == 4


def test_lines_are_numbered_past_blank_lines_and_cells_that_span_lines(read):
    table = read('a,b\n1,"two\nlines"\n\n2,x\n,\n3,y\n')
    assert table.row_numbers.tolist() == [2, 5, 7] and table.empty_rows == [6]
    assert table.text("b")[0] == "two\nlines"


@pytest.mark.parametrize("end", ['3,"open\n4,d\n', '3,"open\n', '3,"open'])
def test_a_quotation_left_open_in_the_last_column_is_refused(read, end):
    with pytest.raises(ValueError, match="line 4: a quotation mark"):
        read("a,b\n1,x\n2,y\n" + end)


def test_a_file_of_many_blocks_keeps_its_rows_in_order(read):
    rows = [f"{number},{number / 7},x{'' if number % 999 else ','}" for number in range(60_000)]
    assert_array_equal(read(lines("n,part,text", *rows)).numbers("n"), np.arange(60_000))


@pytest.mark.parametrize("transpose", [False, True])
def test_an_empty_geo_table_is_called_empty(read, transpose):
    with pytest.raises(ValueError, match=r"table in .* is empty"):
        read(SERIES + '"ID_REF"\t"GSM1"\n!series_matrix_table_end\n', "GSE1.txt", transpose=transpose)


def test_the_annotations_of_a_full_soft_file_are_not_samples(read):
    rows = "".join(f'p{row}\tG{row}\t1.5\t{row}\t"5 prime\t{780 + row}\n' for row in range(4))
    text = f"{SOFT}ID_REF\tIDENTIFIER\tGSM1\tGSM2\tGene title\tGene ID\n{rows}!dataset_table_end\n"
    assert read(text, "GDS1_full.soft", transpose=True).text("id").tolist() == ["GSM1", "GSM2"]


CITIES = pd.DataFrame(
    {
        "city": ["New York", "Los Angeles", "Rome", "San Diego"],
        "mean age": [1.5, np.nan, 30.25, 4],
        "owner": ["Ng, Al", "Li, Bo", "Oh, Cy", "Wu, Di"],
        "n": [1.0, 20, 3, 4],
    }
)


@pytest.mark.parametrize("above", ["", "A report on cities, for the board of the firm\n\n"])
@pytest.mark.parametrize("align", "<>")
def test_columns_of_fixed_width_may_hold_spaces_and_blanks(read, above, align):
    rows = [CITIES.columns, ["-" * 5] * 4, *CITIES.astype(object).fillna("").to_numpy()]
    text = "".join("".join(f"{cell!s:{align}14}" for cell in row) + "\n" for row in rows)
    frame = read(above + text, "a.txt").frame().reset_index(drop=True)
    pd.testing.assert_frame_equal(frame, CITIES, check_dtype=False)


def test_a_space_that_lines_up_in_every_value_does_not_split_them(read):
    frame = read("name       x   y\nAnne Li    1   2\nJohn Doe   3   4\nMary Ng    5   7\n", "a.txt").frame()
    assert frame["name"].tolist() == ["Anne Li", "John Doe", "Mary Ng"]


def test_columns_that_do_not_line_up_are_refused_as_such(read):
    with pytest.raises(ValueError, match="fixed width"):
        read("city  x  y\nNew York  1  2\nRome  3  4\nRio de Janeiro  5  6\n", "a.txt")


@pytest.mark.parametrize("text", ["a,b\n,\n1,2\n\n,\n3,4\n,\n", 'a\n\n1\n""\n3\n""\n\n'])
def test_every_empty_row_can_be_put_back(read, text):
    assert_array_equal(read(text).with_empty_rows().numbers("a"), [np.nan, 1, np.nan, 3, np.nan])
    assert len(read(text).with_empty_rows(to_the_end=False)) == 4


def test_fixed_width_columns_one_space_apart(read):
    frame = pd.DataFrame({"city": ["New York", "Oslo", "San Jose", "Lima"], "tax": [1200, 3400, 5600, 7800]})
    assert read(frame.to_string(index=False), "a.txt").frame().to_dict("list") == frame.to_dict("list")


def test_a_name_that_is_asked_for_marks_the_lower_of_two_headers(read):
    table = read("Details,,Values\nFID,IID,y\nf,a,1.5\nf,b,2.5\nf,c,3\nf,d,4\n", expected_names=["y"])
    assert list(table.columns) == ["FID", "IID", "y"]


def test_a_first_row_of_words_is_data_if_one_comes_up_again_far_below(read):
    rows = [f"u{number},i{number}" for number in range(300)]
    assert len(read("\n".join([*rows, "u0,i1"]))) == 301
