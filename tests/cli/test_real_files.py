"""Files as their owners saved them, and the demo."""

import pandas as pd
import pytest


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
def test_complete(shell, raw, name, size, corner):
    matrix = shell.frame(f"complete raw/{name}.mtx", index_col="row")
    assert matrix.notna().to_numpy().sum() == size * size
    assert matrix.loc[1, "1"] == corner


def test_recommend(shell, raw):
    shell("recommend raw/ratings.dat --user 1 5 --out top.xlsx")
    items = pd.read_excel("top.xlsx", dtype=str, engine="openpyxl")["item"]
    assert items.str.len().tolist() == [7] * 20


def test_the_demo_beats_the_lasso_and_column_means(shell):
    paper, diabetes, digits = (
        pd.DataFrame(example["results"]).set_index("method") for example in shell.json("demo")["examples"]
    )
    assert paper["columns"]["tacitfit"] == 5
    assert paper["squared weight error"]["tacitfit"] < 0.3 * paper["squared weight error"]["LassoCV"]
    assert diabetes["test RMSE"]["tacitfit"] < 1.05 * diabetes["test RMSE"]["LassoCV"]
    assert digits["hidden pixel RMSE"]["tacitfit"] < 0.85 * digits["hidden pixel RMSE"]["column means"]
