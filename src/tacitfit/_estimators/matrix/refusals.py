"""The completer's arguments, and the combinations of them that cannot be served."""

from typing import Any

from tacitfit._checks import check_count
from tacitfit._estimators.matrix.base import check_switch
from tacitfit._estimators.matrix.layout import Given
from tacitfit._lowrank.filling.valid_values import ValidValues
from tacitfit._notes import option
from tacitfit._operators.torch_device import open_device


def check_arguments(model: Any) -> None:
    check_switch("offsets", model.offsets)
    for name in ("standardize", "clip", "robust"):
        check_switch(name, getattr(model, name), "auto")
    check_switch("ordered", model.ordered, "auto", "index")
    if model.device is not None:
        open_device(model.device)
    if model.max_gap is not None:
        check_count("max_gap", model.max_gap, 0)
    asked = asks_for_order(model)
    _refuse(
        (
            asked and not model.ordered,
            f"{asked} cannot go with {option('ordered=False', '--no-time')}. {_remedy()}",
        ),
        (
            asked and model.psd,
            f"{asked} cannot go with {option('psd=True', '--psd')}: a kernel's rows are not times.",
        ),
        (asked and not isinstance(model.stop, str), f"{asked} needs held-out cells, not a time for stop."),
        (model.psd and model.robust not in ("auto", False), "robust=True cannot go with psd=True."),
    )


def asks_for_order(model: Any) -> str | None:
    """Name the argument that insists on a time order, if any does."""
    if model.ordered and model.ordered != "auto":
        return option("ordered", "--time or --ordered")
    if model.series is not None:
        return option("series", "--series")
    return None if model.max_gap is None else option("max_gap", "--max-gap")


def order_for(model: Any, weights: Any) -> bool | str:
    """Return `ordered`, where "auto" gives way to what time order cannot go with, and to `max_gap`."""
    if asked := asks_for_order(model):
        _refuse((weights is not None, f"weights cannot go with {asked}."))
        return True if model.ordered == "auto" else model.ordered
    return False if model.psd or weights is not None or not isinstance(model.stop, str) else model.ordered


def check_table(model: Any, given: Given, valid: ValidValues, weights: Any, below: Any) -> None:
    (height, width), has_no_times = given.table.shape, not given.sequence or given.sequence.stamps is None
    _refuse(
        (
            model.psd and (height != width or not valid.is_number.all()),
            f"{option('psd=True', '--psd')} needs a square matrix of numbers; got the shape {given.shape}.",
        ),
        (
            model.ordered == "auto" and has_no_times and asks_for_order(model),
            f"{asks_for_order(model)} needs the rows' order, and no times were found. {_remedy()}",
        ),
        (below is not None and model.psd, f"Detection limits cannot go with {option('psd=True', '--psd')}."),
        (below is not None and weights is not None, "below cannot go with weights."),
    )


def _remedy() -> str:
    return option("Give X a date index, or pass ordered=True.", "Add --time or --ordered.")


def _refuse(*cases: tuple[object, str]) -> None:
    for is_refused, message in cases:
        if is_refused:
            raise ValueError(message)
