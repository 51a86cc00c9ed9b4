"""`--scheduler`: connecting to a Dask cluster, and putting the data on it."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._extras import require
from tacitfit._features.joined import Joined
from tacitfit._operators.genotypes import Genotypes

_CONNECT_SECONDS = 10
_BLOCK_BYTES = 2**27


@contextmanager
def cluster_client(address: str | None) -> Iterator[Any]:
    """The client, which is Dask's default while the block runs, or None if there is no address."""
    if address is None:
        yield None
        return
    distributed = require("distributed", extra="dask", purpose="--scheduler")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(f"--scheduler: no Dask scheduler answers at {address} ({error}).") from error
    with client:
        if not client.nthreads():
            raise ValueError(f"--scheduler: the cluster at {address} has no workers.")
        yield client


def spread_matrix(X: Any, client: Any) -> Any:
    """X as a Dask array in blocks of columns. The workers read a .npy file themselves."""
    import dask.array

    if isinstance(X, Joined):
        return dataclasses.replace(X, matrix=spread_matrix(X.matrix, client))
    if sp.issparse(X) or isinstance(X, Genotypes):
        raise ValueError("--scheduler takes dense data. Leave it out for a sparse matrix or a .bed file.")
    source = _SharedFile(X, client) if isinstance(X, np.memmap) else np.asarray(X)
    n_blocks = max(len(client.nthreads()), X.shape[0] * X.shape[1] * source.dtype.itemsize // _BLOCK_BYTES)
    chunks = (-1, -(-X.shape[1] // n_blocks))
    return dask.array.from_array(source, chunks, name=False, meta=np.empty((0, 0), source.dtype))


def spread_columns(columns: Sequence[np.ndarray], client: Any) -> list[Any]:
    """Equally long columns as those of one Dask DataFrame."""
    import dask.dataframe

    frame = pd.DataFrame({str(position): column for position, column in enumerate(columns)})
    spread = dask.dataframe.from_pandas(frame, npartitions=sum(client.nthreads().values()))
    return [spread[name] for name in frame]


class _SharedFile:
    """A mapped array that travels as its file's name."""

    def __init__(self, X: np.memmap, client: Any) -> None:
        self.shape, self.dtype, self.ndim = X.shape, X.dtype, X.ndim
        self._path = os.path.abspath(str(X.filename))
        self._is_transposed = X.strides != np.load(self._path, mmap_mode="r").strides
        if not all(client.run(os.path.isfile, self._path).values()):
            raise ValueError(f"--scheduler: some workers cannot see {self._path}. Put it on a shared disk.")

    def __getitem__(self, block: Any) -> np.ndarray:
        stored = np.load(self._path, mmap_mode="r")
        return np.array((stored.T if self._is_transposed else stored)[block])
