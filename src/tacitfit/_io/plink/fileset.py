"""A PLINK 1 fileset: calls in a .bed, samples in a .fam and variants in a .bim."""

import csv
import os
from pathlib import Path

import numpy as np
import pandas as pd

from tacitfit._extras import require
from tacitfit._io.files import PLINK_ENDINGS, is_plink
from tacitfit._operators.genotypes import BED_START, BedFile, Genotypes

_FAM = ["family", "id", "father", "mother", "sex", "phenotype"]
_BIM = ["chromosome", "id", "centimorgans", "position", "allele", "other_allele"]


def read_plink(path: str | os.PathLike[str]) -> Genotypes:
    """The genotypes in a .bed file, as an X for the sparse estimators. They stay on disk.

    `path` is the .bed, or its name without the ending. The .fam and .bim must be beside it.
    """
    require("bed_reader", extra="plink", purpose="Reading PLINK files")
    stem = Path(path).with_suffix("") if is_plink(Path(path)) else Path(path)
    bed, bim, fam = (Path(f"{stem}{ending}") for ending in PLINK_ENDINGS)
    with bed.open("rb") as file:
        if file.read(len(BED_START)) != BED_START:
            raise ValueError(
                f"{bed} is not a PLINK .bed file of today's kind. `plink --make-bed` writes one."
            )
    samples, variants = _read_list(fam, _FAM), _read_list(bim, _BIM).drop(columns="centimorgans")
    positions = pd.to_numeric(variants["position"], errors="coerce")
    if positions.hasnans:
        raise ValueError(
            f"Line {positions.isna().argmax() + 1} of {bim} has no position in its fourth column."
        )
    calls = BedFile(bed.absolute(), len(samples), len(variants))
    calls.check_size()
    calls.check_padding()
    variants["position"] = positions.astype(np.int64)
    variants = variants[positions >= 0]  # PLINK's way to leave a variant out
    if variants.empty:
        raise ValueError(f"Every variant in {bim} has a negative position, which tells PLINK to skip it.")
    return Genotypes(calls, samples, variants, np.zeros(len(variants), bool))


def _read_list(path: Path, columns: list[str]) -> pd.DataFrame:
    """Its index is each line's place in the .bed."""
    try:
        lines = pd.read_csv(
            path, sep=r"\s+", header=None, dtype=object, na_filter=False, quoting=csv.QUOTE_NONE
        )
    except ValueError as error:
        raise ValueError(f"{path} cannot be read as a PLINK {path.suffix} file: {error}") from error
    is_short = lines.iloc[:, -1] == ""
    if lines.shape[1] != len(columns) or is_short.any():
        raise ValueError(f"Line {is_short.argmax() + 1} of {path} does not have {len(columns)} columns.")
    return lines.set_axis(columns, axis=1)
