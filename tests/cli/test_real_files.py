"""Files as their owners saved them, and the demo."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.io
from sklearn.datasets import load_svmlight_file


@pytest.fixture
def raw(shared_data, shell, tmp_path):
    (tmp_path / "raw").symlink_to(shared_data / "raw")


@pytest.mark.parametrize(
    ("name", "flags", "n_rows", "strong_column"),
    [
        ("Hitters.csv", "--target salary", 263, "Hits"),
        ("winequality-red.csv", "--target quality", 1599, "alcohol"),
        ("Concrete_Data.xlsx", "--target 'concrete*'", 1030, "Age (day)"),
        ("heart_scale", "", 270, "x13"),
        ("leukemia_expression.tsv --transpose", "--labels raw/leukemia_labels.tsv", 38, "M27891_at"),
    ],
)
def test_fit_and_predict(shell, raw, name, flags, n_rows, strong_column):
    result = shell.json(f"fit raw/{name} {flags} --out m.tacit")
    assert result["n_rows"] == n_rows
    assert strong_column in [entry["column"] for entry in result["chosen"]]
    predicted = shell.frame(f"predict m.tacit raw/{name}")
    assert predicted["prediction"].count() == n_rows + result["n_dropped_rows"]


@pytest.mark.parametrize(("name", "size", "corner"), [("lund_a", 147, 7.5e7), ("pores_1", 30, -948.1011349)])
def test_complete_a_matrix(shell, raw, name, size, corner):
    matrix = shell.frame(f"complete raw/{name}.mtx", index_col="row")
    assert matrix.notna().to_numpy().sum() == size * size
    assert matrix.loc[1, "1"] == corner


@pytest.mark.parametrize("name", ["lund_a", "pores_1"])
def test_fit_and_predict_a_matrix(shell, raw, name):
    X = scipy.io.mmread(f"raw/{name}.mtx").toarray()
    column = np.argmax(np.count_nonzero(X, axis=0))
    np.save("y.npy", y := X[:, column] / X[:, column].std())
    shell(f"fit raw/{name}.mtx --labels y.npy --keep x{column + 1} --out m.tacit")
    np.testing.assert_allclose(shell.frame(f"predict m.tacit raw/{name}.mtx")["prediction"], y, atol=1e-3)


def test_fit_and_predict_ratings_as_a_table(shell, raw):
    assert shell.json("fit raw/ratings.dat --target 3 --drop 1 --out m.tacit")["n_rows"] == 10_000
    ratings = pd.read_csv("raw/ratings.dat", sep="::", header=None, engine="python")[2]
    assert shell.frame("predict m.tacit raw/ratings.dat")["prediction"].corr(ratings) > 0.3


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("Hitters.csv", pd.read_csv),
        ("winequality-red.csv", partial(pd.read_csv, sep=";", decimal=",")),
        ("Concrete_Data.xlsx", partial(pd.read_excel, engine="openpyxl")),
        ("leukemia_expression.tsv", partial(pd.read_csv, sep="\t")),
    ],
)
def test_complete_a_table(shell, raw, name, read):
    given, filled = read(f"raw/{name}"), shell.frame(f"complete raw/{name}")
    assert filled.shape == given.shape and filled.notna().all(axis=None)
    filled = filled.set_axis(given.columns, axis=1).where(given.notna())
    pd.testing.assert_frame_equal(filled, given, check_dtype=False)


def test_complete_libsvm_text(shell, raw):
    given = load_svmlight_file("raw/heart_scale")[0].tocoo()
    filled = shell.frame("complete raw/heart_scale", index_col="row").rename(columns=int).to_numpy()
    np.testing.assert_allclose(filled[given.row, given.col], given.data)
    assert np.isfinite(filled).all()


def test_complete_and_predict_ratings(shell, raw):
    shell("complete raw/ratings.dat --model m.tacit")
    predicted = shell.frame("predict m.tacit raw/ratings.dat")
    assert len(predicted) == 10_000 and (predicted["known"] == "yes").all()
    assert 6 < predicted["prediction"].mean() < 8.5


def test_a_file_of_labels_alone_is_refused(shell, raw):
    assert "no column of numbers" in shell.error("fit raw/leukemia_labels.tsv --target class")
    assert "no column" in shell.error("complete raw/leukemia_labels.tsv --id sample class")


def test_recommend(shell, raw):
    shell("recommend raw/ratings.dat --user 1 5 --out top.xlsx")
    items = pd.read_excel("top.xlsx", dtype=str, engine="openpyxl")["item"]
    assert items.str.len().tolist() == [7] * 20


def test_the_demo_beats_the_lasso_and_column_means(shell):
    paper, diabetes, digits, spikes = (
        pd.DataFrame(example["results"]).set_index("method") for example in shell.json("demo")["examples"]
    )
    assert paper["columns"]["tacitfit"] == 5
    assert paper["squared weight error"]["tacitfit"] < 0.3 * paper["squared weight error"]["LassoCV"]
    assert diabetes["test RMSE"]["tacitfit"] < 1.05 * diabetes["test RMSE"]["LassoCV"]
    assert digits["hidden pixel RMSE"]["tacitfit"] < 0.85 * digits["hidden pixel RMSE"]["column means"]
    assert spikes["squared error"]["tacitfit"] < 0.3 * spikes["squared error"]["LassoCV"]
