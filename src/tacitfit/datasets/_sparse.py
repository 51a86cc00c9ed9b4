"""Sparse regression problems with a known answer."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import lfilter

from tacitfit._families import family_named


def make_sparse_problem(
    n_samples: int = 500,
    n_features: int = 3000,
    n_nonzero: int = 5,
    *,
    noise: float = 0.5,
    correlation: float = 0.0,
    entries: str = "signs",
    weights: float | Sequence[float] = 1.0,
    signed: bool = True,
    family: str = "gaussian",
    random_state: int | np.random.Generator | None = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `X, y, w`. The defaults are the sizes of the sparse paper's problem.

    Parameters
    ----------
    noise : standard deviation of the noise on y, for the gaussian family; for gamma, as a share of the mean.
    correlation : between neighbouring columns; it decays geometrically with their distance.
    entries : "signs" (+1 or -1, independent) or "normal".
    weights : the size of every true weight, or one size for each.
    signed : give the true weights random signs.
    family : "gaussian", "binomial", "poisson", "gamma" or "cox" (y is then two columns, time and event).
    """
    if entries not in ("signs", "normal"):
        raise ValueError(f'entries must be "signs" or "normal"; got {entries!r}.')
    simulate = family_named(family).simulate
    if not -1 < correlation < 1 or (correlation and entries == "signs"):
        raise ValueError('correlation must lie between -1 and 1, and needs entries="normal".')
    if not 0 <= n_nonzero <= n_features:
        raise ValueError(f"n_nonzero must be between 0 and n_features={n_features}; got {n_nonzero}.")
    rng = np.random.default_rng(random_state)
    shape = (n_samples, n_features)
    X = rng.choice([-1.0, 1.0], shape) if entries == "signs" else rng.standard_normal(shape)
    if correlation:
        X[:, 1:] *= np.sqrt(1 - correlation**2)
        X = lfilter([1.0], [1.0, -correlation], X, axis=1)
    w = np.zeros(n_features)
    signs = rng.choice([-1.0, 1.0], n_nonzero) if signed else 1.0
    w[rng.choice(n_features, n_nonzero, replace=False)] = np.asarray(weights) * signs
    return X, simulate(X @ w, noise, rng), w
