"""Plots of a path against time. Each function takes a fitted estimator or a `Path`."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator, NullFormatter
from sklearn.preprocessing import StandardScaler

from tacitfit._features.as_design import as_design, check_design
from tacitfit._features.inputs import is_table, new_input
from tacitfit._features.joined import Joined
from tacitfit._flow.path import Path
from tacitfit._flow.snapshots import Factors, SparseRows
from tacitfit._operators.dense_design import slices
from tacitfit._threads import Workers
from tacitfit.plot._axes import given_or_new, legend_beside

_NAMED_LINES = 8
_MOST_LINES = 300
_LONGEST_NAME = 28
_SAMPLED_ROWS, _BLOCK_COLUMNS = 2000, 2000
_FEW_DECADES = 100  # over less, powers of ten alone would leave the axis nearly bare


def weights(fit: Any, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw each weight against time. The largest at the stop are named; at most 300 are drawn.

    Complex weights are drawn by their modulus. Given the training data `X`, each weight is multiplied by its
    column's standard deviation, so that columns in different units compare.
    """
    path = _path_of(fit)
    if not isinstance(path._points, SparseRows):
        raise ValueError("This is the path of a matrix; draw it with plot.singular_values.")
    rows = path._points.rows
    if X is not None:
        if is_table(X) or isinstance(X, Joined):
            X = new_input(fit._encoder, X, np.ones_like(fit.support_)).matrix if fit is not path else X
        rows = _per_standard_deviation(path._points, X)
    if rows.dtype.kind == "c":
        rows = abs(rows)
    at_stop = abs(rows[[-1 if path.best_index is None else path.best_index]]).toarray().ravel()
    largest = abs(rows).max(axis=0).toarray().ravel()
    order = np.lexsort((-largest, -at_stop))[: min(_MOST_LINES, np.count_nonzero(largest))]
    curves = rows[:, order].toarray()
    n_named = min(_NAMED_LINES, np.count_nonzero(at_stop))

    ax = _time_axes(ax, path, "weight" if X is None else "weight per standard deviation")
    others = [np.column_stack([path.times, curve]) for curve in curves.T[n_named:]]
    ax.add_collection(LineCollection(others, colors="0.75", linewidths=0.7))
    if n_named:
        lines = ax.plot(path.times, curves[:, :n_named])
        names = [_weight_name(fit, path._points.shape, index) for index in order[:n_named]]
        legend_beside(ax, lines, names)
    ax.autoscale_view()
    return ax


def held_out_loss(fit: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out loss with a band of one standard error, the training loss and the chosen stop."""
    path = _path_of(fit)
    if path.cv_loss is None:
        raise ValueError("This path has no held-out loss, since nothing was held out.")
    ax = _time_axes(ax, path, "loss")
    (line,) = ax.plot(path.times, path.cv_loss, label="held out")
    if path.cv_se is not None:
        low, high = path.cv_loss - path.cv_se, path.cv_loss + path.cv_se
        ax.fill_between(path.times, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.plot(path.times, path.train_loss, color="0.5", linewidth=1, label="training")
    ax.legend(frameon=False)
    return ax


def singular_values(fit: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each singular value of the matrix against time."""
    path = _path_of(fit)
    if not isinstance(path._points, Factors):
        raise ValueError("This is the path of a vector; draw it with plot.weights.")
    ax = _time_axes(ax, path, "singular value")
    ax.plot(path.times, path._points.spectra()[:, :_MOST_LINES], color="C0", linewidth=1)
    return ax


def _path_of(fit: Any) -> Path:
    path = getattr(fit, "path_", fit)
    if not isinstance(path, Path):
        raise ValueError(
            f"Expected a fitted tacitfit estimator or a Path; got {type(fit).__name__} with no path_."
        )
    return path


def _time_axes(ax: Axes | None, path: Path, quantity: str) -> Axes:
    ax = given_or_new(ax)
    ax.set(xlabel="time", ylabel=quantity)
    first = path.times[path.times > 0].min(initial=np.inf)
    if np.isfinite(first):
        ax.set_xscale("log", nonpositive="mask")
        if path.times[-1] < _FEW_DECADES * first:
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter(NullFormatter())
    if path.best_index is not None:
        stop, label = path.times[path.best_index], "stop"
        if not stop and np.isfinite(first):  # a log axis has no 0
            stop, label = first, "stop, at 0"
        ax.axvline(stop, color="0.2", linestyle="--", linewidth=1)
        ax.text(
            stop, 1.01, label, transform=ax.get_xaxis_transform(), ha="center", va="bottom", clip_on=False
        )
    return ax


def _per_standard_deviation(points: SparseRows, X: Any) -> sp.csr_array:
    if np.shape(X)[1:] != points.shape[-1:]:
        raise ValueError(f"X must have the fit's {points.shape[-1]} columns; its shape is {np.shape(X)}.")
    scaled = points.rows.copy()
    if scaled.nnz:
        used, positions = np.unique(scaled.indices % points.shape[-1], return_inverse=True)
        X = check_design(X)
        rows = np.arange(0, X.shape[0], 1 + X.shape[0] // _SAMPLED_ROWS)
        design, spreads = as_design(X[rows] if len(rows) < X.shape[0] else X, Workers()), []
        for part in slices(len(used), _BLOCK_COLUMNS):
            spreads += [StandardScaler(with_mean=False).fit(design.columns(used[part]).T).var_]
        scaled.data *= np.sqrt(np.concatenate(spreads))[positions]
    return scaled


def _weight_name(fit: Any, shape: tuple[int, ...], index: int) -> str:
    output, column = divmod(int(index), shape[-1])
    name = fit._encoder.feature_names[column] if hasattr(fit, "_encoder") else f"x{column}"
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME - 1] + "…"
    if len(shape) == 1 or shape[0] == 1:
        return name
    return f"{name} ({fit.classes_[output] if hasattr(fit, 'classes_') else f'target {output}'})"
