"""Matching the names that a user types to the names in a file."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from tacitfit._notes import counted, listing

# How our own CSV files keep a spreadsheet from running text such as =1+1.
ESCAPED_FORMULA = re.compile(r"^'([=+\-@])")
ID_NAME = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")
# These too are ids, given values that suit one.
SUBJECT_NAME = re.compile(
    r"(patient|pat|subject|u?subj|participant|respondent|person|individual|animal|mouse|donor|family"
    r"|household|customer|client|user|sample)([\W_]?(id|no|nr|num|number|code))?"
    r"|(.*[\W_]|[efipsu])?id|id[\W_].*|.*(?-i:[a-z]I[dD])|mrn",
    re.IGNORECASE,
)
COUNTER_NAME = re.compile(
    r"column 1|unnamed: 0|__(index_level_0|null_dask_index)__|\.\.\.1|#|(?-i:X|V1)|n[or]\.?|obs|idx|index"
    r"|row([ ._]?(names?|no|number))?",
    re.IGNORECASE,
)


def tidy(text: str) -> str:
    """One spelling for text that looks the same: composed accents, single spaces, nothing invisible."""
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced))


def loose(text: str) -> str:
    """What is left of text when letter case, width and the escape of a formula are ignored too."""
    return ESCAPED_FORMULA.sub(r"\1", tidy(unicodedata.normalize("NFKC", text))).casefold()


def numbered_repeats(names: Iterable[str]) -> list[str]:
    """Distinct names: a second "a" becomes "a (2)"."""
    counts: Counter[str] = Counter()
    distinct: dict[str, None] = {}
    for name in names:
        candidate = name
        while candidate in distinct:
            counts[name] += 1
            candidate = f"{name} ({counts[name] + 1})"
        distinct[candidate] = None
    return list(distinct)


class Names:
    """The columns of one file. An exact name wins over one in another letter case."""

    def __init__(self, names: Iterable[str], source: object) -> None:
        self.source = source
        self._spellings: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._spellings[loose(name)].append(name)

    def get(self, typed: str) -> str | None:
        spellings = self._spellings.get(loose(typed), [])
        if tidy(typed) in spellings:
            return tidy(typed)
        if len(spellings) > 1:
            raise ValueError(f"{typed!r} could be any of {listing(spellings)} in {self.source}.")
        return spellings[0] if spellings else None

    def find(self, typed: str, flag: str) -> str:
        if (name := self.get(typed)) is None:
            advice = (
                self.closest(typed) or f"It has {listing([names[0] for names in self._spellings.values()])}."
            )
            raise ValueError(f"{flag}: {self.source} has no column {typed!r}. {advice}")
        return name

    def find_all(self, typed: Sequence[str], flag: str) -> list[str]:
        """Each of `typed` is a name, a list of names with commas, or a pattern with `*`."""
        found: list[str] = []
        for text in typed:
            parts = [text] if self.get(text) else text.split(",")
            for part in parts:
                found += self._matching(part) or [self.find(part, flag)]
        return list(dict.fromkeys(found))

    def closest(self, typed: str) -> str:
        """A sentence that suggests a similar name, if there is one."""
        key = loose(typed)
        close = [other for other in self._spellings if other.startswith(key)]
        close = close or difflib.get_close_matches(key, self._spellings, n=1)
        return f"Did you mean {self._spellings[close[0]][0]!r}?" if close else ""

    def _matching(self, pattern: str) -> list[str]:
        if "*" not in pattern or self.get(pattern):
            return []
        pattern = loose(pattern)
        return [name for key, names in self._spellings.items() if fnmatchcase(key, pattern) for name in names]


def find_columns(
    present: Collection[str], source: object, names: Sequence[str], needed: Collection[str]
) -> dict[str, str]:
    """Map those of a model's columns that are `present` to their spelling there. The `needed` must be."""
    if (exact := set(present)).issuperset(names):
        return {name: name for name in names}
    others = Names(exact.difference(names), source)
    found = {name: spelling for name in names if (spelling := name if name in exact else others.get(name))}
    if lacking := [name for name in names if name in needed and name not in found]:
        hint = Names(exact.difference(found.values()), source).closest(lacking[0])
        raise ValueError(
            f"{source} lacks {counted(len(lacking), 'column')} that the model needs: "
            f"{listing(lacking)}. {hint}".strip()
        )
    return found


def matrix_names(positions: Iterable[int], first_index: int = 0) -> list[str]:
    """What columns that have no names are called. A file may count them from 1."""
    return [f"x{first_index + position}" for position in positions]
