"""A dense X on a torch device, kept in its own type and widened to float64 a strip at a time."""

import threading
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from tacitfit._operators.dense_design import median_of_three, slices
from tacitfit._operators.design import Design
from tacitfit._operators.torch_device import device_memory, is_tensor, open_device, to_numpy
from tacitfit._threads import Workers

_STRIP_CELLS = {"cpu": 2**19, "cuda": 2**26}


class TorchDesign(Design):
    @device_memory()
    def __init__(self, X: Any, workers: Workers, device: Any) -> None:
        super().__init__((X.shape[0], X.shape[1]), workers)
        self._torch, self._device = open_device(device)
        self._X = self._sent(X).detach()
        self._one_pass_at_a_time = threading.Lock()

    @device_memory()
    def columns(self, indices: np.ndarray) -> np.ndarray:
        return to_numpy(self._X[:, self._sent(indices)].T.double().contiguous())

    @device_memory()
    def multiply(self, weights: np.ndarray) -> np.ndarray:
        sent = self._sent(weights)
        return to_numpy(sum(values @ sent[strip] for strip, values in self._strips(None)))

    def _typical_row(self, rows: np.ndarray) -> np.ndarray:
        return median_of_three(to_numpy(self._X[self._sent(rows)].double()))

    @device_memory()
    def _moments(self, shares: np.ndarray, shift: np.ndarray, highest: int) -> np.ndarray:
        sent, stack, powers = self._sent(shares), self._torch.stack, range(1, highest + 1)
        parts = [stack([sent @ values**power for power in powers]) for _, values in self._strips(shift)]
        return to_numpy(self._torch.cat(parts, dim=2))

    @device_memory()
    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        sent = self._sent(vectors)
        return to_numpy(self._torch.cat([sent @ values for _, values in self._strips(shift)], dim=1))

    def _sent(self, array: Any) -> Any:
        if not is_tensor(array) and (min(array.strides) < 0 or not array.dtype.isnative):
            array = np.array(array, array.dtype.newbyteorder("="))  # torch reads neither
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # nothing here writes
            return self._torch.as_tensor(array, device=self._device)

    def _strips(self, shift: np.ndarray | None) -> Iterator[tuple[slice, Any]]:
        """Runs of columns, less `shift`. While they last, torch has the threads that `n_jobs` allows."""
        sent = None if shift is None else self._sent(shift)
        with self._one_pass_at_a_time:
            threads = self._torch.get_num_threads()
            self._torch.set_num_threads(self.workers.count)
            try:
                for strip in slices(self.shape[1], max(_STRIP_CELLS[self._device.type] // self.shape[0], 16)):
                    values = self._X[:, strip].double()
                    yield strip, values if sent is None else values - sent[strip]
            finally:
                self._torch.set_num_threads(threads)
