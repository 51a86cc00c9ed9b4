"""`tacitfit inspect`: what a saved model is."""

from argparse import Namespace

from tacitfit._cli.genotypes import write_score_file
from tacitfit._cli.result import Result
from tacitfit._estimators.loading import load
from tacitfit._io.writing import check_outputs
from tacitfit._report.describing import describe


def run(args: Namespace, notes: list[str]) -> Result:
    check_outputs([args.score_file], [args.model])
    model = load(args.model)
    text, data = describe(model, in_full=True)
    return Result("\n\n".join([text, *write_score_file(model, args.score_file)]), data)
