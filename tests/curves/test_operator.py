"""The binned operator and the flow on it, against dense matrices and plain gradient descent."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.integrate import solve_ivp
from scipy.interpolate import RegularGridInterpolator

from tacitfit import SparseRegressor
from tacitfit._operators import binned_design
from tacitfit._operators.binned_design import BinnedDesign, Bins
from tacitfit._sparse.path import linearly_implicit
from tacitfit._sparse.path.linearly_implicit import Groups, LinearlyImplicit
from tacitfit._threads import Workers, worker_threads

ROWS = 700


def operator(workers):
    """Return a curve, a category and their pair as an operator, and as a matrix that SciPy makes."""
    random = np.random.default_rng(0)
    place, level = np.append(random.uniform(0, 9, ROWS - 1), 9), random.integers(4, size=ROWS)
    curve, category = Bins(place, 10, True), Bins(level, 4, False)
    bases = [random.normal(size=(10, 3)), random.normal(size=4), random.normal(size=(40, 5))]
    on_grid = RegularGridInterpolator((np.arange(10), np.arange(4)), bases[2].reshape(10, 4, 5))
    dense = np.column_stack(
        [
            *(np.interp(place, np.arange(10), column) for column in bases[0].T),
            np.diag(bases[1])[level],
            on_grid(np.column_stack([place, level])),
        ]
    )
    share = random.dirichlet(np.ones(ROWS))
    design = BinnedDesign([[curve], [category], [curve, category]], bases, share, np.ones(12, bool), workers)
    return design, dense - share @ dense, share


@pytest.mark.parametrize("vectors", [1, 6, 19])
def test_products_columns_and_variances_are_those_of_the_matrix(vectors, monkeypatch):
    monkeypatch.setattr(binned_design, "_ROWS_FOR_A_THREAD", 300)
    random = np.random.default_rng(1)
    weights, residuals = random.normal(size=(12, vectors)), random.normal(size=(vectors, ROWS))
    weights[3:7] = 0  # a term that a product skips
    with worker_threads(2) as workers:
        design, dense, share = operator(workers)
        products, correlations = design.multiply(weights), design.correlate(residuals)
    np.testing.assert_allclose(products, dense @ weights, atol=3e-3)
    np.testing.assert_allclose(correlations, residuals @ dense, atol=2e-2)
    np.testing.assert_allclose(residuals @ products, correlations @ weights, atol=1e-9)
    np.testing.assert_allclose(design.columns(np.array([1, 4, 11])), dense.T[[1, 4, 11]], atol=1e-3)
    np.testing.assert_allclose(design.variances(share[None], True)[0], share @ dense**2, rtol=1e-3)


def test_short_steps_follow_the_flow_that_an_ode_solver_finds(monkeypatch):
    monkeypatch.setattr(linearly_implicit, "_TOLERANCE", 1e-8)
    monkeypatch.setattr(linearly_implicit, "_ACTIVE", 0.0)
    design, dense, _ = operator(Workers())
    random = np.random.default_rng(2)
    y = dense @ np.repeat([1.0, 0.0, 0.3], [3, 4, 5]) + random.normal(size=ROWS)
    with SparseRegressor(fit_intercept=False)._prepared(dense, y) as prepared:
        problem = prepared.problem()
    starts, group, y = np.array([0, 3, 7]), np.repeat([0, 1, 2], [3, 4, 5]), problem.response.target[0]
    always = np.full((6, 3), 2.0)
    groups = Groups(
        starts, np.arange(3), always, np.zeros(3, bool), 1, dense.var(0), sp.eye_array(12).tocsr()
    )

    def velocity(_, weights):
        residual = y - dense @ weights
        start = linearly_implicit.START * np.linalg.norm(residual) / ROWS
        return np.sqrt(np.bincount(group, weights**2)[group] + start**2) * (residual @ dense) / ROWS

    *_, last = LinearlyImplicit(problem, design, groups).rounds(np.linspace(0.02, 12, 600))
    exact = solve_ivp(velocity, (0, 12), np.zeros(12), rtol=1e-8, atol=1e-10).y[:, -1]
    assert np.abs(exact).max() > 0.2
    np.testing.assert_allclose(last.weights[-1, 0, 0, :, 0], exact, atol=3e-3)
