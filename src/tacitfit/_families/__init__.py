"""The kinds of target. A family is a file, a compiled loss and a line here. Only a fit loads numba."""

from importlib import import_module
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tacitfit._families.family import Family

Task = Literal["numbers", "classes", "survival"]
"""What y is, and so which estimator serves it."""

_REGISTRY: dict[str, tuple[Task, str]] = {
    "gaussian": ("numbers", "gaussian.Gaussian"),
    "huber": ("numbers", "huber.Huber"),
    "poisson": ("numbers", "poisson.Poisson"),
    "gamma": ("numbers", "gamma.Gamma"),
    "binomial": ("classes", "classes.Binomial"),
    "multinomial": ("classes", "classes.Multinomial"),
    "cox": ("survival", "cox.Cox"),
}


def family_names(task: Task | None = None) -> tuple[str, ...]:
    return tuple(name for name, (own_task, _) in _REGISTRY.items() if task in (None, own_task))


def family_named(name: object, task: Task | None = None) -> "Family":
    if not isinstance(name, str) or name not in family_names(task):
        raise ValueError(f"family must be one of {family_names(task)}; got {name!r}.")
    own_task, home = _REGISTRY[name]
    module, kind = home.split(".")
    return getattr(import_module(f"{__name__}.{module}"), kind)(name, own_task)


def family_of_classes(count: int) -> "Family":
    return family_named("binomial" if count <= 2 else "multinomial")
