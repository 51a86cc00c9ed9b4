"""Models of every kind, and the questions that each must answer the same for ever.

`python tests/saving/examples.py` fits them with the installed tacitfit, and writes them with their answers
to the folder of its format version. Run it once for a new version, and never for an old one.
"""

import contextlib
import io
import json
import shlex
import tempfile
from pathlib import Path

import bed_reader
import numpy as np
import pandas as pd

import tacitfit
from tacitfit._cli import main
from tacitfit._storage.container import FORMAT_VERSION

RANDOM = np.random.RandomState(0)  # its stream is frozen
X = pd.DataFrame(RANDOM.normal(size=(90, 8)).round(3), columns=list("abcdefgh"))
CITY = RANDOM.choice(["Rome", "Oslo", "Lima"], 90, p=[0.5, 0.3, 0.2])
Y = (2 * X["a"] - X["d"] + (CITY == "Oslo") + 0.3 * RANDOM.normal(size=90)).to_numpy()
GRADES = np.array(["low", "mid", "top"])[np.digitize(Y, [-1, 1])]
COUNTS, MONTHS, DIED = RANDOM.poisson(np.exp(Y / 2)), np.ceil(8 * np.exp(-Y / 2)), np.arange(90) % 4 > 0
HOLES = pd.DataFrame(RANDOM.normal(size=(40, 2)) @ RANDOM.normal(size=(2, 6)), columns=list("uvwxyz"))
HOLES = (HOLES + 0.1 * RANDOM.normal(size=HOLES.shape)).round(3).mask(RANDOM.rand(40, 6) < 0.2)
MEASUREMENTS = RANDOM.normal(size=(40, 4, 5))
KERNEL = pd.DataFrame(np.outer(Y[:12], Y[:12])).mask(RANDOM.rand(12, 12) < 0.3)
NOISE, STUDY = 3 * RANDOM.normal(size=90), X.mask(X > 2).assign(city=CITY)
NEW_ROWS = STUDY[:4].assign(city=["Oslo", "Nice", None, "Rome"], d=[0.5, np.nan, -1, 2])
CALLS = RANDOM.binomial(2, 0.4, (90, 12)).astype(float)
MIXED = HOLES.assign(city=pd.Series(CITY[:40]).mask(HOLES.index % 7 == 0), is_high=HOLES["u"] > 0)
DAYS = pd.date_range("2024-01-01", periods=90)
DATED = STUDY.assign(day=DAYS.strftime("%d/%m/%Y"))
BENT = X["a"] ** 2 + 2 * X["b"] * X["c"] + Y + np.arange(90) / 30
LOG = (
    (HOLES / 4)
    .fillna(0)
    .cumsum()
    .mask(HOLES.isna())
    .assign(day=[*DAYS[:20]] * 2, site=np.repeat(["A", "B"], 20))
)
LEVELS = np.exp(HOLES / 2).round(3).mask(HOLES < -1)
LIMITS = np.where(HOLES < -1, 0.607, np.nan)
CLICKS = pd.DataFrame({"user": RANDOM.randint(150, size=1500), "item": RANDOM.randint(300, size=1500)})
CLICKS["item"] = CLICKS["item"].where(CLICKS.index % 2 == 0, CLICKS["user"] % 10 * 5 + CLICKS["item"] % 5)
SCAN, STEPS = RANDOM.normal(size=(40, 64)), np.repeat([0.0, 2, 0, 0], 16)

