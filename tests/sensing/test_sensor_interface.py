"""What SparseSensor takes, refuses, reports and saves, and operators in the other entry points."""

import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import tacitfit
from tacitfit import SparseSensor, descent, plot, sparse_path
from tacitfit._cli import main
from tacitfit._sparse.matrix_free import recovery

pylops = pytest.importorskip("pylops")


@parametrize_with_checks(
    [SparseSensor()], expected_failed_checks=lambda _: {"check_complex_data": "It takes complex data."}
)
def test_the_estimator_contract(estimator, check):
    check(estimator)


def overwriting(A):
    """An operator that destroys its input and reuses its output, as FFTW's plans do."""

    def product(matrix, out):
        def apply(vector):
            out[:], vector[:] = matrix @ vector, np.nan
            return out

        return apply

    products = (product(each, np.empty(len(each), A.dtype)) for each in (A, A.conj().T))
    return LinearOperator(A.shape, *products, dtype=A.dtype)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        sp.csc_matrix,
        sp.coo_array,
        pd.DataFrame,
        aslinearoperator,
        overwriting,
        lambda A: pylops.MatrixMult(A, dtype=A.dtype),
        lambda A: aslinearoperator(A.astype(np.complex64 if np.iscomplexobj(A) else np.float32)),
    ],
)
def test_every_form_of_a_matrix_gives_the_same_signal(problems, form, is_complex):
    A, y, _ = problems.spikes(is_complex=is_complex)
    model = SparseSensor().fit(form(A), list(y))
    np.testing.assert_allclose(model.signal_, SparseSensor().fit(A, y).signal_, atol=1e-3)
    np.testing.assert_allclose(model.predict(form(A)), A @ model.signal_, atol=1e-5)


def test_a_real_operator_measures_a_complex_signal(problems):
    A, _, x = problems.spikes()
    real_only = LinearOperator(A.shape, lambda x: A @ x.real, lambda v: v.real @ A, dtype=float)
    model = SparseSensor().fit(real_only, A @ (x * (1 + 2j)))
    np.testing.assert_allclose(model.signal_, x * (1 + 2j), atol=1e-6)
    np.testing.assert_allclose(model.predict(real_only), A @ (x * (1 + 2j)), atol=1e-6)


def test_the_fft_of_a_real_signal_gives_a_real_signal(problems):
    x, rows = problems.spikes()[2], np.random.default_rng(0).permutation(201)[:50]
    A = pylops.Restriction(201, rows, dtype=complex) @ pylops.signalprocessing.FFT(400, real=True)
    found = SparseSensor().fit(A, A.matvec(x)).signal_
    np.testing.assert_allclose(found, x, atol=1e-6)


@pytest.mark.parametrize("basis", [None, "wavelet"])
@pytest.mark.parametrize(("gain", "unit"), [(1e-9, 1.0), (1e9, 1e-30), (1.0, 1e100)])
def test_units_do_not_matter(problems, basis, gain, unit):
    A, y, _ = problems.spikes() if basis is None else problems.mixed(problems.scene((256,)))
    expected = SparseSensor(basis, noise=0.02).fit(A, y).signal_
    found = SparseSensor(basis, noise=0.02 * unit).fit(gain * A, unit * y).signal_
    np.testing.assert_allclose(found * gain / unit, expected, atol=1e-4)


@pytest.mark.parametrize("basis", [None, "dct", "wavelet"])
def test_zero_measurements_give_a_zero_signal(problems, basis):
    A, y, _ = problems.spikes()
    model = SparseSensor(basis, (-1, 20)).fit(A, 0 * y)
    np.testing.assert_array_equal(model.signal_, np.zeros((20, 20)))


M = np.random.default_rng(0).standard_normal((6, 12))


class ForwardOnly(pylops.LinearOperator):
    def _matvec(self, x):
        return M @ x


