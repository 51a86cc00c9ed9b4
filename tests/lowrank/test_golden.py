"""Seeded fits, each of which needs one start or one stop rule to reach its error or to end when it does."""

import numpy as np
import pytest

from tacitfit import MatrixCompleter, MatrixSensor
from tacitfit.datasets import make_low_rank_entries, make_sensing_problem

pytestmark = pytest.mark.filterwarnings("error")


def completed(shape, rank, count, arguments=(), **options):
    """The error against the noiseless matrix, and the model."""
    rows, columns, values, U, V = make_low_rank_entries(shape, rank, count, **options)
    model = MatrixCompleter(**dict(arguments)).fit_entries(rows, columns, values)
    errors = model.predict_entries(*np.indices(shape).reshape(2, -1)) - (U @ V.T).ravel()
    return np.sqrt(np.mean(errors**2)), model


def sensed(shape, rank, count, arguments=(), **options):
    A, y, truth = make_sensing_problem(shape, rank, count, **options)
    model = MatrixSensor(psd=True, **dict(arguments)).fit(A, y)
    return np.linalg.norm(model.matrix_ - truth) / np.linalg.norm(truth), model


SLOW_SPECTRUM = {"noise": 0.1, "spectrum": np.arange(1, 61) ** -0.5, "random_state": 1}


def test_the_small_start_finds_a_clear_rank():
    error, model = completed((150, 100), 5, 3000, noise=0.3, random_state=1)
    assert error < 0.285
    assert model.init_scale_ == 1e-16


def test_the_large_start_follows_a_slowly_falling_spectrum():
    error, _ = completed((150, 100), 60, 6000, **SLOW_SPECTRUM)
    assert error < 0.745
    assert error < 0.99 * completed((150, 100), 60, 6000, {"init_scale": 1e-16}, **SLOW_SPECTRUM)[0]


def test_the_narrow_start_keeps_spurious_directions_out_of_few_entries():
    assert completed((200, 200), 3, 2400, noise=0.05)[0] < 0.13


def test_the_tiny_start_recovers_weak_directions():
    assert completed((200, 200), 5, 8000, spectrum=np.geomspace(1, 0.01, 5), random_state=1)[0] < 5e-5


def test_the_tiny_start_is_tried_where_the_small_one_interpolates():
    assert completed((150, 150), 5, 3400, spectrum=np.geomspace(1, 0.1, 5), random_state=2)[0] < 0.01


def test_the_vanishing_start_senses_a_matrix_in_a_few_steps():
    error, model = sensed((20, 20), 2, 90)
    assert error < 2e-6
    assert len(model.path_.times) < 12


def test_an_exact_fit_ends_the_flow():
    error, model = completed((100, 80), 3, 4000)
    assert error < 1e-5
    assert "exactly" in model.path_.stop_reason


def test_a_rise_of_the_held_out_loss_ends_the_flow():
    path = completed((150, 100), 60, 6000, {"init_scale": 1e-6}, **SLOW_SPECTRUM)[1].path_
    assert "passed its minimum" in path.stop_reason
    assert len(path.times) - path.best_index < 6


def test_a_pause_between_two_directions_does_not_end_the_flow():
    error, _ = completed((150, 150), 2, 9000, {"init_scale": 1e-28}, noise=0.002, spectrum=[1, 0.01])
    assert error < 0.002


def test_a_flow_with_nothing_left_to_enter_ends():
    path = completed((100, 80), 2, 4000, {"init_scale": 1e-16, "max_rank": 2}, noise=0.3)[1].path_
    assert "levelled off" in path.stop_reason


def test_a_flow_that_has_spent_its_training_loss_ends():
    path = completed((200, 200), 5, 3600, {"init_scale": 1e-16})[1].path_
    assert "levelled off" in path.stop_reason
    assert len(path.times) - path.best_index < 10
    assert path.cv_loss[-4] < 1.01 * path.cv_loss[-1]


def test_greedy_rank_one_updating_ends_soon_after_its_best_rank():
    error, model = sensed((12, 12), 2, 400, {"init_scale": 0}, noise=0.01)
    assert error < 0.02
    assert "passed its minimum" in model.path_.stop_reason


def test_greedy_rank_one_updating_ends_at_the_widest_rank():
    _, model = sensed((12, 12), 3, 200, {"init_scale": 0, "max_rank": 2})
    assert model.rank_ == 2
    assert "rank reached the most" in model.path_.stop_reason
