"""Which columns enter together, and which are always in."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Layout:
    """Group g is the columns `members[starts[g]:starts[g + 1]]`. Kept columns are in no group."""

    members: np.ndarray
    starts: np.ndarray
    kept: np.ndarray

    @classmethod
    def of(cls, count: int, labels: np.ndarray | None = None, kept: np.ndarray | None = None) -> "Layout":
        """`labels` numbers each column's group; by default each column is its own."""
        kept = np.empty(0, int) if kept is None else kept
        members = np.delete(np.arange(count), kept)
        if labels is None:
            return cls(members, np.arange(len(members) + 1), kept)
        members = members[np.argsort(labels[members], kind="stable")]
        firsts = np.unique(labels[members], return_index=True)[1]
        return cls(members, np.append(firsts, len(members)), kept)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def sizes(self, groups: np.ndarray) -> np.ndarray:
        return self.starts[groups + 1] - self.starts[groups]

    def columns(self, groups: np.ndarray) -> np.ndarray:
        """The columns of these groups, one group after another."""
        if len(self) == len(self.members):
            return self.members[groups]
        sizes = self.sizes(groups)
        jumps = np.repeat(self.starts[groups] - (np.cumsum(sizes) - sizes), sizes)
        return self.members[np.arange(sizes.sum()) + jumps]
