"""Steps on a quadratic model: against Newton's method on the rows, a convex solver and closed forms."""

import numpy as np
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from tacitfit import SparseClassifier, SparseRegressor
from tacitfit._families import family_named
from tacitfit._features.as_design import as_design
from tacitfit._flow.reasons import StopReason
from tacitfit._selection.sparse_stopping import Mark, PastTheMinimum
from tacitfit._sparse.path.layout import Layout
from tacitfit._sparse.path.lockstep import Lockstep
from tacitfit._sparse.path.long_table import LongTable
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step import model_stepper, steppers
from tacitfit._sparse.step.mirror_map import make_mirror_map
from tacitfit._sparse.step.model_stepper import ProximalNewton
from tacitfit._sparse.step.objective import Objective
from tacitfit._sparse.step.quadratic_model import hessians_of
from tacitfit._threads import Workers

GROUPS = np.arange(48) // 4


def problem_of(X, y, family="gaussian", labels=None, splits=(), kept=None):
    response = family_named(family).response(y, np.ones(len(y)))
    layout = Layout.of(X.shape[1], labels, kept)
    design = as_design(X, Workers())
    return SparseProblem(design, response, layout, list(splits), standardize=True, positive=False)


def drawn(family, filled=1.0):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 48))
    X = (X + X[:, 4 * GROUPS]) * (random.random(X.shape) < filled)
    signal = X[:, [0, 1, 5, 9]] @ [0.6, -0.4, 0.4, 0.3] / np.sqrt(filled)
    return X, {
        "gaussian": signal + random.normal(size=300),
        "poisson": random.poisson(np.exp(signal / 2)),
        "binomial": signal + random.logistic(size=300) > 0,
        "multinomial": np.argmax(np.outer(signal, [1, 0, -1]) + random.gumbel(size=(300, 3)), axis=1),
        "cox": np.column_stack([random.exponential(np.exp(-signal)), random.random(300) < 0.8]),
    }[family]


def flow_of(problem, depth=3, start=1e-15):
    return make_mirror_map(depth, start * problem.units.weight, problem.units.large_weight, False)


def predictors(engine, steps=16):
    """The full fit's running average at each time, which is never pruned."""
    rows = np.arange(engine.problem.design.shape[0])
    times = np.geomspace(0.9, 20, steps) / engine.problem.units.gradient
    parts = [each.weights[-1:, 1] for each in engine.rounds(times)]
    return np.concatenate([engine.predict(each, 0, rows, np.array([0, len(rows)])) for each in parts])


def assert_same_path(found, expected):
    """A step's duals are solved to a tenth of what it takes to enter."""
    assert np.std(expected[-1]) > 0.3
    assert np.std(found - expected, axis=2).max() < 0.1 * np.std(expected[-1])


@pytest.mark.parametrize(("depth", "start"), [(3, 1e-15), (2, 1e-6)])
@pytest.mark.parametrize("labels", [None, GROUPS], ids=["columns", "groups"])
@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial", "multinomial", "cox"])
def test_they_are_the_steps_of_newtons_method_on_the_rows(family, labels, depth, start, monkeypatch):
    monkeypatch.setattr(steppers, "_TRUNCATED", steppers._FULL_EFFORT)
    problem = problem_of(*drawn(family), family, labels, kept=np.array([46, 47]))
    flow = flow_of(problem, depth, start), problem.units
    expected = predictors(Lockstep(problem, steppers.Stepper(*flow)))
    assert_same_path(predictors(LongTable(problem, ProximalNewton(*flow))), expected)


@pytest.mark.parametrize("family", ["gaussian", "multinomial", "cox"])
def test_sparse_columns_give_the_same_steps(family):
    X, y = drawn(family, filled=0.1)
    dense, sparse = (problem_of(each, y, family, GROUPS) for each in (X, sp.csr_array(X)))
    stepper = ProximalNewton(flow_of(dense), dense.units)
    assert_same_path(predictors(Lockstep(sparse, stepper)), predictors(LongTable(dense, stepper)))


def test_a_step_from_a_tiny_start_is_the_group_lasso():
    X, y = drawn("gaussian")
    X, y = X[:, :12], (y - y.mean()) / y.std()
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    problem = problem_of(X, y, labels=GROUPS[:12])
    engine = LongTable(problem, ProximalNewton(flow_of(problem), problem.units))
    time = 4 / problem.units.gradient
    found = list(engine.rounds(np.array([time])))[-1].weights[-1, 0, 0, 1:, 0]

    def penalized(w):
        return np.mean((y - X @ w) ** 2) / 2 + 2 * np.linalg.norm(w.reshape(3, 4), axis=1).sum() / time

    assert penalized(found) < 1.001 * minimize(penalized, np.full(12, 0.01), method="Powell").fun


