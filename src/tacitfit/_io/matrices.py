"""Readers for files that hold a bare matrix: npy, npz, libsvm and Matrix Market."""

import io
import math
import zipfile
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.io
import scipy.sparse as sp

from tacitfit._io.files import failing_as, is_compressed, open_bytes, seekable
from tacitfit._memory import check_fits, check_shape_fits
from tacitfit._notes import counted, note

Matrix: TypeAlias = np.ndarray | sp.csr_array


def read_npy(path: Path) -> np.ndarray:
    """The array, left on disk unless it is compressed."""
    with seekable(path) as file, failing_as(path, "a NumPy array", ValueError, EOFError, OverflowError):
        return np.lib.format.read_array(file) if is_compressed(path) else np.lib.format.open_memmap(path, "r")


def read_npz(path: Path) -> dict[str, np.ndarray]:
    with seekable(path) as file:
        with failing_as(path, "a NumPy archive", ValueError, EOFError), zipfile.ZipFile(file) as archive:
            n_bytes = sum(_declared_bytes(archive, name) for name in archive.namelist())
        check_fits(n_bytes, str(path), "Save the matrix as .npy, which is read in blocks.")
        file.seek(0)
        with failing_as(path, "a NumPy archive", ValueError, EOFError), np.load(file) as arrays:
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
            with seekable(path) as file:
                matrix = sp.load_npz(file)
            if hasattr(matrix, "check_format"):
                matrix.check_format()
        return _each_cell_once(path, matrix)
    return None


def read_libsvm(path: Path, first_index: int | None) -> tuple[sp.csr_array, np.ndarray, int]:
    """X, y and the index of the first column. If that is not given it is 1, unless the file uses index 0."""
    from sklearn.datasets import load_svmlight_file  # slow to load

    try:
        with open_bytes(path) as file, failing_as(path, "libsvm text", ValueError):
            X, y = load_svmlight_file(file, zero_based=True)
    except OverflowError as error:
        raise ValueError(f"{path} has a column index above the limit, {2**31 - 1:,}.") from error
    check_shape_fits(path, X.shape, X.nnz)
    if first_index and not X.indices.all():
        raise ValueError(f"--first-index is 1, but {path} uses the column index 0.")
    first_index = int(X.indices.all()) if first_index is None else first_index
    return sp.csr_array(X)[:, first_index:], y, first_index


def read_matrix_market(path: Path) -> Matrix:
    errors = (ValueError, OverflowError, RuntimeError)
    with seekable(path) as file:
        unpacked = file.read() if is_compressed(path) else None
    with failing_as(path, "Matrix Market", *errors):
        n_rows, n_columns, n_stored, *_ = scipy.io.mminfo(io.BytesIO(unpacked) if unpacked else path)
    check_shape_fits(path, (n_rows, n_columns), n_stored)
    with failing_as(path, "Matrix Market", *errors):
        matrix = scipy.io.mmread(io.BytesIO(unpacked) if unpacked else path)
    return _each_cell_once(path, matrix) if sp.issparse(matrix) else matrix


def _each_cell_once(path: Path, stored: Any) -> sp.csr_array:
    matrix = with_repeats_averaged(stored)
    if n_repeats := stored.tocoo().nnz - matrix.nnz:
        note(f"{path} has {counted(n_repeats, 'repeat')} of a cell. Each such cell got its mean.")
    return matrix


def with_repeats_averaged(stored: Any) -> sp.csr_array:
    """SciPy would add up a cell that is stored twice."""
    cells = stored.tocoo()
    matrix = sp.csr_array((cells.data, cells.coords), cells.shape)
    if matrix.nnz < cells.nnz:
        matrix = sp.csr_array((cells.data * np.float64(1), cells.coords), cells.shape)  # whole sums can wrap
        matrix.data /= sp.csr_array((np.ones(cells.nnz), cells.coords), cells.shape).data
    return matrix
