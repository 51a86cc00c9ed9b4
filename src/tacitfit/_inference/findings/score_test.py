"""Whether a feature adds to a fit, by the weaker of two score tests.

One trusts the family's variance up to a factor, and errs under uneven noise, heavy tails or repeated rows.
The other flips the signs of the observations' own scores, and errs only where those are very skewed.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from tacitfit._inference.likelihood import Fit

_LEAST_LEFT = 0.01  # of a row's variance: one that is fitted exactly must not be blown up without bound
_LEAST_LEFT_BY_GROUPS = 0.5  # columns may outnumber the groups, if they vary within them
_TILTS, _SETTLED = 50, 1e-4


class Evidence(NamedTuple):
    p_value: float
    statistic: float
    width: int
    """The statistic's degrees of freedom."""
    noise: float
    """The variance of a score of unit curvature, once the feature is in."""
    freedom: float
    """How many normal rows would know `noise` as well."""
    rows: np.ndarray = np.ones(1, bool)
    """A mask of those that were used."""

    def chi_squared(self, differences: np.ndarray) -> np.ndarray:
        """Twice a log likelihood ratio, shrunk as Student's t is for the uncertainty of the noise."""
        return self.freedom * np.log1p(differences / self.freedom)


NO_EVIDENCE = Evidence(1.0, 0.0, 1, 1.0, 1.0)


def score_test(fit: Fit, feature: np.ndarray) -> Evidence:
    score, regression, root = (part[0] for part in fit.additions(feature[None]))
    root, outputs = root[:, root.any(axis=0)], fit.likelihood.outputs
    if not (freedom := root.shape[1]):
        return NO_EVIDENCE
    # The part of the feature that the fit cannot mimic, at unit curvature: (freedom, outputs, rows).
    own = root.T.reshape(freedom, -1, outputs).swapaxes(1, 2) @ feature
    own -= (root.T @ regression).reshape(freedom, -1, outputs).swapaxes(1, 2) @ fit.columns
    step, residual = score @ root, fit.at.residual
    left = residual - fit.likelihood.loss.hessian_product(fit.at, np.tensordot(step, own, 1))
    cells, dispersion = fit.freedom * outputs, fit.dispersion(left)
    by_family = (cells - freedom / 2 - 1) * np.log1p(step @ step / (cells * dispersion))  # Bartlett's

    scores, variances = _by_observation(fit, own, residual, fit.leverage)
    by_signs = _sign_flip_statistic(scores) * np.sum(scores**2) / variances.sum()
    statistic = max(min(by_family, by_signs), 0.0)

    _, variances = _by_observation(fit, own, left, fit.leverage + fit.at.curvature * np.sum(own**2, axis=0))
    noise_freedom = 9 / np.sum((variances / variances.sum()) ** 2)  # the kurtosis of a product of normals
    noise = max(dispersion, variances.sum() / freedom)
    return Evidence(chdtrc(freedom, statistic), statistic, freedom, noise, min(noise_freedom, cells))


def _by_observation(
    fit: Fit, own: np.ndarray, residual: np.ndarray, leverage: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each observation's scores, and their variance had the fit not shrunk its residuals (HC2)."""
    scores, restored = (
        fit.likelihood.pooling @ np.einsum("fkr,kr->rf", own, each)
        for each in (residual, residual / np.sqrt(np.maximum(1 - leverage, _LEAST_LEFT)))
    )
    left_by_groups = max(1 - len(fit.columns) / len(scores), _LEAST_LEFT_BY_GROUPS)
    variances = max(np.sum(restored**2, axis=1), np.sum(scores**2, axis=1) / left_by_groups, key=np.sum)
    return scores, variances + np.finfo(float).tiny


def _sign_flip_statistic(scores: np.ndarray) -> float:
    """The saddlepoint chi-squared for the sum of these (observations, freedom) under random signs."""
    along = scores @ np.linalg.lstsq(scores, np.ones(len(scores)))[0]
    tilt = 1.0  # the answer for many observations; Newton's method climbs from it without overshooting
    for _ in range(_TILTS):
        means = np.tanh(tilt * along)
        slope, curvature = along @ (1 - means), along**2 @ (1 - means**2)
        if slope**2 <= _SETTLED * curvature or not curvature:
            break
        tilt += slope / curvature
    return 2 * np.sum(np.log(2) - np.logaddexp(0, -2 * tilt * along))
