"""Matrix sensing as a problem for the flow: each step is a damped Gauss-Newton step."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, svd

from tacitfit._lowrank.flow.model import Model
from tacitfit._lowrank.flow.recording import Fold
from tacitfit._lowrank.flow.stepping import LEAST_LOSS
from tacitfit._lowrank.sensing.instrument import Instrument

# Conjugate gradient steps: a few while the flow's steps are short, and more for a step to a minimum.
_FEW, _MANY = 4, 30
# Up to this many unknowns, forming the Jacobian and factorizing costs less than those many steps.
_MOST_DIRECT = 600


class Sensing:
    """The mean squared error of the measurements of X against `values`, over those that are `used`."""

    alternates = False

    def __init__(self, instrument: Instrument, values: np.ndarray, used: np.ndarray) -> None:
        self._instrument, self._values, self._used, self._psd = instrument, values, used, instrument.psd
        self.count = int(np.count_nonzero(used))
        self._gain = instrument.gain * self.count / len(used)
        self.null = Model.zero(instrument.shape, np.float64)
        self._known = self.null, -values
        self._solver: Callable[[np.ndarray], np.ndarray] | None = None
        self.null_loss = self._loss(self.null)
        self.size = math.sqrt(max(self.null_loss, LEAST_LOSS) * len(values) / instrument.gain)
        self.preconditioners = [np.ones(size) for size in instrument.shape[: 1 if self._psd else 2]]
        self.clock = 1 / 4 if self._psd else 1 / 2
        self.time_unit = 1 / (self._gain * self.size)

    @cached_property
    def first_step(self) -> float:
        return 1 / max(float(np.linalg.norm(self._adjoint(self._values), 2)), 1e-12 / self.time_unit)

    def advance(self, model: Model, loss: float, length: float) -> tuple[Model, float]:
        """Solve `(1 / length + J.T J) move = gradient`, the linearly implicit Euler step."""
        return self._moved(model, self._iterated_move(model, length, _FEW))

    def settle(self, model: Model, loss: float, length: float) -> tuple[Model, float]:
        """The same step, solved closely enough to be of any length, and cut back if it overshoots."""
        if self._solver is None:
            self._solver = self._direct_solver(model, length)
        move = (
            self._solver(self.residuals(model)) if self._solver else self._iterated_move(model, length, _MANY)
        )
        for share in (1, 1 / 2, 1 / 4, 1 / 16, 0):
            moved, moved_loss = self._moved(model, share * move)
            if moved_loss <= loss:
                break
        # Close to an exact fit the factors hardly move, so their Jacobian serves again.
        if not moved_loss < 0.01 * loss < 1e-5 * self.null_loss:
            self._solver = None
        return moved, moved_loss

    def widened(self, model: Model) -> tuple[Model, float]:
        """Add one more column: the direction that would enter next, at the size that fits best."""
        residuals = self.residuals(model)
        descent = -self._adjoint(residuals)
        if self._psd:
            left = right = lapack.dsyevr(descent, range="I", il=len(descent), iu=len(descent))[1][:, :1]
        else:
            lefts, _, rights = svd(descent, full_matrices=False, check_finite=False)
            left, right = lefts[:, :1], rights[:1].T
        image = self._instrument.apply(left @ right.T)
        size = max(np.vdot(left, descent @ right), 0) / (image @ (image * self._used) or 1)
        pairs = zip(model.factors, (left, right), strict=True)
        model = model.with_factors(
            [np.hstack([factor, math.sqrt(size) * column]) for factor, column in pairs]
        )
        self._known, self._solver = (model, residuals + size * image), None
        return model, self._loss(model)

    def tidied(self, model: Model) -> Model:
        return model

    def residuals(self, model: Model) -> np.ndarray:
        """Remembered for the latest model: they give its loss, its held-out errors and its gradient."""
        if self._known[0] is not model:
            self._known = model, self._instrument.apply(model.product()) - self._values
        return self._known[1]

    def _loss(self, model: Model) -> float:
        residuals = self.residuals(model)
        return float(residuals @ (residuals * self._used)) / self.count

    def _adjoint(self, residuals: np.ndarray) -> np.ndarray:
        return self._instrument.adjoint(self._used * residuals)

    def _moved(self, model: Model, move: np.ndarray) -> tuple[Model, float]:
        left, right = model.factors
        left = left - move[: len(left)]
        model = model.with_factors([left] if self._psd else [left, right - move[len(left) :]])
        return model, self._loss(model)

    def _direct_solver(self, model: Model, length: float) -> Callable[[np.ndarray], np.ndarray] | None:
        """What turns residuals into a move, if the Jacobian is small and quick to form."""
        is_small = model.width * sum(map(len, self.preconditioners)) <= _MOST_DIRECT
        if not is_small or (jacobian := self._instrument.jacobian(*model.factors)) is None:
            return None
        rows = jacobian.reshape(len(jacobian), -1)[self._used]
        system = rows.T @ rows
        # U stands in U @ U.T twice, so the measurements change twice as fast as the gradient's J says.
        uses = 2 if self._psd else 1
        system.flat[:: len(system) + 1] += 1 / (uses * length) + 1e-12 * system.trace()
        root = lapack.dpotrf(system.T, overwrite_a=True, clean=False)[0]
        return lambda residuals: (
            lapack.dpotrs(root, residuals[self._used] @ rows / uses)[0].reshape(model.width, -1).T
        )

    def _iterated_move(self, model: Model, length: float, steps: int) -> np.ndarray:
        left, right = model.factors

        def pull(residuals: np.ndarray) -> np.ndarray:
            matrix = self._adjoint(residuals)
            return matrix @ left if self._psd else np.vstack([matrix @ right, matrix.T @ left])

        def system(move: np.ndarray) -> np.ndarray:
            change = move[: len(left)] @ right.T + left @ move[-len(right) :].T
            return move / length + pull(self._instrument.apply(change))

        curvature = self._gain * np.sum([np.einsum("iq,iq->q", side, side) for side in (left, right)], 0) / 2
        return _conjugate_gradients(system, pull(self.residuals(model)), 1 / length + curvature, steps)


def _conjugate_gradients(
    system: Callable[[np.ndarray], np.ndarray], target: np.ndarray, diagonal: np.ndarray, steps: int
) -> np.ndarray:
    solution, direction = np.zeros_like(target), target / diagonal
    first = size = np.vdot(target, direction)
    for _ in range(steps):
        if size <= 1e-3 * first:
            break
        image = system(direction)
        length = size / np.vdot(direction, image)
        solution, target = solution + length * direction, target - length * image
        size, last = np.vdot(target, target / diagonal), size
        direction = target / diagonal + size / last * direction
    return solution


@dataclass(frozen=True)
class SensingData:
    instrument: Instrument
    values: np.ndarray
    held_share: float = 0.0
    seed: int = 0

    def whole(self) -> Sensing:
        return Sensing(self.instrument, self.values, np.ones(len(self.values), bool))

    def folds(self) -> list[Fold]:
        count = len(self.values)
        is_held = np.random.default_rng(self.seed).permutation(count) < self.held_share * count
        if is_held.all():
            return []
        problem = Sensing(self.instrument, self.values, ~is_held)
        return [Fold(problem, lambda model: problem.residuals(model)[is_held])]
