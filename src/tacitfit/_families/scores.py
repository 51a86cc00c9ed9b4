"""Measures of predictions. The jackknife repeats them, so they check nothing. An undefined one is NaN."""

import numpy as np

SCORE_NAMES = {
    "r2": "R squared",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "deviance_explained": "share of deviance explained",
    "accuracy": "accuracy",
    "baseline_accuracy": "accuracy of the commonest class",
    "log_loss": "log loss",
    "auc": "area under the ROC curve",
    "concordance": "concordance",
    "brier": "Brier score",
}


def share_explained(losses: np.ndarray, null_losses: np.ndarray, weights: np.ndarray | None) -> float:
    """From each row's loss under the model and under the mean, averaged over the targets."""
    loss, null = (np.average(each, axis=0, weights=weights) for each in (losses, null_losses))
    # Rounding makes the share of a model that predicts the mean exactly 0.
    return round(float(np.mean(1 - loss / null)), 10) + 0.0 if np.all(null > 0) else np.nan


def number_scores(y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> dict[str, float]:
    errors = y - predicted
    return {
        "r2": share_explained(errors**2, (y - np.average(y, axis=0, weights=weights)) ** 2, weights),
        "rmse": float(np.mean(np.sqrt(np.average(errors**2, axis=0, weights=weights)))),
        "mae": float(np.mean(np.average(np.abs(errors), axis=0, weights=weights))),
    }


def area_under_roc(is_case: np.ndarray, chance: np.ndarray, weights: np.ndarray | None) -> float:
    ranks, weights = (
        np.unique(chance, return_inverse=True)[1],
        np.ones(len(chance)) if weights is None else weights,
    )
    cases, controls = np.bincount(ranks, weights * is_case), np.bincount(ranks, weights * ~is_case)
    pairs = cases.sum() * controls.sum()
    return float(cases @ (np.cumsum(controls) - controls / 2) / pairs) if pairs else np.nan
