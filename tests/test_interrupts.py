"""Ctrl-C is raised at the next line of Python, and numba crashes if that line is its own."""

import sys
from pathlib import Path

import numba
import numpy as np
import pytest
import scipy.sparse as sp

from tacitfit import MatrixCompleter, SparseClassifier, SparseCox, SparseRegressor, sparse_path
from tacitfit.datasets import make_low_rank_entries, make_sparse_problem
from tacitfit.descent import sparse_descent

X, Y, _ = make_sparse_problem(60, 120, 10, noise=3, entries="normal")
USERS, ITEMS, VALUES, _, _ = make_low_rank_entries((60, 40), 2, 1200, noise=0.3)
CALLS = {
    "regressor": lambda: SparseRegressor().fit(X, Y),
    "sparse groups": lambda: SparseRegressor(feature_groups=np.arange(120) // 3).fit(sp.csc_array(X), Y),
    "classifier": lambda: SparseClassifier().fit(X, np.digitize(Y, [-1, 1])),
    "cox": lambda: SparseCox().fit(X, np.column_stack([np.exp(Y / 4), np.ones(60)])),
    "path": lambda: sparse_path(X, Y),
    "descent": lambda: sparse_descent(X, Y, n_iter=100, step=1e-3),
    "ratings": lambda: MatrixCompleter().fit_entries(USERS, ITEMS, VALUES).predict_entries(USERS, ITEMS),
    "table": lambda: MatrixCompleter().fit(X[:50]).transform(np.where(X > 0, X, np.nan)),
}


def numba_functions_run_by(call):
    call()  # compiles
    folder, names = str(Path(numba.__file__).parent), set()

    def note(frame, event, _):
        if frame.f_code.co_filename.startswith(folder):
            names.add(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        call()
    finally:
        sys.setprofile(None)
    return names


@pytest.mark.parametrize("name", CALLS)
def test_compiled_code_never_calls_back_into_python(name):
    assert numba_functions_run_by(CALLS[name]) == set()


def test_returning_an_array_would_be_seen():
    assert numba_functions_run_by(numba.njit(lambda: np.zeros(1)))
