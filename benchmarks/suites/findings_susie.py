"""susieR's credible sets on the problems of `findings_power`. They do not depend on our code."""

from benchmarks.findings_problems import COMPARED, SEEDS, make, marks
from benchmarks.peers.findings import susie

BATCH = 10


def run():
    for design in COMPARED:
        runs = []
        for first in range(0, SEEDS, BATCH):
            problems = [make(design, seed) for seed in range(first, first + BATCH)]
            fits = susie([problem[:2] for problem in problems])
            runs += [(fit["sets"], true) for fit, (_, _, true) in zip(fits, problems, strict=True)]
        yield {"design": design, "version": fits[0]["version"], **marks(runs)}