FITS = {
    "huber": lambda: tacitfit.SparseRegressor(family="huber").fit(X, Y + 40 * (np.arange(90) % 15 == 0)),
    "dense": lambda: tacitfit.SparseRegressor(init_scale=np.inf).fit(X.to_numpy(), Y),
    "positive": lambda: tacitfit.SparseRegressor(positive=True, keep="d", stop="1se").fit(X, Y),
    "binomial": lambda: tacitfit.SparseClassifier(class_weight="balanced").fit(X, Y > 1),
    "multinomial": lambda: tacitfit.SparseClassifier().fit(X.to_numpy(), np.digitize(Y, [-1, 1])),
    "tied-cox": lambda: tacitfit.SparseCox(max_features=3).fit(X, np.column_stack([MONTHS, DIED])),
    "imputer": lambda: tacitfit.MatrixCompleter(clip=True, standardize=True).fit(HOLES[:30]),
    "kernel": lambda: tacitfit.MatrixCompleter(psd=True).fit(KERNEL.to_numpy()),
    "ensemble": lambda: tacitfit.SparseRegressor(ensemble=True, feature_priority={"b": 2}).fit(X, Y + NOISE),
    "frame": lambda: tacitfit.SparseClassifier(missing="fill", keep="city").fit(STUDY, GRADES),
    "efron": lambda: tacitfit.SparseCox(ties="efron").fit(X, np.column_stack([MONTHS / 4, MONTHS, DIED])),
    "ordered": lambda: tacitfit.MatrixCompleter(ordered=True).fit(HOLES[:30].replace(HOLES["u"].min(), -999)),
    "levels": lambda: tacitfit.SparseRegressor(missing="fill").fit(STUDY.assign(up=X["b"] > 0), Y),
    "filled-array": lambda: tacitfit.SparseRegressor(missing="fill").fit(X.mask(X > 2).to_numpy(), Y),
    "joined": lambda: tacitfit.SparseRegressor().fit(tacitfit.join_columns(X.to_numpy(), STUDY[["city"]]), Y),
    "mixed": lambda: tacitfit.MatrixCompleter().fit(MIXED[:30]),
    "curves": lambda: tacitfit.SparseRegressor(curves=True, interactions=1, missing="fill").fit(DATED, BENT),
    "curved-classes": lambda: tacitfit.SparseClassifier(curves=True).fit(X, GRADES),
    "curved-cox": lambda: tacitfit.SparseCox(curves=["a"]).fit(X, np.column_stack([MONTHS, DIED])),
    "series": lambda: tacitfit.MatrixCompleter(ordered=True).fit(LOG),
    "past-follow-up": lambda: tacitfit.SparseCox(keep="a").fit(X, np.column_stack([MONTHS.clip(0, 9), DIED])),
    "below": lambda: tacitfit.MatrixCompleter().fit(LEVELS, below=LIMITS),
    "spikes": lambda: tacitfit.SparseSensor(noise=0.1).fit(SCAN, 3 * SCAN[:, 5] + NOISE[:40] / 30),
    "wavelets": lambda: tacitfit.SparseSensor("wavelet", shape=(8, 8)).fit(SCAN * 1j, SCAN @ STEPS * 1j),
    "clicks": lambda: tacitfit.Recommender().fit(
        CLICKS.user, CLICKS.item, CLICKS.index % 9, times=CLICKS.index
    ),
    "sensor": lambda: tacitfit.MatrixSensor().fit(MEASUREMENTS, MEASUREMENTS[:, 0, :] @ Y[:5]),
}
# New rows for the models that take more than the columns of X.
ROWS = {
    "frame": lambda: STUDY[:4],
    "levels": lambda: NEW_ROWS.assign(up=True),
    "filled-array": lambda: NEW_ROWS[X.columns].to_numpy(),
    "joined": lambda: tacitfit.join_columns(X[:4].to_numpy(), NEW_ROWS[["city"]].fillna("Lima")),
    "kernel": KERNEL.to_numpy,
    "curves": lambda: NEW_ROWS.assign(day="03/02/2024"),
    "series": lambda: LOG,
    "below": lambda: LEVELS[25:35],
    "spikes": lambda: SCAN[:4],
    "wavelets": lambda: SCAN[:4],
    "mixed": lambda: MIXED[25:35],
}
# The command that saves each model, and the arguments of `predict` that question it.
_OF_A_TABLE = "fit study.csv --out {} --drop count grade high months died y --target "
COMMANDS = {
    "fit-gaussian": (_OF_A_TABLE + "y --keep city --feature-group b c", "new.csv"),
    "fit-huber": (_OF_A_TABLE + "y --family huber --categorical site", "new.csv"),
    "fit-targets": (_OF_A_TABLE + "y months", "new.csv"),
    "fit-poisson": (_OF_A_TABLE + "count --family poisson --offset h", "new.csv"),
    "fit-binomial": (_OF_A_TABLE + "high --report page.html", "new.csv"),
    "fit-multinomial": (_OF_A_TABLE + "grade", "new.csv"),
    "fit-cox": (_OF_A_TABLE + "months --event died --fold-group site", "new.csv --times 3 10"),
    "fit-libsvm": ("fit study.svm --out {}", "new.svm"),
    "fit-npy": ("fit study.npy --labels y.npy --out {}", "new.npy"),
    "fit-gamma": (_OF_A_TABLE + "months --family gamma --ensemble", "new.csv"),
    "fit-interval": (_OF_A_TABLE + "y --fdr 0.1", "new.csv --interval 0.9"),
    "fit-strata": (_OF_A_TABLE + "months --event died --strata site", "study.csv --times 3"),
    "fit-marks": (_OF_A_TABLE + "y --missing 1.764 Lima", "study.csv"),
    "fit-bed": (
        "fit study.bed --labels traits.csv --target y --keep city --out {}",
        "study.bed --labels traits.csv",
    ),
    "fit-covariates": (
        "fit study.npy --labels traits.csv --target y --keep city --out {}",
        "study.npy --labels traits.csv",
    ),
    "fit-curves": (_OF_A_TABLE + "y --curves --interactions 1", "new.csv --interval 0.9"),
    "complete-series": ("complete log.csv --time day --model {}", "log.csv --interval 0.9"),
    "recommend-clicks": ("recommend clicks.csv --model {}", None),
    "complete-mixed": ("complete mixed.csv --model {}", "mixed.csv"),
    "complete-ordered": ("complete holes.csv --ordered --model {}", "new-holes.csv --interval 0.9"),
    "complete-table": ("complete holes.csv --model {}", "new-holes.csv"),
    "complete-entries": ("complete ratings.csv --model {}", "pairs.csv"),
}


