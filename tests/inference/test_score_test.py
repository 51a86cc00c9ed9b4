"""The parts of a finding's evidence, each against an independent calculation."""

import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

from tacitfit import datasets
from tacitfit._families import family_named
from tacitfit._features.as_design import as_design
from tacitfit._inference.findings.factors import shared_factors
from tacitfit._inference.findings.features import Features
from tacitfit._inference.findings.holes import Holes
from tacitfit._inference.findings.score_test import _sign_flip_statistic, score_test
from tacitfit._inference.likelihood import Likelihood
from tacitfit._sparse.path.layout import Layout
from tacitfit._threads import Workers


def null_fit(family, y, columns, groups=None):
    likelihood = Likelihood(family_named(family).response(y, np.ones(len(y))), groups)
    return likelihood.fit(columns, np.zeros((len(columns), likelihood.outputs)))


@pytest.mark.parametrize(
    ("family", "theirs"), [("binomial", sm.families.Binomial), ("poisson", sm.families.Poisson)]
)
def test_a_gain_is_raos_score_statistic(family, theirs):
    X, y, _ = datasets.make_sparse_problem(400, 5, 5, weights=0.3, entries="normal", family=family)
    base = sm.add_constant(X[:, :2])
    gains, freedoms, _ = null_fit(family, y, base.T).gains([X[:, 2:3].T, X[:, 3:].T, X[:, :1].T])
    model = sm.GLM(y, base, theirs()).fit()
    expected = [np.ravel(model.score_test(extra)[0])[0] for extra in (X[:, 2:3], X[:, 3:])]
    assert_allclose(len(y) * gains, [*expected, 0], rtol=2e-3)
    assert freedoms.tolist() == [1, 2, 0]


def test_three_classes_have_two_degrees_of_freedom_and_pearsons_statistic():
    random = np.random.default_rng(0)
    y, x = random.integers(3, size=300), random.integers(2, size=300)
    gains, freedoms, _ = null_fit("multinomial", y, np.ones((1, 300))).gains([x[None] - x.mean()])
    expected = stats.chi2_contingency(stats.contingency.crosstab(x, y).count).statistic
    assert (300 * gains[0], freedoms[0]) == (pytest.approx(expected, rel=2e-3), 2)


def test_a_gain_in_survival_is_the_log_rank_statistic():
    X, y, _ = datasets.make_sparse_problem(200, 1, 1, weights=0.3, family="cox")
    arms = [
        stats.CensoredData.right_censored(y[rows, 0], y[rows, 1] == 0) for rows in (X.T[0] > 0, X.T[0] < 0)
    ]
    gain = null_fit("cox", y, np.empty((0, 200))).gains([X.T])[0][0]
    assert 200 * gain == pytest.approx(stats.logrank(*arms).statistic ** 2)


def test_flipping_signs_approximates_the_exact_tail():
    scores = np.random.default_rng(1).normal(0.5, 1, 16)
    sums = np.array(list(itertools.product([-1, 1], repeat=16))) @ scores
    exact = np.mean(np.abs(sums) >= scores.sum())
    assert exact < 0.02
    assert stats.chi2.sf(_sign_flip_statistic(scores[:, None]), 1) == pytest.approx(exact, rel=0.5)


def null_p_values(family, y, columns, groups=None):
    fit = null_fit(family, y, np.ones((1, len(y))), groups)
    return np.array([score_test(fit, column[None]).p_value for column in columns])


def test_noise_that_grows_with_a_column_is_not_an_effect():
    random = np.random.default_rng(0)
    spread = np.exp(random.normal(size=200))
    columns = spread * random.normal(size=(400, 200))
    assert np.mean(null_p_values("gaussian", spread * random.normal(size=200), columns) < 0.05) < 0.08


def test_a_rare_column_that_misses_a_rare_class_is_not_an_effect():
    """Its scores all have one sign, which the test of signs alone would take for proof."""
    y, column = np.arange(2000) < 40, np.arange(2000) >= 1970
    assert null_p_values("binomial", y, [column - column.mean()])[0] > 0.2


def factors(X):
    return shared_factors(
        Features(as_design(X, Workers()), Layout.of(X.shape[1]), np.ones(len(X)), True, Holes())
    )


@pytest.mark.parametrize("strengths", [(1, 1, 1), (3, 0.8), (0.22,)])
def test_shared_factors_are_recovered(strengths):
    random = np.random.default_rng(0)
    shared = random.normal(size=(150, len(strengths)))
    found = factors(
        shared * strengths @ random.normal(size=(len(strengths), 400)) + random.normal(size=(150, 400))
    )
    assert len(found) == len(strengths)
    assert np.linalg.lstsq(found.T, shared - shared.mean(axis=0))[1].max() < 0.15 * 150


def test_neighbours_and_blocks_of_near_copies_are_not_factors():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 200))
    assert not len(factors(lfilter([1], [1, -0.95], X, axis=1)))
    X += 4 * np.repeat(random.normal(size=(300, 4)), 50, axis=1)
    assert not len(factors(X))
