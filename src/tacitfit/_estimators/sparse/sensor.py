"""SparseSensor: a sparse signal from linear measurements that are known only by their products."""

import math
import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from tacitfit._checks import check_not_negative
from tacitfit._estimators.notebook import ShowsSummary
from tacitfit._estimators.saving import Saveable
from tacitfit._estimators.summary import Summary
from tacitfit._features.frames import with_nan
from tacitfit._flow.progress import progress_meter
from tacitfit._operators.matrix_free import Operator
from tacitfit._operators.matrix_free_checks import checked_measurements, checked_operator, product_with
from tacitfit._operators.torch_device import to_numpy
from tacitfit._sparse.matrix_free.bases import recover_signal

_NAMED_BASES = ("wavelet", "dct")
_UNSAVED_BASIS = "an operator, which was not saved"


class SparseSensor(RegressorMixin, ShowsSummary, Saveable, BaseEstimator):
    """Recovers a signal x from measurements `y = A @ x + noise`, with no penalty or noise level to choose.

    It uses only products with A and its adjoint, and stops by generalized cross-validation. There is no
    intercept, and nothing is standardized.

    Parameters
    ----------
    basis : where the signal is sparse. None is the signal itself; "wavelet" suits pictures, and needs the
        `wavelets` extra; "dct" is the orthonormal cosine transform. Or give a matrix or an operator from
        coefficients to the signal.
    shape : the signal's one, two or three sizes; A acts on `x.ravel()`. One may be -1. None is flat.
    positive : the signal is real and not negative. In a basis that you give, its coefficients are.
    noise : the root mean square of one measurement's noise, if known. The stop is then by Stein's estimate.
    random_state : for the random vectors that probe A.
    verbose : show progress on stderr.

    Attributes
    ----------
    signal_ : the recovered x, in `shape`. It is complex if A or y is, unless `positive`.
    coef_ : its coefficients in the basis, flat. For "wavelet" they are periodic db2's, coarsest first.
    stop_time_, path_ : the chosen time, and the run. `path_.cv_loss` is the estimated error on a new
        measurement, and each point keeps at most its 16,384 largest coefficients.
    """

    _saved = ("signal_", "coef_", "stop_time_", "_count", "_freedom")

    def __init__(
        self,
        basis: Any = None,
        shape: int | tuple[int, ...] | None = None,
        positive: bool = False,
        noise: float | None = None,
        *,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.basis = basis
        self.shape = shape
        self.positive = positive
        self.noise = noise
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, A: Any, y: Any) -> Self:
        """Recover the signal. A is an array, a sparse matrix, or a SciPy or PyLops linear operator."""
        self._check_arguments()
        design = checked_operator(_plain(A), "A")
        y = checked_measurements(_plain(y), design.shape[0])
        shape = self._shape_of(design.shape[1])
        basis = self._named_basis or self._basis_operator(design.shape[1])
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        with progress_meter(self.verbose, type(self).__name__) as meter:
            signal, self.coef_, recovery = recover_signal(
                design, y, basis, shape, positive=self.positive, noise=self.noise, random=random, meter=meter
            )
        self.signal_ = signal.reshape(shape)
        self.path_, self.stop_time_ = recovery.path, float(recovery.path.times[recovery.path.best_index])
        self.n_features_in_, self._count, self._freedom = math.prod(shape), len(y), recovery.freedom
        if recovery.stop_reason.cut_short:
            message = f"The fit was {recovery.stop_reason}, so it may be less accurate than the data allow."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, A: Any) -> np.ndarray:
        """Return what the measurements A give for the recovered signal. An operator needs no adjoint here."""
        check_is_fitted(self)
        return product_with(_plain(A), self.signal_.ravel(), type(self).__name__)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R squared of `predict` on the measurements X. A complex error counts by its modulus."""
        predicted = self.predict(X)
        parts = [
            np.c_[each.real, each.imag]
            for each in (checked_measurements(_plain(y), len(predicted)), predicted)
        ]
        pooled = r2_score(*parts, sample_weight=sample_weight, multioutput="variance_weighted")
        return float(pooled)

    def summary(self) -> Summary:
        """Return the fit in words."""
        check_is_fitted(self)
        facts: dict[str, Any] = {"measurements": self._count}
        if self.basis is not None:
            facts["basis"] = self.basis if self._named_basis in _NAMED_BASES else "an operator"
        if self._named_basis != "wavelet":
            facts["non-zero coefficients"] = int(np.count_nonzero(self.coef_))
        facts["degrees of freedom"] = round(self._freedom)
        assert self.path_.cv_loss is not None
        facts["tuning RMSE"] = math.sqrt(self.path_.cv_loss[self.path_.best_index])
        facts["stopped because"] = self.path_.stop_reason
        kind = "complex" if np.iscomplexobj(self.signal_) else "real"
        sides = " x ".join(f"{side:,}" for side in self.signal_.shape)
        note = "The tuning RMSE estimates the error on a new measurement at the stop, not the signal's error."
        return Summary(f"SparseSensor: a {kind} signal of {sides} values", facts, notes=[note])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _named_basis(self) -> str | None:
        return self.basis if isinstance(self.basis, str) else None

    def _check_arguments(self) -> None:
        if self._named_basis not in (None, *_NAMED_BASES):
            raise ValueError(
                f'basis must be None, "wavelet", "dct", a matrix or an operator; got {self.basis!r}.'
            )
        if not isinstance(self.positive, bool | np.bool_):
            raise ValueError(f"positive must be True or False; got {self.positive!r}.")
        if self.noise is not None:
            check_not_negative(noise=self.noise)

    def _shape_of(self, size: int) -> tuple[int, ...]:
        sides = np.array(size if self.shape is None else self.shape, object, ndmin=1).tolist()
        is_whole = all(isinstance(side, Integral) and (int(side) > 0 or side == -1) for side in sides)
        if not (is_whole and 1 <= len(sides) <= 3 and sides.count(-1) <= 1):
            raise ValueError(f"shape must be one, two or three positive integers; got {self.shape!r}.")
        shape = tuple(size // -math.prod(sides) if side == -1 else int(side) for side in sides)
        if math.prod(shape) != size:
            raise ValueError(f"shape={self.shape!r} does not fit A, which takes a signal of {size:,} values.")
        return shape

    def _basis_operator(self, size: int) -> Operator | None:
        basis = None if self.basis is None else checked_operator(_plain(self.basis), "basis")
        if basis and basis.shape[0] != size:
            raise ValueError(
                f"basis has the shape {basis.shape}, so it gives {basis.shape[0]:,} values, but A takes "
                f"{size:,}. It must map coefficients to the signal."
            )
        return basis

    def _arguments_to_save(self) -> dict[str, Any]:
        arguments = super()._arguments_to_save()
        if self.basis is not None and not self._named_basis:
            arguments["basis"] = _UNSAVED_BASIS
        return arguments


def _plain(values: Any) -> Any:
    return with_nan(to_numpy(values))
