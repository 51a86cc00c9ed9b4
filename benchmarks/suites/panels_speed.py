"""CPU seconds to fit and fill each panel, with a fifth of its cells hidden at random."""

from benchmarks.measuring import cpu_timed
from benchmarks.panel_problems import PANELS, Case
from benchmarks.peers.panels import dynamic_factors, filled_by
from tacitfit import MatrixCompleter


def seconds(table, ordered):
    return min(cpu_timed(MatrixCompleter(ordered=ordered).fit_transform, table)[1] for _ in range(3))


def run():
    for panel in PANELS:
        table = Case.of(panel, "cells", 0).given
        plain, ordered, peer = (
            seconds(table, False),
            seconds(table, True),
            filled_by(dynamic_factors, table)[1],
        )
        yield {
            "panel": panel,
            "plain": plain,
            "ordered": ordered,
            "dynamic_factors": peer,
            "ordered_over_plain": ordered / plain,
            "our_speedup": peer / ordered,
        }
