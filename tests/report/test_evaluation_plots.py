import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.calibration import calibration_curve
from sklearn.metrics import auc, roc_auc_score
from statsmodels.duration.survfunc import SurvfuncRight

from tacitfit import Evaluation, plot

ROWS = 3000


@pytest.fixture
def ax():
    return Figure().add_subplot()


def evaluation(family, observed, predictions, **more):
    folds, weights = np.zeros(ROWS, int), np.ones(ROWS)
    return Evaluation(family, "", pd.DataFrame(), predictions, folds, observed, weights, **more)


@pytest.fixture(scope="module")
def classes():
    random = np.random.default_rng(0)
    chance = random.random(ROWS)
    observed = np.where(random.random(ROWS) < chance**2, "yes", "no")
    return evaluation(
        "binomial", observed, np.column_stack([1 - chance, chance]), classes=np.array(["no", "yes"])
    )


@pytest.fixture(scope="module")
def cohort():
    """Rows enter late, and the predictions are the truth."""
    random = np.random.default_rng(0)
    risk, start = random.normal(size=ROWS), random.uniform(0, 0.5, ROWS) * (random.random(ROWS) < 0.7)
    y = np.column_stack([start, start + random.exponential(np.exp(-risk)), random.random(ROWS) < 0.99])
    return evaluation("cox", y, risk, horizon=0.7, survival=np.exp(-0.7 * np.exp(risk)))


def test_calibration_of_classes_is_scikit_learns(classes, ax):
    shares, chances = calibration_curve(
        classes.observed == "yes", classes.predictions[:, 1], n_bins=10, strategy="quantile"
    )
    assert_allclose(plot.calibration(classes, ax=ax).lines[0].get_data(), [chances, shares])


def test_a_model_that_predicts_one_value_has_one_point(ax):
    plot.calibration(evaluation("gaussian", np.arange(ROWS), np.ones(ROWS)), ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, (ROWS - 1) / 2]]


def test_the_area_under_the_drawn_curve_is_the_score(classes, ax):
    area = auc(*plot.roc(classes, ax=ax).lines[0].get_data())
    assert area == pytest.approx(roc_auc_score(classes.observed, classes.predictions[:, 1]))


def test_true_survival_lies_on_the_line_in_spite_of_late_entry(cohort, ax):
    assert_allclose(*plot.calibration(cohort, ax=ax).lines[0].get_data(), atol=0.08)


def test_survival_curves_are_kaplan_and_meiers(cohort, ax):
    start, stop, event = cohort.observed[np.argsort(cohort.predictions)[: ROWS // 3]].T
    expected = SurvfuncRight(stop, event, entry=start)
    times, alive = plot.survival(cohort, ax=ax).lines[0].get_data()
    assert_allclose(alive[np.isin(times, expected.surv_times)], expected.surv_prob, atol=1e-9)


def test_the_wrong_kind_of_evaluation_is_named(classes, cohort):
    for draw, given, message in [
        (plot.roc, cohort, "is for classes"),
        (plot.survival, classes, "is for survival"),
        (plot.calibration, [0.5], "tacitfit.evaluate"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw(given)
