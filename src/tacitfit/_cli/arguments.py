"""The parser of the command line. Nothing slow may be imported here."""

import argparse
import difflib
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from tacitfit import __version__
from tacitfit._cli.flags import matrices, models, papers, recommend
from tacitfit._cli.flags.shared import (
    examples,
)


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
        epilog=examples(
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


_COMMANDS = {
    "demo": ("fit built-in data and compare with scikit-learn", papers.add_demo),
    "fit": ("choose the columns that predict a target, and fit them", models.add_fit),
    "predict": ("apply a saved model to new rows", models.add_predict),
    "complete": ("fill the holes in a table, or the missing entries of a list", matrices.add_complete),
    "recommend": ("list the best unseen items for each user", recommend.add_recommend),
    "inspect": ("describe a saved model", models.add_inspect),
    "reproduce": ("run the two papers' experiments", papers.add_reproduce),
}
