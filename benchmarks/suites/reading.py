"""Reading a CSV file into a typed DataFrame, beside `pandas.read_csv`."""

import csv
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import cpu_timed
from tacitfit._io.files import ReadOptions
from tacitfit._io.reading import read_file

REPEATS = 3


def files():
    random = np.random.default_rng(0)
    tall = pd.DataFrame(random.normal(size=(100_000, 50))).add_prefix("x")
    yield "100,000 x 50, every digit", tall, {}
    yield "100,000 x 50, three decimals", tall.round(3), {}
    as_from_r = tall.round(3).mask(random.random(tall.shape) < 0.05)
    as_from_r["x0"] = random.choice(["north", "south"], len(tall))
    yield "100,000 x 50, quoted text and holes", as_from_r, {"quoting": csv.QUOTE_NONNUMERIC}
    yield "200 x 20,000", pd.DataFrame(random.normal(size=(200, 20_000)).round(3)).add_prefix("x"), {}


def read(path):
    return read_file(path, ReadOptions()).data.frame()


def run():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, frame, style in files():
            frame.to_csv(path, index=False, **style)
            ours, theirs = (
                min(cpu_timed(reader, path)[1] for _ in range(REPEATS)) for reader in (read, pd.read_csv)
            )
            yield {"file": name, "seconds": ours, "pandas_seconds": theirs, "ratio": ours / theirs}
