"""The flags of `demo` and `reproduce`."""

import argparse
from pathlib import Path

from tacitfit._cli.flags.shared import (
    add_threads,
    at_least,
    examples,
)

_EXPERIMENTS = """experiments:
  sparse  window, recovery, large-start, plateau, incremental, ridge, image,
          small-start, rate, sparse-phase, sparse-engine
  matrix  factorization, line-search, deep-completion, certificate,
          counterexample, matrix-phase, matrix-engine

"""


def add_demo(parser: argparse.ArgumentParser) -> None:
    parser.epilog = examples("demo")


def add_reproduce(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXPERIMENTS + examples(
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
        type=at_least(1),
        metavar="N",
        help="random draws of each experiment, in place of its own number",
    )
    add("--seed", type=at_least(0), default=0, metavar="N", help="the seed of the first draw (default: 0)")
    add_threads(parser)
