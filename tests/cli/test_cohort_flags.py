"""The flags of `fit` and `predict` give what the same model gives in Python."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import tacitfit


@pytest.fixture
def cohort(shell):
    random = np.random.default_rng(0)
    cohort = pd.DataFrame(random.normal(size=(150, 2)).round(3), columns=["a", "b"])
    cohort["site"] = random.choice(["North", "South"], 150)
    cohort["start"] = random.uniform(0, 1, 150).round(1)
    wait = random.exponential(np.exp(-cohort["a"]) * np.where(cohort["site"] == "North", 1, 5))
    cohort["stop"] = (cohort["start"] + 0.1 + wait).round(1)
    cohort["status"] = random.choice([1, 2], 150, p=[0.2, 0.8])
    cohort.to_csv("cohort.csv", index=False)
    return cohort


def test_strata_entry_and_ties(shell, cohort):
    X, y = cohort[["a", "b"]], cohort[["start", "stop", "status"]] - [0, 0, 1]
    model = tacitfit.SparseCox(keep=["a", "b"], ties="efron").fit(X, y, strata=cohort["site"])
    expected = model.predict_survival(X, [2], strata=cohort["site"])[:, 0]
    survival = "--target stop --event status --event-value 2 --entry start --strata site --ties efron"
    shell(f"fit cohort.csv {survival} --keep a b --out command.tacit")
    model.save("python.tacit")
    cohort.assign(site=cohort["site"].str.lower()).to_csv("new.csv", index=False)
    for line in ("command.tacit new.csv", "python.tacit new.csv --strata site"):
        np.testing.assert_allclose(
            shell.frame(f"predict {line} --times 2")["survival_2"], expected, atol=1e-6
        )
    assert "--strata" in shell.error("predict python.tacit new.csv --times 2")
    cohort.assign(site="East").to_csv("new.csv", index=False)
    assert "'East', but the model's strata are" in shell.error("predict command.tacit new.csv --times 2")
    assert list(shell.frame("predict command.tacit new.csv")) == ["log_risk"]


def test_intervals_and_the_raw_frame(shell, houses, make_houses):
    shell("fit houses.csv --target price --out m.tacit")
    new = make_houses(300, seed=1)
    new.to_csv("new.csv", index=False)
    predicted = shell.frame("predict m.tacit new.csv --interval 0.9")
    assert 0.82 < new["price"].between(predicted["low"], predicted["high"]).mean() < 0.97
    np.testing.assert_allclose(tacitfit.load("m.tacit").predict(new), predicted["prediction"])
    new.assign(size=1e5).to_csv("far.csv", index=False)
    assert "'size'" in " ".join(shell.json("predict m.tacit far.csv")["notes"])
    assert "between 0 and 1" in shell.error("predict m.tacit new.csv --interval 90")


def test_a_family_of_the_registry_needs_no_flag_of_its_own(shell, cohort):
    assert shell.json("fit cohort.csv --target stop --family gamma")["family"] == "gamma"
    assert "must be above 0" in shell.error("fit cohort.csv --target start --family gamma")


@pytest.mark.parametrize("name", ["X.npy", "X.npz"])
def test_covariates_beside_a_bare_matrix(shell, cohort, name):
    X = np.random.default_rng(1).normal(size=(150, 30))
    np.save("X.npy", X)
    sp.save_npz("X.npz", sp.csr_array(X))
    y = 3 * X[:, 7] + 2 * cohort["a"] + (cohort["site"] == "North")
    cohort.assign(y=y).to_csv("labels.csv")
    shell(f"fit {name} --labels labels.csv --target y --keep a site --out m.tacit")
    np.testing.assert_allclose(
        shell.frame(f"predict m.tacit {name} --labels labels.csv")["prediction"], y, atol=0.01
    )
    assert "--labels" in shell.error(f"predict m.tacit {name}")
