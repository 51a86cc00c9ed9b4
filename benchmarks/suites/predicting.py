"""`tacitfit predict` as a whole process, beside a process that only imports pandas and reads the file."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.measuring import DATA, timed

ROWS, REPEATS = 4000, 5


def seconds(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return min(timed(subprocess.run, command, check=True, capture_output=True)[1] for _ in range(REPEATS))


def run():
    for name in ("computers", "mlc_churn"):
        with tempfile.TemporaryDirectory() as folder:
            table, model, out = (Path(folder) / each for each in ("table.csv", "model.tacit", "out.csv"))
            pd.read_csv(DATA / "tables" / f"{name}.csv.gz", nrows=ROWS).to_csv(table, index=False)
            fit = [sys.executable, "-m", "tacitfit", "fit", table, "--target", "target", "--out", model]
            subprocess.run(fit, check=True, capture_output=True)
            yield {
                "table": name,
                "seconds": seconds("-m", "tacitfit", "predict", model, table, "--out", out),
                "pandas_seconds": seconds("-c", f"import pandas; pandas.read_csv({str(table)!r})"),
            }
