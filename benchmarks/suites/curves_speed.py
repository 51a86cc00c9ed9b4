"""CPU seconds to fit and predict with curves and 20 pairs, beside boosted trees and EBM."""

from benchmarks.curves_tables import ours, tables
from benchmarks.measuring import cpu_timed, geometric_mean
from benchmarks.peers.curves import boosted_trees, ebm


def run():
    rows = []
    for name, split, _ in tables():
        own = min(cpu_timed(ours, *split, curves=True, interactions=20)[1] for _ in range(2))
        trees, theirs = min(cpu_timed(boosted_trees, *split)[1] for _ in range(2)), cpu_timed(ebm, *split)[1]
        rows.append({"seconds": own, "time over trees": own / trees, "speed over EBM": theirs / own})
        yield {"data": name} | rows[-1]
    yield {"data": "geometric mean"} | {key: geometric_mean([row[key] for row in rows]) for key in rows[0]}
