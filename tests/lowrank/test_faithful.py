"""The engine follows the paper's iteration."""

import numpy as np
import pytest

from tacitfit._lowrank.completion.problem import Completion, CompletionOptions
from tacitfit._lowrank.flow.stepping import FactorFlow, Start, Step
from tacitfit._lowrank.sensing.instrument import Instrument
from tacitfit._lowrank.sensing.problem import SensingData
from tacitfit._operators.entries import Cells, GroupedEntries
from tacitfit._operators.measurements import as_measurements
from tacitfit._operators.pools import ThreadPool
from tacitfit._threads import Workers
from tacitfit.datasets import make_sensing_problem
from tacitfit.descent import matrix_descent


def completion(psd):
    random = np.random.default_rng(0)
    left = random.normal(size=(20, 2))
    truth = left @ (left if psd else random.normal(size=(15, 2))).T
    is_seen = random.random(truth.shape) < 0.4
    rows, columns = np.nonzero(is_seen | is_seen.T if psd else is_seen)
    cells = Cells(rows, columns, truth[rows, columns], np.ones(len(rows)))
    counts = [np.bincount(rows), np.bincount(columns)][: 1 if psd else 2]
    entries = GroupedEntries.grouped(ThreadPool(Workers()), [cells], counts)
    return (
        Completion(entries, CompletionOptions(offsets=False, degree_power=0)),
        (rows, columns),
        cells.values,
    )


def sensing(psd):
    A, y, _ = make_sensing_problem((10, 10), 2, 70, psd=psd)
    return SensingData(Instrument(as_measurements(A), psd), y).whole(), A, y


@pytest.mark.parametrize("psd", [False, True])
@pytest.mark.parametrize("make", [completion, sensing])
def test_small_steps_follow_matrix_descent_from_the_same_start(make, psd):
    problem, A, y = make(psd)
    start = Start(scale=1e-3, width=8, max_width=8, seed=0)
    left, right = FactorFlow(problem, start).model.factors
    span = 12 * (problem.size / len(y) if make is completion else problem.first_step)
    descent = matrix_descent(
        A, y, psd=psd, start=[left] if psd else [left, right.T], step=span * problem.clock / 8000, n_iter=8000
    )
    assert descent.train_loss[-1] < 0.1 * descent.train_loss[0]

    def widest_gap(steps):
        flow = FactorFlow(problem, start)
        moves = map(flow.take, [Step(span / steps)] * steps)
        gaps = [np.linalg.norm(flow.model.product() - descent.at(flow.time * (1 - 1e-9))) for _ in moves]
        return max(gaps) / np.linalg.norm(descent.coefs[-1])

    coarse, fine = widest_gap(100), widest_gap(800)
    assert fine < 0.02
    assert fine < coarse / 4


def test_long_steps_keep_the_clock_while_the_columns_sleep():
    problem, start = completion(psd=False)[0], Start(scale=1e-16, width=8, max_width=8, seed=0)

    def time_to_enter(moves):
        flow, times, masses = FactorFlow(problem, start), [], []
        for _ in moves(flow):
            times.append(flow.time)
            masses.append(np.log(flow.masses().sum()))
            if masses[-1] > np.log(1e-3):
                return np.interp(np.log(1e-3), masses, times)

    short = time_to_enter(lambda flow: map(flow.take, [Step(problem.first_step / 50)] * 10_000))
    assert time_to_enter(FactorFlow.explore) == pytest.approx(short, rel=0.04)
