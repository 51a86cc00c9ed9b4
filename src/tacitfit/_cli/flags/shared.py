"""Flags that several commands take."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}


def add_report(parser: argparse.ArgumentParser) -> None:
    text = "write a page with plots and a score on rows that the tuning never saw"
    parser.add_argument("--report", type=Path, metavar="FILE.html", help=text)


def add_table_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="csv, tsv, xlsx, parquet or npy (default: print CSV)"
    )


def add_numeric(add: Callable[..., object]) -> None:
    add(
        "--numeric",
        **several("COL"),
        help="columns of plain numbers: never ids, counters, or codes for missing such as -999",
    )


def add_row_labels(add: Callable[..., object]) -> None:
    add("--id", metavar="COL", help="the column that names each row; it stays text")
    add("--labels", type=Path, metavar="FILE", help="a second file with the target, offset and the like")
    add("--match", choices=("id", "order"), help="how its rows line up with FILE's (default: by id if any)")


def add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the file").add_argument
    add("--transpose", action="store_true", help="samples are columns, as in genes-in-rows tables")
    add("--sheet", metavar="NAME", help="the worksheet to read")
    add(
        "--header",
        type=at_least(0),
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
    add("--missing", **several("TEXT"), help="more marks for a missing value, such as -999")
    add("--first-index", type=int, choices=(0, 1), help="what libsvm text calls its first column")


def add_running(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    add_threads(group)
    group.add_argument(
        "--seed", type=at_least(0), default=0, metavar="N", help="for the random folds (default: 0)"
    )
    group.add_argument("--device", metavar="NAME", help="a torch device, such as cuda")
    group.add_argument("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")


def add_threads(parser: Any) -> None:
    parser.add_argument("--threads", type=at_least(1), default=-1, metavar="N", help="default: every core")


def several(metavar: str) -> dict[str, Any]:
    return {"metavar": metavar, "nargs": "+", "action": "extend", "default": []}


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return whole_number


def share(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not between 0 and 1")
    return float(text)


def _text_encoding(name: str) -> str:
    try:
        return "utf-8-sig" if "é".encode(name, "replace") == "é".encode() else name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding") from None


def examples(*commands: str) -> str:
    return "examples:" + "".join(f"\n  tacitfit {command}" for command in commands)
