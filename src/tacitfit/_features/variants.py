"""A model's variants, and finding them again in another PLINK file."""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tacitfit._names import numbered_repeats
from tacitfit._notes import counted, listing, note
from tacitfit._operators.genotypes import Genotypes
from tacitfit._storage.records import storable

_NO_ID = "."
_NO_ALLELE = ("0", ".")  # PLINK's, where the samples of a file show only one allele
# An absent variant counts as average, which pulls every score towards the mean. Past this, too far.
MOST_ABSENT = 1 / 3


@storable
@dataclass(frozen=True, eq=False)
class Variants:
    """The .bim's columns, and each variant's mean in the training samples."""

    chromosome: np.ndarray
    id: np.ndarray
    position: np.ndarray
    allele: np.ndarray
    other_allele: np.ndarray
    mean: np.ndarray

    @classmethod
    def of(cls, genotypes: Genotypes, means: np.ndarray) -> Self:
        return cls(
            **{str(name): column.to_numpy() for name, column in genotypes.variants.items()}, mean=means
        )

    def frame(self) -> pd.DataFrame:
        columns = {name: values for name, values in vars(self).items() if name != "mean"}
        return pd.DataFrame({name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()})

    def found_in(self, genotypes: Genotypes, is_needed: np.ndarray) -> Genotypes:
        """Its samples at these variants, counting the same alleles. An absent variant is all missing."""
        ours, theirs = self.frame(), genotypes.variants
        if all(np.array_equal(ours[name], theirs[name]) for name in ours):
            return genotypes._with_means(self.mean)
        pairs = _pairs(ours[is_needed], theirs)
        found = pairs[pairs["is_same"] | pairs["is_swapped"]].drop_duplicates("ours")
        _report(genotypes, ours["id"][is_needed], pairs, found)
        places, is_swapped = np.full(len(ours), -1), np.zeros(len(ours), bool)
        places[found["ours"]], is_swapped[found["ours"]] = found["theirs"], ~found["is_same"]
        return dataclasses.replace(
            genotypes, variants=ours.set_axis(places), _means=self.mean, _is_swapped=is_swapped
        )


def variant_names(variants: pd.DataFrame) -> list[str]:
    """The ids. One that is absent or shared is made distinct by its place and alleles."""
    names = _keys(variants)
    shared = variants[is_shared := names.duplicated(keep=False).to_numpy()]
    names[is_shared] = (names[is_shared] + ":" + shared["allele"] + ":" + shared["other_allele"]).to_numpy()
    return numbered_repeats(names.tolist())


def _keys(variants: pd.DataFrame) -> pd.Series:
    keys, unnamed = variants["id"].copy(), variants[is_unnamed := variants["id"] == _NO_ID]
    places = zip(unnamed["chromosome"], unnamed["position"], strict=True)
    keys[is_unnamed] = np.array([f"{chromosome}:{position}" for chromosome, position in places], object)
    return keys


def _pairs(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Variants that share an id, with the nearest first, and how their alleles agree."""
    left, right = (
        frame.assign(key=_keys(frame)).reset_index(names=side)
        for side, frame in (("ours", ours), ("theirs", theirs))
    )
    pairs = left.merge(right, on="key", suffixes=("", "_there"))

    def agree(here: str, there: str) -> pd.Series:
        alleles = pairs[f"{there}_there"]
        return (pairs[here].str.upper() == alleles.str.upper()) | alleles.isin(_NO_ALLELE)

    return pairs.assign(
        is_same=agree("allele", "allele") & agree("other_allele", "other_allele"),
        is_swapped=agree("allele", "other_allele") & agree("other_allele", "allele"),
        distance=(pairs["position"] - pairs["position_there"]).abs(),
    ).sort_values("distance", kind="stable")


def _report(genotypes: Genotypes, needed: pd.Series, pairs: pd.DataFrame, found: pd.DataFrame) -> None:
    source, absent = genotypes._file.path.name, needed.drop(found["ours"])
    if n_swapped := (~found["is_same"]).sum():
        note(f"Turned round {counted(n_swapped, 'variant')} whose alleles are swapped in {source}.")
    if absent.empty:
        return
    text = f"{len(absent):,} of the {counted(len(needed), 'variant')} that the model uses "
    text += f"{'is' if len(absent) == 1 else 'are'} absent from {source}: {listing(absent.tolist())}."
    if n_unlike := absent.index.isin(pairs["ours"]).sum():
        text += f" The file has {n_unlike:,} of those ids with other alleles, perhaps from the other strand."
    if len(absent) > MOST_ABSENT * len(needed):
        raise ValueError(f"{text} That is more than a third. Check that both files name variants alike.")
    note(f"{text} Each counts as its mean in the training samples.")
