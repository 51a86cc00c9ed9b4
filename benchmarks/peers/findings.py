"""susieR's credible sets."""

from benchmarks.peers.external import run_script


def susie(problems):
    """For each pair of X and y, its `sets`, `seconds` and `version`."""
    arrays = {}
    for index, (X, y) in enumerate(problems):
        arrays[f"X{index}"], arrays[f"y{index}"] = X, y
    return run_script("susie.R", arrays, {"count": len(problems)})