@pytest.mark.parametrize(
    ("arguments", "A", "message"),
    [
        ({}, LinearOperator(M.shape, M.dot), "no adjoint"),
        ({}, pylops.FunctionOperator(M.dot, *M.shape), "no adjoint"),
        ({}, ForwardOnly(shape=M.shape, dtype=float), "no adjoint"),
        ({}, LinearOperator(M.shape, M.dot, (1.01 * M.T).dot), "dot test"),
        ({}, LinearOperator(M.shape, M.dot, np.linalg.pinv(M).dot), "dot test"),
        ({}, LinearOperator(M.shape, (M + 1j * M**2).dot, (M + 1j * M**2).T.dot), "dot test"),
        ({}, LinearOperator(M.shape, lambda x: 0 * M @ x, M.T.dot), "dot test"),
        ({}, LinearOperator(M.shape, M.dot, M.T[:5].dot), r"rmatvec of A, whose shape is \(6, 12\)"),
        ({}, LinearOperator(M.shape, lambda x: np.nan * M @ x, M.T.dot), "matvec of A gave NaN"),
        ({}, np.where(M > 1, np.nan, M), "A contains NaN"),
        ({}, np.ma.masked_greater(M, 1), "A contains NaN"),
        ({}, 0 * M, "A measures nothing"),
        ({}, M.T, r"y has the shape \(6,\), but there are 12"),
        ({}, M.dot, "must be a matrix, a SciPy LinearOperator"),
        ({"shape": (5, 3)}, M, "does not fit A"),
        ({"shape": (5, -1)}, M, "does not fit A"),
        ({"shape": (1, 2, 2, 3)}, M, "one, two or three"),
        ({"shape": (3.0, 4)}, M, "one, two or three"),
        ({"basis": "fourier"}, M, "basis must be None"),
        ({"basis": M}, M, "must map coefficients to the signal"),
        ({"basis": LinearOperator((12, 6), M.T.dot)}, M, "basis has no adjoint"),
        ({"noise": -1}, M, "noise must be"),
        ({"noise": np.nan}, M, "noise must be"),
        ({"positive": "yes"}, M, "positive must be"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, A, message):
    with pytest.raises(ValueError, match=message):
        SparseSensor(**arguments).fit(A, np.ones(6))


def test_a_refusal_leaves_the_last_fit(problems):
    A, y, _ = problems.spikes()
    model = SparseSensor().fit(A, y)
    before = dict(vars(model))
    with pytest.raises(ValueError, match="y contains NaN"):
        model.fit(A, np.where(y > 0, y, np.nan))
    assert all(vars(model)[name] is value for name, value in before.items())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pywt", None)
    with pytest.raises(ImportError, match="'wavelets' extra"):
        SparseSensor("wavelet").fit(M, np.ones(6))


def test_a_run_that_is_cut_short_says_so(problems, monkeypatch):
    monkeypatch.setattr(recovery, "MOST_POINTS", 3)
    with pytest.warns(ConvergenceWarning, match="cut short"):
        model = SparseSensor().fit(*problems.spikes()[:2])
    assert "cut short" in model.summary()


def test_a_long_signals_path_keeps_its_largest_coefficients(problems, monkeypatch):
    A, y, _ = problems.spikes()
    whole = SparseSensor().fit(A, y).path_.coefs[-1]
    monkeypatch.setattr(recovery, "MOST_RECORDED", 5)
    expected = whole * (np.abs(whole) >= np.sort(np.abs(whole))[-5])
    np.testing.assert_array_equal(SparseSensor().fit(A, y).path_.coefs[-1], expected)


def test_what_a_complex_fit_reports(problems, capsys):
    A, y, _ = problems.spikes(400, is_complex=True, noise=0.05)
    model = SparseSensor(shape=(20, 20), verbose=True).fit(A[:200], y[:200])
    assert "SparseSensor" in capsys.readouterr().err
    errors = np.abs(model.predict(LinearOperator((200, 400), A[200:].dot)) - y[200:]) ** 2
    assert model.score(A[200:], y[200:]) == pytest.approx(1 - errors.mean() / y[200:].var())
    path = model.path_
    held_out = np.mean(np.abs(A[200:] @ path.at(model.stop_time_) - y[200:]) ** 2)
    assert path.cv_loss[path.best_index] == pytest.approx(held_out, rel=0.25)
    assert model.summary().startswith("SparseSensor: a complex signal of 20 x 20 values")
    assert plot.weights(model).lines and plot.held_out_loss(model).lines


@pytest.mark.parametrize("basis", [None, "wavelet", aslinearoperator(np.eye(400))])
def test_a_saved_model_opens_whole(problems, tmp_path, basis):
    A, y, _ = problems.spikes(is_complex=True)
    model = SparseSensor(basis, (20, 20), noise=0.02).fit(A, y)
    model.save(tmp_path / "model.tacit")
    loaded = tacitfit.load(tmp_path / "model.tacit")
    np.testing.assert_array_equal(loaded.predict(A), model.predict(A))
    np.testing.assert_array_equal(loaded.coef_, model.coef_)
    np.testing.assert_array_equal(loaded.path_.coefs, model.path_.coefs)
    assert loaded.summary() == model.summary()
    if isinstance(basis, LinearOperator):
        with pytest.raises(ValueError, match="an operator, which was not saved"):
            loaded.fit(A, y)
    else:
        assert loaded.get_params() == model.get_params()


def test_the_command_describes_a_saved_model_and_sends_its_user_to_python(problems, tmp_path, capsys):
    SparseSensor().fit(*problems.spikes(is_complex=True)[:2]).save(saved := str(tmp_path / "model.tacit"))
    assert main(["inspect", saved]) == main(["inspect", saved, "--json"]) == 0
    assert "a complex signal of 400 values" in capsys.readouterr().out
    (tmp_path / "new.csv").write_text("a,b\n1,2\n")
    assert main(["predict", saved, str(tmp_path / "new.csv")]) != 0
    assert "from Python only" in capsys.readouterr().err


@pytest.mark.parametrize("form", [aslinearoperator, pylops.MatrixMult])
def test_the_regressor_names_the_sensor(form):
    with pytest.raises(ValueError, match="Use SparseSensor"):
        tacitfit.SparseRegressor().fit(form(M), np.ones(6))


@pytest.mark.parametrize("positive", [False, True])
def test_the_papers_flow_and_descent_take_an_operator(positive):
    X, y, _ = tacitfit.datasets.make_sparse_problem(60, 150, 3)
    steps = descent.sparse_descent(X, y, step=0.01, n_iter=3000, record=6, positive=positive)
    by_products = descent.sparse_descent(
        aslinearoperator(X), y, step=0.01, n_iter=3000, record=6, positive=positive
    )
    np.testing.assert_allclose(by_products.coefs, steps.coefs, atol=1e-9)
    flow = sparse_path(pylops.MatrixMult(X), y, times=steps.times, positive=positive)
    assert steps.coefs.max() > 0.5
    np.testing.assert_allclose(flow.coefs, steps.coefs, atol=0.02)


def test_the_papers_flow_and_descent_refuse_what_they_cannot_follow():
    for follow in (sparse_path, descent.sparse_descent):
        with pytest.raises(ValueError, match="SparseSensor takes complex"):
            follow(aslinearoperator(1j * M), np.ones(6))
    with pytest.raises(FloatingPointError, match="step size is too large"):
        descent.sparse_descent(aslinearoperator(M), np.ones(6), alpha=1.0, step=10)
