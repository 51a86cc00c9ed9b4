"""A fit that is refused or interrupted leaves the estimator as it was."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rolling_back(estimator: object) -> Iterator[None]:
    """Put the estimator's attributes back unless the block runs to its end.

    The block must bind new values to attributes, and not change the old values in place.
    """
    state = vars(estimator)
    before = dict(state)
    try:
        yield
    except BaseException:
        state.clear()
        state.update(before)
        raise
