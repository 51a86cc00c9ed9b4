"""`tacitfit complete`: fill a table's holes, or the missing entries of a list."""

import dataclasses
from argparse import Namespace
from typing import Any

import tacitfit
from tacitfit._cli.cluster import cluster_client
from tacitfit._cli.common import running_arguments, table_result, written
from tacitfit._cli.flags.matrices import CHOICES
from tacitfit._cli.matrix.hidden_cells import hidden_cells_score
from tacitfit._cli.matrix.hole_reading import read_holes
from tacitfit._cli.matrix.holes import EntryHoles, Holes, TableHoles
from tacitfit._cli.result import Result
from tacitfit._estimators.summary import format_cell
from tacitfit._io.writing import (
    check_model_output,
    check_outputs,
    check_report_output,
    check_table_ending,
)
from tacitfit._notes import LISTED, note
from tacitfit._report.completion_page import write_completion_report
from tacitfit._report.completion_wording import wild_cells_summary
from tacitfit._report.describing import describe
from tacitfit._report.filled_series import COVERAGE, FilledSeries, telling_series

_MOST_PRINTED_CELLS = 1_000_000
_MOST_WRITTEN_CELLS = 100_000_000


def run(args: Namespace, notes: list[str]) -> Result:
    check_outputs([args.out, args.model, args.report], [args.file])
    check_table_ending(args.out)
    check_model_output(args.model)
    check_report_output(args.report)
    is_printed = not (args.out or args.model or args.report)
    if args.interval and not (args.out or is_printed):
        raise ValueError("--interval adds columns to the filled table, so it needs --out here.")
    holes = read_holes(args, with_categories=True)
    if isinstance(holes, EntryHoles) and (args.out or is_printed):
        _check_output_size(holes.n_output_cells * (3 if args.interval else 1), is_printed)
    model = _completer(holes, args)
    with cluster_client(args.scheduler) as client:
        holes.fit(model, client)
        score = hidden_cells_score(model, holes, client) if args.report else None
    model._origin = dataclasses.replace(holes.origin, score=score.to_tree() if score else None)
    if args.model:
        model.set_params(verbose=False).save(args.model)
    description, data = describe(model)
    ending = written(model=args.model, report=args.report)
    if args.out or is_printed:
        has_header = holes.has_header or bool(args.interval)
        table = table_result(holes.completed(model, args.interval), args, has_header)
        ending, data = [table.text, *ending], data | table.data
        if is_printed:
            _note_the_summary(model)
            return Result(table.text, data)
    if score:
        write_completion_report(
            args.report, model, score, _series(holes, model), sources=[args.file], notes=notes
        )
    return Result("\n".join([description, "", *ending]), data)


def _completer(holes: Holes, args: Namespace) -> Any:
    ordered: Any = "index" if isinstance(holes, TableHoles) and holes.time else args.ordered
    if args.max_gap is not None and not ordered:
        raise ValueError("--max-gap counts steps in time, so it needs --time or --ordered.")
    if ordered and args.psd:
        raise ValueError("--psd cannot go with --time or --ordered, since a kernel's rows are not times.")
    return tacitfit.MatrixCompleter(
        psd=args.psd,
        max_rank=args.max_rank,
        clip=CHOICES[args.clip],
        robust=CHOICES[args.robust],
        ordered=ordered,
        max_gap=args.max_gap,
        **running_arguments(args),
    )


def _check_output_size(n_cells: int, is_printed: bool) -> None:
    limit, where = (_MOST_PRINTED_CELLS, " without --out") if is_printed else (_MOST_WRITTEN_CELLS, "")
    if n_cells > limit:
        raise ValueError(
            f"The whole matrix has {n_cells:,} cells, and the limit{where} is {limit:,}. "
            "Save it with --model, and ask for what you need with 'predict' or 'recommend'."
        )


def _note_the_summary(model: Any) -> None:
    """A printed table takes the summary's place, so what a reader must know of that goes to the notes."""
    for remark in model._remarks:
        note(remark)
    if errors := model._error_facts():
        note(f"Expected {'; '.join(f'{name}: {format_cell(size)}' for name, size in errors.items())}.")
    if wild := wild_cells_summary(model):
        cells = (
            f"row {cell['row']!r} of {cell['column']!r} is {cell['observed']:g}, "
            f"expected {cell['expected']:.4g}"
            for cell in wild._rows[:LISTED]
        )
        note(f"Wild cells: {'; '.join(cells)}." + " --json lists all." * (len(wild._rows) > LISTED))


def _series(holes: Holes, model: Any) -> list[FilledSeries]:
    if not isinstance(holes, TableHoles) or model._hole_errors is None:
        return []
    numbers = [frame.loc[:, holes.is_numeric] for frame in (holes.frame, holes.filled(model))]
    return telling_series(
        [*numbers, *holes.ends(model, COVERAGE)],
        holes.wild_cells(model)[:, holes.is_numeric],
        has_times=holes.time is not None,
        is_ordered=bool(model.ordered),
    )
