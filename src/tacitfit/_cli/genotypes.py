"""The flags for a .bed file: its --labels, and --score-file."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from tacitfit._features.wide_record import variant_weights
from tacitfit._io.files import ReadOptions, is_plink
from tacitfit._io.plink.phenotypes import read_cohort
from tacitfit._io.reading import Contents
from tacitfit._io.writing import check_table_ending, write_table
from tacitfit._notes import counted, note


def read_genotypes(args: Namespace, options: ReadOptions) -> Contents:
    """Read FILE's samples that have a row in --labels, which is read with `options`, and those rows."""
    if args.transpose:
        raise ValueError(f"--transpose is not for {args.file}: a PLINK file says which side its samples are.")
    if args.command != "fit":
        return read_cohort(args.file, args.labels, options, args.id)
    may_be_case_control = args.family in (None, "auto", "binomial") and not args.event
    return read_cohort(args.file, args.labels, options, args.id, args.keep, args.target, may_be_case_control)


def check_score_file(args: Namespace) -> None:
    """Before the fit."""
    if args.score_file and not is_plink(args.file):
        raise ValueError(f"--score-file needs the alleles of a PLINK .bed file, and {args.file} is not one.")
    check_table_ending(args.score_file)


def write_score_file(model: Any, path: Path | None) -> list[str]:
    """Returns the line that says what was written, if anything was."""
    if path is None:
        return []
    weights = variant_weights(model)
    if (is_unclear := weights["id"].duplicated(keep=False) | (weights["id"] == ".")).any():
        note(f"plink matches by id, and {path} has {counted(is_unclear.sum(), 'variant')} with no unique id.")
    write_table(weights, path)
    return [f"Wrote the weights of {counted(len(weights), 'variant')} to {path}, for plink --score."]
