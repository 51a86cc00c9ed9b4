"""What an experiment is: independent trials that fill one table, and a verdict and figure made from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.verdicts import Verdict

Trial = partial[pd.DataFrame]
"""One unit of work. Its keyword arguments become columns of the table, beside those it returns."""


@dataclass(frozen=True)
class Options:
    quick: bool = False
    seed: int = 0
    draws: int | None = None
    image: Path | None = None

    def seeds(self, full: int, quick: int = 1) -> range:
        """Return one seed for each random draw, given the experiment's own numbers of draws."""
        return range(self.seed, self.seed + (self.draws or (quick if self.quick else full)))


@dataclass(frozen=True, kw_only=True)
class Experiment:
    name: str
    aliases: tuple[str, ...] = ()
    settings: str
    trials: Callable[[Options], list[Trial]]
    judge: Callable[[pd.DataFrame], list[Verdict]]
    draw: Callable[[pd.DataFrame], Figure]
    needs_cvxpy: bool = False


def grid(run: Callable[..., pd.DataFrame], **axes: Iterable[Any]) -> list[Trial]:
    """Return a trial of `run` for every combination of the values given for its arguments."""
    return [partial(run, **dict(zip(axes, values, strict=True))) for values in product(*axes.values())]
