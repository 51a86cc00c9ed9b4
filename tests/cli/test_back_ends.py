import socket

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tacitfit import load
from tacitfit._cli import cluster


@pytest.fixture(scope="module")
def scheduler():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as local:
        yield f"--scheduler {local.scheduler_address}"


@pytest.fixture(params=["scheduler", "device"])
def elsewhere(request):
    if request.param == "scheduler":
        return request.getfixturevalue("scheduler")
    pytest.importorskip("torch")
    return "--device cpu"


def test_a_table_gives_the_same_model(shell, houses, elsewhere):
    here, there = (shell.json(f"fit houses.csv --target price {flag}")["chosen"] for flag in ("", elsewhere))
    assert there == [pytest.approx(entry, abs=1e-6) for entry in here]


def test_ratings_give_the_same_predictions(shell, ratings, elsewhere):
    ratings["rating"] += np.random.default_rng(0).normal(size=len(ratings))  # noise makes the run short
    ratings.to_csv("ratings.csv", index=False)
    here, there = (shell.frame(f"complete ratings.csv {flag}", index_col="user") for flag in ("", elsewhere))
    assert_allclose(there, here, atol=0.05)


def test_workers_read_a_npy_file_themselves(shell, scheduler):
    random = np.random.default_rng(0)
    X = random.integers(0, 3, (100, 50), np.int8)
    np.save("X.npy", np.ascontiguousarray(X.T))
    np.save("y.npy", X[:, 5] + 0.1 * random.normal(size=100))
    shell("fit X.npy --transpose --labels y.npy --out here.tacit")
    shell(f"fit X.npy --transpose --labels y.npy --out there.tacit {scheduler}")
    assert load("there.tacit").support_[5]
    assert_allclose(load("there.tacit").coef_, load("here.tacit").coef_, atol=1e-6)


def test_an_address_with_no_scheduler_is_named(shell, houses, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        message = shell.error(f"fit houses.csv --target price --scheduler {address}")
    assert f"no Dask scheduler answers at {address}" in message
