"""Checking a user's X, and choosing the operator for it."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import check_array

from tacitfit._features.frames import with_nan
from tacitfit._features.joined import Joined
from tacitfit._notes import option
from tacitfit._operators.dense_design import DenseDesign
from tacitfit._operators.design import Design
from tacitfit._operators.genotype_design import GenotypeDesign
from tacitfit._operators.genotypes import Genotypes
from tacitfit._operators.joined_design import JoinedDesign
from tacitfit._operators.matrix_free_checks import is_operator
from tacitfit._operators.sparse_design import SparseDesign
from tacitfit._operators.spreading import spread_matrix
from tacitfit._operators.torch_device import is_tensor, to_numpy
from tacitfit._threads import Workers


def _is_dask_array(X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get("dask.array"), "Array", ()))


def check_design(X: Any) -> Any:
    """X in a form that `as_design` takes. An array of real numbers is not copied, wherever it is kept."""
    if is_operator(X):
        raise ValueError("X is a linear operator, and this model needs its entries. Use SparseSensor.")
    if isinstance(X, Joined):
        covariates = check_array(X.covariates.to_numpy(), ensure_all_finite=False, ensure_min_features=0)
        names = X.covariates.columns
        return replace(X, matrix=check_design(X.matrix), covariates=pd.DataFrame(covariates, columns=names))
    if not (isinstance(X, np.memmap | Genotypes) or is_tensor(X) or _is_dask_array(X)):
        return check_array(with_nan(X), accept_sparse=("csc", "csr"), ensure_all_finite=False, input_name="X")
    if np.isnan(X.shape).any():
        raise ValueError("The chunk sizes of X are unknown. Call X.compute_chunk_sizes() first.")
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a table of at least one row and column; got shape {tuple(X.shape)}.")
    if isinstance(X, Genotypes):
        return X
    if X.is_complex() if is_tensor(X) else X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers; got {X.dtype}.")
    return X


def as_design(X: Any, workers: Workers, device: Any = None) -> Design:
    if isinstance(X, Joined):
        covariates = DenseDesign(X.covariates.to_numpy(float), workers)
        return JoinedDesign(as_design(X.matrix, workers, device), covariates, X._rows)
    if isinstance(device, str) and device == "dask":
        if sp.issparse(X) or isinstance(X, Genotypes):
            flag = option('device="dask"', "--scheduler")
            raise ValueError(f"{flag} takes dense data. Leave it out for a sparse matrix or a .bed file.")
        X, device = X if _is_dask_array(X) else spread_matrix(to_numpy(X)), None
    if device is None and is_tensor(X) and X.is_cuda:
        device = X.device
    if device is not None and (sp.issparse(X) or _is_dask_array(X) or isinstance(X, Genotypes)):
        raise ValueError(
            f"device={device!r} takes a dense X on this machine, not a sparse or Dask one, or genotypes."
        )
    if isinstance(X, Genotypes):
        return GenotypeDesign(X, workers)
    if device is not None:
        from tacitfit._operators.torch_design import TorchDesign

        return TorchDesign(X, workers, device)
    if _is_dask_array(X):
        from tacitfit._operators.dask_design import DaskDesign

        return DaskDesign(X, workers)
    return SparseDesign(X, workers) if sp.issparse(X) else DenseDesign(to_numpy(X), workers)
