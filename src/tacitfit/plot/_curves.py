"""A model's curves, levels and pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from tacitfit._features.curves.axes import Axis
from tacitfit._features.curves.terms import Term
from tacitfit._features.terms import listed
from tacitfit._notes import listing

_MOST_PANELS, _PANELS_ACROSS, _PANEL_INCHES = 12, 3, (3.2, 2.4)
_MOST_LEVELS, _LONGEST_NAME = 12, 20
_DENSITY_BINS, _DENSITY_HEIGHT = 30, 0.18
_UNITS = {"hour": "hour of the day", "season": "day of the year"}


def curves(model: Any, terms: Any = None, *, ax: Any = None) -> np.ndarray:
    """Draw what each term adds to the linear predictor, in its column's own units, and a heat map for a pair.

    The band spans the folds' fits, and the grey bars show where the training rows lie. `terms` names those
    to draw, by default the twelve strongest. `ax` is one axes for each. The axes are returned as an array.
    """
    chosen = _chosen(model, terms)
    if ax is None:
        from matplotlib import pyplot  # it picks a backend, which a caller with axes may not want

        ax = panels(
            pyplot.figure(layout="constrained"), len(chosen[:_MOST_PANELS] if terms is None else chosen)
        )
    axes = np.ravel(ax)
    if terms is not None and len(axes) < len(chosen):
        raise ValueError(f"ax must hold one axes for each of the {len(chosen)} terms; got {len(axes)}.")
    outputs = model._output_names() if chosen[0].values.shape[-1] > 1 else [""]
    scale = "linear predictor" if len(outputs) > 1 else model._family.words.predictor.removeprefix("the ")
    drawn = list(zip(chosen, axes, strict=False))
    for term, each in drawn:
        if len(term.axes) == 1:
            _draw_one(each, term, outputs)
            each.set_ylabel(f"effect on {scale}", fontsize="small")
        else:
            _draw_pair(each, term, outputs)
        each.tick_params(labelsize="small")
        for text in [each.xaxis.label, each.yaxis.label, each.title]:
            text.set_parse_math(False)
    return axes[: len(drawn)]


def panels(figure: Any, count: int) -> list[Axes]:
    """Size an empty figure for so many panels, and add them."""
    across = min(count, _PANELS_ACROSS)
    down = -(-count // across)
    figure.set_size_inches(across * _PANEL_INCHES[0], down * _PANEL_INCHES[1])
    return [figure.add_subplot(down, across, number + 1) for number in range(count)]


def _chosen(model: Any, names: Any) -> list[Term]:
    if getattr(model, "_curves", None) is None:
        raise ValueError("plot.curves needs a sparse model that was fitted with curves= or interactions=.")
    terms = {term.name: term for term in model._curves}
    if not terms:
        raise ValueError("The model uses no column, so it has no curve to draw.")
    if unknown := [name for name in listed(names) if name not in terms]:
        raise ValueError(f"The model has no term {listing(unknown)}. It has {listing(list(terms))}.")
    return [terms[name] for name in listed(names) or terms]


def _draw_one(ax: Axes, term: Term, outputs: Sequence[str]) -> None:
    (axis,), folds = term.axes, term.values[None] if term.fold_values is None else term.fold_values
    assert axis.mass is not None
    low, high = np.minimum(folds.min(axis=0), term.values), np.maximum(folds.max(axis=0), term.values)
    ax.axhline(0, color="0.85", linewidth=0.8, zorder=0)
    if axis.knots is None:
        cells = _shown_levels(axis, term.values)
        x = edges = np.arange(len(cells), dtype=float)
        _label_levels(ax.xaxis, axis, cells)
        heights, width = axis.mass[cells], 0.8
    else:
        cells, x = np.arange(axis.size), axis.knots
        edges = np.linspace(x[0], x[-1], _DENSITY_BINS + 1)
        width, edges, heights = (
            edges[1] - edges[0] or 1.0,
            (edges[1:] + edges[:-1]) / 2,
            _density(axis, edges),
        )
        _label_numbers(ax.xaxis, axis)
    place = ax.get_xaxis_transform()
    ax.bar(edges, _DENSITY_HEIGHT * heights / heights.max(), width, color="0.85", transform=place, zorder=0)
    handles = []
    for output in range(len(outputs)):
        colour, ends = f"C{output}", (low[cells, output], high[cells, output])
        style = "o" if axis.knots is None or axis.size < 2 else "-"
        handles += ax.plot(x, term.values[cells, output], style, color=colour, markersize=4)
        if axis.knots is None:
            ax.vlines(x, *ends, color=colour, alpha=0.4, linewidth=3)
        else:
            ax.fill_between(x, *ends, color=colour, alpha=0.25, linewidth=0)
        if axis.has_missing:
            level = ax.axhline(term.values[-1, output], color=colour, linestyle=":", linewidth=1)
    names = [*outputs] if len(outputs) > 1 else []
    handles = handles[: len(names)] + ([level] if axis.has_missing else [])
    if handles:
        legend = ax.legend(handles, names + ["missing"] * axis.has_missing, frameon=False, fontsize="x-small")
        for text in legend.get_texts():
            text.set_parse_math(False)
    bottom, top = min(low.min(), 0), max(high.max(), 0)
    span = top - bottom or 1.0
    ax.set_ylim(bottom - 1.3 * _DENSITY_HEIGHT * span, top + 0.08 * span)


def _draw_pair(ax: Axes, term: Term, outputs: Sequence[str]) -> None:
    """Of several outputs, the strongest is drawn."""
    output = int(np.square(term.values).sum(axis=(0, 1)).argmax())
    values, grid = term.values[:, :, output], []
    for side, (axis, ticks) in enumerate(zip(term.axes, (ax.xaxis, ax.yaxis), strict=True)):
        if axis.knots is None:
            cells = _shown_levels(axis, np.moveaxis(values, side, 0))
            values, edges = values.take(cells, side), np.arange(len(cells) + 1) - 0.5
            _label_levels(ticks, axis, cells)
        else:
            edges = np.linspace(axis.knots[0], axis.knots[-1], 4 * _DENSITY_BINS + 1)
            middles, known = (edges[1:] + edges[:-1]) / 2, values.take(np.arange(axis.size), side)
            values = np.apply_along_axis(_interpolated, side, known, axis.knots, middles)
            _label_numbers(ticks, axis)
        grid.append(edges)
    reach = np.abs(values).max() or 1.0
    mesh = ax.pcolormesh(*grid, values.T, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, aspect=25).ax.tick_params(labelsize="small")
    ax.set_title(outputs[output], fontsize="small")


def _interpolated(values: np.ndarray, knots: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.interp(places, knots, values)


def _density(axis: Axis, edges: np.ndarray) -> np.ndarray:
    """Return the share of the rows in each bin. Many knots stand for the stretches about them."""
    assert axis.knots is not None and axis.mass is not None
    knots, mass = axis.knots, axis.mass[: axis.size]
    if axis.size < _DENSITY_BINS * 2 // 3:
        return np.histogram(knots, len(edges) - 1, weights=mass)[0]
    bounds = np.concatenate([knots[:1], (knots[1:] + knots[:-1]) / 2, knots[-1:]])
    return np.diff(np.interp(edges, bounds, np.append(0, mass.cumsum())))


def _shown_levels(axis: Axis, values: np.ndarray) -> np.ndarray:
    """Return the levels that move the most rows the furthest, in their own order."""
    assert axis.mass is not None
    strength = (axis.mass * np.square(values).sum(axis=1))[: axis.size]
    return np.sort(np.argsort(-strength, kind="stable")[:_MOST_LEVELS])


def _label_levels(ticks: Any, axis: Axis, cells: np.ndarray) -> None:
    names = [axis.levels[cell] for cell in cells]
    names = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name in names]
    is_crowded = ticks.axis_name == "x" and len(names) * max(map(len, names)) > 28
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ticks.set_ticks(np.arange(len(cells)), names, parse_math=False, **slant)
    ticks.set_label_text(axis.name + f" ({len(cells)} of {axis.size:,} levels)" * (len(cells) < axis.size))


def _label_numbers(ticks: Any, axis: Axis) -> None:
    ticks.set_label_text(f"{axis.column} ({_UNITS[axis.kind]})" if axis.kind in _UNITS else axis.name)
    if axis.kind == "date":  # matplotlib too counts days from 1970
        ticks.axis_date()
        ticks.set_major_formatter(ConciseDateFormatter(ticks.get_major_locator()))
