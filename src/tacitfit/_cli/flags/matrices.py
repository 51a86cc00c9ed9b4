"""The flags of `complete` and `recommend`."""

import argparse
from pathlib import Path
from typing import Any

from tacitfit._cli.flags.shared import (
    add_numeric,
    add_reading,
    add_report,
    add_running,
    add_table_output,
    at_least,
    examples,
    several,
    share,
)

CHOICES: dict[str, Any] = {"auto": "auto", "yes": True, "no": False}
_CHOICE: dict[str, Any] = {"choices": list(CHOICES), "default": "auto"}


def add_complete(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [--out FILE] [--model MODEL] [options]"
    parser.epilog = examples(
        "complete sensors.csv --out filled.csv --report sensors.html",
        "complete log.csv --time when --max-gap 48 --interval 0.9 --out filled.csv",
        "complete survey.csv --draws 20 --out draws.csv",
        "complete ratings.dat --model ratings.tacit",
        "complete sales.csv --entries shop week units --out grid.xlsx",
    )
    add = parser.add_argument
    add(
        "file",
        type=Path,
        metavar="FILE",
        help="a table with holes, or a list of (row, column, value) entries",
    )
    add_table_output(parser)
    add("--model", type=Path, metavar="MODEL", help="save the model, for 'predict' and 'recommend'")
    add_report(parser)
    add("--psd", action="store_true", help="the matrix is a kernel or a covariance")
    add("--max-rank", type=at_least(1), metavar="N", help="use a rank of at most N")
    spread = parser.add_mutually_exclusive_group().add_argument
    spread(
        "--draws",
        type=at_least(1),
        metavar="N",
        help="write N randomly completed tables, with a column 'draw'",
    )
    spread(
        "--interval",
        type=share,
        metavar="SHARE",
        help="add a low and a high column for each column of numbers, such as 0.9 for 90%% intervals",
    )
    add(
        "--below",
        type=_limit,
        metavar="LIMIT",
        help="holes lie under this detection limit; 'min' is each column's least value",
    )
    add("--clip", **_CHOICE, help="keep fills within the observed range (default: where values pile up)")
    add("--robust", **_CHOICE, help="leave outliers out of the fit (default: the clear ones)")
    _add_time(parser)
    add_layout(parser)
    add("--categorical", **several("COL"), help="columns to read as categories, even if they hold numbers")
    add_reading(parser)
    add_running(parser)


def _limit(text: str) -> str | float:
    try:
        return text if text == "min" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor 'min'") from None


def _add_time(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("time order (on by itself where a column of times helps)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--time", metavar="COL", help="the column of dates or numbers that gives each row's time")
    add("--ordered", action="store_true", help="the rows are consecutive times, as they stand")
    add("--no-time", action="store_true", help="make no use of the rows' order")
    group.add_argument(
        "--series", action="append", metavar="COL", help="the column that tells stacked series apart"
    )
    group.add_argument(
        "--add-times", action="store_true", help="add a filled row for each time that has none"
    )
    group.add_argument("--max-gap", type=at_least(0), metavar="N", help="leave gaps of over N steps empty")


def add_layout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--id", **several("COL"), help="columns of a table to copy as text, and not to learn from"
    )
    add_numeric(parser.add_argument)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--entries", nargs=3, metavar=("ROW", "COL", "VALUE"), help="the three columns of a list")
    add("--table", action="store_true", help="the file is a table with holes")
