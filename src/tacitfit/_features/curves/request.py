"""What a user asked of `curves` and `interactions`, in terms of the encoder's features."""

from typing import NamedTuple

import numpy as np


class Request(NamedTuple):
    may_bend: np.ndarray
    """A mask of the features."""
    pairs: list[tuple[int, int]]
    """Those that the user named, as each column's first feature."""
    most_pairs: int
    """How many to search for."""
