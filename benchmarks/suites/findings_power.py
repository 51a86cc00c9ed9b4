"""Findings over 100 seeds, and how much they depend on `random_state`. `findings_susie` has the peer's."""

import numpy as np

from benchmarks.findings_problems import COMPARED, SEEDS, discovered, marks

RESEEDED = 30


def overlap(first, second):
    """The columns that are in both lists of sets, as a share of those in either."""
    first, second = ({column for each in found["columns"] for column in each} for found in (first, second))
    return len(first & second) / len(first | second) if first or second else 1.0


def run():
    for design in COMPARED:
        ours, truths, _ = zip(*(discovered(design, seed) for seed in range(SEEDS)), strict=True)
        again = [discovered(design, seed, random_state=1)[0] for seed in range(RESEEDED)]
        row = marks([(list(found["columns"]), true) for found, true in zip(ours, truths, strict=True)])
        yield {"design": design, **row, "overlap": np.mean(list(map(overlap, ours, again)))}
