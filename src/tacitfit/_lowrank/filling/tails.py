"""The distribution of a cell about its prediction: normal or heavy-tailed, and wider at one end.

Readings near a detection limit are often noisier than the rest, and that is where the hidden ones lie.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtri_exp

from tacitfit._selection.one_standard_error import choose_simplest
from tacitfit._storage.records import storable

# Two parameters need no more cells than the first, and fewer than the second cannot show them.
_MOST_CELLS, _FEWEST_CELLS = 10_000, 50
# In standard deviations. Beyond this, a trend in the noise is not followed further.
_REACH = 3


@storable
@dataclass(frozen=True)
class Tails:
    """A cell's error, over its standard error, has the scale `exp(level + slope * mean)`.

    If `are_heavy`, it follows Student's t with 4 degrees of freedom, which has closed forms.
    """

    are_heavy: bool = False
    level: float = 0.0
    slope: float = 0.0

    @classmethod
    def learn(cls, *cells: np.ndarray) -> "Tails":
        """Fit by maximum likelihood to cells that lie under their bounds.

        `cells` are their means, standard errors, values and bounds, and whether a value is only a limit.
        """
        if len(cells[0]) < _FEWEST_CELLS:
            return cls()
        used = np.random.default_rng(0).permutation(len(cells[0]))[:_MOST_CELLS]
        means, spreads, values, bounds, is_censored = (each[used] for each in cells)

        def losses(tails: Tails) -> np.ndarray:
            errors = (values - means) / (scales := tails.scales(means, spreads))
            seen = (
                2.5 * np.log1p(errors**2 / 4) + np.log(8 / 3)
                if tails.are_heavy
                else (errors**2 + np.log(2 * np.pi)) / 2
            )
            own = np.where(is_censored, -tails.log_cdf(errors), seen + np.log(scales))
            return own + tails.log_cdf((bounds - means) / scales)

        def fitted(are_heavy: bool) -> Tails:
            best = minimize(
                lambda x: losses(cls(are_heavy, *x)).mean(), [0, 0], bounds=[(-2, 2), (-1, 1)], tol=1e-5
            )
            return cls(are_heavy, *best.x.tolist())

        candidates = [cls(), fitted(False), fitted(True)]
        return candidates[choose_simplest(list(map(losses, candidates)))]

    def scales(self, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        return spreads * np.exp(self.level + self.slope * np.clip(means, -_REACH, _REACH))

    def log_cdf(self, errors: np.ndarray) -> np.ndarray:
        if not self.are_heavy:
            return log_ndtr(errors)
        rest = 1 + np.sin(np.arctan(errors / 2))
        return np.log(np.maximum(rest**2 * (3 - rest) / 4, 1e-300))

    def quantiles(self, log_chances: np.ndarray) -> np.ndarray:
        if not self.are_heavy:
            return ndtri_exp(log_chances)
        chances = np.clip(np.exp(log_chances), 1e-300, 1 - 1e-12)
        root = 2 * np.sqrt(chances * (1 - chances))
        return 2 * np.sign(chances - 0.5) * np.sqrt(np.maximum(np.cos(np.arccos(root) / 3) / root - 1, 0))
