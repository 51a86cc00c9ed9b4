"""Peers' fits, kept on disk where no time is reported. A peer's error does not depend on our code."""

from joblib import Memory

from benchmarks.peers.external import ENVIRONMENTS

remembered = Memory(ENVIRONMENTS / "fits", verbose=0).cache
