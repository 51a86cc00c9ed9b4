"""The manual's commands against the program."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tacitfit._cli.arguments import parse_arguments
from tacitfit._experiments.catalog import select

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {path.stem: path.read_text(encoding="utf-8") for path in DOCS.glob("*.md")}


def test_every_example_runs(shell, houses, ratings, make_houses):
    numbers = houses.filter(like="noise")
    make_houses(5, seed=1).drop(columns="price").to_csv("new.csv", index=False)
    numbers.mask(numbers > 2).to_csv("sensors.csv", index=False)
    numbers.set_index(houses["ref"]).T.to_csv("genes.tsv", sep="\t", index_label="gene")
    pd.DataFrame({"sample": houses["ref"], "class": numbers["noise0"] > 0}).to_csv(
        "samples.tsv", sep="\t", index=False
    )
    numbers.assign(months=houses["age"], died=houses["size"] > 80, hospital=houses["city"]).to_csv(
        "trial.csv"
    )
    np.save("genotypes.npy", (numbers > 0).to_numpy(np.int8))
    np.save("height.npy", numbers["noise0"])
    for line in re.findall(r"^tacitfit (.*)", PAGES["command-line"], re.MULTILINE):
        assert shell(line)
        assert all(Path(name).exists() for name in re.findall(r"--(?:out|model|report) (\S+)", line))


@pytest.mark.parametrize("command", ["fit", "predict", "complete", "recommend", "inspect"])
def test_every_flag_is_described(command, capsys):
    with pytest.raises(SystemExit):
        parse_arguments([command, "--help"])
    flags = re.compile(r"--[a-z][a-z-]+")
    assert set(flags.findall(capsys.readouterr().out)) - set(flags.findall("".join(PAGES.values()))) == set()


def test_the_help_of_reproduce_names_every_experiment(capsys):
    with pytest.raises(SystemExit):
        parse_arguments(["reproduce", "--help"])
    listed = capsys.readouterr().out.split("experiments:")[1].split("examples:")[0].replace(",", "").split()
    assert set(listed) - {"sparse", "matrix"} == {experiment.name for experiment in select(["all"])}
