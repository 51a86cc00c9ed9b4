"""The test loss of curves and pairs on the ordinary tables, over that of EBM, boosted trees and lines."""

from benchmarks.curves_tables import ours, tables
from benchmarks.measuring import geometric_mean
from benchmarks.peers.curves import boosted_trees, ebm
from benchmarks.remembering import remembered


def run():
    rows = []
    for name, split, loss in tables():
        linear, curves = loss(ours(*split)), loss(ours(*split, curves=True))
        pairs, whole_ebm = loss(ours(*split, curves=True, interactions=20)), loss(remembered(ebm)(*split))
        rows.append(
            {
                "linear over EBM": linear / whole_ebm,
                "curves over EBM without pairs": curves / loss(remembered(ebm)(*split, interactions=0)),
                "pairs over EBM": pairs / whole_ebm,
                "pairs over trees": pairs / loss(boosted_trees(*split)),
                "curves over linear": curves / linear,
                "pairs over linear": pairs / linear,
            }
        )
        yield {"data": name} | rows[-1]
    for name, summary in (("geometric mean", geometric_mean), ("worst", max)):
        yield {"data": name} | {key: summary([row[key] for row in rows]) for key in rows[0]}
