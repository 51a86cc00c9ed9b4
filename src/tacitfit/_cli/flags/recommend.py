"""The flags of `recommend`."""

import argparse
from pathlib import Path

from tacitfit._cli.flags.shared import (
    add_numeric,
    add_reading,
    add_running,
    add_table_output,
    at_least,
    examples,
    several,
)


def add_recommend(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [--user ID ...] [--top N] [--out FILE] [options]"
    parser.epilog = examples(
        "recommend clicks.csv --out top10.csv --model shop.tacit",
        "recommend shop.tacit --basket tea milk --top 5",
        "recommend ratings.dat --user 42",
    )
    add = parser.add_argument
    add(
        "file",
        type=Path,
        metavar="FILE",
        help="a log of clicks, a list or table of ratings, or a saved model",
    )
    whom = parser.add_mutually_exclusive_group().add_argument
    whom("--user", **several("ID"), help="whom to recommend for (default: everyone)")
    whom("--basket", **several("ITEM"), help="recommend for a new user who picked these items")
    whom("--similar", metavar="ITEM", help="list the items that are most like this one")
    add("--top", type=at_least(1), default=10, metavar="N", help="how many items each (default: 10)")
    add(
        "--min-count",
        type=at_least(1),
        metavar="N",
        help="skip items with fewer users (default: 1 for clicks, 3 for ratings)",
    )
    add(
        "--popularity",
        type=float,
        metavar="X",
        help="rank by predicted rating, favouring often-rated items this much; 0 is not at all",
    )
    add_table_output(parser)
    add("--model", type=Path, metavar="MODEL", help="save the model that ranked the items")
    add("--id", **several("COL"), help="columns of a table that name its rows")
    add_numeric(add)
    layout = parser.add_mutually_exclusive_group().add_argument
    layout(
        "--clicks", nargs=2, metavar=("USER", "ITEM"), help="the two columns of a log; ratings are not used"
    )
    layout("--entries", nargs=3, metavar=("USER", "ITEM", "RATING"), help="the three columns of ratings")
    layout("--table", action="store_true", help="the file has a row for each user and a column for each item")
    add_reading(parser)
    add_running(parser)
