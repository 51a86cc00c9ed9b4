"""A loss as the engine sees it: data, and the addresses of its family's compiled routines.

Arrays are (outputs, rows). Every loss is zero at a perfect fit, and the squared loss carries a half.
"""

from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numba import typeof

from tacitfit._compiling import address_of, call_at, lean_inner, lean_kernel


class LossData(NamedTuple):
    target: np.ndarray
    share: np.ndarray
    """Each row's weight. It is 0 for a row that is held out, whose predictor may then be absurd."""
    offset: np.ndarray
    order: np.ndarray = np.empty(0, np.int64)
    """Whatever whole numbers the family needs, such as an order of the rows."""


class Derivatives(NamedTuple):
    row_loss: np.ndarray
    """These sum to the loss."""
    residual: np.ndarray
    """Minus the gradient."""
    curvature: np.ndarray
    """The diagonal of the Hessian, or a bound on it."""
    coupling: np.ndarray
    """The family's own rows, from which its `hessian` is made."""


class Loss(NamedTuple):
    data: LossData
    evaluate: int
    """The address of `routine(data, predictor, derivatives) -> loss`. The predictor leaves out the offset."""
    hessian: int
    """That of `routine(data, derivatives, vectors)`, which multiplies in place; 0 if it is the diagonal."""
    coupling_rows: int

    def with_share(self, share: np.ndarray) -> "Loss":
        return self._replace(data=self.data._replace(share=share))

    def new_derivatives(self) -> Derivatives:
        outputs, rows = self.data.offset.shape
        return Derivatives(
            np.empty(rows),
            np.empty((outputs, rows)),
            np.empty((outputs, rows)),
            np.empty((self.coupling_rows, rows)),
        )

    def at(self, predictor: np.ndarray) -> Derivatives:
        derivatives, whole = self.new_derivatives(), np.empty(self.data.offset.shape)
        whole[:] = predictor
        _evaluate(self, whole, derivatives)
        return derivatives

    def hessian_product(self, at: Derivatives, vectors: np.ndarray) -> np.ndarray:
        if not self.hessian:
            return at.curvature * vectors
        product = np.array(np.broadcast_to(vectors, at.residual.shape), float, order="C")
        _apply_hessian(self, at, product)
        return product


@cache
def addresses(evaluate: str, hessian: str | None) -> tuple[int, int]:
    """Compile or load the routines that a family names, and return their addresses."""
    line, table = np.empty(0), np.empty((0, 0))
    data, at = typeof(LossData(table, line, table)), typeof(Derivatives(line, table, table, table))
    second = address_of(_named(hessian), data, at, typeof(table)) if hessian else 0
    return address_of(_named(evaluate), data, typeof(table), at), second


def _named(routine: str) -> Any:
    module, function = routine.split(".")
    return getattr(import_module(f"{__package__}.{module}"), function)


@lean_inner
def apply_hessian(loss: Loss, at: Derivatives, vectors: np.ndarray) -> None:
    if loss.hessian:
        call_at(loss.hessian, (loss.data, at, vectors))
        return
    curvature = at.curvature
    for k in range(len(vectors)):
        for i in range(vectors.shape[1]):
            vectors[k, i] *= curvature[k, i]


@lean_kernel
def _evaluate(loss: Loss, predictor: np.ndarray, out: Derivatives) -> None:
    call_at(loss.evaluate, (loss.data, predictor, out))


@lean_kernel
def _apply_hessian(loss: Loss, at: Derivatives, vectors: np.ndarray) -> None:
    apply_hessian(loss, at, vectors)
