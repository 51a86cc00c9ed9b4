"""A .bed file on the command line: its samples matched to --labels, and weights for `plink --score`."""

import dataclasses
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._features.wide_record import variant_weights
from tacitfit._io.files import ReadOptions
from tacitfit._io.numbers import NumberStyle
from tacitfit._io.reading import Contents, read_table
from tacitfit._io.table import Table
from tacitfit._io.writing import check_table_ending, write_table
from tacitfit._notes import counted, listing, note
from tacitfit._operators.genotypes import ENDINGS, Genotypes, read_plink

_MISSING = "-9"  # PLINK's mark, in phenotypes and covariates


def is_plink(path: Path) -> bool:
    return path.suffix in ENDINGS


def read_genotypes(args: Namespace, options: ReadOptions) -> Contents:
    """FILE's samples that have a row in --labels, which is read with `options`, and those rows."""
    if args.transpose:
        raise ValueError(f"--transpose is not for {args.file}: a PLINK file says which side its samples are.")
    genotypes = read_plink(args.file)
    if args.labels is None:
        columns = {(id_name := args.id or "IID"): genotypes.samples.to_numpy()}
        if args.command == "fit":
            columns["phenotype"] = _own_phenotype(genotypes)
        return Contents(args.file, genotypes, Table.from_arrays(args.file, columns, NumberStyle()), id_name)
    labels = read_table(args.labels, dataclasses.replace(options, missing=[*options.missing, _MISSING]))
    named = set(filter(None, map(labels.names.get, [*options.expected_names, *getattr(args, "keep", ())])))
    family, id_name = _id_columns(genotypes, labels, args.id, named)
    keys = [name for name in (family if genotypes.samples.has_duplicates else None, id_name) if name]
    ids = pd.MultiIndex.from_arrays([labels.text(name) for name in keys])
    genotypes, rows = genotypes.align(pd.Series(np.arange(len(labels)), ids))
    note(f"Matched {listing(keys)} in {args.labels} to the samples of {args.file}. {_MISSING} is missing.")
    labels = labels.take(rows.to_numpy())
    return Contents(args.file, genotypes, labels if family in named else labels.without(family), id_name)


def _id_columns(genotypes: Genotypes, labels: Table, typed: str | None, named: set[str]) -> tuple[Any, str]:
    """The columns of family ids, if any, and of sample ids."""
    family = labels.names.get("FID") or labels.names.get("#FID")
    if typed:
        id_name = labels.names.find(typed, "--id")
    elif not labels.has_header and len(labels.columns) > 2:  # PLINK's own layout
        family, id_name, *_ = labels.columns
    else:
        id_name = (
            labels.names.get("IID") or labels.names.get("#IID") or _likeliest_ids(genotypes, labels, named)
        )
    return None if family == id_name else family, id_name


def _likeliest_ids(genotypes: Genotypes, labels: Table, named: set[str]) -> str:
    samples = set(genotypes.samples)
    shared = {
        name: len(samples.intersection(labels.spellings(name)[0]))
        for name in labels.columns
        if name not in named
    }
    # A count or an age can equal some ids by chance, but not most.
    if 2 * max(shared.values(), default=0) <= min(len(samples), len(labels)):
        raise ValueError(
            f"No column of {labels.source} has ids such as {listing(genotypes.samples[:2])}. "
            "Call that column IID, or name it with --id."
        )
    return max(shared, key=shared.__getitem__)


def _own_phenotype(genotypes: Genotypes) -> np.ndarray:
    """The .fam's last column. Among controls and cases, which are 1 and 2, 0 is missing too."""
    values = pd.to_numeric(genotypes._fam["phenotype"], errors="coerce").replace(float(_MISSING), np.nan)
    if values.dropna().isin((0, 1, 2)).all():
        values = values.replace(0, np.nan)
    if values.nunique() < 2:
        raise ValueError(
            f"The .fam beside {genotypes._file.path.name} has no phenotype that varies (a control is 1, "
            "and a case 2). Give the target in a second file, with --labels."
        )
    return values.to_numpy(float)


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
