from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tacitfit

FIT = "fit houses.csv --target price --out m.tacit"


def weights(result):
    return {entry["column"]: entry["weight"] for entry in result["chosen"]}


def test_fit_finds_the_true_weights_and_predict_applies_them(shell, houses, make_houses):
    result = shell.json(FIT)
    assert weights(result) == pytest.approx(
        {"size": 2, "age": -1, "city=Oslo": 30, "city=Lima": -20}, rel=0.03
    )
    assert (result["family"], result["n_rows"], result["id"]) == ("gaussian", 200, "ref")
    new = make_houses(20, seed=1, noise=0)
    new[["city", "age", "ref", "size"]].rename(columns=str.upper).to_csv("new.csv", index=False)
    predicted = shell.frame("predict m.tacit new.csv", dtype={"REF": str})
    assert predicted["REF"].tolist() == new["ref"].tolist()
    assert_allclose(predicted["prediction"], new["price"], atol=0.6)
    assert "which the model does not use" in shell.err


def test_the_command_gives_the_model_that_python_gives(shell, houses):
    shell(FIT + " --drop city")
    expected = tacitfit.SparseRegressor().fit(houses.drop(columns=["ref", "city", "price"]), houses["price"])
    assert_allclose(tacitfit.load("m.tacit").coef_, expected.coef_, atol=1e-9)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "House prices\n\n" + text.replace("\n", "\n\n").replace(",", " , "),
        lambda text: text.replace("price", "PRICE"),
    ],
)
def test_a_file_saved_another_way_gives_the_same_model(shell, houses, rewrite):
    expected = shell(FIT)
    Path("houses.csv").write_bytes(rewrite(Path("houses.csv").read_text()).encode())
    assert shell(FIT).replace("PRICE", "price") == expected


def test_missing_cells_and_unseen_categories_follow_the_training_rows(shell, houses):
    houses.loc[:9, "price"] = np.nan
    houses.to_csv("houses.csv", index=False)
    result = shell.json(FIT)
    assert result["n_dropped_rows"] == 10
    assert "Dropped 10 rows with no value in 'price'." in result["notes"]
    training = houses[10:]
    Path("new.csv").write_text(
        f"size,age,city\n,5,Rome\n{training['size'].median()},5,Rome\n"
        + "".join(f"90,5,{city}\n" for city in ["Bern", "Rome", "Oslo", "Lima"])
    )
    empty, median, unseen, *cities = shell.frame("predict m.tacit new.csv")["prediction"]
    assert empty == pytest.approx(median)
    assert unseen == pytest.approx(
        training["city"].value_counts(normalize=True)[["Rome", "Oslo", "Lima"]] @ cities
    )
    assert "'city=Bern'" in shell.err


def test_predict_names_the_columns_that_it_lacks(shell, houses):
    shell(FIT)
    houses.drop(columns="city").rename(columns={"size": "sizes"}).to_csv("new.csv", index=False)
    assert "needs: 'size', 'city'. Did you mean 'sizes'?" in shell.error("predict m.tacit new.csv")


def test_a_model_saved_from_python_predicts_by_name_or_by_position(shell, houses):
    X, y = houses[["size", "age"]], houses["price"]
    model = tacitfit.SparseRegressor().fit(X, y)
    model.save("named.tacit")
    tacitfit.SparseRegressor().fit(X.to_numpy(), y).save("bare.tacit")
    X.to_csv("two.csv", index=False)
    for line in ("predict named.tacit houses.csv", "predict bare.tacit two.csv"):
        assert_allclose(shell.frame(line)["prediction"], model.predict(X))
    assert "takes 2 columns by position" in shell.error("predict bare.tacit houses.csv")


def test_inspect_repeats_what_fit_said_and_how_columns_are_read(shell, houses):
    fitted = shell.json(FIT)
    assert shell.json("inspect m.tacit")["chosen"] == fitted["chosen"]
    text = shell("inspect m.tacit")
    assert f"size: number; {houses['size'].median():g} if missing" in text
    assert "city: 'Oslo', 'Lima' against 'Rome'" in text


def test_genes_in_rows_are_matched_to_their_labels_by_id(shell):
    random = np.random.default_rng(0)
    genes = pd.DataFrame(
        random.normal(size=(30, 60)), [f"g{i}" for i in range(30)], [f"{i:03}" for i in range(60)]
    )
    labels = pd.DataFrame({"sample": genes.columns, "state": np.where(genes.loc["g7"] > 0, "ill", "well")})
    genes.to_csv("genes.tsv", sep="\t", index_label="gene")
    labels[::-1].to_csv("labels.csv", index=False)
    assert weights(shell.json("fit genes.tsv --transpose --labels labels.csv --out m.tacit"))["g7"] < 0
    predicted = shell.frame("predict m.tacit genes.tsv --transpose", dtype={"id": str})
    assert predicted["id"].tolist() == labels["sample"].tolist()
    assert (predicted["prediction"] == labels["state"]).mean() > 0.9


def test_libsvm_columns_keep_their_indices_in_a_narrower_or_wider_file(shell):
    random = np.random.default_rng(0)
    rows = (f"{3 * b} 1:{a} 2:{b} 3:{c}\n" for a, b, c in random.normal(size=(50, 3)))
    Path("train.svm").write_text("".join(rows))
    assert weights(shell.json("fit train.svm --out m.tacit")) == pytest.approx({"x2": 3}, rel=1e-3)
    for line in ("0 2:2\n", "0 2:2 9:1\n"):
        Path("new.svm").write_text(line)
        assert_allclose(shell.frame("predict m.tacit new.svm")["prediction"], 6, rtol=1e-3)
    Path("new.svm").write_text("0 0:1 1:2\n")
    assert "counts its columns from 0" in shell.error("predict m.tacit new.svm")


def test_npy_is_fitted_from_disk_without_its_unlabelled_rows(shell):
    random = np.random.default_rng(0)
    X = random.integers(0, 3, (120, 40), np.int8)
    y = 2.0 * X[:, 5] + 0.1 * random.normal(size=120)
    y[:7] = np.nan
    np.save("X.npy", X)
    np.save("y.npy", y)
    result = shell.json("fit X.npy --labels y.npy --out m.tacit --report r.html")
    assert weights(result) == pytest.approx({"x5": 2}, rel=0.02)
    assert result["score"]["measures"]["rmse"] == pytest.approx(0.1, rel=0.25)
    assert "113 rows" in result["score"]["method"]
    shell("predict m.tacit X.npy --out p.npy")
    assert_allclose(np.load("p.npy").ravel(), 2.0 * X[:, 5], atol=0.06)
