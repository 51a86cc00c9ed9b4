"""A model that `tacitfit fit` saved in format 1 must load, and predict the same, for ever."""

import shutil
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def saved_files(shell):
    shutil.copytree(Path(__file__).with_name("format1"), ".", dirs_exist_ok=True)


def test_it_fills_encodes_and_predicts_as_it_did(shell):
    predicted = shell.frame("predict houses.tacit new.csv", dtype={"ref": str})
    pd.testing.assert_frame_equal(predicted, pd.read_csv("predictions.csv", dtype={"ref": str}), rtol=1e-12)


def test_it_is_still_described(shell):
    assert "city: 'Oslo', 'Lima' against 'Rome'" in shell("inspect houses.tacit")
    result = shell.json("inspect houses.tacit")
    assert (result["offset"], result["n_rows"], result["n_dropped_rows"]) == ("tax", 119, 1)
    assert result["score"]["measures"]["r2"] > 0.99
