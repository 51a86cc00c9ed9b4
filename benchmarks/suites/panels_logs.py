"""Logs as they come, through the command. Errors are in standard deviations, on hidden runs of six rows."""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import DATA, load_shared
from tacitfit._cli import main


def completed(frame, *flags, **style):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        given, out = Path(folder, "given.csv"), Path(folder, "out.csv")
        frame.to_csv(given, index=False, **style)
        assert main(["complete", str(given), "--out", str(out), "--threads", "1", "--json", *flags]) == 0
        return pd.read_csv(out)


def hidden(truth):
    lost = np.random.default_rng(0).random((len(truth) // 6 + 1, truth.shape[1])) < 0.1
    return lost.repeat(6, axis=0)[: len(truth)] & truth.notna().to_numpy()


def row(name, truth, holes, fills):
    fills["interpolation"] = truth.mask(holes).interpolate(limit_direction="both")
    scaled = {method: (np.asarray(each) - truth) / truth.std() for method, each in fills.items()}
    return {"log": name} | {
        method: np.sqrt(np.mean(each.to_numpy()[holes] ** 2)) for method, each in scaled.items()
    }


def run():
    air = pd.read_csv(DATA / "raw" / "AirQuality.csv.gz", sep=";", decimal=",").dropna(how="all").iloc[:, :15]
    truth = air.iloc[:, 2:].replace(-200, np.nan)
    given = air.assign(**truth.mask(holes := hidden(truth)).fillna(-200))
    fills = {
        name: completed(given, *flags, sep=";", decimal=",")[list(truth)]
        for name, flags in (("tacitfit", ()), ("no_time", ["--no-time"]))
    }
    yield row("AirQuality, with date and time apart and -200 for missing", truth, holes, fills)

    truth = pd.DataFrame(load_shared("germany_pm10")["M"][:730, :15], dtype=float).add_prefix("station ")
    wide = truth.mask(holes := hidden(truth)).assign(day=pd.date_range("2005-01-01", periods=len(truth)))
    long = completed(wide.melt("day", var_name="station", value_name="pm10"))["pm10"]
    fills = {
        "tacitfit": long.to_numpy().reshape(-1, len(truth)).T,
        "pivoted_by_hand": completed(wide)[list(truth)],
    }
    yield row("germany_pm10, long", truth, holes, fills)
