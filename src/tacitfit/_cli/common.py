"""Flags that several commands share, turned into what the library takes."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tacitfit._cli.genotypes import is_plink, read_genotypes
from tacitfit._cli.result import Result
from tacitfit._io.files import ReadOptions
from tacitfit._io.labels import attach_labels
from tacitfit._io.reading import Contents, read_file, read_table, with_marks
from tacitfit._io.table import Table
from tacitfit._io.writing import csv_text, write_table
from tacitfit._notes import counted


def read_options(args: Namespace, expected_names: Iterable[str | None] = ()) -> ReadOptions:
    return ReadOptions(
        separator=args.separator,
        decimal=args.decimal,
        encoding=args.encoding,
        header=args.header,
        sheet=args.sheet,
        missing=args.missing,
        transpose=args.transpose,
        first_index=args.first_index,
        expected_names=list(filter(None, expected_names)),
    )


def read_with_labels(args: Namespace, expected_names: Sequence[str], kept: Sequence[str] = ()) -> Contents:
    """FILE, with the rows of --labels lined up beside it. A column that is asked for is no id."""
    options = ReadOptions(
        decimal=args.decimal, encoding=args.encoding, missing=args.missing, expected_names=expected_names
    )
    if is_plink(args.file):
        return read_genotypes(args, options)
    contents = read_file(args.file, read_options(args, [args.id, *expected_names]))
    if args.labels is not None:
        contents = _with_labels(contents, read_table(args.labels, options), args, expected_names, kept)
    return with_marks(contents, args.missing)


def _with_labels(
    contents: Contents, labels: Table, args: Namespace, expected_names: Sequence[str], kept: Sequence[str]
) -> Contents:
    id_name = contents.data.names.get(args.id) if args.id and isinstance(contents.data, Table) else None
    not_ids = set(filter(None, map(labels.names.get, [*expected_names, *kept])))
    if isinstance(contents.data, Table):
        not_ids.discard(labels.names.get(args.id or "") or "")
    return attach_labels(contents, labels, id_name, not_ids, args.match)


def running_arguments(args: Namespace) -> dict[str, Any]:
    return {"n_jobs": args.threads, "device": args.device, "random_state": args.seed, "verbose": args.verbose}


def table_result(frame: pd.DataFrame, args: Namespace, has_header: bool = True) -> Result:
    """Write the frame to --out, or else make it the thing to print."""
    data = {"out": args.out and str(args.out), "n_rows": len(frame)}
    if args.out:
        write_table(frame, args.out, has_header)
        return Result(f"Wrote {counted(len(frame), 'row')} to {args.out}.", data)
    if args.json:
        return Result("", data | {"rows": frame.to_dict("records")})
    return Result(csv_text(frame, has_header), data)


def written(**paths: Path | None) -> list[str]:
    return [f"Wrote the {what} to {path}." for what, path in paths.items() if path]
