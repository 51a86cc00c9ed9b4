"""Putting a dense X from this machine on the current Dask cluster."""

import os
from typing import Any

import numpy as np

from tacitfit._extras import require

_BLOCK_BYTES = 2**27


def spread_matrix(X: Any) -> Any:
    """Return X as a Dask array in blocks of columns. The workers read a .npy file themselves."""
    client = require("distributed", extra="dask", purpose='device="dask"').default_client()
    import dask.array

    source = _SharedFile(X, client) if isinstance(X, np.memmap) else np.asarray(X)
    n_blocks = max(len(client.nthreads()), X.shape[0] * X.shape[1] * source.dtype.itemsize // _BLOCK_BYTES)
    chunks = (-1, -(-X.shape[1] // n_blocks))
    return dask.array.from_array(source, chunks, name=False, meta=np.empty((0, 0), source.dtype))


class _SharedFile:
    """A mapped array that travels as its file's name."""

    def __init__(self, X: np.memmap, client: Any) -> None:
        self.shape, self.dtype, self.ndim = X.shape, X.dtype, X.ndim
        self._path = os.path.abspath(str(X.filename))
        self._is_transposed = X.strides != np.load(self._path, mmap_mode="r").strides
        if not all(client.run(os.path.isfile, self._path).values()):
            raise ValueError(f"Some workers cannot see {self._path}. Put it on a shared disk.")

    def __getitem__(self, block: Any) -> np.ndarray:
        stored = np.load(self._path, mmap_mode="r")
        return np.array((stored.T if self._is_transposed else stored)[block])
