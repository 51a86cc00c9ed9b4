"""Wherever X is kept, the model is the one that memory gives."""

import os
import signal
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kurtosis

from tacitfit import SparseClassifier, SparseRegressor
from tacitfit._features.as_design import as_design
from tacitfit._threads import Workers
from tacitfit.datasets import make_sparse_problem


def as_memmap(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r"), None


def as_dask(chunks):
    return lambda X, _: (pytest.importorskip("dask.array").from_array(X, chunks), None)


def on_gpu(X, _):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no GPU")
    return X, "cuda"


BACK_ENDS = {
    "fortran": lambda X, _: (np.asfortranarray(X), None),
    "strided": lambda X, _: (X[::-1, ::-1].copy()[::-1, ::-1], None),
    "csr": lambda X, _: (sp.csr_matrix(X), None),
    "csc": lambda X, _: (sp.csc_array(X), None),
    "memmap": as_memmap,
    "dask rows": as_dask((45, -1)),
    "dask columns": as_dask((-1, 70)),
    "dask tiles": as_dask((45, 110)),
    "torch": lambda X, _: (X, pytest.importorskip("torch").device("cpu")),
    "tensor": lambda X, _: (pytest.importorskip("torch").tensor(X), "cpu"),
    "tensor without device": lambda X, _: (pytest.importorskip("torch").tensor(X), None),
    "gpu": on_gpu,
}


@pytest.fixture(params=BACK_ENDS)
def back_end(request, tmp_path):
    return lambda X: BACK_ENDS[request.param](X, tmp_path)


def genotypes(true_weights):
    random = np.random.default_rng(0)
    X = random.binomial(2, 0.08, (120, 200)).astype(np.int8)
    return X, X[:, :true_weights] @ random.choice([-1.0, 1.0], true_weights) + 0.2 * random.normal(size=120)


def assert_same_model(model, expected):
    assert_array_equal(model.support_, expected.support_)
    assert model.path_.best_index == expected.path_.best_index
    assert model.stop_time_ == pytest.approx(expected.stop_time_, rel=1e-9)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-6)


def test_operators_agree_with_numpy(back_end):
    X, _ = genotypes(1)
    kept, device = back_end(X)
    design, random = as_design(kept, Workers(), device), np.random.default_rng(1)
    weights, vectors = random.normal(size=(200, 2)), random.normal(size=(3, 120))
    assert_allclose(design.multiply(weights), X @ weights, atol=1e-12)
    assert_allclose(design.correlate(vectors), vectors @ X, atol=1e-12)
    assert_allclose(design.variances(np.full((1, 120), 1 / 120), centre=True)[0], X.var(axis=0), atol=1e-12)
    assert_allclose(design.kurtoses(np.full((1, 120), 1 / 120), centre=True)[0], kurtosis(X, fisher=False))
    assert_array_equal(sp.csr_array(design.columns(np.array([3, 150]))).toarray(), X[:, [3, 150]].T)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("rows", "columns", "count"), [(101, 2051, 2), (1030, 104, 6), (20_001, 5, 7), (7, 15_000, 24)]
)
def test_the_kernels_for_a_large_array_agree_with_numpy(rows, columns, count, order):
    random = np.random.default_rng(0)
    X = np.asarray(5 + random.normal(size=(rows, columns)), order=order)
    shares, weights = random.dirichlet(np.ones(rows), count), random.random((columns, count))
    design = as_design(X, Workers())
    assert design._suits_kernels
    assert_allclose(design.variances(shares, centre=True), shares @ X**2 - (shares @ X) ** 2)
    assert_allclose(design.correlate(shares), shares @ X)
    assert_allclose(design.multiply(weights), X @ weights)
    centred = X - shares[0] @ X
    expected = shares[0] @ centred**4 / (shares[0] @ centred**2) ** 2
    assert_allclose(design.kurtoses(shares, centre=True)[0], expected)


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("column", [150, 1002])
def test_the_kernels_find_a_value_that_is_not_finite(value, name, column):
    X, y, _ = make_sparse_problem(120, 1003)
    X[7, column] = value
    with pytest.raises(ValueError, match=f"{name}.* column {column}"):
        SparseRegressor().fit(X, y)


def test_the_kernels_lose_nothing_to_a_huge_mean():
    X, y, _ = make_sparse_problem(120, 1003)
    assert_allclose(SparseRegressor().fit(X + 1.7e12, y).coef_, SparseRegressor().fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize(("true_weights", "dense"), [(4, False), (200, True)])
def test_the_model_is_the_same(back_end, true_weights, dense):
    X, y = genotypes(true_weights)
    expected = SparseRegressor().fit(X.astype(float), y)
    kept, device = back_end(X)
    model = SparseRegressor(device=device).fit(kept, y)
    assert (expected.init_scale_ == np.inf) == dense
    assert_same_model(model, expected)
    assert_allclose(model.predict(kept), expected.predict(X), atol=1e-5)


def test_the_ensemble_is_the_same(back_end):
    X, y = genotypes(200)
    kept, device = back_end(X)
    expected = SparseRegressor(ensemble=True).fit(X.astype(float), y)
    assert len(expected.ensemble_) > 1
    assert_allclose(
        SparseRegressor(ensemble=True, device=device).fit(kept, y).coef_, expected.coef_, atol=1e-4
    )


def test_nan_is_named(back_end):
    X, y, _ = make_sparse_problem(120, 200)
    X[7, 150] = np.nan
    kept, device = back_end(X)
    with pytest.raises(ValueError, match="NaN, in column 150"):
        SparseRegressor(device=device).fit(kept, y)


def test_a_huge_mean_loses_nothing(back_end):
    X, y, _ = make_sparse_problem(120, 200)
    kept, device = back_end(X + 1.7e12)
    assert_allclose(
        SparseRegressor(device=device).fit(kept, y).coef_, SparseRegressor().fit(X, y).coef_, atol=1e-6
    )


@pytest.mark.parametrize("true_weights", [4, 40, 200])
def test_threads_change_nothing(true_weights):
    X, y = genotypes(true_weights)
    one, two = (SparseClassifier(n_jobs=n_jobs).fit(X, y > np.median(y)) for n_jobs in (1, 2))
    assert_array_equal(one.coef_, two.coef_)


def test_a_gpu_that_is_not_there_is_named():
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match="no such GPU"):
        SparseRegressor(device="cuda:99").fit(*genotypes(4))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="'torch' extra"):
        SparseRegressor(device="cpu").fit(*genotypes(4))


def test_a_killed_worker_changes_nothing(monkeypatch):
    distributed, da = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    from tacitfit._operators.dask_design import DaskDesign

    X, y = genotypes(4)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        correlate, killed = DaskDesign._correlate, []

        def kill_then_correlate(design, *arguments):
            if design.passes == 3:
                holder = next(iter(client.who_has(distributed.futures_of(design._X)).values()))[0]
                killed.append(client.run(os.getpid, workers=[holder])[holder])
                os.kill(killed[0], signal.SIGKILL)
            return correlate(design, *arguments)

        monkeypatch.setattr(DaskDesign, "_correlate", kill_then_correlate)
        model = SparseRegressor().fit(da.from_array(X, (60, 50)), y)
    assert len(killed) == 1
    assert_same_model(model, SparseRegressor().fit(X, y))
