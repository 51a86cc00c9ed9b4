"""Ten million entries with no clear rank, so that the fit also runs at its full width."""

from benchmarks.suites.completion_scale import sweep


def run():
    yield from sweep("spectrum 1/k", repeats=1)
