"""The flags of `fit`, `predict` and `inspect`."""

import argparse
from pathlib import Path

from tacitfit._cli.flags.shared import (
    add_numeric,
    add_reading,
    add_report,
    add_row_labels,
    add_running,
    add_table_output,
    add_threads,
    at_least,
    examples,
    several,
    share,
)
from tacitfit._families import family_names


def add_fit(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COL [--out MODEL] [--report FILE.html] [options]"
    parser.epilog = examples(
        "fit houses.csv --target price --out houses.tacit --report houses.html",
        "fit genes.tsv --transpose --labels samples.tsv --target class",
        "fit trial.xlsx --target months --event died --keep age --fold-group hospital",
        "fit genotypes.npy --labels height.npy --out height.tacit",
        "fit study.bed --labels pheno.csv --target height --keep age sex",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="csv, tsv, xlsx, parquet, arff, npy, npz, mtx, libsvm or bed")
    add("--target", **several("COL"), help="the column to predict, or several numeric ones")
    add("--out", type=Path, metavar="MODEL", help="save the model")
    add_report(parser)
    _add_score_file(parser)
    add(
        "--fdr",
        type=share,
        metavar="RATE",
        help="list the real columns, at a false discovery rate such as 0.1",
    )
    add = parser.add_argument_group(
        "columns (COL is a name in any letter case, or a pattern such as 'g*')"
    ).add_argument
    add_row_labels(add)
    add("--drop", **several("COL"), help="columns to leave out")
    add("--categorical", **several("COL"), help="columns to read as categories, even if they hold numbers")
    add_numeric(add)
    add("--keep", **several("COL"), help="columns that are always in the model and never shrunk")
    add(
        "--feature-group",
        metavar="COL",
        nargs="+",
        action="append",
        default=[],
        help="columns chosen together; repeat per group",
    )
    add("--weight", metavar="COL", help="each row's weight")
    add("--offset", metavar="COL", help="added to the linear predictor, such as log exposure")
    add = parser.add_argument_group("survival (the target is the time)").add_argument
    add("--event", metavar="COL", help="1 if the event happened at the target time, 0 if censored")
    add("--event-value", **several("TEXT"), help="what marks an event, such as 2; all else is censored")
    add("--entry", metavar="COL", help="the time from which each row is at risk")
    add("--strata", metavar="COL", help="each of its values gets a baseline hazard of its own")
    add("--ties", type=str.lower, choices=("breslow", "efron"), help="for tied times (default: breslow)")
    add = parser.add_argument_group("model").add_argument
    add("--curves", action="store_true", help="let each column of numbers or dates have a curve")
    add("--interactions", type=at_least(0), default=0, metavar="N", help="add up to N pairs of columns")
    add("--ensemble", action="store_true", help="average several fits, for the best prediction")
    add(
        "--family",
        type=str.lower,
        choices=family_names(),
        metavar="NAME",
        help=f"{', '.join(family_names())} (default: guess)",
    )
    add("--max-features", type=at_least(1), metavar="N", help="use at most N columns")
    add("--positive", action="store_true", help="allow no negative weight")
    add("--balanced", action="store_true", help="give every class the same total weight")
    add("--stop", choices=("best", "1se"), default="best", help="1se stops earlier, for a smaller model")
    add("--depth", type=at_least(2), metavar="N", help="fix the depth (default: chosen)")
    add("--init-scale", type=float, metavar="SIZE", help="fix the start; inf is ridge-like (default: chosen)")
    add("--folds", type=at_least(2), default=5, metavar="N", help="how many folds (default: 5)")
    add = (
        parser.add_argument_group("folds (by default, repeated ids and time series are detected)")
        .add_mutually_exclusive_group()
        .add_argument
    )
    add("--fold-group", metavar="COL", help="rows that share a value here are held out together")
    add("--fold-time", metavar="COL", help="numbers or dates; every fold tests on later rows")
    add("--fold-shuffle", action="store_true", help="plain shuffled folds: take the rows as independent")
    add_reading(parser)
    add_running(parser)


def add_predict(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL FILE [--out FILE] [options]"
    parser.epilog = examples(
        "predict houses.tacit new.csv --id address --out prices.csv",
        "predict trial.tacit patients.csv --times 12 60 --out survival.xlsx",
        "predict ratings.tacit pairs.csv",
    )
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="from 'fit --out' or 'complete --model'")
    add("file", type=Path, metavar="FILE", help="new rows; columns are matched by name")
    add_table_output(parser)
    add_row_labels(add)
    add(
        "--times",
        type=float,
        nargs="+",
        metavar="T",
        help="for survival: the chance of surviving past each T",
    )
    add("--strata", metavar="COL", help="for --times: each row's stratum (default: the column that fit had)")
    add("--interval", type=share, metavar="SHARE", help="add 'low' and 'high', to cover a share such as 0.9")
    add_reading(parser)
    add_threads(parser)


def add_inspect(parser: argparse.ArgumentParser) -> None:
    parser.epilog = examples("inspect houses.tacit", "inspect houses.tacit --json")
    parser.add_argument("model", type=Path, metavar="MODEL")
    _add_score_file(parser)


def _add_score_file(parser: argparse.ArgumentParser) -> None:
    text = "for a .bed: write id, allele and weight, for plink --score"
    parser.add_argument("--score-file", type=Path, metavar="FILE", help=text)
