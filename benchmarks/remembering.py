"""Peers' fits, kept on disk where no time is reported. A peer's error does not depend on our code."""

from joblib import Memory

from benchmarks.peers.external import ENVIRONMENTS
from benchmarks.peers.sparse import METHODS

remembered = Memory(ENVIRONMENTS / "fits", verbose=0).cache


@remembered
def peer_fits(method, X, y, folds, family):
    return METHODS[method](X, y, folds, family)
