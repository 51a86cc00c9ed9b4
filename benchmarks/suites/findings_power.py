"""Findings beside susieR's credible sets, over 100 seeds, and how much they depend on `random_state`."""

import numpy as np

from benchmarks.findings_problems import COMPARED, discovered, make, marks
from benchmarks.peers.findings import susie
from benchmarks.remembering import remembered

SEEDS, BATCH, RESEEDED = 100, 10, 30


def overlap(first, second):
    """The columns that are in both lists of sets, as a share of those in either."""
    first, second = ({column for each in found["columns"] for column in each} for found in (first, second))
    return len(first & second) / len(first | second) if first or second else 1.0


def run():
    for design in COMPARED:
        ours, truths, _ = zip(*(discovered(design, seed) for seed in range(SEEDS)), strict=True)
        again = [discovered(design, seed, random_state=1)[0] for seed in range(RESEEDED)]
        row = marks([(list(found["columns"]), true) for found, true in zip(ours, truths, strict=True)])
        yield {
            "design": design,
            "method": "tacitfit",
            **row,
            "overlap": np.mean(list(map(overlap, ours, again))),
        }
        theirs = []
        for first in range(0, SEEDS, BATCH):
            theirs += remembered(susie)([make(design, seed)[:2] for seed in range(first, first + BATCH)])
        row = marks([(each["sets"], true) for each, true in zip(theirs, truths, strict=True)])
        yield {"design": design, "method": "susieR", "version": theirs[0]["version"], **row}
