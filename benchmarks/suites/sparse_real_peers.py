"""The peers' test errors on the real sets. They are slow, and do not depend on our code."""

from benchmarks.peers.sparse import METHODS
from benchmarks.real_sets import TASKS, real_set


def errors_on(name):
    data = real_set(name)
    peers = ["glmnet", "elastic net", "ridge"] + ["PLS"] * (data.family == "gaussian")
    errors = {peer: data.error(METHODS[peer](data.X, data.y, data.folds, data.family)) for peer in peers}
    return {"data": name, "folds": data.checksum} | errors


def run():
    for names in TASKS.values():
        yield from map(errors_on, names)
