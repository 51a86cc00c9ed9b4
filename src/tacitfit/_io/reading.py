"""Any supported file, by its ending, as a table or a matrix."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tacitfit._io.arff import arff_table
from tacitfit._io.files import ReadOptions, check_file_fits, ending, is_plink, open_bytes, read_utf8
from tacitfit._io.parquet import is_parquet, read_parquet
from tacitfit._io.table import Table
from tacitfit._io.text.delimited import text_grid
from tacitfit._io.text.layout import table_from_grid
from tacitfit._io.workbooks import sheet_grid
from tacitfit._memory import check_shape_fits
from tacitfit._names import matrix_names, numbered_repeats
from tacitfit._notes import listing
from tacitfit._numbers import NumberStyle
from tacitfit._operators.genotypes import Genotypes

if TYPE_CHECKING:  # that module loads SciPy, which a table does not need
    from tacitfit._io.matrices import Matrix

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LIBSVM_ENDINGS = (".libsvm", ".svm", ".svmlight")
_LIBSVM_LINE = re.compile(
    rb"^[-+\d.eE]+([ \t]+qid:\d+)?[ \t]+[1-9]?\d*\d:[-+\d.eE]+(\s+\d+:|\s*$)", re.MULTILINE
)


@dataclass(frozen=True)
class Contents:
    """What a file holds. `labels` are columns kept apart from the data, such as an archive's `y`."""

    source: Path
    data: "Table | Matrix | Genotypes"
    labels: Table | None = None
    id_name: str | None = None  # the column of `data` that the labels were matched by
    is_ragged: bool = False  # libsvm does not state its width
    first_index: int = 0  # what the file calls the first row or column of a matrix

    def __len__(self) -> int:
        return len(self.data) if isinstance(self.data, Table) else self.data.shape[0]

    def named_columns(self) -> Table | None:
        """Every column that a flag may name. A label wins over a data column of the same name."""
        if not isinstance(self.data, Table):
            return self.labels
        if self.labels is None:
            return self.data
        return dataclasses.replace(self.labels, columns=self.data.columns | self.labels.columns)

    def with_covariates(self, typed: Sequence[str]) -> Table:
        """The table, and those of these columns that only its labels have."""
        assert isinstance(self.data, Table)
        if (labels := self.labels) is None:
            return self.data
        names = [labels.names.get(name) for name in typed if not self.data.names.get(name)]
        added = {name: labels.columns[name] for name in filter(None, names)}
        return dataclasses.replace(self.data, columns=self.data.columns | added)


def read_file(path: Path, options: ReadOptions) -> Contents:
    if path.exists() and not (path.is_file() or (path.is_dir() and is_parquet(path))):
        raise ValueError(
            f"{path} is a directory, pipe or device. Name an ordinary file, or a Parquet folder."
        )
    if path.is_file() and path.stat().st_size == 0:
        raise ValueError(f"{path} is empty.")
    if is_plink(path):
        raise ValueError(f"{path} is a PLINK file, which only fit and predict read, as their FILE.")
    if ending(path) == ".npz":
        return _from_archive(path, options)
    contents = _read_by_ending(path, options)
    return dataclasses.replace(contents, data=_oriented(contents.data, options))


def _oriented(data: Any, options: ReadOptions) -> Any:
    if not options.transpose:
        return data
    if isinstance(data, Table):
        return data.transposed()
    return data.T.tocsr() if _is_sparse(data) else data.T


def _is_sparse(data: Any) -> bool:
    return hasattr(data, "tocsr")


def read_table(path: Path, options: ReadOptions) -> Table:
    """A file of a few columns, such as labels or pairs of ids."""
    data: Any = read_file(path, options).data
    if isinstance(data, Table):
        return data
    return table_from_matrix(path, data.toarray() if _is_sparse(data) else np.asarray(data), options)


def table_from_matrix(
    path: Path, matrix: np.ndarray, options: ReadOptions, names: list[str] | None = None
) -> Table:
    check_shape_fits(path, matrix.shape, matrix.size)
    header = numbered_repeats(names) if names else matrix_names(range(matrix.shape[1]))
    table = _typed_table(path, dict(zip(header, matrix.T, strict=True)), options)
    return dataclasses.replace(table, has_header=bool(names))


def with_marks(contents: Contents, marks: Sequence[str]) -> Contents:
    """A bare matrix that holds one of these marks for a missing value becomes a table, which has holes."""
    matrix: Any = contents.data
    cells, style = matrix.data if _is_sparse(matrix) else matrix, NumberStyle()
    numbers = map(style.read, filter(style.is_number, marks))
    if not isinstance(cells, np.ndarray) or not any(number in cells for number in numbers):
        return contents
    if _is_sparse(matrix):
        raise ValueError(
            f"--missing: {contents.source} holds {listing(marks)}, and a sparse matrix cannot be filled. "
            "Save it as a table, or fill it first."
        )
    table = table_from_matrix(contents.source, cells, ReadOptions(missing=marks))
    return dataclasses.replace(contents, data=table)


