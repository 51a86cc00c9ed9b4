"""The flags for a .bed file: its --labels, and --score-file."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import tacitfit
from tacitfit._features.origin import encoder_of
from tacitfit._features.variants import PLACE_IDS, score_ids
from tacitfit._io.files import ReadOptions, is_plink
from tacitfit._io.plink.phenotypes import read_cohort
from tacitfit._io.reading import Contents
from tacitfit._io.writing import check_text_ending, write_table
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
    check_text_ending(args.score_file, "--score-file")


def write_score_file(model: Any, path: Path | None) -> list[str]:
    """Returns the line that says what was written, if anything was."""
    if path is None:
        return []
    check_text_ending(path, "--score-file")
    weights = tacitfit.variant_weights(model)
    variants = encoder_of(model).matrix.variants  # type: ignore[union-attr]
    assert variants is not None
    if not (ids := score_ids(weights, variants.id)).equals(weights["id"]):
        note(
            f"Some variants have no id of their own, so {path} names each by its place and alleles. "
            f"Give plink2 --set-all-var-ids '{PLACE_IDS}'."
        )
    write_table(weights.assign(id=ids), path, kind=".tsv")  # PLINK splits only at white space
    return [f"Wrote the weights of {counted(len(weights), 'variant')} to {path}, for plink --score."]
