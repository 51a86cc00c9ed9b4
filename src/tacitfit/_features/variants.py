"""A model's variants, and finding them again in another PLINK file."""

import dataclasses
import re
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
PLACE_IDS = "@:#:$1:$2"  # to plink2: chromosome, position, and the alleles in alphabetical order
_COMPLEMENTS = {"A": "T", "T": "A", "C": "G", "G": "C"}
# Nearer to a half than this, populations differ in which allele is the commoner.
_CLEAR_FREQUENCY = 0.42
_SURE_ODDS = 1000  # for one strand against the other, which a few samples seldom give
_CHROMOSOME_NAMES = {"23": "X", "24": "Y", "25": "XY", "26": "MT", "M": "MT"}
_CHROMOSOME = re.compile(r"(?i)^(?:chr)?(\d+|XY|X|Y|MT|M)(?=:|$)")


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
        found = self._with_strands_settled(found, genotypes)
        _report(genotypes, ours["id"][is_needed], pairs, found)
        places, is_swapped = np.full(len(ours), -1), np.zeros(len(ours), bool)
        places[found["ours"]], is_swapped[found["ours"]] = found["theirs"], ~found["is_same"]
        return dataclasses.replace(
            genotypes, variants=ours.set_axis(places), _means=self.mean, _is_swapped=is_swapped
        )

    def _with_strands_settled(self, found: pd.DataFrame, genotypes: Genotypes) -> pd.DataFrame:
        """A/T written as T/A is either swapped or on the other strand. Keep it if its frequency tells."""
        is_palindrome = found["allele"].str.upper().map(_COMPLEMENTS) == found["other_allele"].str.upper()
        doubtful = found[is_palindrome & ~found["is_same"]]
        here = np.clip(self.mean[doubtful["ours"]] / 2, 1 / _SURE_ODDS, 1 - 1 / _SURE_ODDS)
        places = pd.Series(np.arange(genotypes.shape[1]), genotypes.variants.index)
        copies, n_alleles = genotypes._allele_counts(
            places.groupby(level=0).first()[doubtful["theirs"]].to_numpy()
        )
        there = copies / np.maximum(n_alleles, 1)
        log_odds = (2 * copies - n_alleles) * np.log(here / (1 - here))  # that both files count one allele
        is_clear = np.minimum([here, there], [1 - here, 1 - there]).max(axis=0) < _CLEAR_FREQUENCY
        found = found.assign(is_same=found["is_same"] | found.index.isin(doubtful.index[log_odds > 0]))
        return found.drop(doubtful.index[~is_clear | (np.abs(log_odds) < np.log(_SURE_ODDS))])


def variant_names(variants: pd.DataFrame) -> list[str]:
    """The ids. One that is absent or shared is made distinct by its place and alleles."""
    names = _keys(variants)
    shared = variants[is_shared := names.duplicated(keep=False).to_numpy()]
    names[is_shared] = (names[is_shared] + ":" + shared["allele"] + ":" + shared["other_allele"]).to_numpy()
    return numbered_repeats(names.tolist())


def score_ids(used: pd.DataFrame, all_ids: np.ndarray) -> pd.Series:
    """Ids by which PLINK can find these variants: their own, or else those that PLACE_IDS makes."""
    repeats = all_ids[pd.Index(all_ids).duplicated()]
    if not used["id"].isin([_NO_ID, *repeats]).any():
        return used["id"]
    alleles = np.sort(used[["allele", "other_allele"]].replace("0", ".").to_numpy(object), axis=1)
    parts = zip(_with_chromosome_names(used["chromosome"]), used["position"], *alleles.T, strict=True)
    return pd.Series([":".join(map(str, each)) for each in parts], used.index, object)


def _keys(variants: pd.DataFrame) -> pd.Series:
    keys, unnamed = variants["id"].copy(), variants[is_unnamed := variants["id"] == _NO_ID]
    places = zip(unnamed["chromosome"], unnamed["position"], strict=True)
    keys[is_unnamed] = np.array([f"{chromosome}:{position}" for chromosome, position in places], object)
    return keys


def _with_chromosome_names(texts: pd.Series) -> pd.Series:
    """Spell chromosomes, alone or at the start of an id, as plink2 does: chrX, 23 and X are all X."""
    return texts.str.replace(
        _CHROMOSOME, lambda found: _CHROMOSOME_NAMES.get(found[1].upper(), found[1].upper()), regex=True
    )


def _pairs(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Variants that share an id, and how their alleles agree. Exact records come first, then the nearest."""
    left, right = (
        frame.assign(key=_with_chromosome_names(_keys(frame))).reset_index(names=side)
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
        n_unknown=pairs[["allele_there", "other_allele_there"]].isin(_NO_ALLELE).sum(axis=1),
    ).sort_values(["n_unknown", "distance"], kind="stable")


def _report(genotypes: Genotypes, needed: pd.Series, pairs: pd.DataFrame, found: pd.DataFrame) -> None:
    source, absent = genotypes._file.path.name, needed.drop(found["ours"])
    if n_swapped := (~found["is_same"]).sum():
        note(f"Turned round {counted(n_swapped, 'variant')} whose alleles are swapped in {source}.")
    if absent.empty:
        return
    text = f"{len(absent):,} of the {counted(len(needed), 'variant')} that the model uses "
    text += f"{'is' if len(absent) == 1 else 'are'} absent from {source}: {listing(absent.tolist())}."
    if n_unlike := absent.index.isin(pairs["ours"]).sum():
        text += f" The file has {n_unlike:,} of those ids with other alleles, or as an A/T or C/G "
        text += "variant whose frequency does not show its strand."
    if len(absent) > MOST_ABSENT * len(needed):
        raise ValueError(f"{text} That is more than a third. Check that both files name variants alike.")
    note(f"{text} Each counts as its mean in the training samples.")
