"""A model of any format version opens, and answers as it did when it was written."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from tacitfit import load

HERE = Path(__file__).parent
EXAMPLES = runpy.run_path(str(HERE / "examples.py"))
MODELS = sorted(HERE.glob("format*/*.tacit"))
LONG_SUMS = ("series", "clicks")  # their float32 sums differ in the fifth digit between versions of NumPy


def short_name(path):
    return f"{path.parent.name}/{path.stem}"


def assert_still_says(now, then, tolerance, place=""):
    """More may be said now, but nothing less or different."""
    if isinstance(then, dict):
        for key in then:
            assert_still_says(now[key], then[key], tolerance, f"{place}/{key}")
    elif isinstance(then, list):
        for position, pair in enumerate(zip(now, then, strict=True)):
            assert_still_says(*pair, tolerance, f"{place}/{position}")
    elif isinstance(then, float):  # matrix models hold float32 factors
        assert now == pytest.approx(then, rel=tolerance, abs=tolerance / 10, nan_ok=True), place
    else:
        assert now == then, place


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EXAMPLES["write_inputs"]()


@pytest.mark.parametrize("path", MODELS, ids=short_name)
def test_it_answers_as_it_did_even_once_saved_again(path, inputs):
    then = json.loads(path.with_suffix(".json").read_text())
    tolerance = 1e-4 if path.stem.endswith(LONG_SUMS) else 1e-5
    assert_still_says(EXAMPLES["answers"](path), then, tolerance)
    load(path).save(path.name)
    assert_still_says(EXAMPLES["answers"](Path(path.name)), then, tolerance)


def rewritten(source, target, rename=str, edit=bytes):
    """A valid archive, with its parts renamed and its header's text edited."""
    with np.load(source) as archive:
        parts = {rename(name): archive[name] for name in archive}
    parts["header"] = np.frombuffer(edit(parts["header"].tobytes()), np.uint8)
    with target.open("wb") as file:
        np.savez(file, **parts)
    return target


@pytest.fixture(params=["as written", "saved again"])
def model_file(request, tmp_path):
    def find(name):
        path = HERE / "format1" / f"{name}.tacit"
        if request.param == "saved again":
            load(path).save(path := tmp_path / "again")
        return path

    return find


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("fit-cox", "coef_ support_ depth effects attributes times rows levels fill SparseCox csr"),
        ("complete-table", "left lows row_ids_ _seen clip path lefts"),
        ("sensor", "matrix_ shape"),
    ],
)
def test_a_renamed_part_is_named_as_damage(model_file, tmp_path, name, parts):
    path = model_file(name)
    for part in parts.split():
        quoted = f'"{part}"'.encode()
        changed = rewritten(
            path, tmp_path / "changed", edit=lambda text, old=quoted: text.replace(old, b'"z"')
        )
        with pytest.raises(ValueError, match="changed is cut off or damaged"):
            load(changed)


@pytest.mark.parametrize("names", [{"array1": "other"}, {"array0": "array1", "array1": "array0"}])
@pytest.mark.parametrize("name", ["tied-cox", "binomial"])
def test_a_lost_or_swapped_array_is_named_as_damage(model_file, tmp_path, name, names):
    changed = rewritten(model_file(name), tmp_path / "changed", lambda part: names.get(part, part))
    with pytest.raises(ValueError, match="damaged"):
        load(changed)


def test_any_changed_byte_is_refused_or_harmless(model_file, tmp_path):
    path, changed = model_file("sensor"), tmp_path / "changed"
    content, matrix = path.read_bytes(), load(path).matrix_
    for position in range(0, len(content), 7):
        changed.write_bytes(content[:position] + bytes([content[position] ^ 0x49]) + content[position + 1 :])
        try:
            np.testing.assert_array_equal(load(changed).matrix_, matrix)
        except ValueError as error:
            assert str(error).startswith(f"{changed} is ")
