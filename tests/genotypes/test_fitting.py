"""From PLINK files to predictions, in Python and by command."""

import io
import json
import shlex

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score

import tacitfit
from tacitfit import SparseClassifier, SparseRegressor, join_columns, read_plink, variant_weights
from tacitfit._cli import main

FIT = "fit study.bed --labels pheno.csv --target height --keep age sex --out m.tacit"


@pytest.fixture
def people(study, tmp_path):
    """Saved as pheno.csv, in another order than the .fam's."""
    random = np.random.default_rng(1)
    people = pd.DataFrame(
        {"age": random.integers(20, 70, 203), "sex": random.choice(["F", "M"], 203, p=[0.7, 0.3])},
        pd.Index(study.samples["iid"], name="IID"),
    )
    people["height"] = study.y + 0.1 * people["age"] + 3 * (people["sex"] == "M")
    people[::-1].to_csv(tmp_path / "pheno.csv")
    return people


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        exit_code, output = main(shlex.split(line)), capsys.readouterr()
        assert exit_code == code, output.err
        return output

    return run


@pytest.fixture
def other_chip(study, write_bed):
    """The first 20 samples, with the variants reversed, and the alleles of the odd ones swapped."""
    is_swapped = np.arange(150) % 2 == 1
    alleles = {"allele_1": np.where(is_swapped, "G", "A"), "allele_2": np.where(is_swapped, "A", "G")}
    variants = {name: values[::-1] for name, values in (study.variants | alleles).items()}
    calls = np.where(is_swapped, 2 - study.calls, study.calls)[:20, ::-1]
    return write_bed(calls, "other", iid=study.samples["iid"][:20], **variants)


def in_memory(calls, people):
    """The same model, from a plain array."""
    X = np.column_stack([calls, people["age"], people["sex"] == "M"])
    return X, SparseRegressor(keep=[150, 151]).fit(X, people["height"])