def write_inputs():
    """The files that `COMMANDS` read, in the current folder."""
    study = X.assign(ref=[f"r{row:03}" for row in range(90)], city=CITY, site=np.arange(90) % 6)
    study.loc[::11, "a"] = np.nan
    high = np.where(Y > 0, "yes", "no")
    study.assign(y=Y, count=COUNTS, grade=GRADES, high=high, months=MONTHS, died=DIED).to_csv(
        "study.csv", index=False
    )
    study[:4].assign(city=["Oslo", "Lima", "Nice", None]).iloc[:, ::-1].to_csv("new.csv", index=False)
    lines = [
        " ".join([f"{y:.3f}", *(f"{index}:{value}" for index, value in enumerate(row, 1))])
        for y, row in zip(Y, X.to_numpy(), strict=True)
    ]
    Path("study.svm").write_text("\n".join(lines))
    Path("new.svm").write_text("0 2:1.5 4:-1\n0 4:2 5:0.5\n")
    for name, array in {"study": X, "y": Y, "new": X[:4]}.items():
        np.save(name, array)
    bed_reader.to_bed("study.bed", CALLS, {"iid": study["ref"], "sid": [f"rs{j}" for j in range(12)]})
    traits = pd.DataFrame({"IID": study["ref"], "city": CITY, "y": Y + 3 * CALLS[:, 4]})
    traits.to_csv("traits.csv", index=False)
    LOG.to_csv("log.csv", index=False)
    CLICKS.to_csv("clicks.csv", index=False)
    MIXED.to_csv("mixed.csv", index=False)
    HOLES[:30].to_csv("holes.csv", index=False)
    HOLES[27:34].to_csv("new-holes.csv", index=False)
    ratings = HOLES.rename("{:03}".format).rename_axis(index="user", columns="item").stack().dropna()
    ratings.rename("rating").to_csv("ratings.csv")
    Path("pairs.csv").write_text("user,item\n007,u\n012,z\nstranger,v\n")


def run(line):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main([*shlex.split(line), "--json"]) == 0
    return json.loads(output.getvalue())


def plain(value):
    if isinstance(value, pd.DataFrame):
        return value.to_dict("list")
    if isinstance(value, complex):
        return [value.real, value.imag]
    return value.tolist() if hasattr(value, "tolist") else str(value)


def answers(path):
    """What the model at `path` says, as JSON."""
    model = tacitfit.load(path)
    said = {name: value for name, value in vars(model).items() if not name.startswith("_")}
    if hasattr(model, "path_"):
        said["path_"] = {name: value for name, value in vars(model.path_).items() if not name.startswith("_")}
    said["inspect"] = run(f"inspect '{path}'")
    del said["inspect"]["remarks"], said["inspect"]["notes"]  # their wording may change
    if hasattr(model, "similar_items"):
        said["recommend"] = run(f"recommend '{path}' --user 0 1 2 --top 3")["rows"]
    elif path.stem in COMMANDS:
        said["rows"] = run(f"predict '{path}' {COMMANDS[path.stem][1]}")["rows"]
    elif hasattr(model, "coef_"):
        rows = X[:4] if hasattr(model, "feature_names_in_") else X[:4].to_numpy()
        rows = ROWS[path.stem]() if path.stem in ROWS else rows
        for method in {"predict", "predict_proba", "predict_survival"} & set(dir(model)):
            said[method] = getattr(model, method)(rows)
        if path.stem == "past-follow-up":
            said["late"] = model.predict_survival(rows, [5, 50])
        if path.stem in ("levels", "curves"):
            said["interval"] = model.predict_interval(rows)
    elif hasattr(model, "transform"):
        rows = ROWS[path.stem]() if path.stem in ROWS else HOLES[25:35]
        limits = {"below": LIMITS[25:35]} if path.stem == "below" else {}
        said["transform"] = np.asarray(model.transform(rows, **limits))
    else:
        said["predict"] = model.predict(MEASUREMENTS[:4])
    if path.stem == "complete-entries":
        said["recommend"] = run(f"recommend '{path}' --user 000 001 002 003 004 --top 2")["rows"]
    return json.loads(json.dumps(said, default=plain))


def write_models(folder):
    folder.mkdir()
    write_inputs()
    for name, fit in FITS.items():
        fit().save(folder / f"{name}.tacit")
    for name, (command, _) in COMMANDS.items():
        run(command.format(folder / f"{name}.tacit") + " --threads 1")
    for path in folder.glob("*.tacit"):
        path.with_suffix(".json").write_text(json.dumps(answers(path), sort_keys=True) + "\n")


if __name__ == "__main__":
    destination = Path(__file__).resolve().with_name(f"format{FORMAT_VERSION}")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_models(destination)
