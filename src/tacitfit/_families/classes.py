"""Classes, by logistic and multinomial regression."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tacitfit._families.family import Family, Response, Words
from tacitfit._families.rows import check_labels, check_rows, offsets
from tacitfit._families.scores import area_under_roc
from tacitfit._features.frames import with_nan
from tacitfit._operators.torch_device import to_numpy

if TYPE_CHECKING:
    from tacitfit._families.loss import Loss

MOST_CLASSES = 100
"""Time and memory grow with the classes, and so many are nearly always amounts or ids."""
_SMOOTHING_ROWS = 0.1
"""Label smoothing, since held-out rows that are all predicted rightly would reward boundless confidence."""
_LEAST_CHANCE = 1e-15


class Multinomial(Family):
    """The target has a row of 0 and 1 for each class that has weight, in sorted order."""

    words = Words("smoothed log loss", "a class's log score")
    evaluate = "row_losses.multinomial"
    hessian: ClassVar[str | None] = "row_losses.multinomial_hessian"
    separable = punishes_confidence = True
    exact_fit = 1e-4  # ends a run on separable data with finite weights

    def check(self, y: Any, rows: int) -> np.ndarray:
        from sklearn.utils import check_array, column_or_1d
        from sklearn.utils.multiclass import check_classification_targets

        y = with_nan(to_numpy(y))
        check_labels(y, "y")
        labels = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_rows(labels, "y", rows)
        check_classification_targets(labels)
        return labels

    def response(
        self, y: Any, weights: np.ndarray, *, intercept: bool = True, offset: Any = None, **row_data: Any
    ) -> Response:
        self._refuse_row_data(row_data)
        labels = self.check(y, len(weights))
        classes = np.unique(labels[weights > 0])
        if len(classes) < 2:
            raise ValueError(f"y needs at least two classes, but has one class: {classes.tolist()}.")
        if len(classes) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(classes):,} classes, and at most {MOST_CLASSES} can be fitted. If its values "
                "are amounts, fit a regression; if they are labels, merge the rare ones."
            )
        target = self._target(labels == classes[:, None]).astype(float)
        balance = np.unique(labels, return_inverse=True)[1]
        offset = offsets(offset, len(weights), len(target))
        return Response(
            self, target, weights, offset, intercept, (len(target),), balance, {"classes": classes}
        )

    def _target(self, is_class: np.ndarray) -> np.ndarray:
        return is_class

    def indicators(self, target: np.ndarray) -> np.ndarray:
        """A row for each class."""
        return target > 0

    def logits(self, predictor: np.ndarray) -> np.ndarray:
        """A column for each class."""
        return predictor

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        logits = self.logits(predictor)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def scores(
        self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None, **row_data: Any
    ) -> dict[str, float]:
        """y is each row's class, as a column of `predicted`."""
        is_class = y[:, None] == np.arange(predicted.shape[1])
        log_likelihood = np.sum(is_class * np.log(np.maximum(predicted, _LEAST_CHANCE)), axis=1)
        return {
            "accuracy": np.average(y == predicted.argmax(axis=1), weights=weights),
            "baseline_accuracy": np.average(is_class, axis=0, weights=weights).max(),
            "log_loss": -np.average(log_likelihood, weights=weights),
        }

    def simulate(self, predictor: np.ndarray, noise: float, random: np.random.Generator) -> np.ndarray:
        raise ValueError('One vector of weights cannot make more than two classes. Use family="binomial".')

    def notes(self, response: Response, folds: int) -> list[str]:
        counts = np.count_nonzero(self.indicators(response.target)[:, response.weights > 0], axis=1)
        rare = ", ".join(map(str, response.extras["classes"][counts < folds].tolist()))
        return [f"Some folds hold out no row of these rare classes: {rare}."] if rare else []

    def coupling_rows(self, outputs: int) -> int:
        return outputs + 2

    def scorable(self, response: Response, train: np.ndarray, held: np.ndarray) -> np.ndarray:
        indicators = self.indicators(response.target)
        learned = indicators[:, train].any(axis=1)  # an unseen class has infinite loss
        return held[indicators[learned][:, held].any(axis=0) & (learned.sum() > 1)]

    def held_out_loss(self, response: Response, rows: np.ndarray) -> "Loss":
        loss, scored = response.loss(rows), self.indicators(response.target)[:, rows].any(axis=1)
        target, smoothing = (
            loss.data.target,
            _SMOOTHING_ROWS / response.repeats(np.flatnonzero(response.weights)).sum(),
        )
        smoothed = target + smoothing * (self._target(np.reshape(scored, (-1, 1))) - scored.sum() * target)
        return loss._replace(data=loss.data._replace(target=smoothed))


class Binomial(Multinomial):
    """The target is one row, for the second class."""

    words = Words("smoothed log loss", "the log odds", "odds ratio")
    evaluate = "row_losses.binomial"
    hessian = None

    def _target(self, is_class: np.ndarray) -> np.ndarray:
        return is_class[1:]

    def indicators(self, target: np.ndarray) -> np.ndarray:
        return np.vstack([target == 0, target > 0])

    def logits(self, predictor: np.ndarray) -> np.ndarray:
        return np.hstack([np.zeros_like(predictor), predictor])

    def scores(
        self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None, **row_data: Any
    ) -> dict[str, float]:
        auc = area_under_roc(y == 1, predicted[:, 1], weights)
        return super().scores(y, predicted, weights) | {"auc": auc}

    def simulate(self, predictor: np.ndarray, noise: float, random: np.random.Generator) -> np.ndarray:
        return random.binomial(1, self.mean(predictor[:, None])[:, 1])

    def coupling_rows(self, outputs: int) -> int:
        return 0
