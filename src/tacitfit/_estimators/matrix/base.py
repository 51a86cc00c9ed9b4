"""What the two matrix estimators share: their arguments, the facts of a fit, and its summary."""

import dataclasses
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from tacitfit._checks import check_count
from tacitfit._estimators.notebook import ShowsSummary
from tacitfit._estimators.rollback import rolling_back
from tacitfit._estimators.saving import Saveable
from tacitfit._estimators.summary import Summary
from tacitfit._features.origin import Origin
from tacitfit._flow.path import Path
from tacitfit._flow.progress import Meter, progress_meter
from tacitfit._flow.snapshots import Factors
from tacitfit._flow.stopping import check_stop
from tacitfit._lowrank.flow.model import Model, Pair
from tacitfit._lowrank.flow.recording import to_path
from tacitfit._lowrank.tuning.fitting import DEFAULT_MAX_RANK, Fit, MatrixSettings
from tacitfit._operators.torch_device import device_memory

# The completer's float32 factors hold the root of the start, and square it.
_LEAST_START = 1e-30


class MatrixEstimator(ShowsSummary, Saveable, BaseEstimator):
    init_scale: str | float
    stop: str | float
    max_rank: int | None
    psd: bool
    validation_fraction: float
    random_state: Any
    verbose: bool
    _origin: Origin | None

    _saved: ClassVar[tuple[str, ...]] = (
        "singular_values_",
        "rank_",
        "init_scale_",
        "stop_time_",
        "_tuning_rmse",
        "_rank_threshold",
    )
    _can_vanish = False

    def summary(self) -> Summary:
        """Describe the fit in words: its size, its expected error, and what was found in the data."""
        check_is_fitted(self)
        facts, notes = self._sizes() | {"rank": self.rank_} | self._error_facts(), self._notes()
        if self._tuning_rmse is not None and not self._error_facts():
            facts["tuning RMSE"] = self._tuning_rmse
            notes.append(
                "The tuning RMSE chose the model, so it flatters it. Score on values kept from the fit."
            )
        if self.max_rank is None and self.rank_ == DEFAULT_MAX_RANK:
            notes.append("The rank is at its default limit; a larger max_rank may fit better.")
        return Summary(f"{type(self).__name__}: a matrix of rank {self.rank_}", facts, notes=notes)

    def _sizes(self) -> dict[str, Any]:
        raise NotImplementedError

    def _error_facts(self) -> dict[str, float]:
        return {}

    def _notes(self) -> list[str]:
        return []

    def _settings(self) -> MatrixSettings:
        """The checked arguments."""
        time, init_scale = check_stop(self.stop), self._checked_start()
        if time is not None and not init_scale:
            raise ValueError("A time for stop needs a positive number for init_scale, which sets the pace.")
        if self.max_rank is not None:
            check_count("max_rank", self.max_rank, 1)
        if not (isinstance(self.validation_fraction, Real) and 0 < self.validation_fraction < 1):
            raise ValueError(
                f"validation_fraction must be between 0 and 1; got {self.validation_fraction!r}."
            )
        check_switch("psd", self.psd)
        seed = self.random_state
        if not isinstance(seed, Integral) or seed < 0:
            seed = check_random_state(seed).randint(2**31)
        return MatrixSettings(
            init_scale, time or self.stop, self.max_rank, self.validation_fraction, int(seed)
        )

    def _checked_start(self) -> float | None:
        scale = self.init_scale
        if isinstance(scale, str) and scale == "auto":
            return None
        if isinstance(scale, Real) and (
            _LEAST_START <= float(scale) <= 1 or (scale == 0 and self._can_vanish)
        ):
            return float(scale)
        raise ValueError(f'init_scale must be "auto" or from {_LEAST_START} to 1; got {scale!r}.')

    @contextmanager
    def _fitting(self) -> Iterator[Meter]:
        """A fit that is refused or interrupted leaves the model that was there before."""
        with rolling_back(self), device_memory(), progress_meter(self.verbose, type(self).__name__) as meter:
            self._origin = None
            yield meter

    def _keep(self, fit: Fit, unit: float, as_factors: Callable[[Model], Pair]) -> None:
        """What both estimators report of a fit to values that were divided by `unit`."""
        run = fit.chosen.run
        self.path_ = to_path(run.points, run.stop_reason, fit.best_index, unit, as_factors)
        self.singular_values_, self._rank_threshold = unit * fit.singular_values, unit * fit.rank_threshold
        self.rank_ = int(np.count_nonzero(fit.singular_values > fit.rank_threshold))
        self.init_scale_, self.stop_time_ = (
            fit.chosen.start.scale,
            float(self.path_.times[self.path_.best_index]),
        )
        self._tuning_rmse = None if fit.best_index is None else unit * math.sqrt(fit.loss)

    def _warn_if_cut_short(self, fit: Fit, stacklevel: int = 3) -> None:
        if fit.chosen.run.stop_reason.cut_short:
            message = f"The fit was {self.path_.stop_reason}, so it may be less accurate than the data allow."
            warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)

    def _path_to_save(self) -> Path:
        """Without its matrices, which would make the file many times larger."""
        assert isinstance(self.path_._points, Factors)
        return dataclasses.replace(self.path_, _points=Factors([], [], self.path_._points.spectra()))


def check_switch(name: str, value: object, *words: str) -> None:
    """`words` are further choices beside True and False."""
    if not isinstance(value, bool | np.bool_) and not (isinstance(value, str) and value in words):
        choices = "".join(f'"{word}", ' for word in words) + "True or False"
        raise ValueError(f"{name} must be {choices}; got {value!r}.")
