"""SparseSensor's time beside FISTA tuned by five folds, and its time and memory as a picture grows."""

from benchmarks.measuring import PeakMemory, in_new_process, timed
from benchmarks.peers.sparse_sensing import fista_by_folds
from benchmarks.sensing_problems import PICTURES, Counted, echoes, picture, spikes
from tacitfit import SparseSensor


def recovered(A, problem):
    return (
        SparseSensor("wavelet" if problem.truth.ndim > 1 else None, problem.truth.shape)
        .fit(A, problem.y)
        .signal_
    )


def warm_up():
    problem = picture("camera", "fourier", 16)
    recovered(problem.A, problem)


def beside_folds(problem):
    found, seconds = timed(recovered, problem.A, problem)
    fista, fista_seconds = timed(fista_by_folds, problem)
    times = {"seconds": seconds, "fista_seconds": fista_seconds, "speedup": fista_seconds / seconds}
    return times | {"tacitfit": problem.decibels(found), "fista": problem.decibels(fista)}


def at_size(side):
    warm_up()
    problem = picture("camera", "fourier", side)
    counted = Counted(problem.A)
    with PeakMemory() as memory:
        found, seconds = timed(recovered, counted, problem)
    pair = min(timed(lambda: problem.A @ problem.A.rmatvec(problem.y))[1] for _ in range(5))
    return {
        "seconds": seconds,
        "pairs": counted.pairs,
        "seconds_over_one_pair": seconds / pair,
        "copies_of_the_real_picture": memory.extra / problem.truth.nbytes,
        "tacitfit": problem.decibels(found),
        "zero_filled": problem.decibels(problem.A.rmatvec(problem.y)),
    }


def run():
    warm_up()
    problems = {"spikes": spikes(), "echoes": echoes()} | {
        ", ".join(case): picture(*case) for case in PICTURES
    }
    for name, problem in problems.items():
        yield {"problem": name} | beside_folds(problem)
    for side in (256, 512, 1024):
        yield {"problem": f"{side} x {side}, from a quarter of its Fourier coefficients"} | in_new_process(
            at_size, side
        )
