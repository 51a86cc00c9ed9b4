import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tacitfit
from tacitfit._cli.arguments import parse_arguments


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit houses.csv --target prise", "Did you mean 'price'?"),
        ("fit houses.csv --targte price", "did you mean --target?"),
        ("fit houses.csv", "--target"),
        ("fit nothing.csv --target price", "nothing.csv: No such file"),
        ("fit . --target price", "directory"),
        ("fit houses.csv --target price --folds 1", "at least 2"),
        ("fit houses.csv --target price --folds 500", "Too few rows"),
        ("fit houses.csv --target price --keep ref", "'ref', which was left out"),
        ("fit houses.csv --target price --positive", "categories in 'city'"),
        ("fit houses.csv --target price --out houses.csv", "also an input"),
        ("fit houses.csv --target price --out m --report m", "also another output"),
        ("fit houses.csv --target price --out no/m.tacit", "missing or read-only"),
        ("complete houses.csv --out ./houses.csv", "also an input"),
        ("complete houses.csv --out filled.doc", "End it with"),
        ("predict houses.csv houses.csv", "not a tacitfit model"),
        ("fitt houses.csv", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(shell, houses, line, message):
    before = Path("houses.csv").read_bytes()
    assert message in shell.error(line)
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("houses.csv", before)]


def test_a_cut_off_foreign_or_newer_model_is_refused(shell, houses):
    shell("fit houses.csv --target price --out m.tacit")
    Path("cut.tacit").write_bytes(Path("m.tacit").read_bytes()[:-200])
    np.savez("foreign.npz", X=np.eye(2))
    header = json.dumps({"format": "tacitfit-model", "format_version": 99}).encode()
    np.savez("newer.npz", header=np.frombuffer(header, np.uint8))
    for name, message in [
        ("cut.tacit", "cut off"),
        ("foreign.npz", "not a tacitfit"),
        ("newer.npz", "newer"),
    ]:
        assert message in shell.error(f"inspect {name}")
        assert message in shell.error(f"predict {name} houses.csv")
    assert "cut off" in shell.error("recommend cut.tacit")
    assert "'complete --model'" in shell.error("recommend m.tacit")


def test_an_interrupted_write_leaves_the_old_output(shell, houses, monkeypatch):
    def interrupted(file, **options):
        file.write("half")
        raise KeyboardInterrupt

    shell("fit houses.csv --target price --out m.tacit")
    Path("out.csv").write_text("old")
    monkeypatch.setattr("csv.writer", interrupted)
    shell("predict m.tacit houses.csv --out out.csv", code=130)
    assert Path("out.csv").read_text() == "old"
    assert len(list(Path().iterdir())) == 3


def test_progress_goes_to_stderr_only(shell, houses, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert shell.json("fit houses.csv --target price")["family"] == "gaussian"
    assert "Fitting" in shell.err


@pytest.mark.parametrize(("flag", "text"), [("--help", "examples:"), ("--version", tacitfit.__version__)])
def test_help_and_version_load_no_numerical_library(flag, text):
    command = [sys.executable, "-X", "importtime", "-m", "tacitfit", flag]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert text in finished.stdout
    assert "numpy" not in finished.stderr


@pytest.mark.parametrize(
    "command", ["demo", "fit", "predict", "complete", "recommend", "inspect", "reproduce"]
)
def test_each_command_has_help_with_examples_that_parse(command, capsys):
    with pytest.raises(SystemExit):
        parse_arguments([command, "--help"])
    examples = capsys.readouterr().out.split("examples:\n")[1].splitlines()
    assert {parse_arguments(example.split()[1:]).command for example in examples} == {command}