def test_a_model_that_grows_too_large_hands_over_to_the_rows(monkeypatch):
    problem = problem_of(*drawn("multinomial"), "multinomial")
    stepper = ProximalNewton(flow_of(problem), problem.units)
    expected, handed, solve = predictors(LongTable(problem, stepper)), [], steppers.implicit_step

    def watched(*arguments):
        handed.append(np.sqrt(np.mean(arguments[3].reshape(-1, 3) ** 2, axis=1)).max())
        return solve(*arguments)

    monkeypatch.setattr(model_stepper, "_MOST_CELLS", 3 * 22**2)
    monkeypatch.setattr(steppers, "implicit_step", watched)
    assert_same_path(predictors(LongTable(problem, stepper)), expected)
    assert 0.99 < max(handed) <= 1  # past the pole, a step would take minutes


@pytest.mark.parametrize("splitter", [KFold(5), TimeSeriesSplit(3), ShuffleSplit(4, random_state=0)])
def test_each_folds_gram_matrix_is_that_of_its_own_rows(splitter):
    X, y = drawn("gaussian")
    X[7, 3] = 1e9  # subtracting the held-out rows from the whole would lose every digit
    splits = list(splitter.split(X))
    grams = problem_of(X, y, splits=splits).whole[1]
    for fold, (train, _) in enumerate(splits):
        assert_allclose(grams.objective(fold).columns.dense[1:, 1:], np.corrcoef(X[train].T), atol=1e-10)


@pytest.mark.parametrize(
    ("kind", "start"), [(SparseRegressor, "auto"), (SparseRegressor, np.inf), (SparseClassifier, "auto")]
)
def test_a_long_table_gives_the_model_that_screening_gives(kind, start, monkeypatch):
    X, y = drawn("gaussian" if kind is SparseRegressor else "binomial")
    whole = kind(init_scale=start).fit(X, y)
    monkeypatch.setattr("tacitfit._sparse.path.problem._ROWS_FOR_A_COLUMN", 100)
    screened = kind(init_scale=start).fit(X, y)
    assert whole.path_._passes < screened.path_._passes
    assert np.std(X @ (whole.coef_ - screened.coef_).ravel()) < 0.1 * np.std(X @ screened.coef_.ravel())


