import io
import json
import shlex

import numpy as np
import pandas as pd
import pytest

from tacitfit._cli import main


class Shell:
    """Runs command lines in this process, in an empty folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, code=0):
        exit_code = main(shlex.split(line))
        self.out, self.err = self._capsys.readouterr()
        assert exit_code == code, self.err
        return self.out

    def json(self, line):
        return json.loads(self(line + " --json"), parse_constant=pytest.fail)

    def frame(self, line, **options):
        return pd.read_csv(io.StringIO(self(line)), **options)

    def error(self, line):
        """A user's mistake gives exit code 2, one line on stderr and nothing on stdout."""
        assert self(line, code=2) == ""
        assert self.err.count("\n") == 1
        return self.err


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)


@pytest.fixture
def make_houses():
    def make(n_rows=200, seed=0, noise=1.0):
        random = np.random.default_rng(seed)
        houses = pd.DataFrame(random.normal(size=(n_rows, 12)).round(3)).add_prefix("noise")
        houses.insert(0, "ref", [f"{number:04}" for number in range(n_rows)])
        houses.insert(1, "size", random.uniform(40, 160, n_rows).round(1))
        houses.insert(2, "age", random.integers(0, 60, n_rows))
        houses.insert(3, "city", random.choice(["Rome", "Oslo", "Lima"], n_rows, p=[0.5, 0.3, 0.2]))
        extra = houses["city"].map({"Rome": 0, "Oslo": 30, "Lima": -20})
        houses["price"] = (
            2 * houses["size"] - houses["age"] + extra + noise * random.normal(size=n_rows)
        ).round(2)
        return houses

    return make


@pytest.fixture
def houses(shell, make_houses):
    """The price is 2 size - age, plus 30 in Oslo and minus 20 in Lima. It is saved as houses.csv."""
    houses = make_houses()
    houses.to_csv("houses.csv", index=False)
    return houses


@pytest.fixture
def low_rank():
    random = np.random.default_rng(0)
    truth = random.normal(size=(60, 2)) @ random.normal(size=(2, 30))
    return truth, random.random(truth.shape) < 0.3


@pytest.fixture
def ratings(shell, low_rank):
    """The cells of `low_rank` that are not hidden, saved as ratings.csv."""
    truth, is_hidden = low_rank
    users, items = np.nonzero(~is_hidden)
    ratings = pd.DataFrame({"user": [f"u{user}" for user in users], "item": [f"{item:03}" for item in items]})
    ratings["rating"] = truth[~is_hidden]
    ratings.to_csv("ratings.csv", index=False)
    return ratings
