"""The large-start limit: plain gradient flow on w, which acts like ridge and selects nothing.

It does not depend on the basis, so each fold runs on its principal components. There are no more of
those than rows, and they keep Newton's system close to diagonal.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from tacitfit._operators.design import Design
from tacitfit._sparse.path.column_store import View
from tacitfit._sparse.path.fold_flow import Flow, FoldFlow, Stretch, advance_all
from tacitfit._sparse.path.lockstep import Round
from tacitfit._sparse.path.problem import Problem
from tacitfit._sparse.step.columns import Columns

CHEAP_TO_FACTOR = 1000
"""The shorter side of X."""
_CELLS_ALWAYS_ALLOWED = 2**25
_MOST_PRODUCTS = 1e11
_STEPS_PER_ROUND = 6


def fits_budget(design: Design, folds: int) -> bool:
    """Whether the folds' components are small beside X, and quick enough to find."""
    rows, columns = design.shape
    cells = rows * min(rows, columns)
    return (
        folds * cells <= max(_CELLS_ALWAYS_ALLOWED, design.stored_cells) and cells * columns <= _MOST_PRODUCTS
    )


def _spectrum(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(matrix)
    real = values > 1e-13 * values.max(initial=0)
    return values[real], vectors[:, real]


def _as_arrays(view: View) -> tuple[np.ndarray, np.ndarray]:
    if not view.train.is_sparse:
        return view.train.dense, view.scored.dense
    identity = np.eye(len(view.scale))
    return view.train.predict(identity), view.scored.predict(identity)


class Components:
    """One fold's free columns, followed by the principal components of the others."""

    def __init__(self, problem: Problem, f: int) -> None:
        self._problem, self._fold = problem, problem.folds[f]
        self._rows = self._fold.train, self._fold.loss.share, self._fold.scorer.rows
        self._scale = problem.scales[f].copy()
        self._scale[problem.layout.kept] = 0.0
        self._free = problem.store.view(problem.free, *self._rows)
        components = self._from_kernel() if _is_wide(problem) else self._from_gram()
        self.train, self._scored = (
            np.vstack(pair) for pair in zip(_as_arrays(self._free), components, strict=True)
        )
        self.count = len(components[0])
        self._top_variance = float(np.max(np.square(components[0]) @ self._fold.loss.share, initial=0))

    def first_time(self) -> float:
        """Early enough that even the top component has moved only a little."""
        units = self._problem.units
        return 0.1 * units.variance / (self._top_variance * units.gradient)

    def _from_gram(self) -> tuple[np.ndarray, np.ndarray]:
        train, scored = _as_arrays(self._problem.store.view(self._problem.layout.members, *self._rows))
        self._basis = _spectrum((train * self._fold.loss.share) @ train.T)[1]
        return self._basis.T @ train, self._basis.T @ scored

    def _from_kernel(self) -> tuple[np.ndarray, np.ndarray]:
        train, share, scored = self._rows
        kernel = self._problem.design.kernel(self._scale)[train]
        if self._problem.scaling.centre:
            kernel -= share @ kernel
            kernel -= (kernel[:, train] @ share)[:, None]
        root = np.sqrt(share)[:, None]
        values, vectors = _spectrum(root * kernel[:, train] * root.T)
        self._basis = root * vectors / np.sqrt(values)
        return (vectors * np.sqrt(values) / root).T, self._basis.T @ kernel[:, scored]

    def view(self, indices: np.ndarray, train: np.ndarray, share: np.ndarray, scored: np.ndarray) -> View:
        count = len(indices)
        return View(Columns(self.train[:count]), Columns(self._scored[:count]), np.ones(count))

    def to_columns(self, weights: np.ndarray, flow: FoldFlow) -> np.ndarray:
        """Weights (vectors, free columns and components) as weights on the raw columns of X."""
        problem, free = self._problem, len(self._problem.free)
        combined = weights[:, free:] @ self._basis.T
        if _is_wide(problem):
            coefs = problem.correlate([flow], [combined])[0] * self._scale**2
        else:
            coefs = np.zeros((len(weights), len(self._scale)))
            coefs[:, problem.layout.members] = combined * self._scale[problem.layout.members]
        coefs[:, problem.layout.kept] = (weights[:, :free] * self._free.scale)[
            :, free - len(problem.layout.kept) :
        ]
        return coefs


def _is_wide(problem: Problem) -> bool:
    return problem.design.shape[1] > problem.design.shape[0]


class DenseLimit:
    out_of_memory = False

    def __init__(self, problem: Problem, flow: Flow) -> None:
        self._problem, self.flow = problem, flow
        if not _is_wide(problem):
            problem.store.fetch(problem.layout.members)
        self._components: list[Components | None] = [None] * len(problem.folds)
        self._folds: list[FoldFlow] = []

    def components(self, f: int) -> Components:
        found = self._components[f] = self._components[f] or Components(self._problem, f)
        return found

    def start(self, f: int) -> FoldFlow:
        fold = FoldFlow(self._problem.folds[f], self.components(f), self._problem.free)
        each = np.arange(self.components(f).count)
        fold.join(each, each, np.ones_like(each))
        return fold

    def first_time(self) -> float:
        """That of the full fit. The run needs every fold's components, so the threads find them together."""
        return self._problem.design.workers.map(self.components, range(len(self._components)))[
            -1
        ].first_time()

    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        self._folds = [self.start(f) for f in range(len(self._components))]
        yield np.zeros(1), [fold.stay(self.flow.blends) for fold in self._folds]
        for begin in range(0, len(times), _STEPS_PER_ROUND):
            steps = times[begin : begin + _STEPS_PER_ROUND]
            stretches = advance_all(self._folds, self.flow, steps, self._problem.design.workers)
            for fold, stretch in zip(self._folds, stretches, strict=True):
                fold.state = stretch.end
            yield steps, stretches

    def coefs(self, stretches: list[Stretch], blend: float) -> sp.csr_array:
        """The full fit's weights on the raw columns: one row per time, outputs by columns."""
        weights = np.concatenate([stretch.blended(blend) for stretch in stretches]).swapaxes(1, 2)
        coefs = self.components(-1).to_columns(weights.reshape(-1, weights.shape[2]), self._folds[-1])
        return sp.csr_array(coefs.reshape(len(weights), -1))
