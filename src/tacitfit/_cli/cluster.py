"""`--scheduler`: connecting to a Dask cluster, and putting the data on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._extras import require

_CONNECT_SECONDS = 10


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


def spread_columns(columns: Sequence[np.ndarray], client: Any) -> list[Any]:
    """Equally long columns as those of one Dask DataFrame."""
    import dask.dataframe

    frame = pd.DataFrame({str(position): column for position, column in enumerate(columns)})
    spread = dask.dataframe.from_pandas(frame, npartitions=sum(client.nthreads().values()))
    return [spread[name] for name in frame]
