"""The completion problems, each split into given entries and test cells."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from benchmarks.measuring import load_shared
from tacitfit import MatrixCompleter
from tacitfit._lowrank.completion.holdouts import holdout_for
from tacitfit.datasets import make_low_rank_entries

RATINGS = ("jester5k", "filmtrust", "movietweetings100k")
HIDDEN_SHARES = {"wheat_kinship": 0.8, "hangzhou_metro": 0.7, "canada_temperature": 0.7, "mnist500": 0.5}
REAL = (*RATINGS, *HIDDEN_SHARES)
SIMULATED = {
    "rank 10, no noise": {},
    "rank 10, noise 0.5": {"noise": 0.5},
    "rank 10, noise 0.5, power law": {"noise": 0.5, "power_law": 0.8},
}


@dataclass(frozen=True)
class Split:
    shape: tuple[int, int]
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    test_rows: np.ndarray
    test_columns: np.ndarray
    test_values: np.ndarray
    is_table: bool = False
    is_real: bool = True

    @property
    def held(self):
        """The entries that tacitfit holds out by default. The peers are tuned on the same ones."""
        defaults = MatrixCompleter()
        holdout = holdout_for(len(self.values), defaults.validation_fraction, defaults.random_state)
        return holdout.picks(self.rows, self.columns)

    def table(self, used=slice(None)):
        table = np.full(self.shape, np.nan)
        table[self.rows[used], self.columns[used]] = self.values[used]
        return table

    def given(self):
        """The input as a user would hold it: a table with holes, or a sparse matrix."""
        return (
            self.table()
            if self.is_table
            else sp.coo_array((self.values, (self.rows, self.columns)), self.shape)
        )

    def rmse(self, predictions):
        """Every method's predictions of real data are first clipped to the given values' range."""
        if self.is_real:
            predictions = np.clip(predictions, self.values.min(), self.values.max())
        return float(np.sqrt(np.mean((predictions - self.test_values) ** 2)))


def simulated(name, seed):
    """Scored against the noiseless truth, on cells drawn evenly from those not given."""
    rows, columns, values, U, V = make_low_rank_entries(**SIMULATED[name], random_state=seed)
    is_missing = np.ones((len(U), len(V)), bool)
    is_missing[rows, columns] = False
    test = np.random.default_rng(seed).permutation(np.argwhere(is_missing))[:100_000].T
    return Split(is_missing.shape, rows, columns, values, *test, (U @ V.T)[*test], is_real=False)


def real(name, seed):
    data, random = load_shared(name), np.random.default_rng(seed)
    if name in HIDDEN_SHARES:
        return hidden(data["M"], random.random(data["M"].shape) < HIDDEN_SHARES[name])
    entries = data["row"], data["col"], data["value"].astype(float)
    is_test = random.random(len(data["value"])) < 0.1
    given, test = ([part[chosen] for part in entries] for chosen in (~is_test, is_test))
    return Split(tuple(data["shape"].tolist()), *given, *test)


def with_gaps(name, length, seed):
    """A sensor table in which each station loses 30% of its stretches of `length` readings."""
    table = load_shared(name)["M"]
    lost = np.random.default_rng(seed).random((len(table), table.shape[1] // length + 1)) < 0.3
    return hidden(table, lost.repeat(length, axis=1)[:, : table.shape[1]])


def hidden(table, is_hidden):
    given, test = ((*np.nonzero(cells), table[cells].astype(float)) for cells in (~is_hidden, is_hidden))
    return Split(table.shape, *given, *test, is_table=True)
