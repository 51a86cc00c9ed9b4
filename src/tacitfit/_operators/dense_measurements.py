"""Dense measurements spread over threads, or held on a torch device."""

from typing import Any

import numpy as np

from tacitfit._operators.measurements import DenseMatrices, Measurements
from tacitfit._operators.torch_device import open_device
from tacitfit._threads import Workers

# Blocks do not depend on the number of threads, so neither does the rounding.
_BLOCK_NUMBERS = 1 << 21
# BLAS multiplies a matrix by this few vectors faster one at a time.
_FEW_VECTORS = 3


class ThreadedMatrices(Measurements):
    def __init__(self, dense: DenseMatrices, workers: Workers) -> None:
        self.shape, self.count, self._flat, self._workers = dense.shape, dense.count, dense.flat, workers
        size = max(16, _BLOCK_NUMBERS // dense.flat.shape[1])
        self._spans = [slice(first, first + size) for first in range(0, self.count, size)]

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        return np.concatenate(self._workers.map(lambda span: self._flat[span] @ matrix.ravel(), self._spans))

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        parts = self._workers.map(lambda span: values[span] @ self._flat[span], self._spans)
        return sum(parts[1:], parts[0]).reshape(self.shape)

    def premultiplied(self, vectors: np.ndarray, transpose: bool) -> np.ndarray:
        matrices, vectors = self._flat.reshape(self.count, *self.shape), np.ascontiguousarray(vectors)
        matrices = matrices.mT if transpose else matrices
        if len(vectors) <= _FEW_VECTORS:
            vectors, matrices = vectors[:, None], matrices[:, None]
        products = np.concatenate(self._workers.map(lambda span: vectors @ matrices[span], self._spans))
        return products.reshape(self.count, len(vectors), -1)


class DeviceMatrices(Measurements):
    def __init__(self, dense: DenseMatrices, device: Any) -> None:
        self.shape, self.count = dense.shape, dense.count
        self._torch, self._device = open_device(device)
        self._flat = self._sent(dense.flat)

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        return (self._flat @ self._sent(matrix.ravel())).numpy(force=True)

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        return (self._sent(values) @ self._flat).numpy(force=True).reshape(self.shape)

    def premultiplied(self, vectors: np.ndarray, transpose: bool) -> np.ndarray:
        matrices = self._flat.reshape(self.count, *self.shape)
        return (self._sent(vectors) @ (matrices.mT if transpose else matrices)).numpy(force=True)

    def _sent(self, array: np.ndarray) -> Any:
        return self._torch.from_numpy(np.require(array, requirements=["C", "W"])).to(self._device)


def placed(measurements: Measurements, workers: Workers, device: Any) -> Measurements:
    """`measurements`, with their products run where `n_jobs` and `device` say."""
    if isinstance(measurements, DenseMatrices):
        return (
            ThreadedMatrices(measurements, workers)
            if device is None
            else DeviceMatrices(measurements, device)
        )
    if device is not None:
        raise ValueError("device is for dense measurements only: an array of shape (m, rows, columns).")
    return measurements
