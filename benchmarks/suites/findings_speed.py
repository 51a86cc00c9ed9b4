"""The time of `discover`, its fit included, beside susieR's."""

import numpy as np

from benchmarks.findings_problems import COMPARED, discovered, make
from benchmarks.peers.findings import susie

SEEDS = range(8)


def run():
    discovered("pure noise", 0)  # loads the compiled engine
    for design in COMPARED:
        ours = np.mean([discovered(design, seed)[2] for seed in SEEDS])
        theirs = np.mean([each["seconds"] for each in susie([make(design, seed)[:2] for seed in SEEDS])])
        yield {"design": design, "seconds": ours, "susieR seconds": theirs, "speed": theirs / ours}
