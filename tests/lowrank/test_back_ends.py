"""Threads, torch and Dask give the in-memory model."""

import os
import signal

import numpy as np
import pandas as pd
import pytest

from tacitfit import MatrixCompleter, MatrixSensor
from tacitfit._estimators.matrix import entries as matrix_entries
from tacitfit._lowrank.flow.stepping import FactorFlow
from tacitfit._operators import dense_measurements, entries
from tacitfit.datasets import make_sensing_problem


@pytest.fixture(scope="module")
def problem(planted):
    return planted((200, 150), 3, 0.25, noise=0.3, power_law=0.6)


@pytest.fixture(scope="module")
def in_memory(problem):
    return MatrixCompleter().fit_entries(*problem.entries)


def assert_same_model(model, expected, problem):
    assert problem.entry_error(model) == pytest.approx(problem.entry_error(expected), rel=0.005)
    assert (model.rank_, model.path_.best_index) == (expected.rank_, expected.path_.best_index)


def test_threads_and_blocks(problem, in_memory, monkeypatch):
    monkeypatch.setattr(entries, "_BLOCK_ENTRIES", 1000)
    monkeypatch.setattr(matrix_entries, "_PART_ENTRIES", 2000)
    one, two = (MatrixCompleter(n_jobs=n_jobs).fit_entries(*problem.entries) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.row_factors_, two.row_factors_)
    assert_same_model(two, in_memory, problem)


def test_threads_in_sensing(monkeypatch):
    A, y, _ = make_sensing_problem((12, 12), 2, 120, noise=0.005)
    whole = MatrixSensor().fit(A, y)
    monkeypatch.setattr(dense_measurements, "_BLOCK_NUMBERS", 6000)
    one, two = (MatrixSensor(n_jobs=n_jobs).fit(A, y) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.matrix_, two.matrix_)
    np.testing.assert_allclose(two.matrix_, whole.matrix_, atol=1e-6)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return request.param


def on(device, array):
    import torch

    return torch.tensor(array, device=device)


def test_completion_on_a_device(problem, in_memory, device):
    model = MatrixCompleter(device=device).fit_entries(*(on(device, part) for part in problem.entries))
    assert_same_model(model, in_memory, problem)


@pytest.mark.parametrize("arguments", [{"psd": True}, {"offsets": False}])
def test_weighted_tables_on_a_device(device, arguments):
    random = np.random.default_rng(0)
    points, weights = random.normal(size=(50, 2)), random.uniform(0.5, 2, (50, 50))
    table = np.where(
        random.random((50, 50)) < 0.5, points @ points.T + 0.1 * random.normal(size=(50, 50)), np.nan
    )
    expected = MatrixCompleter(**arguments).fit_transform(table, weights=weights)
    model = MatrixCompleter(device=device, **arguments)
    np.testing.assert_allclose(
        model.fit_transform(on(device, table), weights=on(device, weights)), expected, atol=2e-3
    )


@pytest.mark.parametrize("noise", [0, 0.005])
def test_sensing_on_a_device(device, noise):
    A, y, _ = make_sensing_problem((12, 12), 2, 120, noise=noise)
    model = MatrixSensor(psd=True, device=device).fit(on(device, A).requires_grad_(), on(device, y))
    np.testing.assert_allclose(model.matrix_, MatrixSensor(psd=True).fit(A, y).matrix_, atol=1e-6)
    with pytest.raises(ValueError, match="dense measurements only"):
        MatrixSensor(device=device).fit(([0, 1], [0, 1]), [1, 2])


@pytest.fixture(scope="module")
def frame(problem):
    dataframe = pytest.importorskip("dask.dataframe")
    return dataframe.from_pandas(pd.DataFrame(dict(zip("uiv", problem.entries, strict=True))), npartitions=5)


def test_a_dask_frame_without_a_cluster(problem, in_memory, frame):
    assert_same_model(MatrixCompleter().fit_entries(frame), in_memory, problem)
    with pytest.raises(ValueError, match="columns of one DataFrame"):
        MatrixCompleter().fit_entries(frame.u, frame.i, problem.entries[2])


class TestOnACluster:
    @pytest.fixture(scope="class")
    @staticmethod
    def client():
        distributed = pytest.importorskip("distributed")
        options = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
        with (
            distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
            distributed.Client(cluster) as client,
        ):
            yield client

    def test_text_ids_weights_and_an_empty_partition(self, client, problem, frame):
        named = frame.assign(u="user " + frame.u.astype(str), w=1 + frame.i % 3)
        named = named.loc[1600:]
        local = named.compute()
        model = MatrixCompleter().fit_entries(named.u, named.i, named.v, named.w)
        expected = MatrixCompleter().fit_entries(local.u, local.i, local.v, local.w)
        pd.testing.assert_frame_equal(model.recommend(n=1), expected.recommend(n=1), atol=1e-3)

    def test_a_bad_value_on_a_worker_is_named(self, client, frame):
        with pytest.raises(ValueError, match="infinity"):
            MatrixCompleter().fit_entries(frame.assign(v=frame.v / 0))

    def test_killing_a_worker_in_mid_fit(self, client, problem, in_memory, frame, monkeypatch):
        take, steps, killed = FactorFlow.take, iter(range(10**6)), []

        def take_then_kill(flow, step):
            take(flow, step)
            if next(steps) == 10:
                held = client.has_what()
                address = max(held, key=lambda worker: len(held[worker]))
                killed.append(len(held[address]))
                os.kill(client.run(os.getpid)[address], signal.SIGKILL)

        monkeypatch.setattr(FactorFlow, "take", take_then_kill)
        assert_same_model(MatrixCompleter().fit_entries(frame), in_memory, problem)
        assert killed[0] > 0


def test_threads_change_nothing_in_a_well_filled_table(planted):
    table = planted((900, 400), share=0.7, noise=0.3).table
    one, two = (MatrixCompleter(n_jobs=n_jobs).fit_transform(table) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one, two)
