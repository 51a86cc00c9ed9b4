"""Six panels in time order, with holes of three patterns: the error against five peers, over three seeds."""

import pandas as pd

from benchmarks.measuring import geometric_mean
from benchmarks.panel_problems import HOLES, PANELS, SEEDS, Case
from benchmarks.peers.panels import PEERS, remembered_fill
from tacitfit import MatrixCompleter

SIMPLE_PEERS = [name for name in PEERS if name != "dynamic_factors"]


def errors(case):
    return {
        "ordered": case.rmse(MatrixCompleter(ordered=True).fit_transform(case.given)),
        "plain": case.rmse(MatrixCompleter().fit_transform(case.given)),
    } | {name: case.rmse(remembered_fill(name, case.given)) for name in PEERS}


def run():
    rows = []
    for holes in HOLES:
        for panel in PANELS:
            seeds = pd.DataFrame(errors(Case.of(panel, holes, seed)) for seed in SEEDS)
            means = seeds.apply(geometric_mean)
            rows.append(
                {"panel": panel, "holes": holes, **means}
                | {
                    "over_best_peer": means["ordered"] / means[SIMPLE_PEERS].min(),
                    "on_our_worst_seed": (seeds["ordered"] / seeds[SIMPLE_PEERS].min(axis=1)).max(),
                    "plain_over_best_peer": means["plain"] / means[SIMPLE_PEERS].min(),
                    "over_dynamic_factors": means["ordered"] / means["dynamic_factors"],
                }
            )
            yield rows[-1]
    ratios = ["over_best_peer", "plain_over_best_peer", "over_dynamic_factors"]
    for key in ("holes", "panel"):
        for name, part in pd.DataFrame(rows).groupby(key, sort=False):
            yield {"mean_for": name, **part[ratios].apply(geometric_mean)}