@pytest.mark.parametrize("start", ["auto", np.inf])
def test_a_file_gives_the_model_of_its_filled_calls(study, start):
    model = SparseRegressor(init_scale=start).fit(read_plink(study.path), study.y)
    expected = SparseRegressor(init_scale=start).fit(study.filled, study.y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert_allclose(model.predict(study.filled), expected.predict(study.filled), atol=1e-5)
    assert model.feature_names_in_.tolist() == study.variants["sid"].tolist()


def test_covariates_and_targets_are_matched_by_id_and_saved(study, people, other_chip, tmp_path):
    dense, expected = in_memory(study.filled, people)
    X = join_columns(read_plink(study.path), people[::-1][["age", "sex"]])
    model = SparseRegressor(keep=["age", "sex"]).fit(X, people["height"].sample(frac=1, random_state=0))
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert model.score(X, people["height"][::-1]) > 0.95
    assert "sex=M" in model.summary()
    model.save(tmp_path / "m.tacit")
    model = tacitfit.load(tmp_path / "m.tacit")
    with pytest.warns(UserWarning, match="Turned round"):
        predicted = model.predict(join_columns(read_plink(other_chip), people))
    assert_allclose(predicted, expected.predict(dense[:20]), atol=1e-5)
    with pytest.raises(ValueError, match="also needs 'age', 'sex'"):
        model.predict(read_plink(study.path))


def test_an_absent_variant_counts_as_its_training_mean(study):
    genotypes = read_plink(study.path)
    model = SparseRegressor(keep=["rs10", "rs11"]).fit(genotypes, study.y)
    study.filled[:, 3] = study.filled[:, 3].mean()
    with pytest.warns(UserWarning, match=r"1 of the \d+ variants that the model uses is absent .* 'rs3'"):
        predicted = model.predict(genotypes[:5, np.arange(150) != 3])
    assert_allclose(predicted, model.predict(study.filled[:5]))
    with pytest.raises(ValueError, match="more than a third"):
        model.predict(genotypes[:, 100:])


def test_scikit_learn_can_split_the_samples(study, people):
    X = join_columns(read_plink(study.path), people[["age", "sex"]])
    assert cross_val_score(SparseRegressor(keep="age"), X, people["height"], cv=2).min() > 0.9


def test_several_classes_have_a_weight_each(study):
    model = SparseClassifier(max_features=2).fit(read_plink(study.path), pd.qcut(study.y, 3, list("abc")))
    weights = variant_weights(model)
    assert weights["id"].tolist() == ["rs3", "rs40"]
    assert_allclose(weights[["weight_a", "weight_b", "weight_c"]].T, model.coef_[:, [3, 40]])
    with pytest.raises(ValueError, match="not fitted on PLINK"):
        variant_weights(SparseRegressor().fit(study.filled, study.y))


def test_the_command_fits_scores_and_predicts(study, people, other_chip, run):
    dense, expected = in_memory(study.filled, people)
    run(f"{FIT} --score-file score.tsv --report page.html")
    assert_allclose(tacitfit.load("m.tacit").coef_, expected.coef_, atol=1e-6)
    score = pd.read_csv("score.tsv", sep="\t").set_index("id")
    assert score.loc["rs40"].tolist() == ["A", pytest.approx(expected.coef_[40], abs=1e-6), "G", 1, 1400]
    assert "age" in run("inspect m.tacit --score-file again.tsv").out
    pd.testing.assert_frame_equal(pd.read_csv("again.tsv", sep="\t").set_index("id"), score)

    output = run("predict m.tacit other.bed --labels pheno.csv")
    predicted = pd.read_csv(io.StringIO(output.out))
    assert predicted["IID"].tolist() == people.index[:20].tolist()
    assert_allclose(predicted["prediction"], expected.predict(dense[:20]), atol=1e-5)
    assert "Turned round" in output.err
    assert "also needs 'age', 'sex'" in run("predict m.tacit other.bed", code=2).err
    raw = join_columns(read_plink(study.path), people)
    assert_allclose(tacitfit.load("m.tacit").predict(raw), expected.predict(dense), atol=1e-5)


def test_findings_have_their_places(study, people, run):
    findings = json.loads(run(f"{FIT} --fdr 0.1 --json").out)["findings"]
    places = {row["lead"]: (row["chromosome"], row["position"]) for row in findings}
    assert (places["rs3"], places["rs40"]) == (("1", 1030), ("1", 1400))


@pytest.mark.parametrize("layout", ["FID IID", "#FID IID", "family person", "no header"])
def test_plinks_own_phenotype_files(study, run, tmp_path, layout):
    table = pd.DataFrame({"family": 0, "id": study.samples["iid"], "y": np.r_[-9, -9, study.y[2:]]})[:0:-1]
    if layout == "family person":
        table = table.drop(columns="family")
    header = layout != "no header" and [*layout.split(), "y"][-table.shape[1] :]
    table.to_csv(tmp_path / "pheno.txt", sep=" ", index=False, header=header)
    result = json.loads(run("fit study.bed --labels pheno.txt --json").out)
    assert (result["n_rows"], result["n_dropped_rows"]) == (201, 1)
    assert {"rs3", "rs40"} <= {row["column"] for row in result["chosen"]}


def test_the_fams_own_phenotype_is_the_target_by_default(study, write_bed, run):
    status = np.r_[0, -9, 1 + (study.y[2:] > np.median(study.y))]
    write_bed(study.calls, "cases", pheno=status.astype(str), **study.samples, **study.variants)
    result = json.loads(run("fit cases.bed --out m.tacit --json").out)
    assert (result["family"], result["n_rows"]) == ("binomial", 201)
    assert run("predict m.tacit study.bed").out.startswith("IID,prediction,probability_1,probability_2\np0,")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit study.bed", "has no phenotype"),
        (f"{FIT} --keep agee", "Did you mean 'age'?"),
        (f"{FIT} --keep height", "already has another part"),
        (f"{FIT} --id sex", "No sample is in the table"),
        (f"{FIT} --drop rs1", "only the columns in --keep"),
        (f"{FIT} --transpose", "--transpose is not for"),
        (f"{FIT} --out study.fam", "would be lost"),
        ("fit study.bed --labels strangers.csv --target height", "No column of strangers.csv has ids"),
        ("fit pheno.csv --target height --score-file s.tsv", "--score-file needs the alleles"),
    ],
)
def test_a_mistake_is_named(study, people, run, line, message):
    people.rename(str.upper).rename_axis("who").to_csv("strangers.csv")
    assert message in run(line, code=2).err


@pytest.mark.parametrize("name", ["calls.npy", "calls.npz"])
def test_covariates_stand_beside_a_bare_matrix(study, people, run, name):
    calls = np.nan_to_num(study.calls).astype(np.int8)
    np.save(name, calls) if name == "calls.npy" else sp.save_npz(name, sp.csr_array(calls))
    people.assign(height=np.r_[np.nan, people["height"][1:]]).to_csv("pheno.csv", index=False)
    run(FIT.replace("study.bed", name))
    dense, expected = in_memory(calls[1:], people[1:])
    assert_allclose(tacitfit.load("m.tacit").coef_, expected.coef_, atol=1e-6)
    predicted = pd.read_csv(io.StringIO(run(f"predict m.tacit {name} --labels pheno.csv").out))
    assert_allclose(predicted["prediction"][1:], expected.predict(dense), atol=1e-5)
