import json
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from tacitfit._cli import main
from tacitfit._experiments.catalog import EXPERIMENTS, select
from tacitfit._experiments.verdicts import check

# Experiments whose quick form is too small to settle their claims, or whose claim is false.
UNSETTLED = {"small-start", "rate", "sparse-phase", "sparse-engine", "matrix-phase", "matrix-engine"}
# A column that each experiment's verdicts rest on.
JUDGED_COLUMN = {
    "window": "worst_signal_error",
    "incremental": "weight_1",
    "image": "fitted",
    "small-start": "width",
    "sparse-engine": "weight_1",
    "matrix-engine": "passes",
    "certificate": "gap",
    "counterexample": "residual",
}


def reproduce(capsys, *arguments):
    assert main(["reproduce", *map(str, arguments), "--json"]) == 0
    output = capsys.readouterr()
    return json.loads(output.out), output.err


def holds(experiment, table):
    return [verdict.holds for verdict in experiment.judge(table)]


@pytest.mark.filterwarnings("ignore:invalid value")  # from the spoiled tables
def test_the_quick_form_of_every_experiment(tmp_path, capsys):
    pytest.importorskip("cvxpy")
    result, progress = reproduce(capsys, "all", "--quick", "--out", tmp_path)
    assert len(progress.splitlines()) == len(EXPERIMENTS)
    assert len(list(tmp_path.iterdir())) == 3 * len(EXPERIMENTS)
    for experiment, reported in zip(EXPERIMENTS, result["experiments"], strict=True):
        name = experiment.name
        verdicts = [verdict["holds"] for verdict in reported["verdicts"]]
        assert any(verdicts) if name in UNSETTLED else all(verdicts), reported
        assert imread(tmp_path / f"{name}.png")[..., :3].std() > 0.05, name
        assert (tmp_path / f"{name}.md").read_text().count("DOES NOT HOLD") == verdicts.count(False), name

        # The verdicts follow from the numbers written, and fall with them.
        table = pd.read_csv(tmp_path / f"{name}.csv")
        assert holds(experiment, table) == verdicts, name
        table[JUDGED_COLUMN.get(name, "error")] = 100.0
        assert np.greater(verdicts, holds(experiment, table)).any(), name


def test_a_claim_that_fails_is_reported(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("tacitfit._experiments.matrix.counterexample.VALUES", np.array([1, 2, 2]))
    assert main(["reproduce", "counterexample", "--threads", "1", "--out", str(tmp_path)]) == 0
    text = capsys.readouterr().out
    assert "[DOES NOT HOLD]" in text
    assert ": 10 (needs > 19.9; missed)" in text  # 2 R^2 + 2, the rank-1 solution's
    assert "0 of 1 claims hold" in text


def test_seed_and_draws_choose_the_problems(tmp_path, capsys):
    tables = []
    for seed, draws in [(0, 3), (2, 1)]:
        reproduce(capsys, "plateau", "--seed", seed, "--draws", draws, "--threads", 1, "--out", tmp_path)
        tables.append(pd.read_csv(tmp_path / "plateau.csv"))
    three, last = tables
    assert three.oracle_error.nunique() == 3
    np.testing.assert_array_equal(three[three.seed == 2], last)


def test_without_cvxpy_the_rest_still_run(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    result, _ = reproduce(capsys, "certificate", "counterexample", "--threads", 1, "--out", tmp_path)
    assert [experiment["name"] for experiment in result["experiments"]] == ["counterexample"]
    assert result["skipped"] == ["certificate"]
    assert main(["reproduce", "certificate", "--out", str(tmp_path)]) == 2
    assert "'convex' extra" in capsys.readouterr().err


def test_names_and_figure_numbers_select_each_experiment_once():
    assert [experiment.name for experiment in select(["M1a", "s1", "M2", "Window"])] == [
        "window",
        "factorization",
    ]


def test_an_unknown_name_is_refused_before_any_work(tmp_path, capsys):
    assert main(["reproduce", "window", "S7", "--out", str(tmp_path / "results")]) == 2
    assert "no experiment named 's7'" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_help_names_every_experiment(capsys):
    with pytest.raises(SystemExit):
        main(["reproduce", "--help"])
    assert set(capsys.readouterr().out.replace(",", " ").split()) >= {each.name for each in EXPERIMENTS}


@pytest.mark.parametrize("values", [[], [np.nan], [0.5, np.inf], [0.5, 1.0]])
def test_a_missing_or_borderline_number_never_passes(values):
    assert not check("value", values, below=1).passed
