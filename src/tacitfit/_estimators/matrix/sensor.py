"""MatrixSensor: a low-rank matrix from general linear measurements."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from tacitfit._estimators.matrix.base import MatrixEstimator
from tacitfit._estimators.matrix.entries import plain_values
from tacitfit._lowrank.completion.units import check_size
from tacitfit._lowrank.sensing.instrument import Instrument
from tacitfit._lowrank.sensing.problem import SensingData
from tacitfit._lowrank.tuning.fitting import fit_flow
from tacitfit._operators.dense_measurements import placed
from tacitfit._operators.measurements import as_measurements
from tacitfit._threads import worker_threads


class MatrixSensor(RegressorMixin, MatrixEstimator):
    """Recovers a low-rank matrix X from measurements `y[i] = <A[i], X>`, with no rank or penalty to choose.

    The wide factors of `X = U @ V.T` follow gradient flow from a small start, and held-out measurements
    choose the start and the stop. X is held dense; for a large matrix's cells use `MatrixCompleter`.

    Parameters
    ----------
    shape : the shape of X, where A does not settle it. One of its two sizes may be -1, as in `reshape`.
    psd : X is positive semidefinite, `U @ U.T`.
    init_scale : "auto", or each starting singular value as a share of the matrix's norm (1e-30 to 1).
        0 is the limit of a vanishing start, which adds one rank at a time.
    stop : "best" averages the points of the path that do best on the held-out measurements. "1se" takes
        the earliest point within a standard error of the best. A time needs a number for `init_scale`.
    max_rank : the most columns that the factors may have. None allows 128.
    validation_fraction : the share of measurements held out for tuning. The final fit uses all.
    n_jobs : threads for dense measurements. None is one, and -1 is every core.
    device : None, or a torch device such as "cuda" to hold dense measurements and multiply by them.
    random_state : for the held-out measurements and the start.
    verbose : show progress on stderr.

    Attributes
    ----------
    matrix_ : the recovered X.
    singular_values_ : those of X, largest first.
    rank_ : how many of them are above both 4% of the tuning error and 1e-4 of the matrix's norm.
    init_scale_, stop_time_, path_ : the start that did best, its best time, and its run.
    """

    _saved = (*MatrixEstimator._saved, "matrix_", "_count")
    _can_vanish = True

    def __init__(
        self,
        *,
        shape: tuple[int, int] | None = None,
        psd: bool = False,
        init_scale: str | float = "auto",
        stop: str | float = "best",
        max_rank: int | None = None,
        validation_fraction: float = 0.1,
        n_jobs: int | None = None,
        device: Any = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.shape = shape
        self.psd = psd
        self.init_scale = init_scale
        self.stop = stop
        self.max_rank = max_rank
        self.validation_fraction = validation_fraction
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, A: Any, y: Any) -> Self:
        """Recover X from its measurements `y`. `A` is one of:

        - an array of shape (m, rows, columns), with a matrix for each measurement;
        - a tuple `(rows, columns)` of integer vectors, for observed cells;
        - a tuple `(a, b)` of arrays with a row for each measurement, for `a[i] @ X @ b[i]`;
        - a SciPy LinearOperator, sparse matrix or array of shape (m, rows * columns), acting on `X.ravel()`.
        """
        settings, measurements = self._settings(), as_measurements(_as_arrays(A), self.shape)
        if self.psd and measurements.shape[0] != measurements.shape[1]:
            raise ValueError(f"psd=True needs a square matrix; A measures one of shape {measurements.shape}.")
        y = _checked_values(y, measurements.count)
        unit = math.sqrt(np.mean(y**2)) or 1.0
        with self._fitting() as meter, worker_threads(self.n_jobs) as workers:
            instrument = Instrument(placed(measurements, workers, self.device), self.psd)
            if instrument.gain == 0:
                raise ValueError("A measures nothing: it gives 0 for every matrix.")
            data = SensingData(instrument, y / unit, settings.validation_fraction, settings.seed)
            fit = fit_flow(data, settings.in_units_of(unit), meter)
            self._keep(fit, unit, lambda model: (unit * model.factors[0], model.factors[1]))
            self.matrix_, self._count = unit * fit.model.product(), len(y)
            self.n_features_in_ = self.matrix_.size
            self.path_ = dataclasses.replace(self.path_, _passes=math.ceil(instrument.products / 2))
        self._warn_if_cut_short(fit)
        return self

    def predict(self, A: Any) -> np.ndarray:
        """What the measurements `A`, in any form that `fit` takes, give for the recovered matrix."""
        check_is_fitted(self)
        A = _as_arrays(A)
        if getattr(A, "ndim", None) == 2 and A.shape[1] != self.n_features_in_:
            expected = f"MatrixSensor is expecting {self.n_features_in_} features as input"
            raise ValueError(f"X has {A.shape[1]} features, but {expected}: one for each cell of the matrix.")
        return as_measurements(A, self.matrix_.shape).apply(self.matrix_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared of `predict` on the measurements X."""
        return super().score(X, plain_values(y), plain_values(sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags

    def _sizes(self) -> dict[str, Any]:
        return {"rows": self.matrix_.shape[0], "columns": self.matrix_.shape[1], "measurements": self._count}


def _as_arrays(A: Any) -> Any:
    return tuple(map(plain_values, A)) if isinstance(A, tuple) else plain_values(A)


def _checked_values(y: Any, count: int) -> np.ndarray:
    if y is None:
        raise ValueError("MatrixSensor requires y to be passed, but the target y is None.")
    values = np.asarray(plain_values(y))
    if values.ndim != 1:
        values = column_or_1d(values, warn=True)
    if np.iscomplexobj(values) or not np.isfinite(values := values.astype(float)).all():
        raise ValueError("y contains NaN, infinity or complex numbers.")
    if len(values) != count:
        raise ValueError(f"A and y have different lengths: {count} measurements and {len(values)} values.")
    check_size("y", np.abs(values).max())
    return values
