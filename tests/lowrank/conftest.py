from types import SimpleNamespace

import numpy as np
import pytest

from tacitfit.datasets import make_low_rank_entries


@pytest.fixture(scope="session")
def planted():
    """Makes a low-rank matrix: its entries, the same as a table with holes, and the whole truth."""

    def make(shape=(120, 80), rank=3, share=0.4, **options):
        count = round(share * shape[0] * shape[1])
        rows, columns, values, U, V = make_low_rank_entries(shape, rank, count, **options)
        table, truth = np.full(shape, np.nan), U @ V.T
        table[rows, columns] = values
        holes = np.isnan(table)
        return SimpleNamespace(
            entries=(rows, columns, values),
            table=table,
            truth=truth,
            holes=holes,
            error=lambda filled: np.sqrt(np.mean((np.asarray(filled) - truth)[holes] ** 2)),
            entry_error=lambda model: np.sqrt(
                np.mean((model.predict_entries(*np.nonzero(holes)) - truth[holes]) ** 2)
            ),
        )

    return make
