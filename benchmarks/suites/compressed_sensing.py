"""SparseSensor's accuracy and products, beside peers that are given the best penalty or the true noise."""

import numpy as np

from benchmarks.peers import sparse_sensing as peers
from benchmarks.sensing_problems import OTHER_PICTURES, PICTURES, Counted, echoes, picture, spikes
from tacitfit import SparseSensor


def compare(problem):
    basis, counted = "wavelet" if problem.truth.ndim > 1 else None, Counted(problem.A)
    found = SparseSensor(basis, problem.truth.shape).fit(counted, problem.y).signal_
    given_noise = SparseSensor(basis, problem.truth.shape, noise=problem.noise).fit(problem.A, problem.y)
    fista, fista_pairs = peers.fista_in_hindsight(problem)
    signals = {"tacitfit": found, "given_noise": given_noise.signal_, "fista": fista}
    signals["spgl1"] = peers.spgl1_given_noise(problem)
    signals |= (
        {"total_variation": peers.total_variation(problem)} if basis else {"oracle": peers.oracle(problem)}
    )
    decibels = {name: problem.decibels(signal) for name, signal in signals.items()}
    return decibels | {"pairs": counted.pairs, "fista_pairs": fista_pairs}


def run():
    yield {"problem": "spikes"} | compare(spikes())
    yield {"problem": "echoes"} | compare(echoes())
    for title, cases in (("five pictures", PICTURES), ("other pictures", OTHER_PICTURES)):
        rows = []
        for case in cases:
            rows.append(compare(picture(*case)))
            yield {"problem": ", ".join(case)} | rows[-1]
        yield {"problem": f"mean of the {title}"} | {
            key: np.mean([row[key] for row in rows]) for key in rows[0]
        }
