"""Classes, by logistic and multinomial regression."""

import math
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, softmax, xlogy
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from tacitfit._compiling import routine
from tacitfit._families.family import Family, Response, Words
from tacitfit._families.loss import Derivatives, Loss, LossData
from tacitfit._families.rows import check_labels, check_rows, offsets
from tacitfit._families.scores import area_under_roc
from tacitfit._features.frames import with_nan
from tacitfit._operators.torch_device import to_numpy

_DOUBTFUL_ROWS = 0.1
"""Held-out rows that are all predicted rightly would reward boundless confidence, so labels keep a doubt."""
_LEAST_CHANCE = 1e-15


@routine
def _evaluate_binomial(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    (target, share, offset, _), (row_loss, residual, curvature, _) = data, out
    value = 0.0
    for i in range(len(share)):
        row_loss[i] = residual[0, i] = curvature[0, i] = 0.0
        if share[i]:
            logit = predictor[0, i] + offset[0, i]
            odds, other = math.exp(-abs(logit)), 1 - target[0, i] if logit > 0 else target[0, i]
            row_loss[i] = share[i] * (math.log(1 + odds) + other * abs(logit))
            residual[0, i] = share[i] * (odds / (1 + odds) - other) * (1.0 if logit > 0 else -1.0)
            curvature[0, i] = share[i] * odds / ((1 + odds) * (1 + odds))
            value += row_loss[i]
    return value


@routine
def _evaluate_multinomial(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    """The coupling is each class's probability, and two rows of scratch."""
    (target, share, offset, _), (row_loss, residual, curvature, probability) = data, out
    top, normalizer, value = probability[-2], probability[-1], 0.0
    for i in range(len(share)):
        top[i], normalizer[i], row_loss[i] = -np.inf, 0.0, 0.0
    for k in range(len(predictor)):
        for i in range(len(share)):
            top[i] = max(top[i], predictor[k, i] + offset[k, i])
    for k in range(len(predictor)):
        for i in range(len(share)):
            logit = predictor[k, i] + offset[k, i] - top[i]
            probability[k, i] = math.exp(logit) if share[i] else 1.0
            normalizer[i] += probability[k, i]
            row_loss[i] -= target[k, i] * logit
    for i in range(len(share)):
        row_loss[i] = share[i] * (row_loss[i] + math.log(normalizer[i]))
        value += row_loss[i]
    for k in range(len(predictor)):
        for i in range(len(share)):
            chance = probability[k, i] = probability[k, i] / normalizer[i]
            residual[k, i], curvature[k, i] = (
                share[i] * (target[k, i] - chance),
                share[i] * chance * (1 - chance),
            )
    return value


@routine
def _multinomial_hessian(data: LossData, at: Derivatives, vectors: np.ndarray) -> float:
    share, probability, mean = data.share, at.coupling, at.coupling[-1]
    for i in range(len(share)):
        mean[i] = 0.0
    for k in range(len(vectors)):
        for i in range(len(share)):
            mean[i] += probability[k, i] * vectors[k, i]
    for k in range(len(vectors)):
        for i in range(len(share)):
            vectors[k, i] = share[i] * probability[k, i] * (vectors[k, i] - mean[i])
    return 0.0


class Multinomial(Family):
    """The target has a row of 0 and 1 for each class that has weight, in sorted order."""

    words = Words("smoothed log loss", "a class's log score")
    evaluate = staticmethod(_evaluate_multinomial)
    hessian: ClassVar[Any] = staticmethod(_multinomial_hessian)
    separable = punishes_confidence = True
    exact_fit = 1e-4  # ends a run on separable data with finite weights

    def check(self, y: Any, rows: int) -> np.ndarray:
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
        return softmax(self.logits(predictor), axis=1)

    def scores(
        self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None, **row_data: Any
    ) -> dict[str, float]:
        """y is each row's class, as a column of `predicted`."""
        is_class = y[:, None] == np.arange(predicted.shape[1])
        log_likelihood = xlogy(is_class, np.maximum(predicted, _LEAST_CHANCE)).sum(axis=1)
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

    def held_out_loss(self, response: Response, rows: np.ndarray) -> Loss:
        loss, scored = response.loss(rows), self.indicators(response.target)[:, rows].any(axis=1)
        target, doubt = (
            loss.data.target,
            _DOUBTFUL_ROWS / response.repeats(np.flatnonzero(response.weights)).sum(),
        )
        smoothed = target + doubt * (self._target(np.reshape(scored, (-1, 1))) - scored.sum() * target)
        return loss._replace(data=loss.data._replace(target=smoothed))


class Binomial(Multinomial):
    """The target is one row, for the second class."""

    words = Words("smoothed log loss", "the log odds", "odds ratio")
    evaluate = staticmethod(_evaluate_binomial)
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
        return random.binomial(1, expit(predictor))

    def coupling_rows(self, outputs: int) -> int:
        return 0
