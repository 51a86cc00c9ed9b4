"""Readers for files that hold a bare matrix: npy, npz, libsvm and Matrix Market."""

import math
import re
import zipfile
from pathlib import Path
from typing import TypeAlias

import numpy as np
import scipy.io
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from tacitfit._tables.files import failing_as, open_bytes
from tacitfit._tables.memory import check_fits, check_shape_fits

Matrix: TypeAlias = np.ndarray | sp.csr_array
_LIBSVM_LINE = re.compile(
    rb"^[-+\d.eE]+([ \t]+qid:\d+)?[ \t]+[1-9]?\d*\d:[-+\d.eE]+(\s+\d+:|\s*$)", re.MULTILINE
)


def read_npy(path: Path) -> np.ndarray:
    """The array, left on disk."""
    with failing_as(path, "a NumPy array", ValueError, EOFError, OverflowError):
        return np.lib.format.open_memmap(path, mode="r")


def read_npz(path: Path) -> dict[str, np.ndarray]:
    with failing_as(path, "a NumPy archive", ValueError, EOFError), zipfile.ZipFile(path) as archive:
        n_bytes = sum(_declared_bytes(archive, name) for name in archive.namelist())
    check_fits(n_bytes, str(path), "Save the matrix as .npy, which is read in blocks.")
    with failing_as(path, "a NumPy archive", ValueError, EOFError), np.load(path) as arrays:
        return dict(arrays)


def _declared_bytes(archive: zipfile.ZipFile, name: str) -> int:
    with archive.open(name) as member:
        major, _ = np.lib.format.read_magic(member)
        read = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(member)
    return math.prod(shape) * dtype.itemsize


def sparse_from_npz(path: Path, arrays: dict[str, np.ndarray]) -> sp.csr_array | None:
    """The matrix in an archive from `scipy.sparse.save_npz`, or None if it is another kind."""
    if {"format", "data", "shape"} <= arrays.keys():
        check_shape_fits(path, tuple(arrays["shape"].tolist()), arrays["data"].size)
        with failing_as(path, "a sparse matrix", ValueError, KeyError):
            matrix = sp.csr_array(sp.load_npz(path))
            matrix.check_format()
        return matrix
    return None


def looks_like_libsvm(path: Path) -> bool:
    with open_bytes(path) as file:
        start = file.read(4096)
    return bool(_LIBSVM_LINE.search(start)) and not re.search(rb"^[^#\n]*[,;]", start, re.MULTILINE)


def read_libsvm(path: Path) -> tuple[sp.csr_array, np.ndarray, int]:
    """X, y and the index of the first column: 1, unless the file uses index 0."""
    try:
        with open_bytes(path) as file, failing_as(path, "libsvm text", ValueError):
            X, y = load_svmlight_file(file, zero_based=True)
    except OverflowError as error:
        raise ValueError(f"{path} has a column index above the limit, {2**31 - 1:,}.") from error
    check_shape_fits(path, X.shape, X.nnz)
    first_index = int(X.indices.all())
    return sp.csr_array(X)[:, first_index:], y, first_index


def read_matrix_market(path: Path) -> Matrix:
    errors = (ValueError, OverflowError, RuntimeError)
    with failing_as(path, "Matrix Market", *errors):
        n_rows, n_columns, n_stored, *_ = scipy.io.mminfo(path)
    check_shape_fits(path, (n_rows, n_columns), n_stored)
    with failing_as(path, "Matrix Market", *errors):
        matrix = scipy.io.mmread(path)
    return sp.csr_array(matrix) if sp.issparse(matrix) else matrix
