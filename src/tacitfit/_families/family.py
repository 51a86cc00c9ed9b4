"""What every family provides, and a family bound to its data."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from tacitfit._families import Task
from tacitfit._families.rows import offsets, per_row
from tacitfit._families.scores import number_scores

if TYPE_CHECKING:
    from tacitfit._families.loss import Loss, LossData

Pilot = Callable[["Response"], np.ndarray]
"""A quick fit, which gives its linear predictor (outputs, rows) in the units of y."""


class Words(NamedTuple):
    loss: str
    predictor: str
    """What the weights add up to."""
    ratio: str | None = None
    """What the exponential of a weight is called."""
    allowed: str = "a number"
    """What a value of y must be."""


@dataclass(frozen=True)
class Family:
    """The defaults suit a numeric y and a loss that is a sum over rows."""

    name: str
    task: Task

    words: ClassVar[Words]
    evaluate: ClassVar[str]
    hessian: ClassVar[str | None] = None
    """The routines that `Loss` describes, each named as "module.function" in this folder."""
    loss_factor: ClassVar[float] = 1.0
    """From the engine's loss to the one that users see."""
    exact_fit: ClassVar[float] = 1e-14
    """The share of the null model's loss at which a run has nothing left to fit."""
    is_squared: ClassVar[bool] = False
    """Whether the loss is half the squared error, for which there are closed forms."""
    has_free_scale: ClassVar[bool] = False
    """Whether the noise has a size of its own, so that only ratios of losses are evidence."""
    separable: ClassVar[bool] = False
    """Whether weights can fit better and better by growing without end."""
    punishes_confidence: ClassVar[bool] = False
    """Whether one sure, wrong prediction outweighs many right ones, so that spreading the weight pays."""
    ignores_level: ClassVar[bool] = False
    """Whether adding a constant to the predictor changes nothing."""
    least: ClassVar[float] = -np.inf
    """What no y, or time, is below."""

    def refuses(self, values: np.ndarray) -> np.ndarray:
        """A mask of the numbers that are not `words.allowed`."""
        return values < self.least

    def check(self, y: Any, rows: int) -> np.ndarray:
        """y as an array, or a ValueError that names what is wrong with it."""
        values = per_row(y, "y", rows)
        if len(cells := np.argwhere(self.refuses(values))):
            value = values[tuple(cells[0])]
            raise ValueError(
                f'family="{self.name}" needs each y to be {self.words.allowed}, '
                f"but it is {'negative' if value < 0 else 'not'} in row {cells[0, 0]}: {value:g}."
            )
        return values

    def response(
        self, y: Any, weights: np.ndarray, *, intercept: bool = True, offset: Any = None, **row_data: Any
    ) -> "Response":
        """Everything that comes with a row, other than its weight, enters here by keyword."""
        self._refuse_row_data(row_data)
        values = self.check(y, len(weights))
        target = np.array(values.T, order="C", ndmin=2)
        return Response(
            self, target, weights, offsets(offset, len(weights), len(target)), intercept, values.shape[1:]
        )

    def _refuse_row_data(self, row_data: dict[str, Any]) -> None:
        if given := [name for name, values in row_data.items() if values is not None]:
            raise ValueError(f"The {self.name} family takes no {', '.join(given)}.")

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        """What is predicted, from the linear predictor (rows, outputs)."""
        return predictor

    def noise(self, mean: np.ndarray) -> np.ndarray:
        """The spread of y about this mean, up to a constant factor."""
        return np.ones_like(mean)

    def scores(
        self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None, **row_data: Any
    ) -> dict[str, float]:
        """The usual measures of `mean` against a checked y, the main one first."""
        return number_scores(y, predicted, weights)

    def simulate(self, predictor: np.ndarray, noise: float, random: np.random.Generator) -> np.ndarray:
        """A y for `make_sparse_problem`."""
        return predictor + noise * random.standard_normal(len(predictor))

    def guess_intercepts(self, response: "Response") -> np.ndarray:
        return np.zeros(len(response.offset))

    def rounding(self, response: "Response") -> float:
        """The size of a gradient that could be rounding error alone."""
        return 4e-16 * float(np.abs(response.target[:, response.weights > 0]).max())

    def refined(self, response: "Response", pilot: Pilot) -> "Response":
        """A chance to adjust the loss after quick fits."""
        return response

    def facts(self, response: "Response") -> dict[str, Any]:
        """What a fitted model keeps of the response."""
        return {}

    def notes(self, response: "Response", folds: int) -> list[str]:
        """What the user should be warned of in this response."""
        return []

    def coupling_rows(self, outputs: int) -> int:
        return 0

    def loss_data(self, response: "Response", rows: np.ndarray, data: "LossData") -> "LossData":
        """A chance to add what the routines need. It must not depend on the shares, which folds replace."""
        return data

    def scorable(self, response: "Response", train: np.ndarray, held: np.ndarray) -> np.ndarray:
        """The held-out rows on which a model that was fitted on `train` can be scored."""
        return held

    def held_out_loss(self, response: "Response", rows: np.ndarray) -> "Loss":
        """The loss of the folds' held-out predictions, which are scored together."""
        return response.loss(rows)


@dataclass(frozen=True)
class Response:
    """`offset` is (outputs, rows), and `target` is whatever the family needs, with a column for each row."""

    family: Family
    target: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    intercept: bool
    shape: tuple[int, ...] = ()
    """Of `coef_`, without its last axis."""
    balance: np.ndarray | None = None
    """Labels that every fold should hold in equal shares."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Whatever else the family keeps, such as the labels of the classes."""
    unit: np.ndarray = field(default_factory=lambda: np.ones(1))
    """What each target and its offset were divided by."""

    @property
    def centred(self) -> bool:
        """Whether shifting a column leaves the model as it was."""
        return self.intercept or self.family.ignores_level

    @cached_property
    def baseline(self) -> np.ndarray:
        """A first guess at the intercepts, which the engine treats as part of the offset."""
        return self.family.guess_intercepts(self) if self.intercept else np.zeros(len(self.offset))

    @cached_property
    def rounding(self) -> float:
        return self.family.rounding(self)

    def repeats(self, rows: np.ndarray) -> np.ndarray:
        """How many rows each stands for. Whole-number weights count as repeated rows."""
        weights = self.weights[rows]
        return weights if np.array_equal(weights, weights.round()) else np.ones(len(rows))

    def in_units(self, spreads: list[float]) -> Self:
        """With each target divided by its spread, so that none outweighs another."""
        unit = np.array(spreads)[:, None]
        return replace(
            self, target=self.target / unit, offset=self.offset / unit, unit=self.unit * unit[:, 0]
        )

    def reported(self, loss: np.ndarray) -> np.ndarray:
        """The engine's loss as users see it. That of several targets stays summed over their own units."""
        return self.family.loss_factor * loss * (self.unit[0] ** 2 if len(self.unit) == 1 else 1.0)

    def loss(self, rows: np.ndarray | None = None) -> "Loss":
        """The weighted mean loss on `rows`, which may repeat; by default on all. It includes `baseline`."""
        from tacitfit._families.loss import Loss, LossData, addresses

        family, rows = self.family, np.arange(len(self.weights)) if rows is None else rows
        share, offset = self.weights[rows] / self.weights[rows].sum(), self.offset.take(rows, axis=1)
        data = LossData(self.target.take(rows, axis=1), share, offset + self.baseline[:, None])
        routines = addresses(family.evaluate, family.hessian)
        return Loss(family.loss_data(self, rows, data), *routines, family.coupling_rows(len(offset)))
