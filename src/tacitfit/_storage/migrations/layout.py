"""What a format 1 file holds. It has no checksum, so this is how a renamed or swapped part is noticed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

# Names are split at spaces. One that ends in "?" may be absent.
_SPARSE_ARGUMENTS = "depth init_scale stop cv average max_features feature_groups keep positive standardize"
_MATRIX_ARGUMENTS = "init_scale stop max_rank psd validation_fraction"
_SPARSE = "coef_ intercept_ support_ selection_frequency_ depth_ average_ _facts n_features_in_"
_MATRIX = "singular_values_ rank_ _tuning_rmse _rank_threshold n_features_in_?"
_ARGUMENTS_AND_ATTRIBUTES = {
    "SparseRegressor": (f"{_SPARSE_ARGUMENTS} family fit_intercept", _SPARSE),
    "SparseClassifier": (f"{_SPARSE_ARGUMENTS} class_weight fit_intercept", f"{_SPARSE} classes_"),
    "SparseCox": (_SPARSE_ARGUMENTS, f"{_SPARSE} event_times_ _log_hazard"),
    "MatrixSensor": (f"{_MATRIX_ARGUMENTS} shape", f"{_MATRIX} matrix_ _count"),
    "MatrixCompleter": (
        f"{_MATRIX_ARGUMENTS} offsets standardize clip",
        f"{_MATRIX} row_ids_ column_ids_ _arrays _seen _column_counts _fingerprints _second_pass "
        "_fold_in_time _rescaled",
    ),
}
_FACTS = "rows folds loss kept offset effects family? threshold? notes?"
_TABLE_OF_FIT = "family targets id offset columns first_index n_rows n_dropped_rows score"
_COLUMNS = {"numbers": "type name fill", "categories": "type name levels fill match_case"}


def check_layout(model: dict[str, Any]) -> None:
    arguments, attributes = _ARGUMENTS_AND_ATTRIBUTES[model["estimator"]]
    saved, path = model["attributes"], model["path"]
    _check_names(model["arguments"], f"{arguments} n_jobs device random_state verbose")
    _check_names(saved, f"{attributes} init_scale_ stop_time_ feature_names_in_? _table?")
    _check_names(path, "times train_loss stop_reason cv_loss cv_se best_index _points _passes")
    _check_shapes(path, path["times"].shape, "train_loss cv_loss cv_se")
    if "n_features_in_" in saved:
        _check_shapes(saved, (saved["n_features_in_"],), "support_ selection_frequency_ feature_names_in_")
    if "coef_" in saved:
        _check_sparse(saved)
    elif "_arrays" in saved:
        _check_completer(saved)


def _check_sparse(saved: dict[str, Any]) -> None:
    _check_names(saved["_facts"], _FACTS)
    coef = np.atleast_2d(saved["coef_"])
    if coef.dtype != float or not np.array_equal(coef.any(axis=0), saved["support_"]):
        raise ValueError("its weights do not fit its columns")
    if "_table" in saved:
        _check_names(saved["_table"], _TABLE_OF_FIT)
        for column in saved["_table"]["columns"] or ():
            _check_names(column, _COLUMNS[column["type"]])


def _check_completer(saved: dict[str, Any]) -> None:
    arrays, rows, columns = saved["_arrays"], len(saved["row_ids_"]) + 1, len(saved["column_ids_"]) + 1
    _check_names(arrays, "left right centres scales lows highs")
    _check_shapes(arrays, (columns,), "centres scales lows highs")
    _check_shapes(arrays, (columns, arrays["left"].shape[1]), "right")
    _check_shapes(arrays, (rows, arrays["right"].shape[1]), "left")
    if saved["_second_pass"]:
        _check_names(saved["_second_pass"], "mean directions time share")
    if "_table" in saved:
        _check_names(saved["_table"], "layout names score")


def _check_names(parts: Mapping[str, Any], names: str) -> None:
    if absent := [name for name in names.split() if not (name in parts or name.endswith("?"))]:
        raise KeyError(absent[0])
    if unknown := parts.keys() - names.replace("?", "").split():
        raise ValueError(f"it has an unknown part, {unknown.pop()!r}")


def _check_shapes(parts: Mapping[str, Any], shape: tuple[int, ...], names: str) -> None:
    for name in names.split():
        if parts.get(name) is not None and parts[name].shape != shape:
            raise ValueError(f"its part {name!r} has the wrong size")
