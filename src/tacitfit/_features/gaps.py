"""The cells of X that a model could not use as they were."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Gaps:
    """Masks of rows, by a column's name, or by its position in an array. A column with none is absent."""

    missing: dict[Any, np.ndarray] = field(default_factory=dict)
    """Cells that were filled. A category's hole that has a level of its own is no gap."""
    unseen: dict[Any, np.ndarray] = field(default_factory=dict)
    """Levels that did not repeat in the training rows."""


@dataclass(frozen=True)
class Encoded:
    """X as a matrix with a column for each term. A category's indicators are all 0 at a gap."""

    matrix: Any
    gaps: Gaps = field(default_factory=Gaps)