def test_a_count_that_newtons_step_overshoots_still_reaches_its_maximum_likelihood():
    random = np.random.default_rng(0)
    X = np.column_stack([np.arange(400) < 4, random.normal(size=400)])
    y = random.poisson(np.exp(8 * X[:, 0] + 0.5 * X[:, 1]))
    model = SparseRegressor(family="poisson", depth=3, init_scale=1e-15, stop=1e12, average=0).fit(X, y)
    expected = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit().params
    assert_allclose([model.intercept_, *model.coef_], expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_training_loss_of_classes_of_spectra_never_leaps(seed):
    random = np.random.default_rng(seed)
    y = np.arange(90) % 6
    peaks = np.exp(-((np.arange(150) - np.linspace(0, 150, 12)[:, None]) ** 2) / 2000)
    X = (random.normal(size=(90, 12)) + 0.5 * random.normal(size=(6, 12))[y]) @ peaks
    problem = problem_of(X + 1e-4 * random.normal(size=X.shape), y, "multinomial", splits=KFold(5).split(X))
    engine = Lockstep(problem, ProximalNewton(flow_of(problem), problem.units))
    rounds = engine.rounds(np.geomspace(1, 1e6, 25) / problem.units.gradient)
    losses = np.hstack([each.train_losses for each in rounds])
    assert losses[:, -1].max() < 0.8 * losses[:, 0].min()
    assert np.diff(losses).max() < 0.05 * losses[:, 0].min()


def test_a_full_set_of_indicators_does_not_keep_a_run_from_resting():
    random = np.random.default_rng(0)
    X = np.eye(4)[random.integers(4, size=500)]
    y = X @ [0, 1, 2, 4] + random.normal(size=500)
    full, reduced = (SparseRegressor().fit(each, y).path_ for each in (X, X[:, 1:]))
    assert full.stop_reason == reduced.stop_reason
    assert len(full.times) < 35


def test_a_run_with_no_columns_left_to_enter_ends_once_it_overfits():
    rule = PastTheMinimum(0.0, np.inf, 100, False, lambda worse, better: 100 * (worse - better))
    marks = [Mark(0, 1.0, 1.0, 0, 0), Mark(1, 0.3, 0.5, 90, 90), Mark(2, 0.2, 0.6, 95, 95)]
    assert rule(marks) is None
    assert rule([*marks, Mark(3, 0.1, 0.7, 99, 99)]) is StopReason.PAST_THE_MINIMUM
    assert rule([*marks, Mark(3, 0.2, 0.8, 99, 99)]) is StopReason.PAST_THE_MINIMUM  # as with many classes


@pytest.mark.parametrize(("classes", "strength"), [(5, 2), (10, 4)])
def test_ordered_classes_keep_up_with_newtons_method(classes, strength):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 12))
    amount = X[:, :6] @ random.normal(size=6) * strength + random.gumbel(size=400)
    problem = problem_of(X, amount.argsort().argsort() * classes // 400, "multinomial")
    times = np.geomspace(1, 30, 15) / problem.units.gradient
    found, expected = (
        list(LongTable(problem, kind(flow_of(problem), problem.units)).rounds(times))[-1].train_losses[0, -1]
        for kind in (ProximalNewton, steppers.Stepper)
    )
    assert found == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_the_least_loss_is_that_of_the_unpenalized_fit(family):
    X, y = drawn(family)
    problem = problem_of(np.c_[X, X[:, 0] - X[:, 1]], y, family)
    if family == "cox":
        predictor = X @ sm.PHReg(y[:, 0], X, y[:, 1]).fit().params
    else:
        kind = getattr(sm.families, family.title())()
        predictor = sm.GLM(1.0 * y, sm.add_constant(X), kind).fit().predict(which="linear")
    response = problem.response
    expected = problem.losses[-1].at(predictor / response.unit - response.baseline).row_loss.sum()
    assert problem.least_loss == pytest.approx(expected, abs=1e-4)


def test_a_run_ends_once_what_is_left_to_fit_cannot_make_up_its_rise():
    marks = [Mark(0, 1, 1, 0, 0), Mark(1, 0.5, 0.5, 5, 5), Mark(2, 0.45, 0.6, 6, 6, 0.45, held_fell=False)]

    def reason(least_loss, last=marks[-1]):
        return PastTheMinimum(0.0, np.inf, 100, False, np.subtract, least_loss)([*marks[:-1], last])

    assert reason(0.4) is StopReason.PAST_THE_MINIMUM
    assert reason(0.3) is None
    assert reason(0.4, marks[-1]._replace(held_fell=True)) is None


@pytest.mark.parametrize("kind", [SparseRegressor, SparseClassifier])
def test_a_run_waits_for_two_columns_whose_small_difference_acts(kind):
    random = np.random.default_rng(0)
    X, difference = random.normal(size=(1000, 12)), random.normal(size=1000)
    X[:, 1] = X[:, 0] + 0.01 * difference
    y = difference + 0.5 * X[:, 2] + 0.5 * random.normal(size=1000)
    coef = kind().fit(X, y if kind is SparseRegressor else y > 0).coef_.ravel()
    assert coef[1] > 80 and coef[0] < -80


def test_a_run_that_fits_more_than_its_rival_and_predicts_worse_is_beaten():
    marks = [Mark(0, 1, 1, 0, 0), Mark(1, 0.7, 0.8, 0, 0), Mark(2, 0.5, 0.82, 0, 0, held_fell=False)]

    def reason(train_loss, held_loss):
        rival = Mark(1, train_loss, held_loss, 5, 5)
        return PastTheMinimum(0.0, np.inf, 100, True, np.subtract, rival=rival)(marks)

    assert reason(0.6, 0.7) is StopReason.PAST_THE_MINIMUM
    assert reason(0.4, 0.7) is reason(0.6, 0.81) is None


def test_the_hessians_of_many_classes_are_each_class_s_own():
    random = np.random.default_rng(0)
    problem = problem_of(random.normal(size=(200, 4)), np.arange(200) % 25, "multinomial")
    store, loss = problem.whole[0], problem.losses[-1]
    at, columns = loss.at(random.normal(size=(25, 200))), store.standardized(-1)
    found = hessians_of(Objective.of(store.view(-1), loss)._replace(derivatives=at), np.arange(5))
    assert_allclose(found, np.einsum("kr,ar,br->kab", at.curvature, columns, columns), atol=1e-12)
