from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_allclose

import tacitfit

AS_TEXT = {"user": str, "item": str, "station": str}


@pytest.fixture
def sensors(shell, low_rank):
    truth, is_hidden = low_rank
    sensors = pd.DataFrame(np.where(is_hidden, np.nan, truth)).add_prefix("day")
    sensors.insert(0, "station", [f"{number:03}" for number in range(len(truth))])
    sensors["kind"] = ["roof", "yard"] * 30
    sensors.to_csv("sensors.csv", index=False)
    return sensors


def test_a_table_gets_its_holes_filled_and_nothing_else_changed(shell, sensors, low_rank):
    truth, is_hidden = low_rank
    filled = shell.frame("complete sensors.csv", dtype=AS_TEXT)
    assert filled[["station", "kind"]].equals(sensors[["station", "kind"]])
    assert list(filled) == list(sensors)
    values = filled.filter(like="day").to_numpy()
    assert_allclose(values[~is_hidden], truth[~is_hidden], rtol=1e-12)
    assert_allclose(values, truth, atol=0.05)
    assert f"Filled {is_hidden.sum()} empty cells" in shell.err


def test_a_saved_completer_fills_new_rows_by_column_name(shell, sensors, low_rank):
    sensors[10:].to_csv("old.csv", index=False)
    sensors[:10].iloc[:, ::-1].to_csv("new.csv", index=False)
    assert shell.json("complete old.csv --id station kind --model m.tacit")["rank"] == 2
    filled = shell.frame("predict m.tacit new.csv").iloc[:, ::-1]
    assert_allclose(filled.filter(like="day"), low_rank[0][:10], atol=0.1)


def test_a_bare_matrix_comes_back_bare(shell, low_rank):
    truth, is_hidden = low_rank
    np.save("m.npy", np.where(is_hidden, np.nan, truth))
    np.savetxt("m.csv", np.load("m.npy"), delimiter=",")
    shell("complete m.npy --out full.npy")
    shell("complete m.csv --out full.csv")
    assert_allclose(np.load("full.npy"), truth, atol=0.05)
    assert_allclose(np.loadtxt("full.csv", delimiter=","), np.load("full.npy"))


def test_a_bare_matrix_keeps_its_empty_row_and_column(shell, low_rank):
    matrix = pd.DataFrame(low_rank[0].copy())
    matrix.loc[3] = matrix[5] = np.nan
    matrix.to_csv("m.csv", index=False, header=False)
    filled = shell.frame("complete m.csv", header=None)
    assert filled.count().sum() == matrix.size
    assert_allclose(filled.mask(matrix.isna()), matrix)


def test_a_list_becomes_the_whole_matrix(shell, ratings, low_rank):
    grid = shell.frame("complete ratings.csv", index_col="user")
    assert list(grid)[:3] == ["000", "001", "002"]
    assert_allclose(grid, low_rank[0], atol=0.05)


def test_a_list_with_empty_values_gets_just_those(shell, ratings):
    asked = ratings.assign(rating=ratings["rating"].mask(ratings.index % 50 == 7), remark="=1+1")
    asked.to_csv("asked.csv", index=False)
    filled = shell.frame("complete asked.csv", dtype=AS_TEXT)
    assert filled[["user", "item"]].equals(ratings[["user", "item"]])
    assert_allclose(filled["rating"], ratings["rating"], atol=0.05)
    assert set(filled["remark"]) == {"'=1+1"}


def test_a_kernel_in_matrix_market_form(shell):
    random = np.random.default_rng(0)
    factor = random.normal(size=(40, 2))
    kernel, is_known = factor @ factor.T, np.tril(random.random((40, 40)) < 0.6)
    scipy.io.mmwrite("k.mtx", sp.coo_array(kernel * (is_known | is_known.T)), symmetry="symmetric")
    shell("complete k.mtx --psd --out full.mtx")
    assert_allclose(scipy.io.mmread("full.mtx"), kernel, atol=0.05)


def test_pairs_are_predicted_and_unknown_ids_marked(shell, ratings, low_rank):
    shell("complete ratings.csv --model m.tacit")
    Path("named.csv").write_text("Item,User\n007,u3\n7,u3\n007,nobody\n")
    Path("bare.csv").write_text("u3,007\nu3,7\nnobody,007\n")
    for name in ("named.csv", "bare.csv"):
        pairs = shell.frame(f"predict m.tacit {name}")
        assert pairs["known"].tolist() == ["yes", "no", "no"]
        assert pairs["prediction"][0] == pytest.approx(low_rank[0][3, 7], abs=0.05)


def test_recommend_lists_the_best_unseen_items(shell, ratings, low_rank):
    truth, is_hidden = low_rank
    shell("complete ratings.csv --model m.tacit")
    lists = shell.frame("recommend ratings.csv --top 2 --popularity 0", dtype=AS_TEXT)
    assert lists.equals(shell.frame("recommend m.tacit --top 2 --popularity 0", dtype=AS_TEXT))
    best = lists[lists["rank"] == 1].set_index("user")["item"].astype(int)
    users = best.index.str[1:].astype(int)
    assert len(best) == 60
    assert is_hidden[users, best].all()
    assert_allclose(truth[users, best], np.where(is_hidden, truth, -np.inf).max(axis=1)[users], atol=0.1)
    assert shell.frame("recommend m.tacit --user u3 nobody --top 1")["user"].tolist() == ["u3", "nobody"]
    assert "No ratings by 'nobody'" in shell.err


def test_recommend_from_a_table_uses_its_ids(shell, sensors):
    best = shell.frame("recommend sensors.csv --user 007 --top 1", dtype=AS_TEXT).iloc[0]
    assert best["user"] == "007"
    assert np.isnan(sensors.loc[7, best["item"]])


def test_ids_in_a_file_find_the_numbers_that_python_fitted(shell, low_rank):
    truth, is_hidden = low_rank
    tacitfit.MatrixCompleter().fit_entries(*np.nonzero(~is_hidden), truth[~is_hidden]).save("m.tacit")
    Path("pairs.csv").write_text("row,column\n3,7\n")
    assert shell.frame("predict m.tacit pairs.csv")["prediction"][0] == pytest.approx(truth[3, 7], abs=0.05)


def test_a_matrix_too_large_to_write_is_refused_before_the_fit(shell):
    ids = np.arange(12_000)
    pd.DataFrame({"user": ids, "item": ids, "rating": 1}).to_csv("wide.csv", index=False)
    assert "144,000,000 cells, and the limit is 100,000,000" in shell.error("complete wide.csv --out all.csv")


def test_parquet_comes_back_with_its_types(shell, low_rank):
    truth, is_hidden = low_rank
    frame = pd.DataFrame(truth[:, :4], columns=list("abcd")).assign(
        high=pd.array(truth[:, 4] > 0, "boolean"),
        side=pd.Categorical(np.where(truth[:, 5] > 0, "left", "right")),
        stay=pd.to_timedelta(truth[:, 6].round(2) + 9, "D"),
    )
    frame.mask(is_hidden[:, :7]).assign(ref=[f"{row:03}" for row in range(60)]).to_parquet("holes.parquet")
    shell("complete holes.parquet --out filled.parquet")
    filled = pd.read_parquet("filled.parquet")
    assert filled.notna().all(axis=None) and filled["ref"][7] == "007"
    assert (filled["high"].dtype.kind, filled["side"].dtype, filled["stay"].dtype.kind) == (
        "b",
        "category",
        "m",
    )
    assert (filled["high"] == frame["high"])[~is_hidden[:, 4]].all()
