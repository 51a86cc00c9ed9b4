"""Every command's flags and help. Nothing slow may be imported here."""

import argparse
import difflib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from tacitfit import __version__

FAMILIES = ("gaussian", "huber", "poisson", "binomial", "multinomial", "cox")
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}
_EXPERIMENTS = """experiments:
  sparse  window, recovery, large-start, plateau, incremental, ridge, image,
          small-start, rate, sparse-phase, sparse-engine
  matrix  factorization, line-search, deep-completion, certificate,
          counterexample, matrix-phase, matrix-engine

"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a later flag shares its start.
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See '{self.prog} --help'.")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="tacitfit",
        description="Sparse regression and low-rank matrix completion with no penalty to tune.",
        epilog=_examples(
            "demo",
            "fit houses.csv --target price --out houses.tacit --report houses.html",
            "predict houses.tacit new.csv --out prices.csv",
            "complete sensors.csv --out filled.csv",
            "fit --help",
        ),
    )
    parser.add_argument("--version", action="version", version=f"tacitfit {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for name, (summary, add_flags) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        add_flags(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON, for scripts")
    args, unknown = parser.parse_known_args(argv)
    if unknown:
        asked = commands.choices.get(args.command, parser)
        flags = [word.strip("[]") for word in asked.format_help().split() if word.startswith("--")]
        close = difflib.get_close_matches(unknown[0], flags, n=1, cutoff=0.7)
        asked.error(f"unknown argument {unknown[0]}" + (f" (did you mean {close[0]}?)" if close else ""))
    if args.command is None:
        parser.print_help()
        parser.exit()
    args.verbose = sys.stderr.isatty()
    return args


def _fit(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COL [--out MODEL] [--report FILE.html] [options]"
    parser.epilog = _examples(
        "fit houses.csv --target price --out houses.tacit --report houses.html",
        "fit genes.tsv --transpose --labels samples.tsv --target class",
        "fit trial.xlsx --target months --event died --keep age --fold-group hospital",
        "fit genotypes.npy --labels height.npy --out height.tacit",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="csv, tsv, xlsx, parquet, npy, npz, mtx or libsvm")
    add("--target", **_several("COL"), help="the column to predict, or several numeric ones")
    add("--out", type=Path, metavar="MODEL", help="save the model")
    _add_report(parser)
    add = parser.add_argument_group(
        "columns (COL is a name in any letter case, or a pattern such as 'g*')"
    ).add_argument
    _add_row_labels(add)
    add("--drop", **_several("COL"), help="columns to leave out")
    add("--categorical", **_several("COL"), help="columns to read as categories, even if they hold numbers")
    add("--keep", **_several("COL"), help="columns that are always in the model and never shrunk")
    add(
        "--feature-group",
        metavar="COL",
        nargs="+",
        action="append",
        default=[],
        help="columns chosen together; repeat per group",
    )
    add(
        "--event",
        metavar="COL",
        help="for survival: 1 if the event happened at the target time, 0 if censored",
    )
    add("--weight", metavar="COL", help="each row's weight")
    add("--offset", metavar="COL", help="added to the linear predictor, such as log exposure")
    add = parser.add_argument_group("model").add_argument
    add(
        "--family",
        type=str.lower,
        choices=FAMILIES,
        metavar="NAME",
        help=f"{', '.join(FAMILIES)} (default: guess)",
    )
    add("--max-features", type=_at_least(1), metavar="N", help="use at most N columns")
    add("--positive", action="store_true", help="allow no negative weight")
    add("--balanced", action="store_true", help="give every class the same total weight")
    add("--stop", choices=("best", "1se"), default="best", help="1se stops earlier, for a smaller model")
    add("--depth", type=_at_least(2), metavar="N", help="fix the depth (default: chosen)")
    add("--init-scale", type=float, metavar="SIZE", help="fix the start; inf is ridge-like (default: chosen)")
    add("--folds", type=_at_least(2), default=5, metavar="N", help="how many folds (default: 5)")
    add = parser.add_argument_group("own folds").add_mutually_exclusive_group().add_argument
    add("--fold-group", metavar="COL", help="rows that share a value here are held out together")
    add("--fold-time", metavar="COL", help="numbers or ISO dates; every fold tests on later rows")
    _add_reading(parser)
    _add_running(parser)


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL FILE [--out FILE] [options]"
    parser.epilog = _examples(
        "predict houses.tacit new.csv --id address --out prices.csv",
        "predict trial.tacit patients.csv --times 12 60 --out survival.xlsx",
        "predict ratings.tacit pairs.csv",
    )
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="from 'fit --out' or 'complete --model'")
    add("file", type=Path, metavar="FILE", help="new rows; columns are matched by name")
    _add_table_output(parser)
    _add_row_labels(add)
    add(
        "--times",
        type=float,
        nargs="+",
        metavar="T",
        help="for survival: the chance of surviving past each T",
    )
    _add_reading(parser)


def _complete(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [--out FILE] [--model MODEL] [options]"
    parser.epilog = _examples(
        "complete sensors.csv --out filled.csv --report sensors.html",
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
    _add_table_output(parser)
    add("--model", type=Path, metavar="MODEL", help="save the model, for 'predict' and 'recommend'")
    _add_report(parser)
    add("--psd", action="store_true", help="the matrix is a kernel or a covariance")
    add("--max-rank", type=_at_least(1), metavar="N", help="use a rank of at most N")
    _add_layout(parser)
    _add_reading(parser)
    _add_running(parser)


def _recommend(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [--user ID ...] [--top N] [--out FILE] [options]"
    parser.epilog = _examples(
        "recommend ratings.dat --out top10.csv", "recommend ratings.tacit --user 42 --top 5"
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a list of ratings, or a model from 'complete --model'")
    add("--user", **_several("ID"), help="whom to recommend for (default: everyone)")
    add("--top", type=_at_least(1), default=10, metavar="N", help="how many items each (default: 10)")
    add(
        "--min-count",
        type=_at_least(1),
        default=3,
        metavar="N",
        help="skip items with fewer ratings (default: 3)",
    )
    add(
        "--popularity",
        type=float,
        default=1.0,
        metavar="X",
        help="how much to favour often-rated items; 0 is not at all (default: 1)",
    )
    _add_table_output(parser)
    _add_layout(parser)
    _add_reading(parser)
    _add_running(parser)


def _inspect(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _examples("inspect houses.tacit", "inspect houses.tacit --json")
    parser.add_argument("model", type=Path, metavar="MODEL")


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _examples("demo")


def _reproduce(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXPERIMENTS + _examples(
        "reproduce all --quick --out results", "reproduce window --draws 3"
    )
    add = parser.add_argument
    add("names", nargs="*", default=["all"], metavar="NAME", help="experiments to run (default: all)")
    add(
        "--out",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="the folder to write (default: results)",
    )
    add("--quick", action="store_true", help="smaller problems and fewer repeats")
    add("--image", type=Path, metavar="FILE", help="the picture for the image experiment (default: a digit)")
    add(
        "--draws",
        type=_at_least(1),
        metavar="N",
        help="random draws of each experiment, in place of its own number",
    )
    add("--seed", type=_at_least(0), default=0, metavar="N", help="the seed of the first draw (default: 0)")
    _add_threads(parser)


def _add_report(parser: argparse.ArgumentParser) -> None:
    text = "write a page with plots and a score on rows that the tuning never saw"
    parser.add_argument("--report", type=Path, metavar="FILE.html", help=text)


def _add_table_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="csv, tsv, xlsx, parquet or npy (default: print CSV)"
    )


def _add_row_labels(add: Callable[..., object]) -> None:
    add("--id", metavar="COL", help="the column that names each row; it stays text")
    add("--labels", type=Path, metavar="FILE", help="a second file with the target, offset and the like")


def _add_layout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--id", **_several("COL"), help="columns of a table to copy as text, and not to learn from"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--entries", nargs=3, metavar=("ROW", "COL", "VALUE"), help="the three columns of a list")
    add("--table", action="store_true", help="the file is a table with holes")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the file").add_argument
    add("--transpose", action="store_true", help="samples are columns, as in genes-in-rows tables")
    add("--sheet", metavar="NAME", help="the worksheet to read")
    add(
        "--header",
        type=_at_least(0),
        metavar="LINE",
        help="the line with the column names; 0 if there is none",
    )
    add(
        "--separator",
        type=lambda text: _SEPARATOR_WORDS.get(text, text),
        metavar="TEXT",
        help="such as ';' or tab",
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, '.' or ','")
    add(
        "--encoding",
        type=_text_encoding,
        default="utf-8-sig",
        metavar="NAME",
        help="such as cp1252 (default: UTF-8)",
    )
    add("--missing", **_several("TEXT"), help="more marks for a missing value, such as -999")


def _add_running(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    _add_threads(group)
    group.add_argument(
        "--seed", type=_at_least(0), default=0, metavar="N", help="for the random folds (default: 0)"
    )
    group.add_argument("--device", metavar="NAME", help="a torch device, such as cuda")
    group.add_argument("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")


def _add_threads(parser: Any) -> None:
    parser.add_argument("--threads", type=_at_least(1), default=-1, metavar="N", help="default: every core")


def _several(metavar: str) -> dict[str, Any]:
    return {"metavar": metavar, "nargs": "+", "action": "extend", "default": []}


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return whole_number


def _text_encoding(name: str) -> str:
    try:
        return "utf-8-sig" if "é".encode(name, "replace") == "é".encode() else name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding") from None


def _examples(*commands: str) -> str:
    return "examples:" + "".join(f"\n  tacitfit {command}" for command in commands)


_COMMANDS = {
    "demo": ("fit built-in data and compare with scikit-learn", _demo),
    "fit": ("choose the columns that predict a target, and fit them", _fit),
    "predict": ("apply a saved model to new rows", _predict),
    "complete": ("fill the holes in a table, or the missing entries of a list", _complete),
    "recommend": ("list the best unseen items for each user", _recommend),
    "inspect": ("describe a saved model", _inspect),
    "reproduce": ("run the two papers' experiments", _reproduce),
}
