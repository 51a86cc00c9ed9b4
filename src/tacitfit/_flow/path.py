"""The record of one run of a flow."""

from dataclasses import dataclass, field

import numpy as np

from tacitfit._flow.snapshots import Factors, SparseRows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Path:
    """The points that a flow passed through. Fits return it; users do not build one.

    Attributes
    ----------
    times : increasing flow times, on the papers' clock of step size x iterations.
    train_loss : the loss on the fitted data at each time.
    cv_loss, cv_se : the held-out loss and its standard error, or None if nothing was held out.
    best_index : the position in `times` of the chosen stop, or None if none was chosen.
    stop_reason : why the run ended.
    """

    times: np.ndarray
    train_loss: np.ndarray
    stop_reason: str
    cv_loss: np.ndarray | None = None
    cv_se: np.ndarray | None = None
    best_index: int | None = None
    _points: SparseRows | Factors = field()
    _passes: int = 0

    def at(self, t: float) -> np.ndarray:
        """The weights or matrix at time `t`, linear between recorded times."""
        first, last = self.times[0], self.times[-1]
        if not first * (1 - 1e-12) <= t <= last * (1 + 1e-12):
            raise ValueError(f"t={t:g} is outside the recorded times, {first:g} to {last:g}.")
        position = float(np.interp(t, self.times, np.arange(len(self.times))))
        before, share = int(position), position % 1
        if share == 0:
            return self._points.dense(before)
        return (1 - share) * self._points.dense(before) + share * self._points.dense(before + 1)

    @property
    def coefs(self) -> np.ndarray:
        """Every recorded point made dense, stacked along a first axis of time."""
        return np.stack([self._points.dense(index) for index in range(len(self.times))])

    def __repr__(self) -> str:
        return f"<Path of {len(self.times)} points to t={self.times[-1]:.4g}: {self.stop_reason}>"
