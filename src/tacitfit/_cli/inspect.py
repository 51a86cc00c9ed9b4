"""`tacitfit inspect`: what a saved model is."""

from argparse import Namespace

from tacitfit._cli.describing import describe
from tacitfit._cli.genotypes import write_score_file
from tacitfit._cli.result import Result
from tacitfit._estimators.saving import load
from tacitfit._io.writing import check_outputs, check_table_ending


def run(args: Namespace, notes: list[str]) -> Result:
    check_outputs([args.score_file], [args.model])
    check_table_ending(args.score_file)
    model = load(args.model)
    description = describe(model, with_columns=True)
    return Result(
        "\n\n".join([description.text, *write_score_file(model, args.score_file)]), description.data
    )
