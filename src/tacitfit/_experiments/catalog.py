"""Every experiment, in the order that they run."""

from collections.abc import Sequence

from tacitfit._experiments.experiment import Experiment
from tacitfit._experiments.matrix import (
    certificate,
    counterexample,
    deep_completion,
    factorization,
    line_search,
)
from tacitfit._experiments.matrix import engine as matrix_engine
from tacitfit._experiments.matrix import phase as matrix_phase
from tacitfit._experiments.sparse import engine as sparse_engine
from tacitfit._experiments.sparse import (
    image,
    incremental,
    large_start,
    plateau,
    rate,
    recovery,
    ridge,
    small_start,
    window,
)
from tacitfit._experiments.sparse import phase as sparse_phase

_SPARSE = window, recovery, large_start, plateau, incremental, ridge, image, small_start, rate
_MATRIX = factorization, line_search, deep_completion, certificate, counterexample
EXPERIMENTS: list[Experiment] = [
    module.EXPERIMENT
    for module in (*_SPARSE, sparse_phase, sparse_engine, *_MATRIX, matrix_phase, matrix_engine)
]


def select(names: Sequence[str]) -> list[Experiment]:
    """Return the experiments with these names or aliases, in any letter case. "all" is every one."""
    wanted = {name.lower() for name in names}
    if unknown := wanted.difference(*map(_answers_to, EXPERIMENTS)):
        choices = ", ".join(experiment.name for experiment in EXPERIMENTS)
        raise ValueError(f"There is no experiment named {min(unknown)!r}. Choose from: all, {choices}.")
    return [experiment for experiment in EXPERIMENTS if wanted & _answers_to(experiment)]


def _answers_to(experiment: Experiment) -> set[str]:
    return {name.lower() for name in ("all", experiment.name, *experiment.aliases)}
