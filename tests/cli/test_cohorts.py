"""docs/cohorts.md: each study's command gives the model that its Python gives."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tacitfit

PAGE = (Path(__file__).parents[2] / "docs" / "cohorts.md").read_text(encoding="utf-8")
TRUE_TERMS = [{"marker3", "marker8"}, {"marker3", "marker8"}, {"sid8"}]


def test_python_and_the_command_agree(shell):
    names = {}
    for study, true_terms in zip(PAGE.split("\n## ")[1:], TRUE_TERMS, strict=True):
        for example in re.findall(r"^```python\n(.*?)^```", study, re.MULTILINE | re.DOTALL):
            exec(example, names)
        for line in re.findall(r"^tacitfit (.*)", study, re.MULTILINE):
            assert shell(line)
        model, saved = names["model"], tacitfit.load(re.search(r"--out (\S+)", study)[1])
        assert true_terms <= set(model.coef_table().index)
        assert saved.coef_table().weight.to_dict() == pytest.approx(
            model.coef_table().weight.to_dict(), abs=1e-4
        )
        ours, theirs = (getattr(each, "predict_proba", each.predict)(names["X"]) for each in (saved, model))
        assert_allclose(ours, theirs, atol=1e-3)


def test_a_model_from_the_command_takes_the_raw_frame_and_its_terms(shell, houses):
    shell("fit houses.csv --target price --out houses.tacit")
    model, expected = tacitfit.load("houses.tacit"), shell.frame("predict houses.tacit houses.csv").prediction
    terms = pd.get_dummies(houses, columns=["city"], prefix_sep="=")[model.feature_names_in_]
    assert_allclose(model.predict(houses), expected, rtol=1e-5)
    assert_allclose(model.predict(terms), expected, rtol=1e-5)


def test_gamma_on_the_command_line(shell):
    X, y, _ = tacitfit.datasets.make_sparse_problem(200, 20, 2, entries="normal", family="gamma")
    table = pd.DataFrame(X).add_prefix("c").assign(cost=y)
    table.to_csv("costs.csv", index=False)
    result = shell.json("fit costs.csv --target cost --family gamma --out costs.tacit --report costs.html")
    assert result["score"]["measures"]["deviance_explained"] > 0.7
    expected = tacitfit.SparseRegressor(family="gamma").fit(X, y).predict(X)
    assert_allclose(shell.frame("predict costs.tacit costs.csv").prediction, expected, rtol=1e-4)
    table.assign(cost=np.append(0, y[1:])).to_csv("costs.csv", index=False)
    assert "above 0" in shell.error("fit costs.csv --target cost --family gamma")
