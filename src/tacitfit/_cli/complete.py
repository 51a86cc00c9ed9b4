"""`tacitfit complete`: fill a table's holes, or the missing entries of a list."""

import dataclasses
from argparse import Namespace
from typing import Any

import tacitfit
from tacitfit._cli.cluster import cluster_client
from tacitfit._cli.common import running_arguments, table_result, written
from tacitfit._cli.flags.matrices import CHOICES
from tacitfit._cli.matrix.entry_holes import EntryHoles
from tacitfit._cli.matrix.hole_reading import Holes, read_holes
from tacitfit._cli.matrix.table_holes import TableHoles
from tacitfit._cli.result import Result
from tacitfit._features.origin import attach_origin
from tacitfit._io.files import ending as ending_of
from tacitfit._io.writing import (
    check_model_output,
    check_outputs,
    check_report_output,
    check_table_ending,
)
from tacitfit._notes import note
from tacitfit._report.completion_page import write_completion_report
from tacitfit._report.completion_score import entries_score, table_score
from tacitfit._report.completion_wording import notes_for_summary
from tacitfit._report.describing import describe
from tacitfit._report.filled_series import telling_series
from tacitfit._report.score import Score

_MOST_PRINTED_CELLS = 1_000_000
_MOST_WRITTEN_CELLS = 100_000_000


def run(args: Namespace, notes: list[str]) -> Result:
    check_outputs([args.out, args.model, args.report], [args.file])
    check_table_ending(args.out)
    check_model_output(args.model)
    check_report_output(args.report)
    is_printed = not (args.out or args.model or args.report)
    for flag, value in (
        ("--interval", args.interval),
        ("--draws", args.draws),
        ("--add-times", args.add_times),
    ):
        if value and not (args.out or is_printed):
            raise ValueError(f"{flag} adds to the filled table, so it needs --out here.")
    if args.add_times and (args.ordered or args.no_time):
        raise ValueError("--add-times needs the rows' times, so it cannot go with --ordered or --no-time.")
    holes = read_holes(args, with_categories=True)
    if isinstance(holes, TableHoles) and args.out and ending_of(args.out) == ".parquet":
        holes = dataclasses.replace(holes, keeps_types=holes.table.style.has_null)
    if isinstance(holes, EntryHoles) and (args.out or is_printed):
        _check_output_size(holes.n_output_cells * (3 if args.interval else 1), is_printed)
    model = _completer(args)
    with cluster_client(args.scheduler) as client:
        holes.fit(model, client)
        score = _score(model, holes, client) if args.report else None
    attach_origin(model, dataclasses.replace(holes.origin, score=score.to_tree() if score else None))
    if args.model:
        model.set_params(verbose=False).save(args.model)
    description, data = describe(model)
    ending = written(model=args.model, report=args.report)
    if args.out or is_printed:
        if args.draws and isinstance(holes, TableHoles):
            frame = holes.drawn(model, args.draws)
        else:
            frame = holes.completed(model, args.interval)
        table = table_result(frame, args, holes.has_header or bool(args.interval or args.draws))
        ending, data = [table.text, *ending], data | table.data
    if score:
        series = telling_series(model, holes.frame, holes.below) if isinstance(holes, TableHoles) else []
        write_completion_report(args.report, model, score, series, sources=[args.file], notes=notes)
    for text in notes_for_summary(model) if is_printed or args.json else ():
        note(text)
    return Result(ending[0] if is_printed else "\n".join([description, "", *ending]), data)


def _completer(args: Namespace) -> Any:
    ordered: Any = "index" if args.time else not args.no_time and (args.ordered or "auto")
    return tacitfit.MatrixCompleter(
        psd=args.psd,
        max_rank=args.max_rank,
        clip=CHOICES[args.clip],
        robust=CHOICES[args.robust],
        ordered=ordered,
        max_gap=args.max_gap,
        **running_arguments(args),
    )


def _score(model: Any, holes: Holes, client: Any) -> Score:
    if isinstance(holes, TableHoles):
        return table_score(model, holes.frame, holes.below)
    known = holes.known()
    return entries_score(
        model,
        known.rows,
        known.columns,
        known.values,
        lambda new, hidden: holes.hiding(hidden).fit(new, client),
    )


def _check_output_size(n_cells: int, is_printed: bool) -> None:
    limit, where = (_MOST_PRINTED_CELLS, " without --out") if is_printed else (_MOST_WRITTEN_CELLS, "")
    if n_cells > limit:
        raise ValueError(
            f"The whole matrix has {n_cells:,} cells, and the limit{where} is {limit:,}. "
            "Save it with --model, and ask for what you need with 'predict' or 'recommend'."
        )
