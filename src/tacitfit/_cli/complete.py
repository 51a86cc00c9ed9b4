"""`tacitfit complete`: fill a table's holes, or the missing entries of a list."""

from argparse import Namespace

import tacitfit
from tacitfit._cli.cluster import cluster_client
from tacitfit._cli.common import running_arguments, table_result, written
from tacitfit._cli.describing import describe
from tacitfit._cli.holes import read_holes
from tacitfit._cli.result import Result
from tacitfit._cli.scoring import hidden_cells_score
from tacitfit._report import write_report
from tacitfit._tables.writing import check_outputs, check_table_ending

_MOST_PRINTED_CELLS = 1_000_000
_MOST_WRITTEN_CELLS = 100_000_000


def run(args: Namespace, notes: list[str]) -> Result:
    check_outputs([args.out, args.model, args.report], [args.file])
    check_table_ending(args.out)
    holes = read_holes(args)
    is_printed = not (args.out or args.model or args.report)
    if args.out or is_printed:
        _check_output_size(holes.n_output_cells, is_printed)
    model = tacitfit.MatrixCompleter(psd=args.psd, max_rank=args.max_rank, **running_arguments(args))
    with cluster_client(args.scheduler) as client:
        holes.fit(model, client)
        score = hidden_cells_score(model, holes, client) if args.report else None
    model._table = holes.record | {"score": score and score.to_tree()}
    if args.model:
        model.set_params(verbose=False).save(args.model)
    description = describe(model)
    ending, data = written(model=args.model, report=args.report), description.data
    if args.out or is_printed:
        table = table_result(holes.completed(model), args, holes.has_header)
        ending, data = [table.text, *ending], data | table.data
        if is_printed:
            return Result(table.text, data)
    if score:
        write_report(args.report, model, score, sources=[args.file], notes=notes)
    return Result("\n".join([description.text, "", *ending]), data)


def _check_output_size(n_cells: int, is_printed: bool) -> None:
    limit, where = (_MOST_PRINTED_CELLS, " without --out") if is_printed else (_MOST_WRITTEN_CELLS, "")
    if n_cells > limit:
        raise ValueError(
            f"The whole matrix has {n_cells:,} cells, and the limit{where} is {limit:,}. "
            "Save it with --model, and ask for what you need with 'predict' or 'recommend'."
        )
