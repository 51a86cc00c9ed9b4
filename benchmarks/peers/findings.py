"""susieR's credible sets."""

from benchmarks.findings_problems import make
from benchmarks.peers.external import run_script


def susie(design, seeds):
    """For each seed, its `sets`, `seconds` and `version`."""
    arrays = {}
    for index, seed in enumerate(seeds):
        arrays[f"X{index}"], arrays[f"y{index}"], _ = make(design, seed)
    return run_script("susie.R", arrays, {"count": len(seeds)})
