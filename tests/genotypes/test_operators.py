"""Genotypes and joined columns do what NumPy does with the whole matrix."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from tacitfit import SparseRegressor
from tacitfit._features.as_design import as_design, check_design
from tacitfit._features.joined import join_columns
from tacitfit._features.variants import Variants
from tacitfit._io.plink.fileset import read_plink
from tacitfit._operators import genotype_design
from tacitfit._threads import worker_threads


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(genotype_design, "_BLOCK_BYTES", 4000)


def assert_acts_as(X, dense):
    random, (rows, width) = np.random.default_rng(1), dense.shape
    shares, vectors = random.dirichlet(np.ones(rows), 3), random.normal(size=(11, rows))
    vectors -= vectors.mean(axis=1, keepdims=True)
    weights, centred = random.normal(size=(width, 9)), dense - dense.mean(axis=0)
    with worker_threads(2) as workers:
        design = as_design(check_design(X), workers)
        variances = shares @ centred**2 - (shares @ centred) ** 2
        assert_allclose(design.variances(shares, centre=True), variances, atol=1e-9)
        assert_allclose(design.correlate(vectors), vectors @ centred, atol=1e-7)
        assert_allclose(design.multiply(weights), dense @ weights)
        for share in (0, 0.02, 0.5):
            few = weights * (random.random((width, 1)) < share)
            assert_allclose(design.multiply(few), dense @ few)
        for indices in ([0, 7, 8, width - 1], [3], [width - 1]):
            columns = sp.csr_array(design.columns(np.array(indices))).toarray()
            assert_allclose(columns, dense[:, indices].T)


def test_genotypes(study):
    assert_acts_as(read_plink(study.path), study.filled)


def test_chosen_samples_are_filled_with_their_own_means(study):
    rows, columns = np.array([202, 5, 5, *range(20, 90)]), np.r_[140:90:-1, 9:30]
    calls = study.calls[rows][:, columns]
    assert_acts_as(
        read_plink(study.path)[rows, columns], pd.DataFrame(calls).apply(lambda c: c.fillna(c.mean())).values
    )


def test_swapped_and_absent_variants(study, write_bed):
    is_swapped = np.arange(150) % 3 == 0
    alleles = {"allele_1": np.where(is_swapped, "G", "A"), "allele_2": np.where(is_swapped, "A", "G")}
    other = {name: values[:0:-1] for name, values in (study.variants | alleles).items()}
    path = write_bed(np.where(is_swapped, 2 - study.calls, study.calls)[:, :0:-1], "other", **other)
    variants = Variants.of(read_plink(study.path), study.filled.mean(axis=0))
    with pytest.warns(UserWarning, match="Turned round 49|1 of the 150"):
        found = variants.found_in(read_plink(path), np.ones(150, bool))
    study.filled[:, 0] = study.filled[:, 0].mean()
    assert_acts_as(found, study.filled)


@pytest.mark.parametrize("rows", [slice(None), [9, 9, *range(150, 30, -2)]], ids=["all", "some"])
@pytest.mark.parametrize("kind", ["array", "mapped", "sparse", "dask", "genotypes"])
def test_covariates_beside_any_matrix(study, write_bed, tmp_path, kind, rows):
    calls = np.nan_to_num(study.calls).astype(np.int8)
    np.save(tmp_path / "calls.npy", calls)
    matrix = {
        "array": lambda: calls,
        "mapped": lambda: np.load(tmp_path / "calls.npy", mmap_mode="r"),
        "sparse": lambda: sp.coo_array(calls),
        "dask": lambda: pytest.importorskip("dask.array").from_array(calls, (120, 80)),
        "genotypes": lambda: read_plink(write_bed(calls, "whole")),
    }[kind]()
    covariates = pd.DataFrame({"y": study.y, "year": 1e9 + np.arange(203) % 7})
    X = join_columns(matrix, covariates)
    assert X.matrix is matrix
    assert kind != "mapped" or X[rows].matrix is matrix
    assert_acts_as(X[rows], np.column_stack([calls, covariates])[rows])


def test_a_dask_array_with_masked_cells_is_refused():
    da = pytest.importorskip("dask.array")
    X = np.random.default_rng(0).normal(size=(40, 3))
    masked = da.ma.masked_equal(da.from_array(X, (20, 3)), X[7, 1])
    with pytest.raises(ValueError, match="masked cells"):
        SparseRegressor().fit(masked, X[:, 0])


def test_a_masked_dask_target_is_refused():
    da = pytest.importorskip("dask.array")
    X = np.random.default_rng(0).normal(size=(40, 3))
    with pytest.raises(ValueError, match="NaN"):
        SparseRegressor().fit(X, da.ma.masked_greater(da.from_array(X[:, 0]), 1))
