"""Matching a file of phenotypes and covariates to the samples of a PLINK fileset."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from tacitfit._io.columns import TEXT
from tacitfit._io.files import ReadOptions
from tacitfit._io.plink.fileset import read_plink
from tacitfit._io.reading import Contents, read_table
from tacitfit._io.table import Table
from tacitfit._notes import counted, listing, note
from tacitfit._numbers import NumberStyle
from tacitfit._operators.genotype_samples import MISSING_MARKS, is_unknown_status, positions_of_samples
from tacitfit._operators.genotypes import Genotypes


def read_cohort(
    path: Path,
    labels_path: Path | None,
    options: ReadOptions,
    id_name: str | None = None,
    covariates: Sequence[str] = (),
    targets: Sequence[str] | None = None,
    may_be_case_control: bool = True,
) -> Contents:
    """Read the samples that have a row in the file of labels, with those rows in the same order.

    `targets` is None if none is needed. If it is empty, the target is the only column left, or with no file
    of labels the .fam's phenotype. In a target of 0, 1 and 2, the zeros are missing.
    """
    genotypes = read_plink(path)
    if labels_path is None:
        columns = {(id_name := id_name or "IID"): genotypes.samples.to_numpy()}
        if targets is not None:
            columns["phenotype"] = _own_phenotype(genotypes)
        return Contents(path, genotypes, Table.from_arrays(path, columns, NumberStyle()), id_name)
    labels = read_table(labels_path, dataclasses.replace(options, missing=[*options.missing, *MISSING_MARKS]))
    named = set(filter(None, map(labels.names.get, [*options.expected_names, *covariates])))
    family, id_name = _id_columns(genotypes, labels, id_name, named)
    keys = list(filter(None, (family, id_name)))
    positions = positions_of_samples(genotypes._fam, pd.MultiIndex.from_arrays([*map(labels.text, keys)]))
    if len(absent := genotypes.samples[positions < 0]):
        note(f"Dropped {counted(len(absent), 'sample')} with no row in the table: {listing(absent)}.")
    note(f"Matched {listing(keys)} in {labels_path} to the samples of {path}. -9 and NONE are missing.")
    if targets is not None and may_be_case_control:
        others = [name for name in labels.columns if name not in {*keys, *named}]
        for name in labels.names.find_all(targets, "--target") or others:
            labels = _without_unknown_status(labels, name)
    labels = labels.take(positions[positions >= 0])
    labels = labels if family is None or family in named else labels.without(family)
    return Contents(path, genotypes[positions >= 0], labels, id_name)


def _without_unknown_status(labels: Table, name: str) -> Table:
    cells = labels.columns[name]
    values, is_word = labels.style.read_column(cells)
    if is_word.any() or not (is_unknown := is_unknown_status(values)).any():
        return labels
    note(
        f"Read 0 in {name!r} as missing, as PLINK does beside 1 for a control and 2 for a case. "
        "--family multinomial, poisson or gaussian keeps it."
    )
    cells = cells.take(pa.array(np.arange(len(cells)), mask=is_unknown))
    emptied = cells.fill_null("") if cells.type == TEXT else cells
    return dataclasses.replace(labels, columns=labels.columns | {name: emptied})


def _id_columns(
    genotypes: Genotypes, labels: Table, typed: str | None, named: Collection[str]
) -> tuple[str | None, str]:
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


def _likeliest_ids(genotypes: Genotypes, labels: Table, named: Collection[str]) -> str:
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
    values = pd.to_numeric(genotypes._fam["phenotype"], errors="coerce").replace(-9, np.nan)
    if values.dropna().isin((0, 1, 2)).all():
        values = values.replace(0, np.nan)
    if values.nunique() < 2:
        raise ValueError(
            f"The .fam beside {genotypes._file.path.name} has no phenotype that varies (a control is 1, "
            "and a case 2). Give the target in a second file, with --labels."
        )
    return values.to_numpy(float)
