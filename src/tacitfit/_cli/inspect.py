"""`tacitfit inspect`: what a saved model is."""

from argparse import Namespace

from tacitfit._cli.describing import describe
from tacitfit._cli.result import Result
from tacitfit._estimators.saving import load


def run(args: Namespace, notes: list[str]) -> Result:
    return describe(load(args.model), with_columns=True)