def _read_by_ending(path: Path, options: ReadOptions) -> Contents:
    kind = ending(path)
    if kind in WORKBOOK_ENDINGS:
        return Contents(path, table_from_grid(sheet_grid(path, options), options))
    if kind in (".parquet", ".pq") or is_parquet(path):
        style = NumberStyle(options.decimal or ".", options.missing, has_null=True)
        return Contents(path, read_parquet(path, style))
    if kind in (".npy", ".mtx", *_LIBSVM_ENDINGS) or (kind not in (".csv", ".tsv") and _is_libsvm(path)):
        return _read_matrix(path, kind, options)
    check_file_fits(path, path.stat().st_size)
    if kind == ".arff":
        return Contents(path, arff_table(path, read_utf8(path, options.encoding), options))
    grid = text_grid(path, read_utf8(path, options.encoding), options)
    return Contents(path, table_from_grid(grid, options))


def _is_libsvm(path: Path) -> bool:
    with open_bytes(path) as file:
        start = file.read(4096)
    return bool(_LIBSVM_LINE.search(start)) and not re.search(rb"^[^#\n]*[,;]", start, re.MULTILINE)


def _read_matrix(path: Path, kind: str, options: ReadOptions) -> Contents:
    from tacitfit._io import matrices

    if kind == ".npy":
        return _from_array(path, matrices.read_npy(path), options)
    if kind == ".mtx":
        return Contents(path, _checked(path, matrices.read_matrix_market(path)), first_index=1)
    check_file_fits(path, path.stat().st_size)
    X, y, first_index = matrices.read_libsvm(path, options.first_index)
    labels = _typed_table(path, {"y": y}, options)
    return Contents(path, _checked(path, X), labels, is_ragged=True, first_index=first_index)


def _typed_table(path: Path, columns: dict, options: ReadOptions) -> Table:
    return Table.from_arrays(path, columns, NumberStyle(options.decimal or ".", options.missing))


def _from_array(path: Path, array: np.ndarray, options: ReadOptions) -> Contents:
    if array.ndim == 1:
        fields = {name: array[name] for name in array.dtype.names or ()}
        return Contents(path, _typed_table(path, fields or {"y": array}, options))
    return Contents(path, _checked(path, array))


def _checked(path: Path, matrix: "Matrix") -> "Matrix":
    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"{path} holds {matrix.dtype} of shape {matrix.shape}, not a matrix of real numbers."
        )
    return matrix


def _from_archive(path: Path, options: ReadOptions) -> Contents:
    """The matrix is `X` or the only one; other arrays with a value for each of its rows are labels."""
    from tacitfit._io import matrices

    arrays = matrices.read_npz(path)
    if (sparse := matrices.sparse_from_npz(path, arrays)) is not None:
        return Contents(path, _oriented(_checked(path, sparse), options))
    candidates = [name for name in arrays if name in ("X", "x")]
    candidates = candidates or [name for name, array in arrays.items() if array.ndim == 2]
    if not candidates:
        longest = max(map(np.size, arrays.values()), default=0)
        return Contents(path, _typed_table(path, _columns(arrays, longest), options))
    if len(candidates) > 1:
        raise ValueError(f"{path} holds several matrices, {listing(candidates)}. Call the one to read X.")
    matrix = _oriented(_checked(path, arrays.pop(candidates[0])), options)
    names = arrays.pop("feature_names", np.array([])).astype(str).tolist()
    if names and len(names) != matrix.shape[1]:
        raise ValueError(f"{path} has {len(names):,} feature_names for {matrix.shape[1]:,} columns.")
    labels = _columns(arrays, len(matrix))
    table = table_from_matrix(path, matrix, options, names)
    return Contents(path, table, _typed_table(path, labels, options) if labels else None)


def _columns(arrays: dict[str, np.ndarray], n_rows: int) -> dict[str, np.ndarray]:
    """The arrays that have `n_rows` rows. A two-dimensional `y` gives `y0`, `y1` and so on."""
    columns = {}
    for name, array in arrays.items():
        if array.shape in ((n_rows,), (n_rows, 1)):
            columns[name] = array.ravel()
        elif array.ndim == 2 and len(array) == n_rows:
            columns |= {f"{name}{index}": column for index, column in enumerate(array.T)}
    return columns
