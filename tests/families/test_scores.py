"""Each family's scores against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

from tacitfit._families import family_named

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.integers(0, 4, 80).astype(float)


@pytest.mark.parametrize(("family", "power"), [("poisson", 1), ("gamma", 2)])
def test_scores_of_numbers(family, power):
    y, predicted = RANDOM.poisson(2, 80) + power - 1.0, RANDOM.uniform(1, 4, 80)
    assert family_named(family).scores(y, predicted, WEIGHTS) == pytest.approx(
        {
            "deviance_explained": metrics.d2_tweedie_score(y, predicted, sample_weight=WEIGHTS, power=power),
            "r2": metrics.r2_score(y, predicted, sample_weight=WEIGHTS),
            "rmse": metrics.root_mean_squared_error(y, predicted, sample_weight=WEIGHTS),
            "mae": metrics.mean_absolute_error(y, predicted, sample_weight=WEIGHTS),
        }
    )


def test_several_targets_are_averaged():
    y, predicted = RANDOM.normal(size=(2, 80, 2)) * [1, 100]
    scores = family_named("gaussian").scores(y, predicted)
    assert scores["r2"] == pytest.approx(metrics.r2_score(y, predicted))
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, predicted))


def test_scores_of_two_classes_with_tied_chances():
    y, chance = RANDOM.integers(2, size=80), RANDOM.uniform(0.1, 0.9, 80).round(1)
    scores = family_named("binomial").scores(y, np.column_stack([1 - chance, chance]), WEIGHTS)
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(y, chance, sample_weight=WEIGHTS))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(y, chance, sample_weight=WEIGHTS))


def test_an_undefined_score_is_nan():
    assert np.isnan(family_named("binomial").scores(np.ones(4, int), np.full((4, 2), 0.5))["auc"])
    assert np.isnan(family_named("gaussian").scores(np.ones(4), np.zeros(4))["r2"])
    assert np.isnan(family_named("cox").scores(np.ones((4, 2)), np.arange(4))["concordance"])
